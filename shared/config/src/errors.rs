//! What is wrong with a config. Nothing here quotes a value that may be a secret.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// Dotted, with list items by index. Empty for the file as a whole.
    pub key: String,
    pub line: Option<u32>,
    /// The cause and the remedy.
    pub message: String,
}

impl Problem {
    pub fn general(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub(crate) fn at_line(line: u32, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::general(message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "config.yaml line {line}: "))?;
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.message)
    }
}

/// Never empty. Shown one to a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Errors(pub Vec<Problem>);

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let lines: Vec<_> = self.0.iter().take(SHOWN).map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))?;
        if self.0.len() > SHOWN {
            write!(f, "\nand {} more", self.0.len() - SHOWN)?;
        }
        Ok(())
    }
}

impl std::error::Error for Errors {}

impl From<Problem> for Errors {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// The end of a message about an unknown name: the nearest valid one, or else the choices.
pub(crate) fn hint<S: AsRef<str>>(given: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let given = domain::text::head(given, 100).to_lowercase();
    let scored = valid.iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score >= 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("the choices are {}", domain::text::shorten(&valid.join(", "), 400)),
        None => "there is none to choose from".into(),
    }
}

/// A name fit for a message. A forgotten colon or blank turns a secret into a key, so what looks like one is cut.
pub(crate) fn shown(name: &str) -> String {
    let word = name.split(|c: char| !(c.is_alphanumeric() || "-_/.$".contains(c))).next().unwrap_or_default();
    let random = word.len() > 20 && word.contains(|c: char| c.is_ascii_digit());
    let word = domain::text::head(word, if random { 4 } else { 64 });
    if word.len() == name.len() { word.into() } else { format!("{word}…") }
}

/// `parent.child`, or `child` at the top.
pub(crate) fn join(parent: &str, child: impl fmt::Display) -> String {
    if parent.is_empty() { child.to_string() } else { format!("{parent}.{child}") }
}

/// Whether `key` is `part` or lies inside it.
pub(crate) fn within(key: &str, part: &str) -> bool {
    key.strip_prefix(part).is_some_and(|rest| rest.is_empty() || part.is_empty() || rest.starts_with('.'))
}
