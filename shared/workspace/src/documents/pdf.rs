//! A PDF's text, and pictures of the pages that have none.

use std::{
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Command, Stdio},
};

use domain::{Phrase, phrase, text::head};
use image::{DynamicImage, GrayImage, Luma, RgbImage, metadata::Orientation};
use pdf_extract::{Document, Object, ObjectId, PlainTextOutput, xobject::PdfImage};

use super::{Parsed, picture};
use crate::Picture;

const MAX_SCANS: usize = 5;
/// A page that has an image and fewer letters than this is a scan with a stamp or a page number.
const FEW_LETTERS: usize = 60;
/// A page with no text whose drawing instructions are longer than this is not blank.
const BLANK_PAGE_BYTES: usize = 200;

pub(super) fn read(bytes: &[u8], first: usize, limit: Option<usize>, budget: usize) -> Result<Parsed, Phrase> {
    let mut document = Document::load_mem(bytes).map_err(|error| phrase!("pdf-damaged", cause = error.to_string()))?;
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| phrase!("pdf-locked"))?;
    }
    let pages = document.get_pages();
    let total = pages.len();
    if first > total {
        return Err(phrase!("pdf-no-such-page", total = total, page = first));
    }
    let (mut parsed, mut last) = (Parsed::default(), first - 1);
    for (&number, &id) in pages.iter().skip(last).take(limit.unwrap_or(total)) {
        let mut text = page_text(&document, number);
        let images = document.get_page_images(id).unwrap_or_default();
        let scanned = match text.chars().filter(|c| c.is_alphanumeric()).count() {
            0 if document.get_page_content(id).is_ok_and(|content| content.len() > BLANK_PAGE_BYTES) => true,
            0 if document.get_page_resources(id).is_ok_and(|(_, inherited)| draws_object(&document, &inherited)) => {
                true
            }
            letters => letters < FEW_LETTERS && !images.is_empty(),
        };
        if last >= first && (parsed.text.len() + text.len() > budget || scanned && parsed.pictures.len() == MAX_SCANS) {
            break;
        }
        if text.len() > budget {
            text = format!("{}\n[The page is cut here: it has {} bytes.]", head(&text, budget), text.len());
        }
        let note = match scanned.then(|| render(bytes, number).or_else(|| largest_image(&document, id, &images))) {
            Some(Some(picture)) => {
                parsed.pictures.push(picture);
                format!(": a scan, attached as picture {}", parsed.pictures.len())
            }
            Some(None) => ": a scan that cannot be shown; installing poppler-utils on the server may help".into(),
            None if text.is_empty() => ": blank".into(),
            None => String::new(),
        };
        parsed.text.push_str(&format!("[Page {number} of {total}{note}]\n{text}\n"));
        last += 1;
    }
    if last < total {
        parsed.text.push_str(&format!("[Pages {first}-{last} of {total}. Read on with offset {}.]", last + 1));
    }
    Ok(parsed)
}

fn draws_object(document: &Document, resources: &[ObjectId]) -> bool {
    resources.iter().any(|id| document.get_dictionary(*id).is_ok_and(|resources| resources.has(b"XObject")))
}

/// The extractor panics on fonts that it does not know. Such a page is then shown as a picture.
fn page_text(document: &Document, number: u32) -> String {
    let mut text = String::new();
    let extract = || pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    if !matches!(catch_unwind(AssertUnwindSafe(extract)), Ok(Ok(()))) {
        text.clear();
    }
    let text = text.replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Poppler, where it is installed, draws any page, also fax-coded and layered scans.
fn render(pdf: &[u8], page: u32) -> Option<Picture> {
    let (page, side) = (page.to_string(), picture::MAX_SIDE.to_string());
    let mut command = Command::new("pdftoppm");
    command.args(["-jpeg", "-singlefile", "-f", &page, "-l", &page, "-scale-to", &side, "-"]);
    let mut poppler = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    let sent = poppler.stdin.take().map(|mut input| input.write_all(pdf));
    let output = poppler.wait_with_output().ok()?;
    let drawn = matches!(sent, Some(Ok(()))) && output.status.success() && !output.stdout.is_empty();
    drawn.then(|| Picture { mime: "image/jpeg".into(), bytes: output.stdout })
}

/// A plain scan is one image that fills the page.
fn largest_image(document: &Document, page: ObjectId, images: &[PdfImage<'_>]) -> Option<Picture> {
    let image = images.iter().max_by_key(|image| image.width.saturating_mul(image.height))?;
    let mut stream = document.get_object(image.id).and_then(Object::as_stream).ok()?.clone();
    let decoded = match image.filters.as_deref().unwrap_or_default() {
        [wrappers @ .., last] if last == "DCTDecode" => {
            stream.dict.set("Filter", wrappers.iter().map(|name| Object::from(name.as_str())).collect::<Vec<_>>());
            let jpeg = if wrappers.is_empty() { stream.content } else { stream.decompressed_content().ok()? };
            image::load_from_memory(&jpeg).ok()?
        }
        _ => raw_image(image, stream.decompressed_content().ok()?)?,
    };
    let turn = document.get_dictionary(page).and_then(|page| page.get(b"Rotate")).and_then(Object::as_i64);
    let orientation = match turn.unwrap_or(0).rem_euclid(360) {
        90 => Orientation::Rotate90,
        180 => Orientation::Rotate180,
        270 => Orientation::Rotate270,
        _ => Orientation::NoTransforms,
    };
    picture::shrink(decoded, orientation).ok()
}

fn raw_image(image: &PdfImage<'_>, samples: Vec<u8>) -> Option<DynamicImage> {
    let (width, height) = (u32::try_from(image.width).ok()?, u32::try_from(image.height).ok()?);
    let row = samples.len().checked_div(height as usize).filter(|_| image.color_space.as_deref() != Some("Indexed"))?;
    Some(match image.bits_per_component.unwrap_or(1) {
        8 if row == width as usize => GrayImage::from_raw(width, height, samples)?.into(),
        8 if row == width as usize * 3 => RgbImage::from_raw(width, height, samples)?.into(),
        1 if row == width.div_ceil(8) as usize => {
            let bit = |x: u32, y: u32| samples[y as usize * row + x as usize / 8] >> (7 - x % 8) & 1;
            GrayImage::from_fn(width, height, |x, y| Luma([bit(x, y) * 255])).into()
        }
        _ => return None,
    })
}
