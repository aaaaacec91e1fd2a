//! Pictures of a tab, with every secret painted over.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;
use service::ToolError;

use super::Page;
use crate::{
    cdp::text,
    outline::{Document, Node},
};

/// In CSS pixels. Messengers shrink a taller picture until it cannot be read.
const MAX_HEIGHT: f64 = 2500.0;
const ATTEMPTS: usize = 3;

impl Page<'_> {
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
                let loader = frames.iter().find(|info| info["id"] == *frame).map_or("", |info| text(&info["loaderId"]));
                nodes
                    .insert(Node { document: Document { session: session.clone(), frame, loader: loader.into() }, id });
            }
        }
        Ok(nodes)
    }

    async fn capture(&self, tall: bool) -> Result<Vec<u8>, ToolError> {
        let metrics = self.call("Page.getLayoutMetrics", json!({})).await?;
        let window = |field: &str| metrics["cssLayoutViewport"][field].as_f64().unwrap_or_default();
        let page_height = metrics["cssContentSize"]["height"].as_f64().unwrap_or_default();
        let mut request = json!({"format": "png"});
        if tall && page_height > window("clientHeight") {
            let top = (window("pageY") + window("clientHeight") - MAX_HEIGHT).max(0.0);
            let (width, height) = (window("clientWidth"), (page_height - top).min(MAX_HEIGHT));
            request["clip"] = json!({"x": 0, "y": top, "width": width, "height": height, "scale": 1});
            request["captureBeyondViewport"] = true.into();
        }
        Ok(STANDARD.decode(text(&self.call("Page.captureScreenshot", request).await?["data"]))?)
    }
}
