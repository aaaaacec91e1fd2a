//! How one server wants its requests spelt, learnt from its refusals.

use domain::{
    chat::Fault,
    settings::{Model, Provider},
};

use crate::{failure::ErrorResponse, schema::Dialect};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quirks {
    pub(crate) max_completion_tokens: bool,
    /// The model's output limit is below our default for the Anthropic API.
    pub(crate) short_replies: bool,
    pub(crate) no_stream_options: bool,
    pub(crate) no_cache_marks: bool,
    pub(crate) no_tools: bool,
    /// OpenAI's models reason by default, and in Chat Completions take tools only when told not to.
    pub(crate) tools_without_reasoning: bool,
    /// Call ids must be nine letters or digits.
    pub(crate) short_ids: bool,
    /// Every call needs a thought signature, even one that another model made.
    pub(crate) signed_calls: bool,
    pub(crate) reasoning: Replay,
    pub(crate) dialect: Dialect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Replay {
    #[default]
    AsMade,
    /// Every assistant message needs `reasoning_content`, if only an empty one.
    Required,
    Rejected,
}

impl Quirks {
    /// A first guess, which only saves a refused request.
    pub(crate) fn expected(provider: &Provider, model: &Model) -> Self {
        Self {
            max_completion_tokens: provider.base_url.contains("//api.openai.com"),
            reasoning: if provider.base_url.contains("//api.deepseek.com") { Replay::Required } else { Replay::AsMade },
            dialect: if model.id.contains("gemini") { Dialect::Plain } else { Dialect::Full },
            ..Self::default()
        }
    }

    /// The spelling that answers this refusal, if it was about spelling.
    pub(crate) fn adapted_to(self, failure: &ErrorResponse) -> Option<Self> {
        if failure.fault != Fault::Rejected || failure.status.is_none() {
            return None;
        }
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| failure.words.contains(phrase));
        // These words would also pass for a refusal of tools, or of the reasoning that is sent back.
        if says(&["reasoning_effort"]) {
            return Some(Self { tools_without_reasoning: true, ..self }).filter(|adapted| *adapted != self);
        }
        let no_tools = ["not support tool", "not support function", "tools are not supported", "support tool use"];
        let reasoning = if says(&["passed back", "missing", "required"]) { Replay::Required } else { Replay::Rejected };
        let candidates = [
            (says(&["max_completion_tokens"]), Self { max_completion_tokens: !self.max_completion_tokens, ..self }),
            (says(&["maximum allowed number of output tokens"]), Self { short_replies: true, ..self }),
            (says(&["stream_options", "include_usage"]), Self { no_stream_options: true, ..self }),
            (says(&["cache_control"]), Self { no_cache_marks: true, ..self }),
            (says(&no_tools) || says(&["--jinja", "--enable-auto-tool-choice"]), Self { no_tools: true, ..self }),
            (says(&["with a length of 9"]), Self { short_ids: true, ..self }),
            (says(&["thought_signature", "thought signature"]), Self { signed_calls: true, ..self }),
            (says(&["function_declarations"]), Self { dialect: Dialect::Plain, ..self }),
            (says(&["thinking` block"]), Self { reasoning: Replay::Rejected, ..self }),
            (says(&["reasoning"]), Self { reasoning, ..self }),
        ];
        candidates.into_iter().find(|(applies, adapted)| *applies && *adapted != self).map(|(_, adapted)| adapted)
    }
}
