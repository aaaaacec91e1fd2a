//! The catalog of keys, derived from the types in [`crate::file`].

use std::sync::LazyLock;

use schemars::{generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    generator.into_root_schema_for::<crate::file::File>().to_value()
});

/// The JSON Schema of the file, in its long form: it does not express shorthands or `${VAR}`.
pub fn json() -> &'static Value {
    &SCHEMA
}

/// Null always means "not set", and the real defaults are in the descriptions.
fn simplify(schema: &mut schemars::Schema) {
    schema.remove("default");
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    let kinds = schema.get("type").and_then(Value::as_array);
    if let Some(kind) = kinds.and_then(|kinds| kinds.iter().find(|kind| *kind != "null")).cloned() {
        schema.insert("type".into(), kind);
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

/// The schema of one key.
#[derive(Clone, Copy, Debug)]
pub struct Shape(&'static Value);

impl Shape {
    pub fn root() -> Self {
        Self(json())
    }

    /// Empty where anything goes.
    pub(crate) fn kind(self) -> &'static str {
        self.text("type").unwrap_or_default()
    }

    pub(crate) fn text(self, mark: &str) -> Option<&'static str> {
        self.0[mark].as_str()
    }

    pub(crate) fn number(self, mark: &str) -> Option<f64> {
        self.0[mark].as_f64()
    }

    /// Its key's other names.
    pub(crate) fn spellings(self) -> Vec<&'static str> {
        let many = self.0["x-also"].as_array().into_iter().flatten().filter_map(Value::as_str);
        many.chain(self.text("x-also")).collect()
    }

    /// The choice that another program calls `word`.
    pub(crate) fn synonym(self, word: &str) -> Option<&'static str> {
        self.0["x-synonyms"][word].as_str()
    }

    pub(crate) fn has_names(self) -> bool {
        self.0["x-names"] == true
    }

    pub(crate) fn choices(self) -> Vec<&'static str> {
        self.0["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    pub(crate) fn fields(self) -> impl Iterator<Item = (&'static str, Shape)> {
        self.0["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), Self(schema)))
    }

    pub(crate) fn item(self) -> Self {
        Self(&self.0["items"])
    }

    /// The shape of the values under names that the user chooses.
    pub(crate) fn named(self) -> Option<Self> {
        if self.kind().is_empty() { Some(self) } else { self.0.get("additionalProperties").map(Self) }
    }

    /// The main spelling and the shape of what `step` names in this map or list.
    pub(crate) fn child(self, step: &str) -> Option<(String, Self)> {
        if self.kind() == "array" {
            return Some((step.into(), self.item()));
        }
        let step = if self.has_names() { step.trim().to_lowercase() } else { step.into() };
        match self.fields().find(|(name, field)| *name == step || field.spellings().contains(&step.as_str())) {
            Some((name, field)) => Some((name.into(), field)),
            None => self.named().map(|shape| (step, shape)),
        }
    }
}
