//! The ways in which a turn ends with no answer, and what the person is told.

use domain::{
    Phrase, Settings,
    chat::{Fault, ModelError},
    phrase,
    quota::QuotaStatus,
    settings::Model,
    text::shorten,
};

use crate::format::count;

#[derive(Debug)]
pub(crate) enum TurnError {
    Stopped,
    Model {
        model: String,
        error: Box<ModelError>,
    },
    UnknownModel(String),
    EmptyReply,
    Quota(QuotaStatus),
    /// This account has a cost quota, which could not count the model's calls.
    Unpriced {
        model: Box<Model>,
        account: String,
    },
    /// It thought until its reply's limit.
    NoRoomToAnswer,
    /// The instructions and tools alone leave no room for a conversation.
    PromptTooLarge {
        model: String,
        tokens: u64,
        window: u64,
    },
    OutOfSteps {
        limit: u32,
    },
    /// The same call keeps failing.
    Looping {
        tool: String,
    },
    /// The same call keeps being made, to the same effect.
    Repeating {
        tool: String,
    },
    /// What was asked cannot be done, for this reason.
    Declined(Phrase),
    AgentGone,
    Crashed,
    Internal,
}

impl TurnError {
    pub(crate) const REPEATING: &str = "repeating";

    /// Safe for logs and metrics.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Model { .. } => "model_failed",
            Self::UnknownModel(_) => "unknown_model",
            Self::EmptyReply => "empty_reply",
            Self::Quota(_) => "quota_spent",
            Self::Unpriced { .. } => "price_unknown",
            Self::NoRoomToAnswer => "no_room_to_answer",
            Self::PromptTooLarge { .. } => "prompt_too_large",
            Self::OutOfSteps { .. } => "out_of_steps",
            Self::Looping { .. } => "looping",
            Self::Repeating { .. } => Self::REPEATING,
            Self::Declined(_) => "declined",
            Self::AgentGone => "agent_gone",
            Self::Crashed => "crashed",
            Self::Internal => "internal_error",
        }
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        if let Self::Model { error, .. } = self { Some(error.fault) } else { None }
    }

    /// Whether the model would fail any other request too.
    pub(crate) fn is_outage(&self) -> bool {
        self.fault().is_some_and(|fault| !matches!(fault, Fault::Rejected | Fault::Overflow | Fault::TooLarge))
    }

    /// Whether the next model of the agent may do better.
    pub(crate) fn is_about_one_model(&self) -> bool {
        matches!(self, Self::Model { .. } | Self::PromptTooLarge { .. } | Self::Unpriced { .. })
    }

    /// With `details`, it quotes the provider, which only an owner should read.
    pub(crate) fn explain(&self, settings: &Settings, details: bool) -> Phrase {
        match self {
            Self::Stopped => phrase!("stopped"),
            Self::Model { model, error } if details && !error.detail.is_empty() => {
                let status = error.status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
                explain_fault(model, error.fault) + format!("\n({status}{})", shorten(&error.detail, 300))
            }
            Self::Model { model, error } => explain_fault(model, error.fault),
            Self::UnknownModel(model) => phrase!("model-gone", model = model),
            Self::EmptyReply => phrase!("model-empty"),
            Self::Quota(quota) => phrase!(
                "quota-spent",
                key = quota.limit.key(),
                account = quota.account,
                day = quota.resets_on,
                zone = settings.timezone
            ),
            Self::Unpriced { model, account } => {
                let why = phrase!("model-unpriced", model = model.name(), account = account);
                why + "\n" + Phrase::block(&model.how_to_price())
            }
            Self::NoRoomToAnswer => phrase!("model-no-room"),
            Self::PromptTooLarge { model, tokens, window } => {
                phrase!("prompt-too-large", tokens = count(*tokens), window = count(*window), model = model)
            }
            Self::OutOfSteps { limit } => phrase!("out-of-steps", limit = limit),
            Self::Looping { tool } => phrase!("looping", tool = tool),
            Self::Repeating { tool } => phrase!("repeating", tool = tool),
            Self::Declined(why) => why.clone(),
            Self::AgentGone => phrase!("agent-gone"),
            Self::Crashed => phrase!("crashed"),
            Self::Internal => phrase!("internal-error"),
        }
    }
}

fn explain_fault(model: &str, fault: Fault) -> Phrase {
    match fault {
        Fault::Auth => phrase!("model-auth", model = model),
        Fault::Billing => phrase!("model-billing", model = model),
        Fault::RateLimited => phrase!("model-rate-limited", model = model),
        Fault::Overflow => phrase!("model-overflow", model = model),
        Fault::TooLarge => phrase!("model-too-large", model = model),
        Fault::Unavailable => phrase!("model-unavailable", model = model),
        Fault::TimedOut => phrase!("model-timed-out", model = model),
        Fault::Rejected => phrase!("model-rejected", model = model),
    }
}
