//! What a question asks for.

use chrono::NaiveDate;
use domain::terms::{self, Term};

use crate::{
    dates::{self, Period},
    store::tokens::{Sort, date_value},
};

const MAX_TERMS: usize = 24;
/// Of a long message, this much of the start and of the end is searched for.
const EDGE_BYTES: usize = 1000;

pub(crate) struct Plan {
    pub(super) question: String,
    pub(crate) terms: Vec<Term>,
    /// Patterns for the period that it names, and for the days after.
    pub(super) periods: Vec<String>,
    pub(super) asks_when: bool,
    /// It is more than a greeting.
    pub(crate) has_subject: bool,
}

impl Plan {
    pub(super) fn new(question: &str, today: NaiveDate) -> Self {
        let head = domain::text::head(question, EDGE_BYTES);
        let tail = &question[question.ceil_char_boundary(question.len().saturating_sub(EDGE_BYTES))..];
        let question = if question.len() > 2 * EDGE_BYTES { &format!("{head} {tail}") } else { question };
        let words = terms::words(question);
        let has_subject = !terms::is_small_talk(&words);
        let mut terms = terms::terms(&words);
        if terms.iter().any(|term| !term.filler) {
            terms.retain(|term| !term.filler);
        }
        if terms.len() > MAX_TERMS {
            terms.drain(MAX_TERMS / 2..terms.len() - MAX_TERMS / 2);
        }
        let pattern = |period| Sort::Date.pattern(&date_value(period));
        let after = |period: Period| period.aftermath(today).into_iter().map(pattern).collect::<Vec<_>>().join(" OR ");
        let periods =
            Period::named(question, &words, today).into_iter().flat_map(|named| [pattern(named), after(named)]);
        let periods = periods.filter(|pattern| !pattern.is_empty()).collect();
        Self { question: question.into(), terms, periods, asks_when: dates::asks_when(&words), has_subject }
    }

    /// The piece of a long text that has most of the terms.
    pub(crate) fn excerpt<'a>(&self, text: &'a str, bytes: usize) -> &'a str {
        if text.len() <= bytes {
            return text;
        }
        let matches = |piece: &&str| {
            let stems = terms::subject(piece);
            self.terms.iter().filter(|term| stems.contains(&term.stem)).count()
        };
        crate::markdown::pieces(text, bytes).into_iter().rev().max_by_key(matches).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_question_keeps_its_first_and_last_words() {
        let stems = |question: &str| -> Vec<_> {
            Plan::new(question, NaiveDate::default()).terms.into_iter().map(|term| term.stem).collect()
        };
        let numbers: Vec<_> = (100..90_000).map(|number| number.to_string()).collect();
        assert_eq!(stems(&numbers.join(" ")), [&numbers[..12], &numbers[numbers.len() - 12..]].concat());
        let gap = "—".repeat(EDGE_BYTES);
        assert_eq!(stems(&format!("100 {gap} 200 {gap} 300")), ["100", "300"]);
    }
}
