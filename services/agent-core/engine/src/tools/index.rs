//! When tools are many, the model gets an index of them, and loads the schemas that it needs.

use domain::{guard::Sends, tool::Brings};
use std::collections::BTreeMap;

use async_trait::async_trait;
use domain::tool::{Arguments, Effect, ToolCall, ToolError, ToolOutput, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ports::{Caller, Outcome, Tool, ToolResult};

const MAX_INDEX_BYTES: usize = 6 << 10;
const MAX_LOADED_AT_ONCE: usize = 8;

/// Load more tools, by full name or by a search, so that you can call them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LoadTools {
    #[serde(default)]
    names: Vec<String>,
    /// Words from their names or descriptions.
    query: Option<String>,
}

impl Arguments for LoadTools {
    const NAME: &'static str = "load_tools";
    const EFFECT: Effect = Effect::ReadOnly;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl LoadTools {
    /// Names that begin alike are listed together, and each such family gets an equal share of the room.
    pub(crate) fn spec_with_index<'a>(names: impl Iterator<Item = &'a str>) -> ToolSpec {
        let mut families = BTreeMap::<&str, Vec<&str>>::new();
        for name in names {
            let (prefix, rest) = name.split_at(name.match_indices('_').nth(1).map_or(0, |(at, _)| at + 1));
            families.entry(prefix).or_default().push(rest);
        }
        let share = MAX_INDEX_BYTES / families.len().max(1);
        let mut spec = Self::spec();
        spec.description += " Available:";
        for (prefix, members) in families {
            let mut used = 0;
            let fits = |name: &&&str| {
                used += name.len() + 1;
                used <= share
            };
            let shown: Vec<_> = members.iter().take_while(fits).copied().collect();
            spec.description += &format!("\n{prefix}{{{}}}", shown.join(","));
            if shown.len() < members.len() {
                spec.description += &format!(" and {} more to search for", members.len() - shown.len());
            }
        }
        spec
    }

    fn score(&self, tool: &ToolSpec) -> usize {
        let query = self.query.as_deref().unwrap_or_default().to_lowercase();
        let name = tool.name.to_lowercase();
        let description = tool.description.to_lowercase();
        let word = |word: &str| 2 * usize::from(name.contains(word)) + usize::from(description.contains(word));
        let named = self.names.iter().any(|given| tool.name == *given || tool.name.ends_with(&format!("_{given}")));
        100 * usize::from(named || name == query) + query.split_whitespace().map(word).sum::<usize>()
    }
}

pub(crate) struct IndexTool;

#[async_trait]
impl Tool for IndexTool {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let wanted = LoadTools::parse(&call.arguments)?;
        let scored = caller.tools.iter().filter(|tool| tool.deferrable).map(|tool| (wanted.score(tool), tool));
        let mut found: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
        if found.is_empty() {
            return Err(ToolError::new("No tool matches. Give a full name from the index, or other words."));
        }
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let loaded: Vec<_> = found.iter().take(MAX_LOADED_AT_ONCE).map(|(_, tool)| tool.name.clone()).collect();
        let mut text = format!("Loaded: {}.", loaded.join(", "));
        if found.len() > loaded.len() {
            text += &format!(" {} more match; load them by name if you need them.", found.len() - loaded.len());
        }
        Ok(Outcome::Result(ToolResult { loaded, ..ToolOutput::text(text).into() }))
    }
}
