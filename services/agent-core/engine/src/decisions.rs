//! Puts questions to the owners, and takes their answers: may this stranger talk, and may this call run.

use std::sync::Arc;

use domain::{Phrase, Settings, outbound::DeliveryKind, phrase, tool::File};

use crate::{
    approvals::{Answer, Approvals, Question},
    format::local,
    outbox::Outbox,
    people::{Pairing, People},
    records::{Actor, Cause, Change, Turn},
};

pub(crate) struct Decisions {
    people: Arc<People>,
    approvals: Arc<Approvals>,
    outbox: Arc<Outbox>,
}

/// What an owner is asked to approve.
pub(crate) struct ApprovalRequest<'a> {
    /// See [`Approvals::id_by_key`].
    pub(crate) key: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) question: Question,
    pub(crate) files: Vec<File>,
}

impl Decisions {
    pub(crate) fn new(people: Arc<People>, approvals: Arc<Approvals>, outbox: Arc<Outbox>) -> Self {
        Self { people, approvals, outbox }
    }

    /// A stranger gets one code and the owners one notice. The stranger's words go nowhere.
    pub(crate) fn ask_about_stranger(&self, stranger: &Actor) -> Vec<Change> {
        let Some((code, mut changes)) = self.people.begin_pairing(stranger) else { return Vec::new() };
        let invitation = phrase!("pairing-invitation", code = code);
        changes.push(self.outbox.to_chat(&stranger.chat, DeliveryKind::Answer, invitation).into());
        let agent = &stranger.route.agent;
        let notice =
            phrase!("pairing-request", name = stranger.name, address = stranger.sender, agent = agent, code = code);
        for mut item in self.outbox.to_owners(agent, DeliveryKind::Notice, &notice) {
            self.outbox.add_button(&mut item, &phrase!("pairing-button"), approving(&code));
            changes.push(item.into());
        }
        changes
    }

    /// An owner who is talking is asked there; for anyone else's turn, every owner is. Returns the approval's id.
    pub(crate) fn ask_about_call(
        &self,
        settings: &Settings,
        turn: &Turn,
        request: ApprovalRequest<'_>,
    ) -> (String, Vec<Change>) {
        let actor = &turn.actor;
        let call = Phrase::block(&request.question.approval.summary);
        let may_be_always = request.question.always.is_some();
        let (id, expires, added) = self.approvals.add(turn, request.key, request.tool, request.question);
        let question = phrase!(
            "approval-question",
            agent = actor.agent,
            tool = request.tool,
            person = actor.person,
            call = call,
            id = id,
            until = local(settings, expires)
        );
        let how_always = may_be_always.then(|| phrase!("approval-always", id = id));
        let question = Phrase::join([question].into_iter().chain(how_always), " ");
        let mut changes = vec![added];
        let items = if actor.is_private(settings) && !actor.unattended {
            vec![self.outbox.to_actor(actor, DeliveryKind::Approval, question)]
        } else {
            let notice = || self.outbox.to_actor(actor, DeliveryKind::Notice, phrase!("approval-asked")).into();
            changes.extend((!actor.unattended).then(notice));
            self.outbox.to_owners(&actor.agent, DeliveryKind::Approval, &question)
        };
        for mut item in items {
            item.cause = Cause::on_the_way(turn);
            item.delivery.files.clone_from(&request.files);
            self.outbox.add_button(&mut item, &phrase!("approval-yes-button"), approving(&id));
            if may_be_always {
                self.outbox.add_button(&mut item, &phrase!("approval-always-button"), approving(&id) + " always");
            }
            self.outbox.add_button(&mut item, &phrase!("approval-no-button"), format!("/deny {id}"));
            changes.push(self.outbox.important(item).into());
        }
        (id, changes)
    }

    pub(crate) fn tell_owners(&self, actor: &Actor, text: &Phrase) -> Vec<Change> {
        self.outbox.to_owners(&actor.agent, DeliveryKind::Notice, text).into_iter().map(Into::into).collect()
    }

    /// A message to a turn that waits for an owner would otherwise meet silence.
    pub(crate) fn remind(&self, settings: &Settings, actor: &Actor, running_turn: &str) -> Option<Change> {
        let id = self.approvals.awaited_by(running_turn).filter(|_| actor.is_private(settings))?;
        Some(self.outbox.to_chat(&actor.chat, DeliveryKind::Notice, phrase!("approval-in-the-way", id = id)).into())
    }

    /// Answers a pairing request or an approval. Returns what to tell the owner.
    pub(crate) fn decide(&self, id: Option<&str>, answer: Answer) -> Result<(Phrase, Vec<Change>), Phrase> {
        let yes = answer != Answer::No;
        match id.and_then(|code| self.decide_pairing(code, yes)) {
            Some((pairing, changes)) if yes => {
                Ok((phrase!("pairing-approved", address = pairing.address, agent = pairing.agent), changes))
            }
            Some((pairing, changes)) => Ok((phrase!("pairing-denied", address = pairing.address), changes)),
            None => self.approvals.answer(id, answer).map(|(told, change)| (told, vec![change])),
        }
    }

    /// None: no such code is pending.
    pub(crate) fn decide_pairing(&self, code: &str, yes: bool) -> Option<(Pairing, Vec<Change>)> {
        let code = code.trim().to_uppercase();
        let (pairing, mut changes) = self.people.settle_pairing(&code, yes)?;
        changes.extend(self.outbox.withdraw_questions(&approving(&code)));
        if yes {
            changes
                .push(self.outbox.to_chat(&pairing.address, DeliveryKind::Notice, phrase!("pairing-welcome")).into());
        }
        Some((pairing, changes))
    }
}

/// What a question's button sends, by which the question is also found in the outbox.
fn approving(id: &str) -> String {
    format!("/approve {id}")
}
