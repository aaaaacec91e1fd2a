//! Something to tell a person, kept as a value until it is known who reads it.

use std::{borrow::Cow, fmt, ops::Add};

use fluent_bundle::{FluentArgs, FluentValue};
use serde::{Deserialize, Serialize};

use crate::{Address, Language};

/// `phrase!("no-such-agent", name = name, known = list)`: a message of the catalogs, with its values.
#[macro_export]
macro_rules! phrase {
    ($id:literal $(, $name:ident = $value:expr)* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::phrase::ToPhrase as _;
        $crate::Phrase::Message { id: $id.into(), values: vec![$((stringify!($name).into(), $value.to_phrase())),*] }
    }};
}

/// It displays in English.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phrase {
    Message {
        id: Cow<'static, str>,
        values: Vec<(Cow<'static, str>, Phrase)>,
    },
    /// The same in every language: a name, a path, or somebody else's words.
    Text(String),
    Number(u64),
    Joined(Vec<Phrase>),
}

impl Phrase {
    /// What a catalog lacks is said in English.
    pub fn in_language(&self, language: Language) -> String {
        match self {
            Self::Message { id, values } => {
                let value = |phrase: &Self| match phrase {
                    Self::Number(number) => FluentValue::from(number),
                    other => other.in_language(language).into(),
                };
                let values: FluentArgs<'_> =
                    values.iter().map(|(name, phrase)| (name.as_ref(), value(phrase))).collect();
                let text = language.format(id, &values).or_else(|| Language::ENGLISH.format(id, &values));
                text.unwrap_or_else(|| id.to_string())
            }
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Joined(parts) => parts.iter().map(|part| part.in_language(language)).collect(),
        }
    }

    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        Self::Joined(parts.into_iter().flat_map(|part| [separator.into(), part]).skip(1).collect())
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

values!(text: str, Address, chrono::NaiveDate, chrono_tz::Tz; numbers: u32, u64, usize);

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
    fn a_phrase_within_a_phrase_is_in_the_same_language_and_a_persons_text_stays_as_it_is() {
        let why = phrase!("skill-needs-program", name = "{ $x } 007");
        let told = phrase!("skill-inactive", name = "1e3", why = why);
        assert_eq!(told.to_string(), "The skill “1e3” is inactive: the program { $x } 007");
        assert_eq!(told.in_language("ru".parse().unwrap()), "Навык «1e3» неактивен: программа { $x } 007");
    }
}
