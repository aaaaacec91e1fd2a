//! Changes one entry of a Markdown file of notes: a list item, or a paragraph. All else stays byte for byte.

use std::{io, ops::Range, path::Path};

use super::{
    CHANGING, MAX_PROMPT_FILE_BYTES,
    change::{change, with_line_ends_of},
    disk, link_target,
};

pub struct EntryChange {
    /// Unset: `new` becomes a list item at the end.
    pub old: Option<String>,
    /// The heading after which `old` is looked for first.
    pub under: String,
    /// Unset: `old` is removed.
    pub new: Option<String>,
    /// The file does not grow past so many characters.
    pub max_chars: usize,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Missing,
    TooLong,
    Failed(String),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl EntryChange {
    /// It blocks.
    pub fn apply_to(&self, path: &Path) -> Result<(), Refusal> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Refusal::Missing)?;
        let _alone = CHANGING.lock();
        let real = if path.is_symlink() { link_target(folder, path)? } else { crate::paths::real(folder)?.join(name) };
        let bytes = match disk::read(&real, MAX_PROMPT_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut refusal = None;
        let changed = change(&bytes, &name.to_string_lossy(), |text| {
            Ok(self.changed(&text).map_err(|why| refusal = Some(why)).unwrap_or(text))
        });
        let changed = changed.map_err(|error| Refusal::Failed(error.0))?;
        refusal.map_or_else(|| Ok(disk::write(&real, &changed)?), Err)
    }

    fn changed(&self, text: &str) -> Result<String, Refusal> {
        let in_file = |part: &str| with_line_ends_of(text, part);
        let mut changed = text.to_owned();
        match (&self.old, &self.new) {
            (None, Some(new)) if whole_entries(text, new).next().is_none() => {
                let is_open = !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with(['\n', '\r']);
                changed += &in_file(&format!("{}- {new}\n", if is_open { "\n" } else { "" }));
            }
            (None, _) => {}
            (Some(old), new) => {
                let (words, line) = self.find(text, &in_file(old)).ok_or(Refusal::Missing)?;
                changed.replace_range(if new.is_some() { words } else { line }, new.as_deref().unwrap_or_default());
            }
        }
        let chars = changed.chars().count();
        if chars > self.max_chars && chars > text.chars().count() { Err(Refusal::TooLong) } else { Ok(changed) }
    }

    /// A long paragraph is several entries, so one that stands nowhere whole may be a part of one.
    fn find(&self, text: &str, old: &str) -> Option<(Range<usize>, Range<usize>)> {
        let heading = text.find(&self.under).unwrap_or(0);
        let whole = whole_entries(text, old).min_by_key(|(words, _)| words.start < heading);
        let part = || text.find(old).filter(|at| text.rfind(old) == Some(*at)).map(|at| at..at + old.len());
        whole.or_else(|| part().map(|part| (part.clone(), part)))
    }
}

/// Where `words` stand with nothing else on their lines but a list's mark: those words, and the lines.
fn whole_entries<'a>(text: &'a str, words: &'a str) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + 'a {
    text.match_indices(words).filter_map(move |(start, _)| {
        let end = start + words.len();
        let line_start = text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line_start = line_start.max(text.len() - text.trim_start_matches('\u{feff}').len()).min(start);
        let mark = text[line_start..start].trim();
        let is_mark = ["", "-", "*", "+"].contains(&mark)
            || mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
        let rest = text[end..].trim_start_matches([' ', '\t']);
        let after =
            ["\r\n", "\n", "\r"].iter().find_map(|it| rest.strip_prefix(it)).or(rest.is_empty().then_some(rest))?;
        is_mark.then(|| (start..end, line_start..text.len() - after.len()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(text: &str, old: Option<&str>, under: &str, new: Option<&str>) -> Result<String, Refusal> {
        EntryChange { old: old.map(Into::into), under: under.into(), new: new.map(Into::into), max_chars: 70 }
            .changed(text)
    }

    #[test]
    fn only_the_entry_that_is_meant_changes() {
        let text = "\u{feff}# Маша\r\n- чай с мятой\r\n- чай\r\n# Петя\r\n1. чай  \r\nконец";
        assert_eq!(changed(text, Some("чай"), "Петя", None).unwrap(), text.replace("1. чай  \r\n", ""));
        assert_eq!(changed(text, Some("чай"), "Маша", Some("сок")).unwrap(), text.replace("- чай\r", "- сок\r"));
        assert_eq!(changed(text, None, "", Some("мёд")).unwrap(), format!("{text}\r\n- мёд\r\n"));
        assert_eq!(changed(text, None, "", Some("чай")).unwrap(), text);
        assert_eq!(changed(text, Some("кофе"), "", None), Err(Refusal::Missing));
    }

    #[test]
    fn a_full_file_can_shrink_and_cannot_grow() {
        let text = format!("- {}\n- чай\n", "ж".repeat(70));
        assert_eq!(changed(&text, None, "", Some("мёд")), Err(Refusal::TooLong));
        assert!(changed(&text, Some("чай"), "", Some("я")).unwrap().ends_with("- я\n"));
    }
}
