//! The `message` tool.

use std::sync::Arc;

use async_trait::async_trait;
use domain::{
    Phrase,
    outbound::DeliveryKind,
    tool::{Arguments, Effect, ToolCall, ToolError, ToolOutput},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::share;
use crate::{
    outbox::Outbox,
    people::People,
    ports::{Caller, Outcome, Tool, ToolResult, Workspaces},
    records::{Cause, Purpose, Recipient},
};

const MAX_FILES: usize = 10;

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
        let actor = &caller.turn.actor;
        let to = self.recipient(caller, &send.target)?;
        let words = Phrase::markdown(send.message);
        let mut item = match &to {
            None => self.outbox.to_actor(actor, DeliveryKind::Notice, words),
            Some(to) => self
                .outbox
                .to_recipient(to, &actor.agent, words)
                .ok_or_else(|| ToolError::new("That contact has no address on any account of the config."))?,
        };
        for path in &paths {
            item.delivery.files.push(share(&*self.workspaces, caller, path).await?);
        }
        item.cause = Cause::on_the_way(caller.turn);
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
        let changes =
            if to.is_some() { self.outbox.send_and_log(caller.settings, item, occasion) } else { vec![item.into()] };
        Ok(Outcome::Result(ToolResult { changes, ..output.into() }))
    }
}

impl MessageTool {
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
            _ if unlisted && !actor.is_owner(settings) => {
                return Err(ToolError::new("A guest may write only to a contact, by name."));
            }
            _ => self.people.recipient(settings, target).map_err(|problem| {
                let names = settings.contacts.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
                ToolError(format!("Not sent: {problem}. Contacts: {}.", if names.is_empty() { "none" } else { &names }))
            })?,
        };
        let this_chat = match &to {
            Recipient::Person(_) => to == own && !actor.group,
            Recipient::Direct(address) | Recipient::Group(address) => {
                let here = self.people.reply_address(actor);
                *address == here || (address.is_terminal() && here.is_terminal())
            }
        };
        Ok((actor.unattended || !this_chat).then_some(to))
    }
}
