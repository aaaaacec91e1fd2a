//! Something to tell a person, kept as a value until it is known who reads it.

use std::{borrow::Cow, fmt, ops::Add};

use fluent_bundle::{FluentArgs, FluentValue};
use serde::{Deserialize, Serialize};

use crate::{Address, Language, markdown};

/// Encloses the number of a value in a catalog's message, until it is known where in the Markdown that value stands.
const PLACE: char = '\u{e000}';

/// `phrase!("no-such-agent", name = name, known = list)`: a message of the catalogs, with its values.
#[macro_export]
macro_rules! phrase {
    ($id:literal $(, $name:ident = $value:expr)* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::phrase::ToPhrase as _;
        $crate::Phrase::Message { id: $id.into(), values: vec![$((stringify!($name).into(), $value.to_phrase())),*] }
    }};
}

/// It displays in English, as plain text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phrase {
    Message {
        id: Cow<'static, str>,
        values: Vec<(Cow<'static, str>, Phrase)>,
    },
    /// The same in every language: a name, a path, or somebody else's words. It never becomes Markdown.
    Text(String),
    /// What is meant as Markdown, with its form for a terminal and for a model if that differs.
    Styled {
        markdown: String,
        plain: Option<String>,
    },
    Number(u64),
    Joined(Vec<Phrase>),
}

impl Phrase {
    /// A chat shows them as they were meant, and a terminal gets them as they were written.
    pub fn by_model(words: &str) -> Self {
        let markdown = markdown::as_meant(words);
        Self::Styled { plain: (markdown != words).then(|| words.into()), markdown }
    }

    /// Marks of our own.
    pub fn markdown(markdown: impl Into<String>) -> Self {
        Self::Styled { markdown: markdown.into(), plain: None }
    }

    pub fn code(text: &str) -> Self {
        Self::Styled { markdown: markdown::code(text), plain: Some(format!("`{text}`")) }
    }

    /// It must begin a line.
    pub fn block(text: &str) -> Self {
        Self::markdown(markdown::block(text))
    }

    /// As plain text.
    pub fn in_language(&self, language: Language) -> String {
        match self {
            Self::Message { id, values } => worded(id, values, language, |_, value| value),
            Self::Text(text) | Self::Styled { plain: Some(text), .. } | Self::Styled { markdown: text, .. } => {
                text.clone()
            }
            Self::Number(number) => number.to_string(),
            Self::Joined(parts) => parts.iter().map(|part| part.in_language(language)).collect(),
        }
    }

    /// For a chat: the catalog's marks count, and those in a [`Self::Text`] do not.
    pub fn to_markdown(&self, language: Language) -> String {
        let mut page = String::new();
        self.push_markdown(&mut page, language);
        page
    }

    fn push_markdown(&self, page: &mut String, language: Language) {
        match self {
            Self::Message { id, values } => push_message(page, id, values, language),
            Self::Text(text) => markdown::push_text(page, text),
            Self::Styled { markdown, .. } => page.push_str(markdown),
            Self::Number(number) => page.push_str(&number.to_string()),
            Self::Joined(parts) => parts.iter().for_each(|part| part.push_markdown(page, language)),
        }
    }

    /// The separator is Markdown.
    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        Self::Joined(parts.into_iter().flat_map(|part| [Self::markdown(separator), part]).skip(1).collect())
    }
}

type Values = [(Cow<'static, str>, Phrase)];

/// What a catalog lacks is said in English. `shown` gets each value's number and its plain text.
fn worded(id: &str, values: &Values, language: Language, shown: impl Fn(usize, String) -> String) -> String {
    let value = |index, phrase: &Phrase| match phrase {
        Phrase::Number(number) => FluentValue::from(number),
        other => shown(index, other.in_language(language)).into(),
    };
    let values: FluentArgs<'_> =
        values.iter().enumerate().map(|(index, (name, phrase))| (name.as_ref(), value(index, phrase))).collect();
    language.format(id, &values).or_else(|| Language::ENGLISH.format(id, &values)).unwrap_or_else(|| id.into())
}

fn push_message(page: &mut String, id: &str, values: &Values, language: Language) {
    // A catalog may select on a word such as `rate-limited`, which no Markdown changes.
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase());
    let place = |index, value: String| match value.split(['-', '_']).all(is_word) {
        true => value,
        false => format!("{PLACE}{index}{PLACE}"),
    };
    // Every second stretch is between backticks, and every second piece of one is a place.
    for (nth, stretch) in worded(id, values, language, place).split('`').enumerate() {
        let pieces = stretch.split(PLACE).enumerate().map(|(nth, piece)| {
            let value = piece.parse::<usize>().ok().filter(|_| nth % 2 == 1).and_then(|index| values.get(index));
            value.map_or_else(|| Phrase::markdown(piece), |(_, value)| value.clone())
        });
        let stretch = Phrase::Joined(pieces.collect());
        let stretch = if nth % 2 == 1 { Phrase::code(&stretch.in_language(language)) } else { stretch };
        stretch.push_markdown(page, language);
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_language(Language::ENGLISH))
    }
}

impl std::error::Error for Phrase {}

impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Phrase {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Phrase>> Add<T> for Phrase {
    type Output = Self;

    fn add(self, next: T) -> Self {
        Self::Joined(vec![self, next.into()])
    }
}

/// What can be a value of [`phrase!`](crate::phrase!).
pub trait ToPhrase {
    fn to_phrase(&self) -> Phrase;
}

impl ToPhrase for Phrase {
    fn to_phrase(&self) -> Phrase {
        self.clone()
    }
}

macro_rules! values {
    (text: $($text:ty),*; numbers: $($number:ty),*) => {
        $(impl ToPhrase for $text {
            fn to_phrase(&self) -> Phrase {
                Phrase::Text(self.to_string())
            }
        })*
        $(impl ToPhrase for $number {
            fn to_phrase(&self) -> Phrase {
                Phrase::Number(*self as u64)
            }
        })*
    };
}

values!(text: str, Address, chrono::NaiveDate, crate::Zone; numbers: u32, u64, usize);

#[cfg(test)]
mod tests {
    use std::{
        collections::{BTreeMap, BTreeSet},
        path::Path,
    };

    use regex::Regex;

    use crate::{commands::COMMANDS, language::CATALOGS};

    type Messages = BTreeMap<String, BTreeSet<String>>;

    fn names(pattern: &Regex, text: &str) -> BTreeSet<String> {
        pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
    }

    /// Each message of a catalog, with the names of its values.
    fn messages(catalog: &str) -> Messages {
        let message = Regex::new(r"(?m)^([a-z-]+) =(.*(?:\n+ .*)*)").unwrap();
        let value = Regex::new(r"\$([a-z]+)").unwrap();
        message.captures_iter(catalog).map(|found| (found[1].to_owned(), names(&value, &found[2]))).collect()
    }

    fn english() -> Messages {
        messages(CATALOGS.iter().find(|(code, _)| *code == "en").unwrap().1)
    }

    /// The text between the brackets of each `phrase!` in the repository, without what is in further brackets.
    fn uses() -> Vec<String> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let files = ["services", "shared"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root.join(folder)));
        let sources = files.map(|file| file.unwrap().into_path());
        let sources =
            sources.filter(|path| path.extension().is_some_and(|it| it == "rs") && !path.ends_with("phrase.rs"));
        let outermost = |call: &str| {
            let mut depth = 1;
            let nested = call.chars().map(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                (c, depth)
            });
            nested
                .take_while(|(_, depth)| *depth > 0)
                .filter(|(_, depth)| *depth == 1)
                .map(|(c, _)| c)
                .collect::<String>()
        };
        let calls = |source: String| source.split("phrase!(").skip(1).map(outermost).collect::<Vec<_>>();
        sources.flat_map(|path| calls(std::fs::read_to_string(path).unwrap())).collect()
    }

    #[test]
    fn every_catalog_parses_and_has_the_english_messages_with_their_values() {
        for (code, catalog) in CATALOGS {
            assert!(fluent_bundle::FluentResource::try_new(catalog.to_string()).is_ok(), "{code}");
            assert_eq!(messages(catalog), english(), "{code}");
        }
    }

    #[test]
    fn the_code_uses_each_message_and_gives_it_exactly_its_values() {
        let english = english();
        let value = Regex::new(r",\s*([a-z]+) =\s").unwrap();
        let mut used: BTreeSet<_> = COMMANDS.iter().map(|command| format!("command-{}", command.name)).collect();
        for call in uses() {
            let id = call.split('"').nth(1).unwrap();
            assert_eq!(english.get(id), Some(&names(&value, &call)), "{id}");
            used.insert(id.into());
        }
        assert_eq!(used, english.into_keys().collect());
    }

    #[test]
    fn as_markdown_a_catalogs_marks_count_and_a_values_do_not() {
        let told = phrase!("file-not-read", path = "a`b_*c*", why = phrase!("pdf-damaged", cause = "*x* \u{e000}0"));
        assert_eq!(
            told.to_markdown(crate::Language::ENGLISH),
            "I saved the file as ``a`b_*c*``, but cannot read it: the PDF is damaged (\\*x\\* \u{e000}0)"
        );
        assert_eq!(phrase!("why-fault", fault = "rate-limited").to_markdown(crate::Language::ENGLISH), "rate limited");
    }

    #[test]
    fn a_phrase_within_a_phrase_is_in_the_same_language_and_a_persons_text_stays_as_it_is() {
        let why = phrase!("skill-needs-program", name = "{ $x } 007");
        let told = phrase!("skill-inactive", name = "1e3", why = why);
        assert_eq!(told.to_string(), "The skill “1e3” is inactive: the program { $x } 007");
        assert_eq!(told.in_language("ru".parse().unwrap()), "Навык «1e3» неактивен: программа { $x } 007");
    }
}
