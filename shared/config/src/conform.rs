//! Holds the YAML tree against the schema, fills in variables and secrets' files, and notes where things stand.

use std::{collections::BTreeMap, path::PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::{
    Home, Problem,
    errors::{hint, join, shown, within},
    file::values,
    schema::Shape,
    secrets::{is_secret, is_secret_flag, may_be_secret},
    variables::{Variables, named_in},
    yaml::{Entry, Kind, Node, plain_value},
};

/// What the text says beyond its values. Keys are dotted, in their main spelling, with list items by index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub lines: BTreeMap<String, u32>,
    pub(crate) truthy: Vec<String>,
    pub gaps: Vec<Gap>,
    /// The keys whose secret stands in the file itself.
    pub literal_secrets: Vec<String>,
    /// The keys whose value comes from a variable or a file.
    pub references: Vec<String>,
    pub secret_files: Vec<PathBuf>,
}

/// A value that the file refers to and that is not there.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub key: String,
    /// Such as "the variable X is not set".
    pub cause: String,
    /// Set if what is missing is a variable.
    pub variable: Option<String>,
}

impl Facts {
    /// A problem at `key`, on its line or else on that of the nearest section around it.
    pub fn problem(&self, key: &str, message: impl Into<String>) -> Problem {
        let mut around = std::iter::successors(Some(key), |key| key.rsplit_once('.').map(|(parent, _)| parent));
        Problem { key: key.into(), line: around.find_map(|key| self.lines.get(key)).copied(), message: message.into() }
    }

    pub(crate) fn gap_in(&self, part: &str) -> Option<&Gap> {
        self.gaps.iter().find(|gap| within(&gap.key, part))
    }
}

/// The value fits [`crate::file::File`] if there are no problems.
pub(crate) fn conform(tree: &Node, home: &Home, variables: &Variables) -> (Value, Facts, Vec<Problem>) {
    let mut walk = Walk { home, variables, facts: Facts::default(), problems: Vec::new() };
    let value = walk.value(tree, Shape::root(), "").unwrap_or_else(|| Map::new().into());
    (value, walk.facts, walk.problems)
}

struct Walk<'a> {
    home: &'a Home,
    variables: &'a Variables,
    facts: Facts,
    problems: Vec<Problem>,
}

impl Walk<'_> {
    /// `None` for a value that is empty, wrong or unavailable.
    fn value(&mut self, node: &Node, shape: Shape, key: &str) -> Option<Value> {
        if !key.is_empty() {
            self.facts.lines.entry(key.into()).or_insert(node.line);
        }
        let value = match (&node.kind, shape.kind()) {
            (Kind::Null, "") if key.contains(".extraBody.") => Value::Null,
            (Kind::Null, _) => return None,
            (Kind::Map(_), _) if may_be_secret(shape) && secret_file(node).is_some() => {
                self.read_secret(node, shape, key)?
            }
            (Kind::Map(entries), "object" | "") => self.map(entries, shape, key),
            (Kind::List(items), "array" | "") => self.list(items, shape.item(), key),
            (_, "array") => self.list(std::slice::from_ref(node), shape.item(), key),
            (_, "object") => {
                let Some((name, field)) = shape.text("x-short").and_then(|name| shape.child(name)) else {
                    return self
                        .wrong(key, "expected a map of `key: value` lines; check the colons and the indentation");
                };
                Map::from_iter(self.value(node, field, &join(key, &name)).map(|value| (name, value))).into()
            }
            (Kind::Scalar { text, quoted }, _) => self.scalar(text, *quoted, shape, key)?,
            _ => return self.wrong(key, format!("expected one value ({}), not a list or a map", shape.kind())),
        };
        if !key.is_empty() && value != false && value != "" && value != 0 {
            self.facts.truthy.push(key.into());
        }
        Some(value)
    }

    fn list(&mut self, items: &[Node], shape: Shape, key: &str) -> Value {
        let mut values = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let key = join(key, index);
            values.extend(self.value(item, shape, &key));
            if matches!(item.kind, Kind::Null) {
                self.wrong(&key, "this list item is empty; fill it in or remove it");
            }
            let after_flag = index > 0 && items[index - 1].text().is_some_and(is_secret_flag);
            if after_flag && may_be_secret(shape) && !self.facts.references.contains(&key) {
                self.facts.literal_secrets.push(key);
            }
        }
        values.into()
    }

    fn map(&mut self, entries: &IndexMap<String, Entry>, shape: Shape, key: &str) -> Value {
        let mut map = Map::new();
        let fields = || shape.fields().map(|(name, _)| name);
        for (written, entry) in entries {
            let misspelt =
                |name: &str| name.len() > 4 && (1..=2).contains(&strsim::osa_distance(name, &written.to_lowercase()));
            let found = shape.child(written).filter(|_| !(shape.has_names() && fields().any(misspelt)));
            let mut refuse = |message: String| {
                self.problems.push(Problem { key: join(key, shown(written)), line: Some(entry.line), message });
            };
            let Some((name, field)) = found else {
                refuse(format!("unknown key; {}", hint(written, fields())));
                continue;
            };
            if let (true, Err(expected)) = (shape.has_names(), values::name(&name)) {
                refuse(format!("expected {expected}"));
                continue;
            }
            let inner = join(key, &name);
            if let Some(first) = self.facts.lines.insert(inner.clone(), entry.line) {
                refuse(format!("it is already set on line {first}; keep one of them"));
                continue;
            }
            // A bare name, as in `uuid:`, still makes its entry.
            let bare = field.kind() == "object" && !fields().any(|known| known == name);
            map.extend(
                self.value(&entry.value, field, &inner).or_else(|| bare.then(|| Map::new().into())).map(|v| (name, v)),
            );
        }
        map.into()
    }

    fn scalar(&mut self, written: &str, quoted: bool, shape: Shape, key: &str) -> Option<Value> {
        let refers = !named_in(written).is_empty();
        if refers {
            self.facts.references.push(key.into());
        } else if is_secret(shape, key, written) {
            self.facts.literal_secrets.push(key.into());
        }
        match self.variables.expand(written) {
            Ok(text) if shape.kind().is_empty() => {
                Some(if quoted || refers { text.into() } else { plain_value(&text) })
            }
            Ok(text) => self.typed(&text, shape, key),
            Err(name) => self.unset_variable(key, &name),
        }
    }

    fn typed(&mut self, text: &str, shape: Shape, key: &str) -> Option<Value> {
        let word = text.trim().to_lowercase();
        let word = shape.synonym(&word).map_or(word, Into::into);
        let choices = shape.choices();
        let format = shape.text("format").unwrap_or_default();
        match shape.kind() {
            "boolean" => match word.as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => self.wrong(key, "expected true or false"),
            },
            kind @ ("integer" | "number") => {
                let least = shape.number("minimum").unwrap_or(0.0);
                let most = shape.number("maximum").unwrap_or(1e15);
                let number = word.replace('_', "").parse::<f64>().ok().filter(|number| (least..=most).contains(number));
                match number {
                    Some(number) if kind == "number" => Some(number.into()),
                    Some(number) if number.fract() == 0.0 => Some((number as u64).into()),
                    _ => {
                        let what = if kind == "number" { "a number" } else { "a whole number" };
                        let upper = shape.number("maximum").map_or("up".into(), |most| format!("to {most}"));
                        self.wrong(key, format!("expected {what} from {least} {upper}"))
                    }
                }
            }
            _ if choices.contains(&word.as_str()) => Some(word.into()),
            _ if !choices.is_empty() => self.wrong(key, format!("unknown value; {}", hint(&word, choices))),
            _ if word.is_empty() && matches!(format, "secret" | "proxy" | "url") => None,
            _ => match values::check(format, text) {
                Ok(()) => Some(if may_be_secret(shape) { text } else { text.trim() }.into()),
                Err(_) if format == "time zone" => {
                    let zones = domain::Zone::all().map(domain::Zone::name);
                    let nearest = Some(hint(text, zones)).filter(|hint| hint.ends_with('?'));
                    self.wrong(
                        key,
                        format!("unknown time zone; {}", nearest.as_deref().unwrap_or("write one like Europe/Moscow")),
                    )
                }
                Err(expected) => self.wrong(key, format!("expected {expected}")),
            },
        }
    }

    fn read_secret(&mut self, node: &Node, shape: Shape, key: &str) -> Option<Value> {
        self.facts.references.push(key.into());
        let path = match self.variables.expand(secret_file(node)?) {
            Ok(path) => self.home.locate(&path),
            Err(name) => return self.unset_variable(key, &name),
        };
        self.facts.secret_files.push(path.clone());
        match crate::read_text(&path).map(|text| text.map(|text| domain::text::tidy(&text).trim().to_owned())) {
            Ok(Some(text)) if !text.is_empty() => self.typed(&text, shape, key),
            Ok(_) => self.gap(key, format!("the file {} is missing or empty", path.display())),
            Err(cause) => self.gap(key, cause),
        }
    }

    fn gap(&mut self, key: &str, cause: String) -> Option<Value> {
        self.facts.gaps.push(Gap { key: key.into(), cause, variable: None });
        None
    }

    fn unset_variable(&mut self, key: &str, name: &str) -> Option<Value> {
        let cause = format!("the variable {name} is not set");
        self.facts.gaps.push(Gap { key: key.into(), cause, variable: Some(name.into()) });
        None
    }

    fn wrong(&mut self, key: &str, message: impl Into<String>) -> Option<Value> {
        self.problems.push(self.facts.problem(key, message));
        None
    }
}

/// The path of `{file: PATH}`.
pub(crate) fn secret_file(node: &Node) -> Option<&str> {
    matches!(&node.kind, Kind::Map(entries) if entries.len() == 1).then(|| node.child("file")?.text())?
}
