//! The model's tools. Whose memory they touch comes from the call's scope alone.

use bus::memory::MAX_ENTRY_BYTES;
use domain::tool::Scope;
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Sends, Tool, ToolCall, ToolError, ToolOutput};

use crate::{
    Memory,
    audience::{Partition, Readable, SHARED},
    markdown::PIECE_BYTES,
    store::{Draft, Outcome, id_of},
};

/// Remember one lasting fact, worded to stand alone.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Save {
    text: String,
    /// Visible to everyone.
    shared: Option<bool>,
}

impl Arguments for Save {
    const NAME: &'static str = "memory_save";
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Tool<Memory> for Save {
    async fn call(self, memory: &Memory, ToolCall { scope, .. }: &ToolCall) -> Result<ToolOutput, ToolError> {
        let partition = match self.shared {
            Some(true) if scope.owner => Partition::new(&scope.space, SHARED),
            Some(true) => {
                return Err(ToolError::new("Only an owner can save a shared note. Save it without `shared`."));
            }
            _ => Partition::of_turn(scope).ok_or(ToolError::new("This turn acts for nobody, so it has no memory."))?,
        };
        let (id, new) = memory.save(&partition, &self.text, scope).await.map_err(told)?;
        Ok(ToolOutput::text(if new { format!("Saved as {id}.") } else { format!("Already saved as {id}.") }))
    }
}

/// Search notes and past conversations by keywords or date.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Search {
    query: String,
    #[serde(alias = "limit")]
    max_results: Option<usize>,
}

impl Arguments for Search {
    const NAME: &'static str = "memory_search";
    const EFFECT: Effect = Effect::ReadOnly;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("minScore", "the best come first, so use `maxResults`"), ("corpus", "everything is searched")];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Tool<Memory> for Search {
    async fn call(self, memory: &Memory, ToolCall { scope, .. }: &ToolCall) -> Result<ToolOutput, ToolError> {
        let reach = Readable::of_turn(scope, &memory.config());
        let limit = self.max_results.unwrap_or(8).clamp(1, 25);
        let found = memory.search(&reach, &self.query, limit + 1).await.map_err(told)?;
        let plan = memory.plan(&self.query);
        let zone = memory.zone();
        // The message that led to this search is indexed by now, and matches it best.
        let earlier =
            found.iter().map(|found| &found.entry).filter(|e| !e.kind.is_conversation() || e.turn != scope.turn);
        let origins: Vec<_> = earlier.clone().take(limit).map(|entry| entry.outside()).collect();
        let lines = earlier.take(limit).map(|entry| {
            let date = entry.at().with_timezone(&zone).date_naive();
            let text = plan.excerpt(&entry.text, PIECE_BYTES);
            format!("[{}] {date} ({}): {}", entry.id, entry.origin(), text.replace('\n', "\n  "))
        });
        let lines: Vec<_> = lines.collect();
        let text = if lines.is_empty() { "Nothing found. Try other words.".into() } else { lines.join("\n") };
        Ok(ToolOutput { origin: origins.iter().collect(), ..ToolOutput::text(text) })
    }
}

/// Erase a memory by its id.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Forget {
    id: String,
}

impl Arguments for Forget {
    const NAME: &'static str = "memory_forget";
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Tool<Memory> for Forget {
    async fn call(self, memory: &Memory, ToolCall { scope, .. }: &ToolCall) -> Result<ToolOutput, ToolError> {
        let reach = Readable::of_turn(scope, &memory.config());
        let Some(entry) = memory.store.entry(&reach, self.id.trim_matches(['[', ']', ' '])).await? else {
            return Err(ToolError::new("No memory has this id, or it is forgotten already. memory_search gives ids."));
        };
        if !scope.owner
            && (entry.audience == SHARED
                || (scope.group && !scope.keys().chain([&*scope.person]).any(|key| key == entry.author)))
        {
            return Err(ToolError::new("Only an owner can forget what is shared with others."));
        }
        let text = memory.store.forget(&reach, &entry, &scope.turn).await.map_err(told)?;
        Ok(ToolOutput { origin: entry.outside(), ..ToolOutput::text(text) })
    }
}

impl Memory {
    /// Returns the note's id, and whether it is new.
    pub(crate) async fn save(&self, partition: &Partition, text: &str, by: &Scope) -> anyhow::Result<(String, bool)> {
        let text = domain::text::tidy(text).trim().to_owned();
        anyhow::ensure!(!text.is_empty(), "the note is empty");
        anyhow::ensure!(text.len() <= MAX_ENTRY_BYTES, "a note holds at most {MAX_ENTRY_BYTES} bytes; split it");
        let wording = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let id = id_of(&[&partition.space, &partition.audience, &wording]);
        let author = if by.group { by.person.clone() } else { String::new() };
        let turn = by.turn.clone();
        let at = chrono::Utc::now();
        let draft = Draft { id: id.clone(), text, author, turn, at, outside: by.origin.clone(), ..Draft::default() };
        let outcomes = self.store.add(partition, &[draft], self.zone()).await?;
        Ok((id, outcomes == [Outcome::Added]))
    }
}

fn told(error: anyhow::Error) -> ToolError {
    ToolError(format!("That failed: {error:#}."))
}
