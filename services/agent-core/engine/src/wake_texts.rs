//! What the model and a wake's source are told of a job, a heartbeat or a plugin's event.

use domain::{
    event::{Happening, WakeFailure, WakeOutcome},
    inbound::{RunResult, Wake, WakeKind},
    origin::{Kind, Origin},
    text::{clip, outside, shorten},
};

use crate::occasion::Occasion;

/// Of what a letter or the like said, this much enters the person's conversation.
const EXCERPT_BYTES: usize = 6 << 10;

/// Tells the model in the person's conversation why it wrote unasked.
pub(crate) fn occasion(source: &str, wake: &Wake) -> Occasion {
    let cause =
        format!("[No person wrote this: “{}” from {source} made you send the next message.]", shorten(&wake.name, 80));
    let text = wake
        .outside
        .iter()
        .fold(cause, |cause, text| format!("{cause}\n{}", outside(source, &clip(text, EXCERPT_BYTES))));
    Occasion { text, origin: origin(source, wake) }
}

/// What its maker had in view, and what it brings.
pub(crate) fn origin(source: &str, wake: &Wake) -> Origin {
    let brought = match source {
        "mail" => Origin::of(Kind::Letter, ""),
        _ => Origin::of(Kind::Hook, source),
    };
    wake.creator.iter().map(|creator| &creator.origin).chain(wake.outside.as_ref().map(|_| &brought)).collect()
}

/// Tells the model in the wake's own turn what is expected of it.
pub(crate) fn briefing(source: &str, wake: &Wake) -> String {
    let mut text = format!(
        "\n[No person wrote this: it is “{}” from {source}. Your reply is sent to them as it is.",
        shorten(&wake.name, 80)
    );
    text.extend(wake.was_due.map(|due| format!(" It is late: it was due at {}.", due.to_rfc3339())));
    text += match wake.kind {
        WakeKind::Heartbeat => " If nothing needs attention, or they have been told of it, reply HEARTBEAT_OK.",
        _ if wake.job.is_some() => {
            " If the task is to write only when something is new and nothing is, reply NO_REPLY. A short note before \
             that word is not sent, and the next run sees it."
        }
        _ => " If there is nothing to tell them, reply NO_REPLY.",
    };
    text += "]";
    for RunResult { at, text: words, was_sent, .. } in &wake.earlier {
        let did = if *was_sent { "told them" } else { "sent nothing, and noted" };
        let at = at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        text += &format!("\n[The run at {at} {did}:]\n{}", outside("an earlier run", words));
    }
    text
}

pub(crate) fn request(source: &str, wake: &Wake) -> String {
    wake.outside.iter().fold(wake.text.clone(), |text, material| format!("{text}\n{}", outside(source, material)))
}

/// How a wake ended.
pub(crate) struct End {
    pub(crate) outcome: WakeOutcome,
    pub(crate) failure: Option<WakeFailure>,
    pub(crate) reason: String,
    pub(crate) result: Option<RunResult>,
}

impl End {
    pub(crate) fn new(outcome: WakeOutcome, reason: String) -> Self {
        Self { outcome, failure: None, reason, result: None }
    }
}

pub(crate) fn ended(
    source: &str,
    wake: &Wake,
    End { outcome, failure, reason, result }: End,
    turn: Option<&str>,
) -> Happening {
    if matches!(outcome, WakeOutcome::Failed | WakeOutcome::Refused) && failure.is_none() {
        tracing::warn!(source, wake = wake.id, ?outcome, "a wake came to nothing");
    }
    let (source, turn) = (source.into(), turn.map(Into::into));
    Happening::WakeEnded { source, wake: wake.id.clone(), outcome, failure, reason, turn, result }
}
