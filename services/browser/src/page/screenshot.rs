//! Pictures of a tab, with every secret painted over.

use std::{collections::HashSet, io::Cursor};

use base64::{Engine, engine::general_purpose::STANDARD};
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, GetLayoutMetricsParams, Viewport,
};
use image::{DynamicImage, ImageFormat, ImageReader, Rgb};
use serde::Deserialize;
use serde_json::json;
use service::ToolError;

use super::{Page, Point};
use crate::outline::{Document, Node};

/// In CSS pixels. Messengers shrink a taller picture until it cannot be read.
const MAX_HEIGHT: f64 = 2500.0;
const ATTEMPTS: usize = 3;
/// A larger picture is shrunk on its way to the model, whose points would then be on another scale.
const MAX_SIDE: u32 = 1500;

/// What the window showed of a page when it was pictured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct View {
    pub(super) window: Window,
    /// Of the picture.
    pub(crate) width: u32,
    pub(crate) height: u32,
}

/// In CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(super) struct Window {
    left: f64,
    top: f64,
    pub(super) width: f64,
}

fn png(picture: &DynamicImage) -> Result<Vec<u8>, ToolError> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

/// Marks a point with rings of two colours, so that one shows on any ground.
pub(crate) fn with_ring(picture: &[u8], Point { x, y }: Point) -> Result<Vec<u8>, ToolError> {
    let mut picture = image::load_from_memory(picture)?.into_rgb8();
    for (column, row, pixel) in picture.enumerate_pixels_mut() {
        let (across, down) = (f64::from(column) - x, f64::from(row) - y);
        match (across * across + down * down).sqrt() {
            12.0..17.0 => *pixel = Rgb([255, 0, 255]),
            17.0..19.0 => *pixel = Rgb([255; 3]),
            _ => {}
        }
    }
    png(&picture.into())
}

impl Page<'_> {
    pub(super) async fn window(&self) -> Result<Window, ToolError> {
        Ok(serde_json::from_value(self.run_in_frame(&self.session, &self.target, "window", json!([])).await?)?)
    }

    /// A PNG of the window, on which points can be named.
    pub(crate) async fn view(&self) -> Result<(Vec<u8>, View), ToolError> {
        let picture = self.screenshot(false).await?;
        let window = self.window().await?;
        let (width, height) = ImageReader::with_format(Cursor::new(&picture), ImageFormat::Png).into_dimensions()?;
        if width.max(height) <= MAX_SIDE {
            return Ok((picture, View { window, width, height }));
        }
        let small = image::load_from_memory(&picture)?.thumbnail(MAX_SIDE, MAX_SIDE);
        Ok((png(&small)?, View { window, width: small.width(), height: small.height() }))
    }

    /// A PNG of the window; with `tall`, also of the page around it.
    pub(crate) async fn screenshot(&self, tall: bool) -> Result<Vec<u8>, ToolError> {
        self.ensure_readable().await?;
        let mut masked = HashSet::new();
        let picture = self.capture_masked(tall, &mut masked).await;
        for Document { session, frame, .. } in masked.iter().map(|node| &node.document).collect::<HashSet<_>>() {
            // A frame that has gone took its masks along.
            self.run_in_frame(session, frame, "unmask", json!([])).await.ok();
        }
        picture
    }

    /// A picture is given out only if the page showed no secret after it that was not masked before it.
    async fn capture_masked(&self, tall: bool, masked: &mut HashSet<Node>) -> Result<Vec<u8>, ToolError> {
        let mut exposed = self.showing_secrets().await?;
        exposed.extend(self.with_tab(|tab| tab.memory.filled.clone()));
        for _ in 0..ATTEMPTS {
            for node in exposed {
                if self.run(&node, "mask", json!([])).await.is_ok() {
                    masked.insert(node);
                }
            }
            let picture = self.capture(tall).await?;
            exposed = &self.showing_secrets().await? - masked;
            if exposed.is_empty() {
                return Ok(picture);
            }
        }
        Err(ToolError::new("The page shows a password in a way that cannot be hidden, so no picture was taken."))
    }

    async fn showing_secrets(&self) -> Result<HashSet<Node>, ToolError> {
        let mut nodes = HashSet::new();
        if self.secrets.is_empty() {
            return Ok(nodes);
        }
        for session in &self.sessions() {
            let frames = self.frames(session).await?;
            for (frame, id) in self.layout(session).await?.showing(self.secrets) {
                let loader =
                    frames.iter().find(|info| info.id.as_ref() == frame).map_or("", |info| info.loader_id.as_ref());
                nodes
                    .insert(Node { document: Document { session: session.clone(), frame, loader: loader.into() }, id });
            }
        }
        Ok(nodes)
    }

    async fn capture(&self, tall: bool) -> Result<Vec<u8>, ToolError> {
        let metrics = self.call(GetLayoutMetricsParams {}).await?;
        let window = metrics.css_layout_viewport;
        let page_height = metrics.css_content_size.height;
        let mut request = CaptureScreenshotParams::builder().format(CaptureScreenshotFormat::Png);
        if tall && page_height > window.client_height as f64 {
            let top = ((window.page_y + window.client_height) as f64 - MAX_HEIGHT).max(0.0);
            let height = (page_height - top).min(MAX_HEIGHT);
            let clip = Viewport { x: 0.0, y: top, width: window.client_width as f64, height, scale: 1.0 };
            request = request.clip(clip).capture_beyond_viewport(true);
        }
        Ok(STANDARD.decode(self.call(request.build()).await?.data)?)
    }
}
