//! Tool schemas, rewritten into what providers accept. A rewrite only loosens a schema, so the tool checks too.

use std::sync::Arc;

use domain::tool::ToolSpec;
use serde_json::{Map, Value, json};

/// With references written out. It stops a schema that doubles at each level.
const MAX_NODES: usize = 5000;
const MAX_DEPTH: usize = 32;
const CHOICES: [&str; 2] = ["anyOf", "allOf"];
const NOISE: &[&str] = &["$schema", "$id", "$comment", "$defs", "definitions", "title", "discriminator"];
const PLAIN: &[&str] = &["type", "description", "enum", "items", "properties", "required", "minimum", "maximum"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Full,
    /// The subset that Gemini takes: one type for each value, and few keywords.
    Plain,
}

/// The schema as a provider takes it, or why no provider would.
pub fn normalise(schema: &Value, dialect: Dialect) -> Result<Value, String> {
    let mut root = Rewriter { root: schema, dialect, nodes: 0, expanding: vec!["#"] }.rewrite(schema, 0)?;
    flatten_root(&mut root);
    if root.get("type").is_some_and(|kind| !names_type(kind, "object")) {
        return Err("its arguments are not an object".into());
    }
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    Ok(root.into())
}

/// Each tool with its rewritten schema. One that cannot be expressed would fail the whole request, so it is left out.
pub(crate) fn expressible(tools: &[Arc<ToolSpec>], dialect: Dialect) -> impl Iterator<Item = (&ToolSpec, Value)> {
    tools.iter().filter_map(move |tool| {
        let schema = match crate::history::is_name(&tool.name, 64) {
            true => normalise(&tool.parameters, dialect),
            false => Err("its name is not 1 to 64 letters, digits, hyphens and underscores".into()),
        };
        let schema = schema.inspect_err(|reason| tracing::warn!(tool = tool.name, reason, "a tool is left out"));
        Some((&**tool, schema.ok()?))
    })
}

struct Rewriter<'a> {
    root: &'a Value,
    dialect: Dialect,
    nodes: usize,
    /// The references being written out. Meeting one again means recursion.
    expanding: Vec<&'a str>,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value, depth: usize) -> Result<Map<String, Value>, String> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return Err(format!("its schema has over {MAX_NODES} parts or {MAX_DEPTH} levels"));
        }
        let mut out = match schema["$ref"].as_str() {
            Some(reference) => self.expand(reference, depth)?,
            None => Map::new(),
        };
        for (key, value) in schema.as_object().into_iter().flatten() {
            let rewritten = match (key.as_str(), value) {
                (key, _) if key == "$ref" || NOISE.contains(&key) || key.starts_with("x-") => continue,
                ("properties" | "patternProperties", Value::Object(properties)) => {
                    let each =
                        |(name, schema): (&String, _)| Ok((name.clone(), self.rewrite(schema, depth + 1)?.into()));
                    Value::Object(properties.iter().map(each).collect::<Result<_, String>>()?)
                }
                ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => self.each(schemas, depth)?,
                ("items", Value::Array(tuple)) if !tuple.is_empty() => json!({"anyOf": self.each(tuple, depth)?}),
                ("items", _) | ("additionalProperties" | "not" | "propertyNames", Value::Object(_)) => {
                    self.rewrite(value, depth + 1)?.into()
                }
                ("required", Value::Array(_)) => value.clone(),
                ("required" | "properties", _) | (_, Value::Null) => continue,
                _ => value.clone(),
            };
            // More providers know `anyOf`, and branches that were cut short may no longer exclude each other.
            out.insert(if key == "oneOf" { "anyOf".into() } else { key.clone() }, rewritten);
        }
        if self.dialect == Dialect::Plain && depth > 0 {
            settle_on_one_type(&mut out);
        }
        self.complete(&mut out, depth);
        Ok(out)
    }

    fn each(&mut self, schemas: &'a [Value], depth: usize) -> Result<Value, String> {
        schemas.iter().map(|schema| self.rewrite(schema, depth + 1).map(Value::Object)).collect()
    }

    fn expand(&mut self, reference: &'a str, depth: usize) -> Result<Map<String, Value>, String> {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let target = target.ok_or_else(|| format!("its schema refers to {reference}, which it does not hold"))?;
        if self.expanding.contains(&reference) {
            return Ok(target.get("type").map(|kind| ("type".into(), kind.clone())).into_iter().collect());
        }
        self.expanding.push(reference);
        let expanded = self.rewrite(target, depth + 1);
        self.expanding.pop();
        expanded
    }

    fn complete(&self, schema: &mut Map<String, Value>, depth: usize) {
        let is = |name| schema.get("type").is_some_and(|kind| names_type(kind, name));
        let is_array = is("array");
        let is_object = is("object");
        if self.dialect == Dialect::Plain {
            if depth == 0 {
                flatten_root(schema);
            }
            schema.retain(|key, _| PLAIN.contains(&key.as_str()));
        }
        if is_array {
            let anything = if self.dialect == Dialect::Plain { json!({"type": "string"}) } else { json!({}) };
            schema.entry("items").or_insert(anything);
        }
        if is_object {
            let names: Vec<_> = schema
                .entry("properties")
                .or_insert(json!({}))
                .as_object()
                .map_or(vec![], |known| known.keys().map(|name| Value::from(name.as_str())).collect());
            if let Some(Value::Array(required)) = schema.get_mut("required") {
                required.retain(|name| names.contains(name));
            }
        }
    }
}

fn names_type(kind: &Value, name: &str) -> bool {
    kind == name || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == name))
}

/// Providers refuse a choice at the top, so the branches' properties are pooled.
fn flatten_root(root: &mut Map<String, Value>) {
    for keyword in CHOICES {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else { continue };
        for branch in branches {
            if let Value::Object(pooled) = root.entry("properties").or_insert(json!({})) {
                for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
                    let entry = pooled.entry(name).or_insert_with(|| schema.clone());
                    if entry != schema {
                        *entry = json!({"anyOf": [entry.take(), schema]});
                    }
                }
            }
            if let ("allOf", Some(names)) = (keyword, branch["required"].as_array())
                && let Value::Array(required) = root.entry("required").or_insert(json!([]))
            {
                required.retain(|name| !names.contains(name));
                required.extend(names.iter().cloned());
            }
        }
    }
    root.retain(|key, _| !["enum", "not", "const"].contains(&key.as_str()));
}

fn settle_on_one_type(schema: &mut Map<String, Value>) {
    for keyword in CHOICES {
        let Some(Value::Array(branches)) = schema.shift_remove(keyword) else { continue };
        if let Some(Value::Object(branch)) = branches.into_iter().find(|branch| branch["type"] != "null") {
            for (key, value) in branch {
                schema.entry(key).or_insert(value);
            }
        }
    }
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if schema.get("enum").and_then(Value::as_array).is_some_and(|values| !values.iter().all(Value::is_string)) {
        schema.shift_remove("enum");
    }
    let kind = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().find(|kind| *kind != "null").cloned(),
        kind => kind.cloned(),
    };
    let implied = if schema.contains_key("properties") { "object" } else { "string" };
    schema.insert("type".into(), kind.unwrap_or(implied.into()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full(schema: Value) -> Value {
        normalise(&schema, Dialect::Full).unwrap()
    }

    #[test]
    fn arrays_get_items_and_objects_get_properties() {
        let schema = full(json!({"properties": {"tags": {"type": "array"}, "title": {"type": "object", "x-a": 1}}}));
        let expected = json!({"tags": {"type": "array", "items": {}}, "title": {"type": "object", "properties": {}}});
        assert_eq!(schema["properties"], expected);
        assert_eq!(full(Value::Null), json!({"type": "object", "properties": {}}));
    }

    #[test]
    fn references_are_written_out_and_recursion_ends() {
        let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
        let schema = full(json!({"$defs": {"Node": node}, "properties": {"head": {"$ref": "#/$defs/Node"}}}));
        assert_eq!(schema["properties"]["head"]["properties"]["next"]["type"], "object");
        assert!(!schema.to_string().contains('$'));
    }

    #[test]
    fn a_choice_at_the_top_becomes_one_object() {
        let schema = full(json!({"oneOf": [{"properties": {"a": {}}, "required": ["a"]}, {"properties": {"b": {}}}]}));
        assert_eq!(schema, json!({"type": "object", "properties": {"a": {}, "b": {}}}));
    }

    #[test]
    fn the_plain_dialect_has_one_type_for_each_value() {
        let optional = json!({"anyOf": [{"type": "null"}, {"type": "array", "uniqueItems": true}], "default": null});
        let schema = normalise(&json!({"properties": {"a": optional}}), Dialect::Plain).unwrap();
        assert_eq!(schema["properties"]["a"], json!({"type": "array", "items": {"type": "string"}}));
    }

    #[test]
    fn what_cannot_be_expressed_is_refused_with_a_reason() {
        let doubling = (0..30).map(|n| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), if n < 29 { json!({"anyOf": [next, next]}) } else { json!({}) })
        });
        for (schema, reason) in [
            (json!({"type": "string"}), "not an object"),
            (json!({"properties": {"a": {"$ref": "other.json"}}}), "other.json"),
            (json!({"$ref": "#/$defs/0", "$defs": Map::from_iter(doubling)}), "parts"),
        ] {
            assert!(normalise(&schema, Dialect::Full).unwrap_err().contains(reason));
        }
    }
}
