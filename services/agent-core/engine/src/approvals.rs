//! The tool calls that wait for an owner's yes or no.

use domain::{Phrase, Time, outbound::Button, phrase, tool::Approval};
use serde::{Deserialize, Serialize};

use crate::{
    env::Env,
    ids::random_code,
    records::{Change, Turn},
    table::{Facts, Table},
};

pub(crate) struct Approvals {
    env: Env,
    /// By short id. One that cannot be read is asked again.
    pending: Table<PendingApproval>,
}

/// Kept from the asking until the call has its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PendingApproval {
    turn: String,
    /// The call's id, a slash, and who asks: the policy or the tool itself.
    #[serde(rename = "about")]
    key: String,
    pub(crate) tool: String,
    pub(crate) agent: String,
    pub(crate) person: String,
    pub(crate) approval: Approval,
    /// See [`Question::always`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) always: Option<String>,
    pub(crate) expires: Time,
    answer: Option<bool>,
}

pub(crate) struct Question {
    pub(crate) approval: Approval,
    /// If set, an owner may also answer "always", which makes this the approval's ticket.
    pub(crate) always: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answer {
    Yes,
    Always,
    No,
}

pub(crate) enum Verdict {
    /// With the ticket.
    Approved(String),
    Denied,
    Expired,
}

impl Approvals {
    pub(crate) fn new(env: Env, facts: &Facts<'_>) -> Self {
        Self { env, pending: facts.table("question") }
    }

    /// Returns its id, and when it expires.
    pub(crate) fn add(&self, turn: &Turn, key: &str, tool: &str, question: Question) -> (String, Time, Change) {
        let id = random_code(6);
        let expires = self.env.now() + self.env.settings().approval_timeout;
        let pending = PendingApproval {
            turn: turn.id.clone(),
            key: key.into(),
            tool: tool.into(),
            agent: turn.actor.agent.clone(),
            person: turn.actor.person.clone(),
            approval: question.approval,
            always: question.always,
            expires,
            answer: None,
        };
        let change = self.pending.put(&id, pending);
        (id, expires, change)
    }

    /// Those that can still be answered, with their ids.
    pub(crate) fn open(&self) -> Vec<(String, PendingApproval)> {
        self.pending.filter(|pending| pending.answer.is_none() && pending.expires > self.env.now())
    }

    /// The id of the one that this turn, or a delegate of it, waits for.
    pub(crate) fn awaited_by(&self, turn: &str) -> Option<String> {
        self.open().into_iter().find(|(_, pending)| pending.turn.starts_with(turn)).map(|(id, _)| id)
    }

    /// Whether the turn's own call in hand has yet to be approved.
    pub(crate) fn holds_up(&self, turn: &str) -> bool {
        self.open().iter().any(|(_, pending)| pending.turn == turn)
    }

    pub(crate) fn id_by_key(&self, key: &str) -> Option<String> {
        self.pending.filter(|pending| pending.key == key).pop().map(|(id, _)| id)
    }

    pub(crate) fn can_be_answered_by(&self, buttons: &[Button]) -> bool {
        self.open().iter().any(|(id, _)| buttons.iter().any(|button| button.command.ends_with(id)))
    }

    pub(crate) async fn verdict(&self, id: &str) -> Verdict {
        loop {
            let answered = self.pending.next_put();
            let Some(pending) = self.pending.get(id) else { return Verdict::Expired };
            match (pending.answer, self.env.until(pending.expires)) {
                (Some(true), _) => return Verdict::Approved(pending.approval.ticket),
                (Some(false), _) => return Verdict::Denied,
                (None, None) => return Verdict::Expired,
                (None, Some(_)) => tokio::select! {
                    () = answered => {}
                    () = self.env.sleep_until(pending.expires) => {}
                },
            }
        }
    }

    /// With no id, it must be the only open one. Returns what to tell the owner.
    pub(crate) fn answer(&self, id: Option<&str>, answer: Answer) -> Result<(Phrase, Change), Phrase> {
        let mut open = self.open();
        open.retain(|(own, _)| id.is_none_or(|id| own.eq_ignore_ascii_case(id)));
        if open.len() > 1 {
            let ids: Vec<_> = open.iter().map(|(id, pending)| format!("{id} ({})", pending.tool)).collect();
            return Err(phrase!("approval-ambiguous", ids = ids.join(", ")));
        }
        let (id, mut pending) = open.pop().ok_or_else(|| phrase!("approval-unknown"))?;
        let told = match (answer, pending.always.take()) {
            (Answer::No, _) => phrase!("approval-refused", tool = pending.tool),
            (Answer::Yes, _) => phrase!("approval-given", tool = pending.tool),
            (Answer::Always, None) => phrase!("approval-given-once", tool = pending.tool),
            (Answer::Always, Some(ticket)) => {
                pending.approval.ticket = ticket;
                phrase!("approval-given-always", tool = pending.tool)
            }
        };
        Ok((told, self.pending.put(&id, PendingApproval { answer: Some(answer != Answer::No), ..pending })))
    }

    pub(crate) fn forget_call(&self, call: &str) -> Vec<Change> {
        self.pending.remove_if(|pending| pending.key.strip_prefix(call).is_some_and(|asker| asker.starts_with('/')))
    }

    /// Also those of its delegates.
    pub(crate) fn forget_turn(&self, turn: &str) -> Vec<Change> {
        self.pending.remove_if(|pending| pending.turn.starts_with(turn))
    }
}
