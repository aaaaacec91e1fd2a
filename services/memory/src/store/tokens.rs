//! How terms are spelled in the index: the partition's id, a letter for the sort of token, then letters and digits only.

use std::fmt::Display;

use domain::terms;

use crate::dates::Period;

pub(crate) const ANY_SHELF: char = '#';

#[derive(Clone, Copy)]
pub(crate) enum Sort {
    Stem,
    Root,
    Author,
    Date,
}

impl Sort {
    fn letter(self) -> char {
        match self {
            Self::Stem => 's',
            Self::Root => 'r',
            Self::Author => 'a',
            Self::Date => 't',
        }
    }

    pub(crate) fn token(self, partition: impl Display, value: &str) -> String {
        format!("{partition}{}{value}", self.letter())
    }

    pub(crate) fn pattern(self, value: &str) -> String {
        format!("\"{}\"", self.token(ANY_SHELF, value))
    }

    /// The values of this sort among an entry's tokens.
    pub(crate) fn among(self, tokens: &str) -> impl Iterator<Item = &str> {
        let unshelved = tokens.split(' ').map(|token| token.trim_start_matches(|c: char| c.is_ascii_digit()));
        unshelved.filter_map(move |token| token.strip_prefix(self.letter()))
    }
}

pub(super) fn of(partition: i64, texts: [&str; 2], author: &str, date: Period) -> String {
    let mut tokens = Vec::new();
    for term in terms::terms(&texts.map(terms::words).concat()) {
        tokens.push(Sort::Stem.token(partition, &term.stem));
        tokens.extend(term.root.map(|root| Sort::Root.token(partition, &root)));
    }
    tokens.extend(terms::subject(author).iter().map(|name| Sort::Author.token(partition, name)));
    let month = Period { day: None, ..date };
    let periods = [date, month, Period { month: None, ..month }];
    let any_year = [date, month].map(|period| Period { year: None, ..period });
    tokens.extend(periods.into_iter().chain(any_year).map(|period| Sort::Date.token(partition, &date_value(period))));
    tokens.join(" ")
}

pub(crate) fn date_value(Period { year, month, day }: Period) -> String {
    format!("{}m{}d{}", year.unwrap_or(0).unsigned_abs(), month.unwrap_or(0), day.unwrap_or(0))
}

/// The one that [`of`] was given.
pub(super) fn partition_of(tokens: &str) -> i64 {
    tokens.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}
