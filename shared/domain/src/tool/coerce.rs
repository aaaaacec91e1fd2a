//! Gives a model's values the types that a tool's schema asks for. Weak models put everything in quotes.

use serde_json::Value;

/// A schema may refer to itself.
const MAX_DEPTH: usize = 32;

/// What already fits, and what cannot be made to, stays as it is.
pub fn coerce(arguments: &mut Value, schema: &Value) {
    fit(arguments, &[schema], schema, MAX_DEPTH);
}

/// The value may follow any one of `schemas`.
fn fit(value: &mut Value, schemas: &[&Value], root: &Value, depth: usize) {
    let mut forms = Vec::new();
    schemas.iter().for_each(|schema| collect_forms(schema, root, depth, &mut forms));
    let types: Vec<_> = forms.iter().flat_map(|form| types_of(form)).collect();
    let takes_anything = forms.iter().any(|form| types_of(form).is_empty());
    let is_wanted = |value: &Value| types.iter().any(|name| has_type(value, name));
    if !takes_anything && !is_wanted(value) {
        *value = readings(value).into_iter().find(is_wanted).unwrap_or_else(|| value.take());
    }
    let Some(depth) = depth.checked_sub(1).filter(|_| !forms.is_empty()) else { return };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let named =
                    forms.iter().filter_map(|form| form["properties"].get(name).or(form.get("additionalProperties")));
                fit(field, &named.collect::<Vec<_>>(), root, depth);
            }
        }
        Value::Array(items) => {
            let schemas: Vec<_> = forms.iter().filter_map(|form| form.get("items")).collect();
            items.iter_mut().for_each(|item| fit(item, &schemas, root, depth));
        }
        _ => {}
    }
}

/// The schema's alternatives, with references followed.
fn collect_forms<'a>(schema: &'a Value, root: &'a Value, depth: usize, forms: &mut Vec<&'a Value>) {
    const MAX_FORMS: usize = 64;
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let mut inner = referred.into_iter().chain(branches).peekable();
    if inner.peek().is_none() || schema.get("type").is_some() || depth == 0 {
        return forms.push(schema);
    }
    for inner in inner {
        if forms.len() < MAX_FORMS {
            collect_forms(inner, root, depth - 1, forms);
        }
    }
}

fn types_of(form: &Value) -> Vec<&str> {
    match &form["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => {
            let allowed = form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
            let names = ["string", "integer", "number", "boolean", "null"];
            allowed.filter_map(|value| names.into_iter().find(|name| has_type(value, name))).collect()
        }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

/// What else the model may have meant, the likeliest first.
fn readings(value: &Value) -> Vec<Value> {
    let whole = |value: &Value| value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15).map(|it| it as i64);
    let mut readings = Vec::new();
    match value {
        Value::String(text) if text.trim().is_empty() => return readings,
        Value::String(text) => {
            let text = text.trim();
            let parsed = serde_json::from_str(text).or_else(|_| match text {
                "True" | "False" => serde_json::from_str(&text.to_lowercase()),
                "None" => Ok(Value::Null),
                // As Python prints a list.
                _ if !text.contains(['"', '\\']) => serde_json::from_str(&text.replace('\'', "\"")),
                _ => serde_json::from_str(text),
            });
            readings.extend(parsed.iter().filter_map(whole).map(Value::from));
            readings.extend(parsed);
            if text.starts_with('[') {
                return readings;
            }
        }
        Value::Number(number) => {
            readings.extend(whole(value).map(Value::from).into_iter().chain([number.to_string().into()]));
        }
        _ => return readings,
    }
    readings.push(vec![value.clone()].into());
    readings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(value: &Value, schema: &Value) -> Value {
        let mut arguments = json!({"a": value});
        let row = json!({"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/Row"}}});
        coerce(&mut arguments, &json!({"type": "object", "properties": {"a": schema}, "$defs": {"Row": row}}));
        arguments["a"].take()
    }

    #[test]
    fn a_quoted_value_gets_the_type_of_its_schema() {
        let list_of = |items| json!({"type": "array", "items": items});
        for (given, schema, meant) in [
            (json!(" 5 "), json!({"type": "integer"}), json!(5)),
            (json!(5.0), json!({"type": "integer"}), json!(5)),
            (json!("-2.5"), json!({"type": ["number", "null"]}), json!(-2.5)),
            (json!("True"), json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]}), json!(true)),
            (json!("2"), json!({"enum": [1, 2]}), json!(2)),
            (json!(1001), json!({"type": "string"}), json!("1001")),
            (json!("[\"1\", 2]"), list_of(json!({"type": "integer"})), json!([1, 2])),
            (json!("['а', 'б']"), list_of(json!({"type": "string"})), json!(["а", "б"])),
            (json!("a.txt"), list_of(json!({"type": "string"})), json!(["a.txt"])),
            (json!(r#"{"next": {"n": "7"}}"#), json!({"$ref": "#/$defs/Row"}), json!({"next": {"n": 7}})),
        ] {
            assert_eq!(coerced(&given, &schema), meant, "{given}");
        }
    }

    #[test]
    fn what_fits_or_cannot_fit_stays_as_it_is() {
        for (given, schema) in [
            (json!("007"), json!({"type": "string"})),
            (json!("[1]"), json!({"type": ["string", "array"]})),
            (json!("5"), json!({})),
            (json!("5"), json!({"anyOf": [{"type": "integer"}, {}]})),
            (json!("5 kg"), json!({"type": "integer"})),
            (json!("2.5"), json!({"type": "integer"})),
            (json!("[1,"), json!({"type": "array"})),
            (json!(""), json!({"type": "array"})),
            (json!("5"), json!({"$ref": "#/properties/a"})),
        ] {
            assert_eq!(coerced(&given, &schema), given, "{schema}");
        }
    }

    #[test]
    fn any_value_comes_back_from_its_own_text() {
        fn made(rng: &mut fastrand::Rng, depth: u8) -> (Value, Value) {
            match rng.u8(..if depth == 0 { 3 } else { 5 }) {
                0 => (rng.i64(..).into(), json!({"type": "integer"})),
                1 => (rng.bool().into(), json!({"type": "boolean"})),
                2 => (json!(rng.choice(["1", "true", "[]", "д'Артаньян"])), json!({"type": "string"})),
                kind => match made(rng, depth - 1) {
                    (value, schema) if kind == 3 => (json!([value]), json!({"type": "array", "items": schema})),
                    (value, schema) => (json!({"k": value}), json!({"type": "object", "properties": {"k": schema}})),
                },
            }
        }
        let mut rng = fastrand::Rng::with_seed(18);
        for (value, schema) in (0..2000).map(|_| made(&mut rng, 3)) {
            assert_eq!(coerced(&value, &schema), value);
            assert!(value.is_string() || coerced(&value.to_string().into(), &schema) == value, "{value}");
        }
    }
}
