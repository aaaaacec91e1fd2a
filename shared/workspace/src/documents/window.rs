//! The part of a long text that one answer holds.

use domain::{Phrase, text::head};
use serde::{Deserialize, Serialize};

const DEFAULT_LINES: usize = 2000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    /// A line, or a PDF's page, from 1.
    pub(crate) first: usize,
    /// A character of that, from 1.
    pub(crate) column: usize,
    pub(crate) limit: Option<usize>,
    /// In bytes.
    pub(crate) budget: usize,
}

impl Window {
    pub(crate) fn start(budget: usize) -> Self {
        Self { first: 1, column: 1, limit: Some(usize::MAX), budget }
    }

    /// Whole lines, unless the first is too long, and how to get the rest.
    pub(crate) fn lines(self, text: &str) -> Result<String, Phrase> {
        let Self { first, budget, .. } = self;
        let total = text.lines().count();
        if total == 0 {
            return Ok("(empty file)".into());
        }
        let mut lines = text.split_inclusive('\n').skip(first - 1).take(self.limit.unwrap_or(DEFAULT_LINES));
        let past_the_end = || format!("the offset {first} is past the end: the file has {total} lines");
        let (mut shown, is_whole) = self.part_of_first(lines.next().ok_or_else(past_the_end)?)?;
        let mut last = first;
        while let Some(line) = lines.next().filter(|line| is_whole && shown.len() + line.len() <= budget) {
            shown.push_str(line);
            last += 1;
        }
        if is_whole && last < total {
            shown.push_str(&format!("[Lines {first}-{last} of {total}. Read on with offset {}.]", last + 1));
        }
        Ok(shown)
    }

    /// Of the first line or page. If that is not shown to its end, it ends in how to read on.
    pub(super) fn part_of_first(self, text: &str) -> Result<(String, bool), Phrase> {
        let Self { first, column, budget, .. } = self;
        let total = || text.chars().count();
        let start = text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(column - 1);
        let rest = &text[start.ok_or_else(|| format!("the column {column} is past the end, at {}", total()))?..];
        let shown = head(rest, budget);
        if shown.len() == rest.len() {
            return Ok((shown.into(), true));
        }
        let next = column + shown.chars().count();
        Ok((format!("{shown}\n[It has {} characters. Read on with offset {first}, column {next}.]", total()), false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_on_as_told_gives_the_whole_file() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let text: String = (0..rng.usize(1..40)).map(|_| "ж".repeat(rng.usize(..90)) + "\n").collect();
            let mut seen = String::new();
            let mut next = Some((1, 1));
            while let Some((first, column)) = next {
                let window = Window { first, column, limit: Some(rng.usize(1..9)), budget: rng.usize(20..200) };
                let page = window.lines(&text).unwrap();
                let (body, note) = page.split_once('[').unwrap_or((&page, ""));
                let number = |name| note.split_once(name)?.1.split([',', '.']).next()?.parse().ok();
                seen.push_str(if note.contains("column") { &body[..body.len() - 1] } else { body });
                next = number("offset ").map(|first| (first, number("column ").unwrap_or(1)));
            }
            assert_eq!(seen, text);
        }
    }
}
