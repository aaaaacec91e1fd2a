//! An owner's yes or no to one tool call.

use domain::{
    Settings, Time,
    outbound::{Button, DeliveryKind},
    tool::{Approval, File},
};
use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    records::{Actor, Change, SessionKey, Turn},
    words::{self, say},
};

/// An owner must see all of what they approve, so a longer call is refused.
pub(crate) const MAX_SUMMARY_BYTES: usize = 32 << 10;

/// Filed under its short id, from the asking until the call has its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) turn: String,
    /// The call, and whether the policy or the tool itself asks.
    pub(crate) about: String,
    pub(crate) tool: String,
    pub(crate) agent: String,
    pub(crate) person: String,
    pub(crate) approval: Approval,
    pub(crate) expires: Time,
    pub(crate) answer: Option<bool>,
}

impl Question {
    fn is_open(&self, now: Time) -> bool {
        self.answer.is_none() && self.expires > now
    }
}

impl Engine {
    pub(crate) fn open_questions(&self) -> Vec<(String, Question)> {
        self.facts.questions.filter(|question| question.is_open(self.now()))
    }

    /// The id of the question that this turn, or a delegate of it, waits for.
    pub(crate) fn open_question(&self, turn: &str) -> Option<String> {
        self.open_questions().into_iter().find(|(_, question)| question.turn.starts_with(turn)).map(|(id, _)| id)
    }

    pub(crate) fn question_about(&self, about: &str) -> Option<String> {
        self.facts.questions.filter(|question| question.about == about).pop().map(|(id, _)| id)
    }

    pub(crate) fn is_still_asked(&self, buttons: &[Button]) -> bool {
        self.open_questions().iter().any(|(id, _)| buttons.iter().any(|button| button.command.ends_with(id)))
    }

    /// An owner who is talking is asked there; for anyone else's turn, every owner is. Returns the question's id.
    pub(crate) fn ask(
        &self,
        turn: &Turn,
        about: String,
        tool: &str,
        approval: Approval,
        files: Vec<File>,
    ) -> (String, Vec<Change>) {
        let (settings, actor, id) = (self.settings(), &turn.actor, crate::random_code(6));
        let (language, expires) = (settings.language, self.now() + settings.approval_timeout);
        let (agent, person, until) = (&actor.agent, words::escape(&actor.person), words::local(&settings, expires));
        let shown = words::verbatim(&approval.summary);
        let text = say!(
            language,
            "The agent {agent} asks to use `{tool}` for {person}:\n{shown}\n\
             Answer `/approve {id}` or `/deny {id}`. With no answer by {until}, it is refused.",
            "Агент {agent} просит разрешения на `{tool}` для {person}:\n{shown}\n\
             Ответьте `/approve {id}` или `/deny {id}`. Без ответа до {until} это отказ."
        );
        let mut changes = Vec::new();
        let parcels = if actor.is_private(&settings) && !actor.unattended {
            vec![self.parcel_for(actor, DeliveryKind::Approval, text)]
        } else {
            changes.extend((!actor.unattended).then(|| {
                let notice =
                    say!(language, "I have asked the owner for permission.", "Я запросил разрешение у владельца.");
                self.parcel_for(actor, DeliveryKind::Notice, notice).into()
            }));
            self.to_owners(&settings, agent, DeliveryKind::Approval, &text)
        };
        for mut parcel in parcels {
            parcel.delivery.files = files.clone();
            parcel.delivery.buttons = vec![
                Button { label: say!(language, "Approve", "Разрешить"), command: format!("/approve {id}") },
                Button { label: say!(language, "Deny", "Отказать"), command: format!("/deny {id}") },
            ];
            changes.push(self.important(&settings, parcel).into());
        }
        let (turn, tool, agent, person) = (turn.id.clone(), tool.into(), agent.clone(), actor.person.clone());
        let question = Question { turn, about, tool, agent, person, approval, expires, answer: None };
        changes.push(self.facts.questions.put(&id, question));
        (id, changes)
    }

    /// The question once it is answered or has expired.
    pub(crate) async fn answer_to(&self, id: &str) -> Option<Question> {
        loop {
            let changed = self.facts.questions.changed.notified();
            let question = self.facts.questions.get(id)?;
            if !question.is_open(self.now()) {
                return Some(question);
            }
            let _ = tokio::time::timeout((question.expires - self.now()).to_std().unwrap_or_default(), changed).await;
        }
    }

    /// Answers a question or a pairing request. With no id, it must be the only open question.
    pub(crate) fn decide(
        &self,
        settings: &Settings,
        id: Option<&str>,
        yes: bool,
    ) -> Result<(String, Vec<Change>), String> {
        let language = settings.language;
        if let Some((pairing, changes)) = id.and_then(|code| self.settle_pairing(settings, code, yes)) {
            let (address, agent) = (pairing.address, pairing.agent);
            let text = match yes {
                true => say!(
                    language,
                    "`{address}` may now talk to {agent}.",
                    "`{address}` теперь может писать агенту {agent}."
                ),
                false => say!(language, "`{address}` stays out.", "`{address}` остаётся без доступа."),
            };
            return Ok((text, changes));
        }
        let mut open = self.open_questions();
        open.retain(|(own, _)| id.is_none_or(|id| own.eq_ignore_ascii_case(id)));
        match (open.pop(), open.is_empty()) {
            (None, _) => Err(say!(
                language,
                "Nothing like that waits for an answer: it was answered already, or has expired.",
                "Такого запроса нет: на него уже ответили, или он истёк."
            )),
            (Some((id, question)), true) => {
                let tool = &question.tool;
                let text = match yes {
                    true => say!(language, "Approved: `{tool}`.", "Разрешено: `{tool}`."),
                    false => say!(language, "Denied: `{tool}`.", "Отказано: `{tool}`."),
                };
                Ok((text, vec![self.facts.questions.put(&id, Question { answer: Some(yes), ..question })]))
            }
            (Some(last), false) => {
                let ids = open
                    .iter()
                    .chain([&last])
                    .map(|(id, q)| format!("{id} ({})", q.tool))
                    .collect::<Vec<_>>()
                    .join(", ");
                Err(say!(language, "Several are waiting. Name one: {ids}.", "Запросов несколько. Укажите один: {ids}."))
            }
        }
    }

    /// A message to a turn that waits for an owner would otherwise meet silence.
    pub(crate) fn remind_of_question(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
    ) -> Option<Change> {
        let id = self.open_question(&self.sessions.running_in(session)?).filter(|_| actor.is_private(settings))?;
        let text = say!(
            settings.language,
            "I will get to this once you answer `/approve {id}` or `/deny {id}`.",
            "Займусь этим, как только вы ответите `/approve {id}` или `/deny {id}`."
        );
        Some(self.parcel(actor.chat.clone(), None, DeliveryKind::Notice, text).into())
    }
}
