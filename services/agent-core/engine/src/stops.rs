//! Ends work before its time: the turns that run, those that wait, and what they have left in the outbox.

use std::sync::Arc;

use domain::{Address, Settings, outbound::DeliveryKind, session::SessionKey};

use crate::{
    background::{Commands, Started},
    env::Env,
    outbox::Outbox,
    people::People,
    queue::{Queue, Stoppable},
    records::{Actor, Cause, Change, OutboxItem, Recipient, is_part_of},
};

/// Each method returns what must be committed, so that a crash revives nothing. No changes: there was nothing to stop.
pub(crate) struct Stops {
    pub(crate) env: Env,
    pub(crate) queue: Arc<Queue>,
    pub(crate) people: Arc<People>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) commands: Arc<Commands>,
}

impl Stops {
    /// `/stop`: the work of this conversation, and the jobs that answer into it. A guest's own, or for an owner all.
    pub(crate) fn by_command(&self, settings: &Settings, actor: &Actor, session: &SessionKey) -> Vec<Change> {
        let may_stop = |other: &Actor| other.person == actor.person || actor.is_owner(settings);
        let in_conversation = |other: &Actor| {
            other.conversation == actor.conversation && [&actor.agent, &actor.route.agent].contains(&&other.agent)
        };
        // A terminal may work in several sessions at once, and sees no job run. In a chat, a turn from before /new is
        // still in view.
        let in_view = |work: &Stoppable<'_>| match work.reader {
            _ if actor.chat.is_api() => work.actor.chat == actor.chat,
            _ if actor.chat.is_terminal() => work.session == session,
            None => in_conversation(work.actor),
            Some(Recipient::Person(person)) => !actor.group && *person == actor.person,
            Some(Recipient::Direct(address)) => !actor.group && settings.person(address) == actor.person,
            Some(Recipient::Group(address)) => address.same_peer(&actor.chat) && address.topic == actor.chat.topic,
        };
        let (turns, mut changes) = self.queue.stop(&actor.chat, |work| may_stop(work.actor) && in_view(work));
        // A long build survives the stop of some later turn.
        changes.extend(self.commands.stop(|command| {
            let is_here =
                if actor.chat.is_terminal() { command.session == *session } else { in_conversation(&command.actor) };
            turns.contains(&command.turn)
                || turns.is_empty() && is_here && !actor.chat.is_api() && may_stop(&command.actor)
        }));
        // A reminder is no runaway, and neither is what an earlier turn sent to somebody else.
        let is_unwanted = |item: &OutboxItem, cause: &Cause| {
            let comes_here = item.delivery.to == actor.chat;
            match cause.actor.unattended {
                _ if actor.chat.is_terminal() || item.delivery.kind == DeliveryKind::Approval => false,
                true => comes_here && cause.turn.is_some(),
                false => in_conversation(&cause.actor) && (comes_here || cause.is_result),
            }
        };
        changes.extend(self.outbox.withdraw(|item, cause| {
            turns.iter().any(|turn| cause.is_of(turn)) || (may_stop(&cause.actor) && is_unwanted(item, cause))
        }));
        changes
    }

    /// Every run of a job that has been removed or disabled. A run that did that itself, in the turn `by`, may finish.
    pub(crate) fn of_job(&self, source: &str, job: &str, by: &str) -> Vec<Change> {
        let is_meant = |actor: &Actor, turn: &str| {
            let own = actor.wake.as_ref().is_some_and(|wake| wake.source == source && wake.job.as_deref() == Some(job));
            own && (by.is_empty() || !is_part_of(by, turn.split('.').next().unwrap_or(turn)))
        };
        let (_, mut changes) = self.queue.stop(&Address::terminal(), |work| is_meant(work.actor, work.turn));
        changes.extend(self.commands.stop(|command| is_meant(&command.actor, &command.turn)));
        changes.extend(self.outbox.withdraw(|_, cause| is_meant(&cause.actor, cause.turn.as_deref().unwrap_or(""))));
        changes
    }

    /// The work of the people, groups, agents and services that the config and the pairings no longer have.
    pub(crate) fn of_the_removed(&self) -> Vec<Change> {
        let settings = self.env.settings();
        // A stack that serves one command may lack the variables that hold the accounts' tokens.
        if self.env.one_command {
            return Vec::new();
        }
        let agent_is_gone = |actor: &Actor| settings.agent(&actor.agent).is_none();
        let is_shut_out = |actor: &Actor| !self.people.may_go_on(&settings, actor);
        let source_is_off =
            |actor: &Actor| actor.wake.as_ref().is_some_and(|wake| settings.wake_source(&wake.source).is_none());
        let is_removed = |actor: &Actor| agent_is_gone(actor) || is_shut_out(actor) || source_is_off(actor);
        let (_, mut changes) = self.queue.stop(&Address::terminal(), |Stoppable { actor, .. }| is_removed(actor));
        changes.extend(self.commands.stop(|Started { actor, .. }| is_removed(actor)));
        changes.extend(self.outbox.withdraw(|item, Cause { actor, turn, .. }| {
            // An account that is missing may only have lost its token, and its messages wait or fail over.
            (is_shut_out(actor) && settings.account(&actor.chat).is_some())
                || (agent_is_gone(actor) && turn.is_some() && item.delivery.kind != DeliveryKind::Failure)
        }));
        changes
    }
}
