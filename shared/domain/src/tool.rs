//! Tools: what one declares, what a call carries and what comes back.

mod arguments;
mod coerce;

pub use coerce::coerce;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Address, Time,
    guard::{Action, Sends},
    origin::{Kind, Origin},
};

/// What running a tool twice would do. It decides whether an interrupted call is repeated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    ReadOnly,
    /// A repeat with the same call id changes nothing more.
    Idempotent,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
    pub effect: Effect,
    /// No `allow` list gives this tool to a guest.
    pub owners_only: bool,
    /// How long the core waits for a service's answer. Unset: a minute.
    pub timeout_seconds: Option<u64>,
    /// When such tools are many, the model gets their names and loads a schema on demand.
    pub deferrable: bool,
    /// Where its arguments go. While outside text is in the context, an owner is asked about a tool that does not say.
    pub sends: Sends,
    pub brings: Brings,
}

/// Whose words a tool's results are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Brings {
    /// Nobody else's, except as a result's `origin` says.
    Nothing,
    Pages,
    SearchResults,
    Letters,
    #[default]
    #[serde(other)]
    Anything,
}

impl Brings {
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Nothing => None,
            Self::Pages => Some(Kind::Page),
            Self::SearchResults => Some(Kind::Search),
            Self::Letters => Some(Kind::Letter),
            Self::Anything => Some(Kind::Tool),
        }
    }
}

/// A tool's arguments. The type's doc comment describes the tool to the model, and its fields' the arguments.
pub trait Arguments: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const EFFECT: Effect;
    const OWNERS_ONLY: bool = false;
    const TIMEOUT_SECONDS: Option<u64> = None;
    /// Arguments that models know from other agents and that this tool lacks, each with what to do instead.
    const INSTEAD: &'static [(&'static str, &'static str)] = &[];

    const BRINGS: Brings = Brings::Anything;

    fn sends() -> Sends {
        Sends::Unknown
    }

    fn spec() -> ToolSpec {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let generator = settings.with_transform(RecursiveTransform(slim)).into_generator();
        let mut schema = generator.into_root_schema_for::<Self>();
        let description = schema.remove("description").and_then(|text| text.as_str().map(|t| t.replace('\n', " ")));
        schema.ensure_object().entry("properties").or_insert_with(|| Value::Object(Default::default()));
        ToolSpec {
            name: Self::NAME.into(),
            description: description.unwrap_or_default(),
            parameters: schema.to_value(),
            effect: Self::EFFECT,
            owners_only: Self::OWNERS_ONLY,
            timeout_seconds: Self::TIMEOUT_SECONDS,
            deferrable: false,
            sends: Self::sends(),
            brings: Self::BRINGS,
        }
    }

    /// No argument is ignored: one that the type lacks fails the call, at any depth, unless it is `null` or empty.
    fn parse(arguments: &Value) -> Result<Self, ToolError> {
        arguments::read(arguments).map_err(|why| ToolError(format!("Bad arguments for {}: {why}.", Self::NAME)))
    }
}

/// Every byte of a schema is paid for in every request, so what tells the model nothing is left out.
fn slim(schema: &mut schemars::Schema) {
    for key in ["title", "format", "default", "minimum", "additionalProperties"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    let kinds = schema.get("type").and_then(Value::as_array);
    if let Some(kind) = kinds.and_then(|kinds| kinds.iter().find(|kind| *kind != "null")).cloned() {
        schema.insert("type".into(), kind);
    }
}

/// On whose behalf something happens. The core stamps it; no model argument can change it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    pub agent: String,
    pub space: String,
    /// A contact's name, or `channel:peer`.
    pub person: String,
    /// Set if they had another name first. Store their data under [`Scope::filed_under`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filed_as: Option<String>,
    /// Data under these is theirs too: from before they had a name, or were two contacts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_keys: Vec<String>,
    pub owner: bool,
    /// The chat in which this began.
    pub chat: Option<Address>,
    /// The person's own address on that chat's channel.
    pub sender: Option<Address>,
    /// Others read the answer, so nothing personal may enter it.
    pub group: bool,
    /// Stays the same across `/new`: a person in a direct chat, or a group's address.
    pub conversation: String,
    pub session: String,
    pub turn: String,
    /// A job, a heartbeat or a plugin started the turn, and nobody is waiting for it.
    pub unattended: bool,
    /// Set when only these tools may be used, whatever else the person may do. A job made here inherits it.
    pub ceiling: Option<Vec<String>>,
    /// An IANA name.
    pub timezone: String,
    /// The outside text that the turn has in view. Whatever it stores inherits this.
    #[serde(skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

impl Scope {
    /// Stays the same when the person is renamed.
    pub fn filed_under(&self) -> &str {
        self.filed_as.as_deref().unwrap_or(&self.person)
    }

    /// The present one first.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.filed_under()).chain(self.earlier_keys.iter().map(String::as_str))
    }

    /// Whether `earlier` was stamped for the same person, under whatever name.
    pub fn is_same_person(&self, earlier: &Self) -> bool {
        self.keys().any(|key| key == earlier.filed_under())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall {
    /// Unique, and the same when the call is repeated after a crash.
    pub id: String,
    pub name: String,
    pub arguments: Value,
    pub scope: Scope,
    /// The `ticket` of this call's [`Approval`], once an owner has said yes.
    pub approved: Option<String>,
    /// Workspace files that the arguments name. The core sends one for each path in a property marked `"x-file": true`.
    pub files: Vec<File>,
    /// Unset: the guard is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guarded>,
}

/// What the guard tells a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Guarded {
    /// The model had outside text in view when it made the call.
    pub is_exposed: bool,
    /// The actions of this call that may go ahead.
    pub cleared: Vec<Action>,
    /// Those that are trusted or approved, for programs.
    #[serde(skip)]
    pub hosts: Vec<String>,
}

impl ToolCall {
    pub fn is_exposed(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.is_exposed)
    }

    /// What to return in place of acting, until the guard has cleared these. The call is then made again.
    pub fn must_clear(&self, mut actions: Vec<Action>) -> Option<ToolOutput> {
        let guard = self.guard.as_ref().filter(|guard| guard.is_exposed)?;
        actions.retain(|action| !guard.cleared.contains(action));
        (!actions.is_empty()).then(|| ToolOutput { actions, ..ToolOutput::default() })
    }
}

/// Bytes in the bus's object store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    pub object: String,
    pub name: String,
    pub mime: String,
    pub size: u64,
}

/// A tool's question to an owner. Nothing has been done yet; after a yes the call is made again, with the ticket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    /// Exactly what will happen. It is shown verbatim.
    pub summary: String,
    /// Pins what was shown, so that the tool can notice a change between the question and the yes.
    pub ticket: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolOutput {
    pub text: String,
    pub failed: bool,
    /// The core saves these in the workspace and tells the model where; it also shows it the pictures.
    pub files: Vec<File>,
    /// With this set, `files` go to the owner beside the question.
    pub approval: Option<Approval>,
    /// See [`ToolCall::must_clear`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// Of the stored things that the text has, such as notes or files.
    #[serde(skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self { failed: true, ..Self::text(text) }
    }
}

/// A failure for the model to read: the cause, and what to do next. It may quote the dialogue, so it is never logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError(pub String);

impl ToolError {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl From<ToolError> for ToolOutput {
    fn from(error: ToolError) -> Self {
        Self::failure(error.0)
    }
}

/// Something that a service adds to a turn, such as a recalled fact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub id: String,
    pub text: String,
    pub at: Option<Time>,
    /// Where it comes from, for `why`.
    pub source: String,
    /// The outside text that was in view when it was written.
    #[serde(skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

/// Everything that a service offers. Each announcement replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Announcement {
    /// Differs with each start of the service, so that the core stops waiting for calls that died with it.
    pub instance: String,
    pub tools: Vec<ToolSpec>,
    /// Whether it wants to be asked for notes before each turn.
    pub notes: bool,
    /// The kinds of event that it wants: `message`, `turnEnded`, `wakeEnded`, `sessionDeleted`, `noteFile`.
    pub events: Vec<String>,
    /// Lines for `can`, such as which logins are within reach.
    pub abilities: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instructions>,
}

/// How to use several tools. A request has it once, after the description of the first of them that it offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instructions {
    pub tools: Vec<String>,
    pub text: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Read a file.
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Read {
        path: String,
        /// First line.
        offset: Option<u32>,
    }

    impl Arguments for Read {
        const NAME: &'static str = "read";
        const EFFECT: Effect = Effect::ReadOnly;
    }

    #[test]
    fn a_derived_schema_holds_only_what_the_model_needs() {
        let spec = Read::spec();
        assert_eq!(spec.description, "Read a file.");
        let expected = serde_json::json!({"type": "object", "required": ["path"], "properties": {
            "path": {"type": "string"}, "offset": {"type": "integer", "description": "First line."}}});
        assert_eq!(spec.parameters, expected);
    }

    #[test]
    fn bad_arguments_name_the_field() {
        let read = Read::parse(&serde_json::json!({"path": "a"})).unwrap();
        assert_eq!((read.path.as_str(), read.offset), ("a", None));
        assert!(Read::parse(&serde_json::json!({})).unwrap_err().0.contains("missing field `path`"));
    }
}
