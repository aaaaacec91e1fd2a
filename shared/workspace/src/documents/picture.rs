//! Images, made fit for a model.

use std::io::Cursor;

use domain::{Phrase, phrase};
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage, codecs::jpeg::JpegEncoder,
    metadata::Orientation,
};

use super::Parsed;
use crate::Picture;

/// Providers scale anything larger down to about this themselves.
pub(super) const MAX_SIDE: u32 = 1568;
const MAX_BYTES: usize = 1 << 20;
const MAX_PIXELS: u64 = 120_000_000;

pub(super) fn read(bytes: &[u8]) -> Result<Parsed, Phrase> {
    let damaged = |error: image::ImageError| phrase!("image-damaged", cause = error.to_string());
    let format = image::guess_format(bytes).map_err(damaged)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(phrase!("image-too-large", width = width, height = height, megapixels = MAX_PIXELS / 1_000_000));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    // Decoded even when it is passed on as it is: a provider refuses the whole request over one broken image.
    let image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    let fit = width.max(height) <= MAX_SIDE && bytes.len() <= MAX_BYTES && orientation == Orientation::NoTransforms;
    let picture = match format {
        ImageFormat::Png | ImageFormat::Jpeg if fit => {
            Picture { mime: format.to_mime_type().into(), bytes: bytes.into() }
        }
        _ => shrink(image, orientation).map_err(damaged)?,
    };
    Ok(Parsed { text: format!("An image of {width}x{height} pixels."), pictures: vec![picture] })
}

fn shrink(mut image: DynamicImage, orientation: Orientation) -> ImageResult<Picture> {
    if image.width().max(image.height()) > MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    image.apply_orientation(orientation);
    let opaque = if image.has_alpha() { on_white(image) } else { image.into_rgb8() };
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 85).encode_image(&opaque)?;
    Ok(Picture { mime: "image/jpeg".into(), bytes })
}

/// Dropping the alpha channel instead would turn dark text on nothing into a black square.
fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|value| ((value * alpha + 255 * (255 - alpha)) / 255) as u8))
    })
}
