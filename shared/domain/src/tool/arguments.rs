//! Reads a call's arguments so that none is dropped unnoticed.

use serde_ignored::Path;
use serde_json::Value;

use super::Arguments;
use crate::text::shorten;

const UNKNOWN_SHOWN: usize = 5;
const NAME_CHARS: usize = 40;

/// The error says what is wrong, and what to write instead.
pub(super) fn read<T: Arguments>(given: &Value) -> Result<T, String> {
    read_exactly(given).or_else(|mistake| {
        // Some models fill in every argument, whatever its type, and under two names.
        let required = T::spec().parameters["required"].take();
        let is_required = |name: &str| required.as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let mut meant = given.clone();
        if let Some(meant) = meant.as_object_mut() {
            meant.retain(|name, value| is_required(name) || !is_blank(value));
        }
        read_exactly(&meant).map_err(|_| mistake)
    })
}

fn read_exactly<T: Arguments>(given: &Value) -> Result<T, String> {
    let mut ignored = Vec::new();
    let parsed: Result<T, _> = serde_ignored::deserialize(given, |path| ignored.push(steps(&path)));
    ignored.retain(|steps| !steps.iter().try_fold(given, |value, step| step.within(value)).is_some_and(is_blank));
    let mut mistakes = if ignored.is_empty() { Vec::new() } else { unknown::<T>(&ignored) };
    match parsed {
        Ok(parsed) if mistakes.is_empty() => return Ok(parsed),
        Ok(_) => {}
        Err(error) => mistakes.insert(0, shorten(&error.to_string(), 400)),
    }
    Err(mistakes.join("; "))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

enum Step {
    Key(String),
    Item(usize),
}

impl Step {
    fn within<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Item(index) => value.get(index),
        }
    }

    fn schema_within<'a>(&self, schema: &'a Value) -> &'a Value {
        match self {
            Self::Key(key) => &schema["properties"][key],
            Self::Item(_) => &schema["items"],
        }
    }

    fn shown(&self) -> String {
        match self {
            Self::Key(key) => shorten(key, NAME_CHARS),
            Self::Item(index) => index.to_string(),
        }
    }
}

fn steps(path: &Path<'_>) -> Vec<Step> {
    let (parent, last) = match path {
        Path::Root => return Vec::new(),
        Path::Map { parent, key } => (parent, Some(Step::Key(key.clone()))),
        Path::Seq { parent, index } => (parent, Some(Step::Item(*index))),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => (parent, None),
    };
    steps(parent).into_iter().chain(last).collect()
}

/// One mistake for each, and then the right names.
fn unknown<T: Arguments>(ignored: &[Vec<Step>]) -> Vec<String> {
    let schema = T::spec().parameters;
    let describe = |steps: &Vec<Step>| {
        let (last, above) = steps.split_last()?;
        let around = above.iter().fold(&schema, |schema, step| step.schema_within(schema));
        // A tool that writes its own schema may read such an argument from the call itself.
        if !last.schema_within(around).is_null() {
            return None;
        }
        let name = steps.iter().map(Step::shown).collect::<Vec<_>>().join(".");
        let advice = advice::<T>(&last.shown(), &names(around)).map(|advice| format!(" ({advice})"));
        Some(format!("there is no `{name}`{}", advice.unwrap_or_default()))
    };
    let mut mistakes: Vec<_> = ignored.iter().filter_map(describe).take(UNKNOWN_SHOWN).collect();
    if !mistakes.is_empty() {
        let taken = Some(names(&schema).join(", ")).filter(|taken| !taken.is_empty());
        mistakes.push(format!("nothing was done. The tool takes {}", taken.as_deref().unwrap_or("no arguments")));
    }
    mistakes
}

fn names(schema: &Value) -> Vec<&str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()
}

fn advice<T: Arguments>(wrong: &str, names: &[&str]) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let wrong = plain(wrong);
    if let Some((_, advice)) = T::INSTEAD.iter().find(|(name, _)| plain(name) == wrong) {
        return Some((*advice).into());
    }
    let nearest = names.iter().map(|name| (strsim::damerau_levenshtein(&plain(name), &wrong), name)).min();
    nearest.filter(|(distance, _)| distance * 3 <= wrong.len()).map(|(_, name)| format!("did you mean `{name}`?"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use schemars::JsonSchema;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::tool::Effect;

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Order {
        #[serde(alias = "to")]
        address: String,
        max_price: Option<u32>,
        #[serde(default)]
        items: Vec<Item>,
        extras: Option<Value>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Item {
        name: String,
        count: Option<u32>,
    }

    impl Arguments for Order {
        const NAME: &'static str = "order";
        const EFFECT: Effect = Effect::Unknown;
        const INSTEAD: &'static [(&'static str, &'static str)] = &[("budget", "use `maxPrice`")];
    }

    #[test]
    fn an_unknown_argument_fails_the_call_and_the_right_one_is_named() {
        for (given, advice) in [
            (json!({"address": "a", "max_price": 5}), "no `max_price` (did you mean `maxPrice`?)"),
            (json!({"address": "a", "Budget": 5}), "no `Budget` (use `maxPrice`)"),
            (json!({"address": "a", "gift": false}), "no `gift`; nothing was done. The tool takes address, maxPrice"),
            (json!({"adress": "a"}), "missing field `address`; there is no `adress` (did you mean `address`?)"),
            (json!({"to": "a", "items": [{"name": "b", "cuont": 2}]}), "no `items.0.cuont` (did you mean `count`?)"),
        ] {
            let refusal = Order::parse(&given).unwrap_err().0;
            assert!(refusal.contains(advice), "{refusal}");
        }
    }

    #[test]
    fn a_blank_says_nothing_unless_its_argument_is_required() {
        let given = json!({"address": "", "to": null, "maxPrice": "", "items": null, "a": [], "b": {}, "c": ""});
        assert_eq!(Order::parse(&given), Order::parse(&json!({"to": ""})));
        assert!(Order::parse(&given).is_ok());
        assert!(Order::parse(&json!({"to": "a", "items": [{"name": "b", "size": null}]})).is_ok());
        assert!(Order::parse(&json!({"to": "a", "items": null, "gift": true})).is_err());
    }

    #[test]
    fn a_type_that_takes_any_key_gets_every_key() {
        #[derive(Deserialize, JsonSchema)]
        struct Open {
            #[serde(flatten)]
            rest: BTreeMap<String, Value>,
        }
        impl Arguments for Open {
            const NAME: &'static str = "open";
            const EFFECT: Effect = Effect::ReadOnly;
        }
        assert_eq!(Open::parse(&json!({"a": 1, "b": {"c": 2}})).unwrap().rest.len(), 2);
        assert_eq!(Order::parse(&json!({"to": "a", "extras": {"b": 1}})).unwrap().extras, Some(json!({"b": 1})));
    }

    #[test]
    fn a_refusal_stays_short_however_much_is_wrong() {
        let given: serde_json::Map<_, _> = (0..500).map(|n| (format!("{n}{}", "я".repeat(900)), json!(n))).collect();
        assert!(Order::parse(&given.into()).unwrap_err().0.len() < 1000);
    }
}
