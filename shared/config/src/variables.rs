//! `${VAR}`, and where its value comes from: the environment, and under it `.env`.

use std::collections::BTreeMap;

use domain::Secret;

use crate::Home;

/// An empty value counts as none.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub values: BTreeMap<String, Secret>,
    /// What could not be read of `.env`.
    pub warnings: Vec<String>,
}

impl Variables {
    pub fn of(home: &Home) -> Self {
        let mut variables = match crate::read_text(&home.env_file()) {
            Ok(text) => Self::parse(&text.unwrap_or_default()),
            Err(cause) => Self { warnings: vec![cause], ..Self::default() },
        };
        variables.values.extend(Self::of_process().values);
        variables
    }

    /// The environment alone.
    pub fn of_process() -> Self {
        let readable =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let values = readable.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name, Secret::new(value)));
        Self { values: values.collect(), ..Self::default() }
    }

    /// The text of a `.env`. Unlike a shell (and `dotenvy`) it expands nothing, so `pa$word` stays what was typed.
    pub fn parse(text: &str) -> Self {
        let mut variables = Self::default();
        let text = domain::text::tidy(text);
        let mut lines = text.split(['\n', '\r']).zip(1..);
        while let Some((line, number)) = lines.next() {
            let line = line.trim_start();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let pair = line.strip_prefix("export ").unwrap_or(line).split_once('=');
            let read = pair.filter(|(name, _)| is_variable(name.trim())).and_then(|(name, rest)| {
                let (value, more_lines) = value(rest, lines.clone().map(|(line, _)| line))?;
                lines.by_ref().take(more_lines).for_each(drop);
                Some((name.trim(), value))
            });
            match read {
                Some((name, value)) if value.is_empty() => drop(variables.values.remove(name)),
                Some((name, value)) => drop(variables.values.insert(name.into(), Secret::new(value))),
                None => variables
                    .warnings
                    .push(format!(".env line {number} is skipped; write NAME=value, with any quotes closed")),
            }
        }
        variables
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(Secret::expose)
    }

    /// A name for the secret at a dotted key, such as `TELEGRAM_WORK_BOT_TOKEN`, that holds no other value yet.
    pub fn name_for(&self, key: &str, secret: &str) -> String {
        let filler = [
            "models",
            "providers",
            "channels",
            "accounts",
            "default",
            "servers",
            "entries",
            "tools",
            "env",
            "headers",
            "config",
        ];
        let mut base = String::new();
        for step in key.split('.').filter(|step| !filler.contains(step)) {
            let mut after_lower = false;
            for c in step.chars() {
                base.extend((after_lower && c.is_ascii_uppercase()).then_some('_'));
                base.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
                after_lower = c.is_ascii_lowercase();
            }
            base.push('_');
        }
        let base = format!("{}{}", if is_variable(&base) { "" } else { "KEY_" }, base.trim_end_matches('_'));
        let mut names = std::iter::once(base.clone()).chain((2..).map(|n| format!("{base}_{n}")));
        names.find(|name| self.get(name).is_none_or(|value| value == secret)).unwrap_or_default()
    }

    /// Fills in `${VAR}` and `${VAR:-fallback}`; `$${` stands for `${`. The error is the first unset variable.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let filled = pieces(text).into_iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text),
            Piece::Variable(name, fallback) => self.get(name).or(fallback).ok_or_else(|| name.to_owned()),
        });
        filled.collect()
    }
}

/// The value that starts at `rest`, and how many further lines it took.
fn value<'a>(rest: &'a str, further: impl Iterator<Item = &'a str>) -> Option<(String, usize)> {
    let Some(quote) = rest.trim_start().chars().next().filter(|c| ['"', '\''].contains(c)) else {
        let comment = [" #", "\t#"].iter().filter_map(|mark| rest.find(mark)).min();
        return Some((rest[..comment.unwrap_or(rest.len())].trim().into(), 0));
    };
    let mut value = String::new();
    for (taken, line) in std::iter::once(&rest.trim_start()[1..]).chain(further).enumerate().take(200) {
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match (c, chars.clone().next()) {
                ('\\', Some(next @ ('"' | '\\' | 'n' | 'r'))) if quote == '"' => {
                    value.push(if next == 'n' {
                        '\n'
                    } else if next == 'r' {
                        '\r'
                    } else {
                        next
                    });
                    chars.next();
                }
                _ if c == quote => {
                    let after = chars.as_str().trim();
                    return (after.is_empty() || after.starts_with('#')).then_some((value, taken));
                }
                _ => value.push(c),
            }
        }
        value.push('\n');
    }
    None
}

/// A line for `.env` that reads back as `value`.
pub fn env_line(name: &str, value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/+=@,".contains(c)) {
        format!("{name}={value}\n")
    } else if !value.contains(['\'', '\n', '\r']) {
        format!("{name}='{value}'\n")
    } else {
        let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
        format!("{name}=\"{escaped}\"\n")
    }
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The variables that `text` refers to.
pub fn named_in(text: &str) -> Vec<&str> {
    let name = |piece| if let Piece::Variable(name, _) = piece { Some(name) } else { None };
    pieces(text).into_iter().filter_map(name).collect()
}

enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str, Option<&'a str>),
}

fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut parts = text.split("${");
    let mut before = parts.next().unwrap_or_default();
    let mut found = Vec::new();
    for part in parts {
        let reference = part.split_once('}').and_then(|(inside, after)| {
            let (name, fallback) = inside.split_once(":-").map_or((inside, None), |(name, rest)| (name, Some(rest)));
            // As MCP clients write it.
            let name = name.strip_prefix("env:").unwrap_or(name);
            is_variable(name).then_some((Piece::Variable(name, fallback), after))
        });
        match (before.strip_suffix('$'), reference) {
            (None, Some((variable, after))) => {
                found.extend([Piece::Text(before), variable]);
                before = after;
            }
            (escaped, _) => {
                found.extend([Piece::Text(escaped.unwrap_or(before)), Piece::Text("${")]);
                before = part;
            }
        }
    }
    found.push(Piece::Text(before));
    found
}
