//! JSON Lines of `{id, text, author, at, thread}`. An array of such objects works too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use bus::memory::{MAX_ENTRY_BYTES, MAX_LABEL_BYTES, Record, When};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime};
use domain::text::shorten;
use serde_json::{Deserializer, Value, value::RawValue};

use crate::output;

const IGNORED_FIELDS_SHOWN: usize = 20;

/// Checks the whole text, and then reads it again record by record, so that a large file is never held as records.
pub(super) fn read(text: &str) -> anyhow::Result<impl Iterator<Item = Record>> {
    let mut ignored = BTreeSet::new();
    let mut empty = 0;
    for object in objects(text) {
        let Object { json, end, item } = object.context("it is not JSON Lines, one object to a line")?;
        let place = || item.map_or_else(|| format!("line {}", text[..end].lines().count()), |it| format!("item {it}"));
        empty += usize::from(record(json, &mut ignored).with_context(place)?.text.is_empty());
    }
    if !ignored.is_empty() {
        output::remark(format!("warning: ignored fields: {}", shorten(&Vec::from_iter(ignored).join(", "), 200)));
    }
    if empty > 0 {
        output::remark(format!("warning: skipped {empty} entries whose text is empty"));
    }
    let checked = objects(text).flatten().flat_map(|object| record(object.json, &mut BTreeSet::new()));
    Ok(checked.filter(|record| !record.text.is_empty()))
}

struct Object<'a> {
    json: &'a RawValue,
    /// The offset at which it ends, or its array does.
    end: usize,
    /// Its number in an array.
    item: Option<usize>,
}

fn objects(text: &str) -> impl Iterator<Item = serde_json::Result<Object<'_>>> {
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    let values = std::iter::from_fn(move || Some((values.next()?, values.byte_offset())));
    values.flat_map(|(value, end)| match value.map(|json| (json, serde_json::from_str::<Vec<_>>(json.get()))) {
        Ok((_, Ok(items))) => (1..).zip(items).map(|(item, json)| Ok(Object { json, end, item: Some(item) })).collect(),
        single => vec![single.map(|(json, _)| Object { json, end, item: None })],
    })
}

fn record(json: &RawValue, ignored: &mut BTreeSet<String>) -> anyhow::Result<Record> {
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(json.get());
    let fields = fields.ok().context(r#"expected an object, such as {"id": "1", "text": "..."}"#)?;
    let mut record = Record::default();
    let mut has_text = false;
    for (name, value) in fields {
        let name = name.trim().to_lowercase();
        let field = |limit| scalar(value, limit).with_context(|| format!("`{name}`"));
        match name.as_str() {
            "text" => (record.text, has_text) = (field(MAX_ENTRY_BYTES)?.unwrap_or_default(), true),
            "id" => record.id = field(MAX_LABEL_BYTES)?,
            "author" => record.author = field(MAX_LABEL_BYTES)?.unwrap_or_default(),
            "thread" => record.thread = field(MAX_LABEL_BYTES)?,
            "at" => record.at = field(MAX_LABEL_BYTES)?.as_deref().map(when).transpose()?,
            _ if ignored.len() < IGNORED_FIELDS_SHOWN => drop(ignored.insert(name)),
            _ => {}
        }
    }
    ensure!(has_text, "it has no `text`");
    Ok(record)
}

fn scalar(json: &RawValue, limit: usize) -> anyhow::Result<Option<String>> {
    ensure!(!json.get().starts_with(['[', '{', 't', 'f']), "it must be a string or a number");
    let text = match serde_json::from_str(json.get())? {
        Value::Null => return Ok(None),
        Value::String(text) => domain::text::tidy(&text).replace('\0', " ").trim().to_owned(),
        number => number.to_string(),
    };
    ensure!(text.len() <= limit, "it has {} bytes, and may have {limit}; shorten or split it", text.len());
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// `01/02/2026` is refused, because it has two readings.
fn when(text: &str) -> anyhow::Result<When> {
    const DAYS: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d %B, %Y", "%B %d, %Y"];
    let zoned =
        || text.parse::<DateTime<FixedOffset>>().or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z"));
    let unix = || match text.parse::<f64>().ok()? {
        seconds @ 1e8..1e11 => DateTime::from_timestamp(seconds as i64, 0),
        millis @ 1e11..1e14 => DateTime::from_timestamp_millis(millis as i64),
        _ => None,
    };
    let local = |form: &&str| -> Option<NaiveDateTime> {
        let (day, rest) = NaiveDate::parse_and_remainder(text, form).ok().filter(|(day, _)| day.year() >= 1000)?;
        let time = if rest.is_empty() { "12:00" } else { rest.trim_start_matches(['T', ',', ' ']) };
        Some(day.and_time(time.parse().ok()?))
    };
    let instant = zoned().ok().map(|at| at.to_utc()).or_else(unix).map(When::Instant);
    let advice = || format!("`at` is `{}`; write 2026-03-08, or 2026-03-08T14:30:00+03:00", shorten(text, 40));
    instant.or_else(|| DAYS.iter().find_map(local).map(When::Local)).with_context(advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> anyhow::Result<Vec<Record>> {
        read(text).map(Iterator::collect)
    }

    #[test]
    fn case_blanks_numbers_and_arrays_read_like_a_clean_file() {
        let clean = parse(r#"{"id":"1","text":"a","thread":"7"}"#).unwrap();
        assert_eq!(parse("\n {\"ID\": 1, \"Text \": \" a \", \"thread\": 7, \"at\": null}\n\n").unwrap(), clean);
        assert_eq!(parse("[{\"id\":1,\n\"text\":\"a\",\"thread\":7}]").unwrap(), clean);
    }

    #[test]
    fn a_time_has_one_reading_or_is_refused() {
        let instant = When::Instant("2026-03-08T11:30:00Z".parse().unwrap());
        for text in ["2026-03-08T14:30:00+03:00", "2026-03-08 11:30:00Z", "2026-03-08T11:30Z", "1772969400"] {
            assert_eq!(when(text).unwrap(), instant, "{text}");
        }
        for text in ["2026-03-08", "2026/03/08", "08.03.2026 12:00", "2026-03-08T12:00:00.000", "8 March 2026"] {
            assert_eq!(when(text).unwrap(), When::Local("2026-03-08T12:00:00".parse().unwrap()), "{text}");
        }
        assert!(["01/02/2026", "08.03.26", "2026", "2026-02-30", "soon"].iter().all(|text| when(text).is_err()));
    }

    #[test]
    fn a_mistake_names_its_line() {
        let error = |text| format!("{:#}", parse(text).unwrap_err());
        assert_eq!(error("{\"text\":\"a\"}\n\n{\"body\":\"b\"}\n"), "line 3: it has no `text`");
        assert!(error("{\"text\":\"a\"}\n{\"text\":}").contains("line 2"));
    }
}
