//! Workbooks: each sheet under its name, and a line for each row.

use std::{fmt::Display, io::Cursor};

use calamine::{Data, ExcelDateTime, Range, Reader, SheetType, SheetVisible};
use domain::Phrase;

use super::{OBJECT, damaged};
use crate::documents::marks::row;

type Bytes<'a> = Cursor<&'a [u8]>;

pub(super) fn open<'a, Book: Reader<Bytes<'a>, Error: Display>>(bytes: &'a [u8]) -> Result<String, Phrase> {
    read(Book::new(Cursor::new(bytes)).map_err(damaged)?)
}

pub(super) fn read<'a>(mut book: impl Reader<Bytes<'a>, Error: Display>) -> Result<String, Phrase> {
    let sheets = book.sheets_metadata().to_vec();
    let mut text = String::new();
    // Only the start of a long workbook is seen at first.
    if sheets.len() > 1 {
        text += &format!("[Sheets: {}]\n", book.sheet_names().join("; "));
    }
    for sheet in sheets {
        let hidden = if sheet.visible == SheetVisible::Visible { "" } else { ", hidden" };
        text += &format!("[Sheet “{}”{hidden}]\n", sheet.name);
        if sheet.typ == SheetType::WorkSheet {
            let values = book.worksheet_range(&sheet.name).map_err(damaged)?;
            text += &rows(&values, &book.worksheet_formula(&sheet.name).unwrap_or_default());
        } else {
            text += OBJECT;
        }
    }
    Ok(text)
}

/// Each begins with its number and with column A. A program that writes a formula often stores no value for it.
fn rows(values: &Range<Data>, formulas: &Range<String>) -> String {
    let ends = [values.end(), formulas.end()].into_iter().flatten();
    let Some((bottom, right)) = ends.reduce(|one, other| (one.0.max(other.0), one.1.max(other.1))) else {
        return "(empty)\n".into();
    };
    let cell = |place| match (values.get_value(place).unwrap_or(&Data::Empty), formulas.get_value(place)) {
        (Data::Empty, Some(formula)) if !formula.is_empty() => format!("={formula}"),
        (value, _) => shown(value),
    };
    let line = |number: u32| {
        let cells = row(&(0..=right).map(|column| cell((number, column))).collect::<Vec<_>>());
        (!cells.is_empty()).then(|| format!("{} {cells}", u64::from(number) + 1))
    };
    (0..=bottom).filter_map(line).collect()
}

fn shown(value: &Data) -> String {
    match value {
        // A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
        Data::Float(number) => format!("{number:.14e}").parse::<f64>().unwrap_or(*number).to_string(),
        Data::DateTime(time) => date(time),
        Data::DateTimeIso(time) => time.trim_end_matches("T00:00:00").replace('T', " "),
        Data::DurationIso(span) => span.trim_start_matches("PT").trim_end_matches('S').replace(['H', 'M'], ":"),
        other => other.to_string(),
    }
}

fn date(time: &ExcelDateTime) -> String {
    let seconds = (time.as_f64() * 86_400.0).round() as i64;
    // With no date, it is a time of day.
    if time.is_duration() || (0..86_400).contains(&seconds) {
        let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let format = if seconds % 86_400 == 0 { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M:%S" };
    let rounded = time.as_datetime().and_then(|it| it.checked_add_signed(chrono::TimeDelta::milliseconds(500)));
    rounded.map_or_else(|| time.as_f64().to_string(), |time| time.format(format).to_string())
}
