//! How one server wants its requests spelt: guessed from who it is, and learnt from its refusals.

use domain::{
    chat::Fault,
    model::{Effort, Source, catalog},
    settings::{Api, Model, Provider},
};

use crate::{Request, failure::ErrorResponse, schema::Dialect};

/// What a server is taken to allow when it refuses a reply's limit and names no other.
const SHORT_REPLY: u64 = 4096;
/// A reply with less room is not worth asking for.
const LEAST_REPLY: u64 = 512;
/// Three quarters of 4,096 tokens.
const OLLAMAS_OWN_WINDOW_BYTES: usize = 10_752;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quirks {
    pub(crate) api: Api,
    /// The server has no route but that of Chat Completions.
    only_completions: bool,
    pub(crate) max_completion_tokens: bool,
    /// The reply's limit where the config gives none. OpenRouter wants the balance to cover the longest possible.
    pub(crate) usual_reply: Option<u64>,
    longest_reply: Option<u64>,
    /// What the account's balance covers just now.
    affordable_reply: Option<u64>,
    pub(crate) no_stream_options: bool,
    pub(crate) cache_marks: bool,
    pub(crate) no_tools: bool,
    no_temperature: bool,
    /// One bit for each level of [`Effort`].
    refused_efforts: u8,
    /// OpenAI's models reason by default, and in Chat Completions take tools only when told not to.
    pub(crate) tools_without_reasoning: bool,
    pub(crate) no_sealed_reasoning: bool,
    pub(crate) thinking: Thinking,
    /// A step that another model began cannot go on with thinking. It is not remembered.
    pub(crate) skips_thinking: bool,
    pub(crate) binding: Binding,
    /// Call ids must be nine letters or digits.
    pub(crate) short_ids: bool,
    /// Every call needs a thought signature, even one that another model made.
    pub(crate) signed_calls: bool,
    /// Every assistant message needs `reasoning_content`, if only an empty one.
    pub(crate) needs_reasoning: bool,
    refuses_reasoning: bool,
    /// About one conversation, so it is not remembered.
    replay: Replay,
    pub(crate) dialect: Dialect,
}

/// How Anthropic's API is told to think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Thinking {
    Adaptive,
    /// Only when an effort is chosen, and with a number of tokens.
    #[default]
    Budget,
    NotAtAll,
}

/// Anthropic ties a thinking block to all that came before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Binding {
    #[default]
    NotSeen,
    /// The server is asked to drop the blocks that no longer fit.
    ServerDrops,
    CannotAsk,
}

/// Which of a model's own earlier reasoning goes back to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Replay {
    #[default]
    All,
    SinceTheRequest,
    None,
}

type Lesson = (&'static [&'static str], fn(&mut Quirks));

/// By vendor. These only save a refused request, or money.
const VENDORS: &[Lesson] = &[
    (&["openai"], |it| it.max_completion_tokens = true),
    (&["deepseek", "moonshot"], |it| it.needs_reasoning = true),
    (&["gemini", "gigachat"], |it| it.dialect = Dialect::Plain),
    (&["mistral"], |it| it.short_ids = true),
    (&[catalog::OPENROUTER], |it| it.usual_reply = Some(16_384)),
];

/// By the words of a refusal. The first that changes anything is taken.
const LESSONS: &[Lesson] = &[
    (&["max_completion_tokens"], |it| it.max_completion_tokens = !it.max_completion_tokens),
    (&["stream_options", "include_usage"], |it| it.no_stream_options = true),
    (&["cache_control"], |it| it.cache_marks = false),
    (&["temperature"], |it| it.no_temperature = true),
    (&["not support tool", "not support function", "tools are not supported"], |it| it.no_tools = true),
    (&["support tool use", "--jinja", "--enable-auto-tool-choice"], |it| it.no_tools = true),
    (&["with a length of 9"], |it| it.short_ids = true),
    (&["thought_signature", "thought signature"], |it| it.signed_calls = true),
    (&["function_declarations"], |it| it.dialect = Dialect::Plain),
    (&["expected `thinking`"], |it| it.skips_thinking = true),
    (&["block_binding", "thinking-binding"], |it| it.binding = Binding::CannotAsk),
    (&["invalid `signature`"], |it| {
        if it.binding == Binding::NotSeen && it.thinking == Thinking::Adaptive {
            it.binding = Binding::ServerDrops;
        }
    }),
    (&["encrypted content is not supported"], |it| it.no_sealed_reasoning = true),
    (&["thinking` block", "encrypted content", "invalid_encrypted_content", "required following item"], |it| {
        it.replay = if it.replay == Replay::All { Replay::SinceTheRequest } else { Replay::None };
    }),
    (&["thinking.type.enabled", "only adaptive"], |it| it.thinking = Thinking::Adaptive),
    (&["adaptive"], |it| it.thinking = Thinking::Budget),
    (&["thinking", "budget_tokens"], |it| {
        if it.api == Api::AnthropicMessages {
            it.thinking = Thinking::NotAtAll;
        }
    }),
];

impl Quirks {
    pub(crate) fn of(api: Api) -> Self {
        Self { api, ..Self::default() }
    }

    pub(crate) fn expected(provider: &Provider, model: &Model) -> Self {
        let vendor = catalog::vendor(provider).unwrap_or_default();
        let mut quirks = Self {
            // Through OpenRouter, Claude is the one that caches only when it is asked to.
            cache_marks: provider.api == Api::AnthropicMessages
                || (vendor == catalog::OPENROUTER && model.id.contains("claude")),
            no_temperature: !model.takes_temperature,
            thinking: if model.thinks_adaptively { Thinking::Adaptive } else { Thinking::Budget },
            dialect: if model.id.contains("gemini") { Dialect::Plain } else { Dialect::Full },
            ..Self::of(provider.api)
        };
        VENDORS.iter().filter(|(vendors, _)| vendors.contains(&vendor)).for_each(|(_, learn)| learn(&mut quirks));
        quirks
    }

    /// What holds for the next request too.
    pub(crate) fn lasting(self) -> Self {
        Self { affordable_reply: None, replay: Replay::All, skips_thinking: false, ..self }
    }

    /// The spelling that answers this refusal, if it was about spelling.
    pub(crate) fn adapted_to(self, failure: &ErrorResponse, request: Request<'_>) -> Option<Self> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| failure.words.contains(phrase));
        if let Some((_, rest)) = failure.words.split_once("can only afford") {
            let affordable = numbers(rest).next().filter(|tokens| *tokens >= LEAST_REPLY)?;
            return self.affordable_reply.is_none().then_some(Self { affordable_reply: Some(affordable), ..self });
        }
        let may_change_api = request.provider.api_is_guessed && !self.only_completions;
        let is_imitated =
            matches!(self.api, Api::OpenaiResponses | Api::Ollama) && request.provider.host() != "api.openai.com";
        if may_change_api && is_imitated && failure.lacks_route() {
            return Some(Self { api: Api::OpenaiCompletions, only_completions: true, ..self });
        }
        failure.status.filter(|_| failure.fault == Fault::Rejected)?;
        if may_change_api && self.api == Api::OpenaiCompletions && failure.names_responses_api() {
            return Some(Self { api: Api::OpenaiResponses, ..self });
        }
        // These words would also pass for a refusal of tools, or of the reasoning that is sent back.
        if says(&["tools with reasoning_effort"]) {
            return Some(Self { tools_without_reasoning: true, ..self });
        }
        if says(&["effort", "output_config", "support thinking", "think value"]) {
            return Some(Self { refused_efforts: self.refused_efforts | 1 << self.effort(request)? as u8, ..self });
        }
        if says(&["maximum allowed number of output tokens", "max_tokens is too large", "range of max_tokens"])
            || (says(&["max_tokens", "max_completion_tokens", "max_output_tokens"]) && says(&["less than or equal"]))
        {
            let named = numbers(&failure.words).filter(|tokens| *tokens >= 4000).min();
            let below_ours = named.filter(|named| Some(*named) < self.reply_limit(request, Some(u64::MAX)));
            return Some(Self { longest_reply: Some(below_ours.unwrap_or(SHORT_REPLY)), ..self });
        }
        let learnt = LESSONS.iter().filter(|(phrases, _)| says(phrases)).map(|(_, learn)| {
            let mut adapted = self;
            learn(&mut adapted);
            adapted
        });
        let needs_reasoning = says(&["passed back", "missing", "required"]);
        let about_reasoning = Self { needs_reasoning, refuses_reasoning: !needs_reasoning, ..self };
        learnt.chain(says(&["reasoning"]).then_some(about_reasoning)).find(|adapted| *adapted != self)
    }

    /// Ollama behind Chat Completions drops what is over its own window in silence, so that is not sent.
    pub(crate) fn would_be_cut(self, Request { provider, model, prompt, .. }: Request<'_>) -> bool {
        let tools = prompt.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        let bytes =
            || prompt.messages.iter().map(|it| it.text().len()).chain(tools).sum::<usize>() + prompt.system.len();
        let is_guessed = model.sources.context_window == Source::Default;
        provider.api == Api::Ollama && self.api != Api::Ollama && is_guessed && bytes() > OLLAMAS_OWN_WINDOW_BYTES
    }

    /// `at_most` is for an API that needs a limit. Unset: the server's own.
    pub(crate) fn reply_limit(self, request: Request<'_>, at_most: Option<u64>) -> Option<u64> {
        let chosen = request.prompt.max_tokens.into_iter().chain(request.model.max_tokens).min();
        let modest = self.usual_reply.filter(|_| request.model.max_tokens.is_none());
        let usual = modest.or(at_most).map(|most| most.min(request.model.reply_room()));
        let wanted = chosen.map(|chosen| chosen.min(modest.unwrap_or(chosen))).or(usual);
        wanted.into_iter().chain(self.longest_reply).chain(self.affordable_reply).min()
    }

    /// The level that is asked for, or else the nearest towards the middle that the model has not refused.
    pub(crate) fn effort(self, request: Request<'_>) -> Option<Effort> {
        let wanted = request.model.effort?;
        let mut levels: Vec<_> = Effort::ALL.into_iter().collect();
        levels.retain(|level| (wanted.min(Effort::Medium)..=wanted.max(Effort::Medium)).contains(level));
        levels.retain(|level| self.refused_efforts & 1 << *level as u8 == 0);
        if wanted < Effort::Medium { levels.first().copied() } else { levels.pop() }
    }

    pub(crate) fn temperature(self, request: Request<'_>) -> Option<f64> {
        request.model.temperature.filter(|_| !self.no_temperature)
    }

    /// Whether the reasoning of the message at `index` goes back to the model.
    pub(crate) fn replays(self, request: Request<'_>, index: usize) -> bool {
        let is_of_a_person = |message: &_| matches!(message, domain::chat::Message::User { .. });
        match self.replay {
            _ if self.refuses_reasoning => false,
            Replay::All => true,
            Replay::SinceTheRequest => !request.prompt.messages[index..].iter().any(is_of_a_person),
            Replay::None => false,
        }
    }
}

fn numbers(words: &str) -> impl Iterator<Item = u64> {
    words.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}
