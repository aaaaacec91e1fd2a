//! The day, month or year that a question names, and whether a text speaks of a time.

use std::{collections::HashSet, sync::LazyLock};

use chrono::{Datelike, Days, NaiveDate};

const MONTHS: [&str; 12] = [
    "january январь января январе",
    "february февраль февраля феврале",
    "march март марта марте",
    "april апрель апреля апреле",
    "may май мая мае",
    "june июнь июня июне",
    "july июль июля июле",
    "august август августа августе",
    "september сентябрь сентября сентябре",
    "october октябрь октября октябре",
    "november ноябрь ноября ноябре",
    "december декабрь декабря декабре",
];

const TIMES: &str = "yesterday today tomorrow tonight ago last next recently week weekend month year monday tuesday \
    wednesday thursday friday saturday sunday вчера позавчера сегодня завтра послезавтра назад недавно неделе неделю \
    выходных месяц месяце год году понедельник вторник среду четверг пятницу субботу воскресенье";

/// What is unset may be anything. A day always has its month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Period {
    pub(crate) year: Option<i32>,
    pub(crate) month: Option<u32>,
    pub(crate) day: Option<u32>,
}

impl From<NaiveDate> for Period {
    fn from(date: NaiveDate) -> Self {
        Self { year: Some(date.year()), month: Some(date.month()), day: Some(date.day()) }
    }
}

impl Period {
    pub(crate) fn named(text: &str, words: &[String], today: NaiveDate) -> Option<Self> {
        let days_ago = words.iter().find_map(|word| match word.as_str() {
            "today" | "сегодня" => Some(0),
            "yesterday" | "вчера" => Some(1),
            "позавчера" => Some(2),
            _ => None,
        });
        let relative = || today.checked_sub_days(Days::new(days_ago?));
        written(text).map(Self::from).or_else(|| spelled(words)).or_else(|| relative().map(Self::from))
    }

    /// The seven days after it, when people still tell of what happened.
    pub(crate) fn aftermath(self, today: NaiveDate) -> Vec<Self> {
        let last_day = self.month.and_then(|month| {
            let first = NaiveDate::from_ymd_opt(self.year.unwrap_or(today.year()), month, 1)?;
            first.with_day(self.day.unwrap_or(first.num_days_in_month().into()))
        });
        let days = last_day.into_iter().flat_map(|day| day.iter_days().skip(1).take(7));
        days.map(|day| Self { year: self.year.map(|_| day.year()), ..day.into() }).collect()
    }
}

/// The first date in digits: `2026-03-08` or `8.03.2026`.
pub(crate) fn written(text: &str) -> Option<NaiveDate> {
    let parse = |run| ["%Y-%m-%d", "%d.%m.%Y"].iter().find_map(|form| NaiveDate::parse_and_remainder(run, form).ok());
    let runs = text.split(|c: char| !c.is_ascii_digit() && c != '-' && c != '.');
    runs.filter_map(parse).map(|(date, _)| date).find(|date| (1900..2200).contains(&date.year()))
}

pub(crate) fn asks_when(words: &[String]) -> bool {
    words.iter().take(3).any(|word| word == "when" || word == "когда")
}

pub(crate) fn tells_when(words: &[String]) -> bool {
    static SET: LazyLock<HashSet<&str>> =
        LazyLock::new(|| MONTHS.iter().chain([&TIMES]).flat_map(|forms| forms.split(' ')).collect());
    words.iter().any(|word| SET.contains(word.as_str()))
}

fn month(word: &str) -> Option<u32> {
    MONTHS.iter().zip(1..).find(|(forms, _)| forms.split(' ').any(|form| form == word)).map(|(_, number)| number)
}

fn spelled(words: &[String]) -> Option<Period> {
    let year = words.iter().filter_map(|word| word.parse().ok()).find(|year| (1990..2100).contains(year));
    let day = |word: &String| word.trim_end_matches(char::is_alphabetic).parse().ok().filter(|d| (1..=31).contains(d));
    let with_month = words.iter().enumerate().find_map(|(at, word)| {
        let month = month(word)?;
        let before = words[..at].iter().rev().find(|word| !["of", "го"].contains(&word.as_str()));
        let day = before.and_then(day).or_else(|| words.get(at + 1).and_then(day));
        let is_verb = word == "may" && day.is_none() && year.is_none() && before.is_none_or(|word| word != "in");
        (!is_verb).then_some(Period { year, month: Some(month), day })
    });
    with_month.or(year.map(|_| Period { year, ..Period::default() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_names_its_period_in_words_or_digits() {
        let today = NaiveDate::from_ymd_opt(2026, 3, 1).unwrap();
        let named = |text| Period::named(text, &domain::terms::words(text), today).map(|p| (p.year, p.month, p.day));
        assert_eq!(named("что было 8 марта?"), Some((None, Some(3), Some(8))));
        assert_eq!(named("on October 13th, 2023"), Some((Some(2023), Some(10), Some(13))));
        assert_eq!(named("счёт от 05.02.2025."), Some((Some(2025), Some(2), Some(5))));
        assert_eq!(named("о чём говорили вчера"), Some((Some(2026), Some(2), Some(28))));
        assert_eq!(named("the trip in May"), Some((None, Some(5), None)));
        assert_eq!(named("what may I eat"), None);
    }
}
