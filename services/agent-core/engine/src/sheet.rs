//! A report as labelled rows, which reads well both in a terminal and on a phone.

use std::fmt::Write;

use domain::{Language, Phrase, markdown::escape};

#[derive(Default)]
pub(crate) struct Sheet {
    title: Option<Phrase>,
    rows: Vec<(Phrase, Vec<Phrase>)>,
}

impl Sheet {
    pub(crate) fn titled(title: impl Into<Phrase>) -> Self {
        Self { title: Some(title.into()), rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, label: impl Into<Phrase>, line: impl Into<Phrase>) {
        self.rows(label, [line]);
    }

    /// With no lines, the row is left out.
    pub(crate) fn rows(&mut self, label: impl Into<Phrase>, lines: impl IntoIterator<Item: Into<Phrase>>) {
        let lines: Vec<_> = lines.into_iter().map(Into::into).collect();
        if !lines.is_empty() {
            self.rows.push((label.into(), lines));
        }
    }

    pub(crate) fn or_if_empty(self, words: impl Into<Phrase>) -> Self {
        if self.rows.is_empty() { Self::titled(words) } else { self }
    }

    pub(crate) fn plain(&self, language: Language) -> String {
        let rows = self.worded(language);
        let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let mut text: String = self.title.iter().map(|title| title.in_language(language) + "\n\n").collect();
        for (label, lines) in &rows {
            for (index, line) in lines.iter().enumerate() {
                let _ = writeln!(text, "{:width$}  {line}", if index == 0 { label } else { "" });
            }
        }
        text.trim_matches('\n').into()
    }

    pub(crate) fn for_a_chat(&self, language: Language) -> Phrase {
        Phrase::Styled { markdown: self.markdown(language), plain: Some(self.plain(language)) }
    }

    fn markdown(&self, language: Language) -> String {
        let title = self.title.as_ref().map(|title| format!("**{}**\n", escape(&title.in_language(language))));
        let mut text = title.unwrap_or_default();
        for (label, lines) in self.worded(language) {
            let body = match lines.as_slice() {
                [line] => format!(" {}\n", escape(line)),
                _ => lines.iter().fold("\n".into(), |list, line| format!("{list}- {}\n", escape(line.trim()))),
            };
            let _ = write!(text, "\n**{}:**{body}", escape(&label));
        }
        text.trim().into()
    }

    pub(crate) fn title(&self, language: Language) -> String {
        self.title.iter().map(|title| title.in_language(language)).collect()
    }

    pub(crate) fn worded(&self, language: Language) -> Vec<(String, Vec<String>)> {
        let word = |phrase: &Phrase| phrase.in_language(language);
        self.rows.iter().map(|(label, lines)| (word(label), lines.iter().map(word).collect())).collect()
    }
}
