//! The languages of the product's own messages. Each is one Fluent file in `locales/`.

use std::{borrow::Cow, fmt, str::FromStr, sync::OnceLock};

use fluent_bundle::{FluentArgs, FluentResource, concurrent::FluentBundle};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// Each language's code and its catalog.
pub(crate) const CATALOGS: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/catalogs.rs"));
/// A process parses only the catalogs that it uses.
static BUNDLES: [OnceLock<FluentBundle<FluentResource>>; CATALOGS.len()] = [const { OnceLock::new() }; CATALOGS.len()];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Language(&'static str);

#[derive(Debug, thiserror::Error)]
#[error("the language must be one of: {}", Language::codes().join(", "))]
pub struct UnknownLanguage;

impl Language {
    /// Also the language of the terminal, of logs, and of what the model is told.
    pub const ENGLISH: Self = Self("en");

    fn codes() -> Vec<&'static str> {
        CATALOGS.iter().map(|(code, _)| *code).collect()
    }

    /// None: this catalog lacks the message.
    pub(crate) fn format(self, id: &str, arguments: &FluentArgs<'_>) -> Option<String> {
        let (bundle, (_, source)) = BUNDLES.iter().zip(CATALOGS).find(|(_, (code, _))| *code == self.0)?;
        let bundle = bundle.get_or_init(|| self.parse_catalog(source));
        Some(bundle.format_pattern(bundle.get_message(id)?.value()?, Some(arguments), &mut Vec::new()).into_owned())
    }

    /// A test holds that no catalog has a mistake.
    fn parse_catalog(self, source: &str) -> FluentBundle<FluentResource> {
        let mut bundle = FluentBundle::new_concurrent(self.0.parse().into_iter().collect());
        // Marks of text direction around each value would end up in the commands that people copy.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(FluentResource::try_new(source.into()).unwrap_or_else(|(rest, _)| rest));
        bundle
    }
}

impl Default for Language {
    fn default() -> Self {
        Self::ENGLISH
    }
}

impl FromStr for Language {
    type Err = UnknownLanguage;

    fn from_str(code: &str) -> Result<Self, UnknownLanguage> {
        Self::codes().into_iter().find(|known| *known == code).map(Self).ok_or(UnknownLanguage)
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<'de> Deserialize<'de> for Language {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let expected = format!("one of {}", Self::codes().join(", "));
        let unknown = |_| D::Error::invalid_value(serde::de::Unexpected::Other("language"), &expected.as_str());
        String::deserialize(from)?.parse().map_err(unknown)
    }
}

impl JsonSchema for Language {
    fn schema_name() -> Cow<'static, str> {
        "Language".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": Self::codes()})
    }
}
