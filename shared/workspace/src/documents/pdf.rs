//! A PDF's text, and pictures of its scanned pages, by Poppler's programs.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
};

use domain::{Phrase, phrase, text::shorten};

use super::{Parsed, Window, picture};
use crate::Picture;

const MAX_SCANS: usize = 5;
/// Each run of a program reads the file anew, and reads no further than it is asked to.
const PAGES_AT_ONCE: usize = 20;
/// A page that has an image and fewer letters than this has only a caption or a page number besides.
const FEW_LETTERS: usize = 60;
/// The same for a page that its images nearly fill, where a signature's stamp may add some lines.
const STAMP_LETTERS: usize = 600;
/// Half of an A4 page, in square inches.
const MOST_OF_A_PAGE: f64 = 48.0;

pub(super) fn read(pdf: &[u8], window: Window) -> Result<Parsed, Phrase> {
    let Window { first, budget, .. } = window;
    let total = count_pages(pdf)?;
    if first > total {
        return Err(phrase!("pdf-no-such-page", total = total, page = first));
    }
    let end = total.min((first - 1).saturating_add(window.limit.unwrap_or(total)));
    let mut parsed = Parsed::default();
    let mut last = first - 1;
    'pages: while last < end {
        for Page { text, image_area } in pages(pdf, last + 1, end.min(last + PAGES_AT_ONCE))? {
            let letters = text.chars().filter(|c| c.is_alphanumeric()).count();
            let is_scan =
                letters < FEW_LETTERS && image_area > 0.0 || letters < STAMP_LETTERS && image_area > MOST_OF_A_PAGE;
            let is_drawn = is_scan || letters == 0;
            let is_full = parsed.text.len() + text.len() > budget || is_drawn && parsed.pictures.len() == MAX_SCANS;
            if last >= first && is_full {
                break 'pages;
            }
            last += 1;
            let note = match is_drawn.then(|| draw(pdf, last)).transpose()? {
                Some(Some(picture)) => {
                    parsed.pictures.push(picture);
                    format!(": a scan, attached as picture {}", parsed.pictures.len())
                }
                Some(None) if text.is_empty() => ": blank".into(),
                _ => String::new(),
            };
            let (text, is_whole) = if last == first { window.part_of_first(&text)? } else { (text, true) };
            parsed.text.push_str(&format!("[Page {last} of {total}{note}]\n{text}\n"));
            if !is_whole {
                return Ok(parsed);
            }
        }
    }
    if last < total {
        parsed.text.push_str(&format!("[Pages {first}-{last} of {total}. Read on with offset {}.]", last + 1));
    }
    Ok(parsed)
}

struct Page {
    text: String,
    /// In square inches.
    image_area: f64,
}

fn count_pages(pdf: &[u8]) -> Result<usize, Phrase> {
    let facts = run("pdfinfo", &["-"], pdf)?;
    // The title comes earlier, and may say anything.
    let count = |line: &str| line.strip_prefix("Pages:")?.trim().parse().ok();
    let count = String::from_utf8_lossy(&facts).lines().rev().find_map(count);
    count.ok_or_else(|| phrase!("pdf-damaged", cause = "it has no pages"))
}

/// One for each number from `first` to `last`.
fn pages(pdf: &[u8], first: usize, last: usize) -> Result<Vec<Page>, Phrase> {
    let (from, to) = (first.to_string(), last.to_string());
    let texts = |manner: &[&str]| {
        let text = run("pdftotext", &[manner, &["-enc", "UTF-8", "-f", &from, "-l", &to, "-", "-"]].concat(), pdf)?;
        Ok::<Vec<_>, Phrase>(String::from_utf8_lossy(&text).split('\u{c}').map(tidy).collect())
    };
    let laid_out = texts(&["-layout"])?;
    let flowing = if laid_out.iter().any(|page| is_set_in_columns(page)) { texts(&[])? } else { Vec::new() };
    let images = run("pdfimages", &["-list", "-f", &from, "-l", &to, "-"], pdf)?;
    let images: Vec<_> = String::from_utf8_lossy(&images).lines().filter_map(image_area).collect();
    let page = |(place, number): (usize, usize)| {
        let text =
            laid_out.get(place).and_then(|text| if is_set_in_columns(text) { flowing.get(place) } else { Some(text) });
        let image_area = images.iter().filter(|(page, _)| *page == number).map(|(_, area)| area).sum();
        Page { text: text.cloned().unwrap_or_default(), image_area }
    };
    Ok((first..=last).enumerate().map(page).collect())
}

/// A table is read across and needs its layout, while columns of prose are read one after the other.
fn is_set_in_columns(page: &str) -> bool {
    let is_prose = |part: &&str| part.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count() >= 4;
    let is_double = |line: &&str| {
        let parts: Vec<_> = line.split("   ").filter(|part| !part.trim().is_empty()).collect();
        parts.len() > 1 && parts.iter().all(is_prose)
    };
    page.lines().filter(is_double).count() * 3 > page.lines().count()
}

/// The page and the area of one row of `pdfimages -list`, whose middle columns vary in number.
fn image_area(row: &str) -> Option<(usize, f64)> {
    let [page, _, "image" | "stencil", width, height, .., x_ppi, y_ppi, _, _] =
        row.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let inches = |pixels: &str, ppi: &str| Some(pixels.parse::<f64>().ok()? / ppi.parse::<f64>().ok()?.max(1.0));
    Some((page.parse().ok()?, inches(width, x_ppi)? * inches(height, y_ppi)?))
}

/// Joins words that were cut at a line's end. Cells stay in their places, which alone say whose a lone number is.
fn tidy(page: &str) -> String {
    let page = page.replace(|c: char| c.is_control() && c != '\n', "");
    let lines: Vec<_> = page.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let margin = lines.iter().map(|line| line.len() - line.trim_start_matches(' ').len()).min().unwrap_or(0);
    let mut text = String::new();
    for line in lines.iter().map(|line| &line[margin..]) {
        let is_cut_word = text.strip_suffix('-').is_some_and(|start| start.ends_with(char::is_alphabetic))
            && line.trim_start().starts_with(char::is_lowercase)
            && !line.trim_start().contains("   ")
            && !text.rsplit('\n').next().unwrap_or_default().trim_start().contains("   ");
        if is_cut_word {
            text.pop();
            text += line.trim_start();
        } else {
            text.extend([if text.is_empty() { "" } else { "\n" }, line]);
        }
    }
    text
}

/// None: the page is blank.
fn draw(pdf: &[u8], page: usize) -> Result<Option<Picture>, Phrase> {
    let (page, side) = (page.to_string(), picture::MAX_SIDE.to_string());
    let bytes = run("pdftoppm", &["-jpeg", "-singlefile", "-f", &page, "-l", &page, "-scale-to", &side, "-"], pdf)?;
    let drawn = image::load_from_memory(&bytes).map_err(|error| phrase!("pdf-damaged", cause = error.to_string()))?;
    Ok(drawn.as_bytes().iter().any(|shade| *shade < 240).then(|| Picture { mime: "image/jpeg".into(), bytes }))
}

fn run(program: &str, arguments: &[&str], pdf: &[u8]) -> Result<Vec<u8>, Phrase> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        let input = child.stdin.take();
        std::thread::scope(|scope| {
            // A program that stops reading says why by its status.
            scope.spawn(|| input.map(|mut input| input.write_all(pdf)));
            child.wait_with_output()
        })
    });
    let output = output.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => phrase!("pdf-no-poppler"),
        _ => phrase!("file-no-parser", cause = error.to_string()),
    })?;
    match String::from_utf8_lossy(&output.stderr) {
        _ if output.status.success() => Ok(output.stdout),
        said if said.contains("Incorrect password") => Err(phrase!("pdf-locked")),
        said => Err(phrase!("pdf-damaged", cause = shorten(said.lines().last().unwrap_or_default(), 120))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_in_two_columns_is_no_table_and_a_cut_word_is_joined() {
        assert!(is_set_in_columns("one two three four    five six seven eight\nthe end"));
        assert!(!is_set_in_columns("rent for the flat    paid by a bank transfer    45 000\nTotal    45 000"));
        assert_eq!(tidy("  аренд-\n  ная плата\n\n  Санкт-\n  Петербург"), "арендная плата\nСанкт-\nПетербург");
    }
}
