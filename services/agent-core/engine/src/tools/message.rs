//! The `message` tool.

use std::sync::Arc;

use async_trait::async_trait;
use domain::{
    Phrase, Settings,
    guard::{Action, Sends},
    phrase,
    text::outside,
    tool::{Arguments, Brings, Effect, ToolCall, ToolError, ToolOutput},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::share;
use crate::{
    occasion::Occasion,
    outbox::Outbox,
    people::People,
    ports::{Caller, Outcome, Said, Tool, ToolResult, Workspaces},
    records::{Cause, OutboxItem, Purpose, Recipient},
    wake_answers::is_old_alert,
};

pub(crate) const MESSAGE: &str = Send::NAME;
pub(crate) const MAX_FILES: usize = 10;
/// Of what a guest leaves for an owner.
const MAX_GUEST_CHARS: usize = 4000;
const MAX_GUEST_MESSAGES_A_DAY: u32 = 20;

/// Send a message or a file to someone. Your own reply needs no tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Send {
    /// A contact, an address such as telegram:123, or `here`.
    target: String,
    message: String,
    /// A workspace file to attach.
    #[schemars(with = "Option<String>")]
    media: Option<Paths>,
    /// Repeat on their other address if unread.
    important: Option<bool>,
    /// OpenClaw's skills say `action: send`.
    #[schemars(skip)]
    action: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Paths {
    One(String),
    Many(Vec<String>),
}

impl Arguments for Send {
    const NAME: &'static str = "message";
    /// The message is committed together with the call's result.
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

pub(super) struct MessageTool {
    pub(super) people: Arc<People>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) workspaces: Arc<dyn Workspaces>,
}

#[async_trait]
impl Tool for MessageTool {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let send = Send::parse(&call.arguments)?;
        if send.action.is_some_and(|action| !["send", ""].contains(&action.trim())) {
            return Err(ToolError::new("This tool can only send; leave out `action`."));
        }
        let mut paths = match send.media {
            Some(Paths::One(path)) => vec![path],
            Some(Paths::Many(paths)) => paths,
            None => Vec::new(),
        };
        paths.retain(|path| !path.trim().is_empty());
        if paths.len() > MAX_FILES || (paths.is_empty() && send.message.trim().is_empty()) {
            return Err(ToolError(format!("A message needs a text or a file, and takes at most {MAX_FILES} files.")));
        }
        let Caller { settings, turn, .. } = caller;
        let actor = &turn.actor;
        let to = self.recipient(caller, &send.target)?;
        let is_answer = match (&to, &turn.purpose) {
            (Some(to), Purpose::Wake { to: reader, .. }) => is_same_reader(settings, to, reader),
            (to, _) => to.is_none(),
        };
        let is_old = matches!(&turn.purpose, Purpose::Wake { wake, .. } if is_old_alert(wake, &send.message));
        let is_repeat = is_answer && (is_old || turn.has_said(&send.message));
        if is_repeat && paths.is_empty() {
            return Ok(ToolOutput::text("They have these very words already.").into());
        }
        let is_from_guest =
            !is_answer && actor.is_narrowed(settings) && to != Some(Recipient::Person(actor.person.clone()));
        if let Some(to) = to.as_ref().filter(|_| !is_answer) {
            let to = match to {
                Recipient::Person(person) => person.clone(),
                Recipient::Direct(address) | Recipient::Group(address) => address.to_string(),
            };
            let text = paths.iter().fold(send.message.clone(), |text, path| format!("📎 {path}\n{text}"));
            if let Some(first) = call.must_clear(vec![Action::Message { to, names: vec![send.target], text }]) {
                return Ok(first.into());
            }
        }
        let words = match is_from_guest {
            true => phrase!("guest-writes", name = actor.name, address = actor.sender.identity(), text = send.message),
            false => Phrase::by_model(if is_repeat { "" } else { &send.message }),
        };
        let mut item = match &to {
            None => self.outbox.on_the_way(turn, words),
            Some(to) => self
                .outbox
                .to_recipient(to, &actor.agent, words)
                .ok_or_else(|| ToolError::new("That contact has no address on any account of the config."))?,
        };
        for path in &paths {
            item.delivery.files.push(share(&*self.workspaces, caller, path).await?);
        }
        item.cause = Cause::on_the_way(turn);
        if is_from_guest {
            return self.leave_for_owner(caller, item, &send.message);
        }
        let mut told = format!("Queued for {}. If it does not arrive, whoever asked is told.", item.delivery.to);
        if send.important == Some(true) {
            item = self.outbox.important(item);
            if !item.important {
                told +=
                    " `important` has no effect here: it needs `delivery.repeatAfter` and a second address of theirs.";
            }
        }
        let output = ToolOutput::text(told);
        let occasion = format!("[No person wrote this: you sent the next message on behalf of {}.]", actor.name);
        let occasion = Occasion { text: occasion, origin: turn.origin.clone() };
        let changes =
            if to.is_some() { self.outbox.send_and_log(caller.settings, item, occasion) } else { vec![item.into()] };
        Ok(Outcome::Result(ToolResult {
            changes,
            said: is_answer.then_some(Said { text: send.message, paths }),
            ..output.into()
        }))
    }
}

/// A person is the same by their name and by each of their addresses.
fn is_same_reader(settings: &Settings, one: &Recipient, other: &Recipient) -> bool {
    let reader = |recipient: &Recipient| match recipient {
        Recipient::Direct(address) => Recipient::Person(settings.person(address)),
        other => other.clone(),
    };
    reader(one) == reader(other)
}

impl MessageTool {
    /// The owner's session gets a guest's words as data, and never as the agent's own.
    fn leave_for_owner(&self, caller: &Caller<'_>, item: OutboxItem, text: &str) -> Result<Outcome, ToolError> {
        let actor = &caller.turn.actor;
        if text.chars().count() > MAX_GUEST_CHARS {
            return Err(ToolError(format!("Not sent: a guest's message has at most {MAX_GUEST_CHARS} characters.")));
        }
        let too_many = || ToolError(format!("Not sent: a guest may leave {MAX_GUEST_MESSAGES_A_DAY} messages a day."));
        let counted = self.people.count_left_message(&actor.person, MAX_GUEST_MESSAGES_A_DAY).ok_or_else(too_many)?;
        let guest = format!("the guest {} ({})", actor.name, actor.sender.identity());
        let occasion = format!("[No person wrote this: a guest has left them a message.]\n{}", outside(&guest, text));
        let occasion = Occasion { text: occasion, origin: caller.turn.origin.clone() };
        let mut changes = self.outbox.send_and_log_as(caller.settings, item, occasion, "[passed that on]".into());
        changes.extend(counted);
        Ok(Outcome::Result(ToolResult { changes, ..ToolOutput::text("Queued for the owner.").into() }))
    }

    /// None: the conversation in which the turn runs.
    fn recipient(
        &self,
        Caller { settings, turn, .. }: &Caller<'_>,
        target: &str,
    ) -> Result<Option<Recipient>, ToolError> {
        let actor = &turn.actor;
        let name = target.trim().to_lowercase();
        let unlisted = settings.contact(&name).is_none();
        let own = Recipient::Person(actor.person.clone());
        let to = match (name.as_str(), &turn.purpose) {
            ("here", Purpose::Wake { to, .. }) if unlisted => to.clone(),
            ("here", _) if unlisted && !actor.unattended => return Ok(None),
            ("here" | "me", _) if unlisted => own.clone(),
            _ if actor.is_narrowed(settings) => {
                let named = settings.contact(&name).map(|it| it.name.clone());
                let owner = named.or_else(|| settings.owners_to_tell().into_iter().next().filter(|_| name == "owner"));
                let owner = owner.filter(|it| !actor.unattended && settings.owners_to_tell().contains(it));
                Recipient::Person(
                    owner.ok_or_else(|| ToolError::new("A guest may write only to `owner`, and not from a job."))?,
                )
            }
            ("owner", _) if unlisted => Recipient::Person(settings.owners_to_tell().remove(0)),
            _ if unlisted && !actor.is_owner(settings) => {
                return Err(ToolError::new("A guest may write only to a contact, by name."));
            }
            _ => self.people.recipient(settings, target).map_err(|problem| {
                let contacts = settings.contacts.iter().map(|it| it.name.clone());
                let names = contacts.chain(self.people.paired_names(settings)).collect::<Vec<_>>().join(", ");
                ToolError(format!("Not sent: {problem}. Contacts: {}.", if names.is_empty() { "none" } else { &names }))
            })?,
        };
        let this_chat = match &to {
            Recipient::Person(_) => to == own && !actor.group,
            Recipient::Direct(address) | Recipient::Group(address) => {
                let here = self.people.reply_address(actor);
                *address == here || (here.is_terminal() && address.same_peer(&here))
            }
        };
        Ok((actor.unattended || !this_chat).then_some(to))
    }
}
