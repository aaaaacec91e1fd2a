//! The model's tools. Whose memory they touch comes from the call's scope alone.

use domain::{guard::Action, tool::Scope};
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Sends, Tool, ToolCall, ToolError, ToolOutput};

use crate::{
    Memory,
    audience::{Partition, Readable, SHARED},
    markdown::PIECE_BYTES,
    notes::{ProfileIsFull, Saved, Target, wording},
    store::Entry,
};

const LISTED: usize = 50;
const LISTED_BYTES: usize = 400;

/// Remember one lasting fact, worded to stand alone.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Save {
    text: String,
    /// Id of the note that it corrects.
    replaces: Option<String>,
    /// Always in view.
    profile: Option<bool>,
    /// Visible to everyone.
    shared: Option<bool>,
}

impl Arguments for Save {
    const NAME: &'static str = "memory_save";
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Tool<Memory> for Save {
    async fn call(self, memory: &Memory, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let scope = &call.scope;
        let old = match self.replaces.as_deref().filter(|id| !id.trim().is_empty()) {
            Some(id) => Some(memory.own_entry(scope, id).await.map_err(told)?),
            None => None,
        };
        let target = self.target(scope, old.as_ref())?;
        if let Some(file) = target.prompt_file(scope) {
            let leaving = old.as_ref().filter(|old| old.is_in_prompt()).map_or("", |old| &old.text);
            if let Some(first) = call.must_clear(vec![Action::change(file, leaving, &wording(&self.text))]) {
                return Ok(first);
            }
        }
        let mut remark =
            if self.profile == Some(true) && scope.group { " A group has no profile." } else { "" }.to_owned();
        let Saved { id, is_new } = match memory.save(&target, &self.text, old.as_ref(), scope).await {
            Err(full) if full.is::<ProfileIsFull>() && matches!(target, Target::Profile) => {
                remark = format!(" It is an ordinary note, because {full}.");
                memory.save(&Target::Notes(own_partition(scope)?), &self.text, old.as_ref(), scope).await
            }
            saved => saved,
        }
        .map_err(told)?;
        let mut text = format!("{} as {id}.{remark}", if is_new { "Saved" } else { "Already saved" });
        text.extend(old.filter(|old| old.id != id).map(|old| format!(" {} is retired.", old.id)));
        let twins = memory.twins(scope, &self.text, &id).await.map_err(told)?;
        if twins.is_empty() {
            return Ok(ToolOutput::text(text));
        }
        text += " If it corrects one of these, save it again with `replaces`:";
        Ok(listing(memory, text, &twins, |text| domain::text::clip(text, LISTED_BYTES)))
    }
}

impl Save {
    fn target(&self, scope: &Scope, old: Option<&Entry>) -> Result<Target, ToolError> {
        Ok(match (old, self.profile == Some(true) && !scope.group, self.shared == Some(true)) {
            (_, _, true) if !scope.owner => {
                return Err(ToolError::new("Only an owner can save a shared note. Save it without `shared`."));
            }
            (_, true, true) => return Err(ToolError::new("A profile is not shared. Set `profile` or `shared`.")),
            (Some(old), ..) if old.is_in_prompt() => Target::PlaceOf(Box::new(old.clone())),
            (_, true, _) => own_partition(scope).map(|_| Target::Profile)?,
            (_, _, true) => Target::Notes(Partition::new(&scope.space, SHARED)),
            (Some(old), ..) => Target::PlaceOf(Box::new(old.clone())),
            (None, ..) => Target::Notes(own_partition(scope)?),
        })
    }
}

fn own_partition(scope: &Scope) -> Result<Partition, ToolError> {
    Partition::of_turn(scope).ok_or(ToolError::new("This turn acts for nobody, so it has no memory."))
}

/// Search notes and past conversations. With no query, list the notes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Search {
    query: Option<String>,
    #[serde(alias = "limit")]
    max_results: Option<usize>,
    /// The answer names it when there is a next one.
    #[schemars(skip)]
    page: Option<u16>,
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
        let Some(query) = self.query.as_deref().filter(|query| !["", "*"].contains(&query.trim())) else {
            return self.list(memory, &reach).await;
        };
        let limit = self.max_results.unwrap_or(8).clamp(1, 25);
        let found = memory.search(&reach, query, limit + 1).await.map_err(told)?.into_iter().map(|found| found.entry);
        // The message that led to this search is indexed by now, and matches it best.
        let earlier: Vec<_> = found.filter(|e| !e.kind.is_conversation() || e.turn != scope.turn).take(limit).collect();
        let heading = if earlier.is_empty() { "Nothing found. Try other words." } else { "" };
        let plan = memory.plan(query);
        Ok(listing(memory, heading.into(), &earlier, |text| plan.excerpt(text, PIECE_BYTES).into()))
    }
}

impl Search {
    async fn list(&self, memory: &Memory, reach: &Readable) -> Result<ToolOutput, ToolError> {
        let (page, length) =
            (usize::from(self.page.unwrap_or(1).max(1)), self.max_results.unwrap_or(LISTED).clamp(1, LISTED));
        let (notes, total) =
            memory.store.notes(reach, false, (page - 1) * length..page * length).await.map_err(told)?;
        let heading = match total {
            0 => "There are no notes here.".into(),
            _ if total > page * length => format!("{total} notes. For the next, add `page: {}`.", page + 1),
            _ => String::new(),
        };
        Ok(listing(memory, heading, &notes, |text| domain::text::clip(text, LISTED_BYTES)))
    }
}

/// The entries under a heading, with the outside text that they bring.
fn listing(memory: &Memory, heading: String, entries: &[Entry], shown: impl Fn(&str) -> String) -> ToolOutput {
    let line = |entry: &Entry| {
        let date = entry.at().with_timezone(&memory.zone()).date_naive();
        format!("\n[{}] {date} ({}): {}", entry.id, entry.origin(), shown(&entry.text).replace('\n', "\n  "))
    };
    let text = heading + &entries.iter().map(line).collect::<String>();
    let origins: Vec<_> = entries.iter().map(Entry::outside).collect();
    ToolOutput { origin: origins.iter().collect(), ..ToolOutput::text(text.trim_start()) }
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
        Sends::Reported
    }
}

impl Tool<Memory> for Forget {
    async fn call(self, memory: &Memory, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let entry = memory.own_entry(&call.scope, &self.id).await.map_err(told)?;
        let change = entry.is_in_prompt().then(|| Action::change(entry.source(), &entry.text, ""));
        if let Some(first) = call.must_clear(change.into_iter().collect()) {
            return Ok(first);
        }
        let report = memory.forget(&call.scope.space, &entry, &call.scope.turn).await.map_err(told)?;
        Ok(ToolOutput::text(report.to_string()))
    }
}

fn told(error: anyhow::Error) -> ToolError {
    match error.downcast::<domain::Phrase>() {
        Ok(refusal) => ToolError(refusal.to_string()),
        Err(error) => ToolError(format!("That failed: {error:#}.")),
    }
}
