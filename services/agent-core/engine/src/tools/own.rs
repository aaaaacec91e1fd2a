//! The tools that act on the agent itself.

use std::{collections::BTreeMap, sync::Arc};

use domain::{
    Settings,
    outbound::DeliveryKind,
    tool::{Arguments, Effect, ToolCall, ToolError, ToolOutput, ToolSpec},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    records::{About, Recipient},
    turn::Run,
};

pub(crate) const DELEGATE: &str = Delegate::NAME;
const MAX_INDEX_BYTES: usize = 6 << 10;
const MAX_LOADED_AT_ONCE: usize = 8;
const MAX_FILES: usize = 10;

/// Send a message or a file to someone. Your own reply needs no tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Send {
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
    /// The parcel is committed together with the call's result.
    const EFFECT: Effect = Effect::Idempotent;
}

/// Have a task done in a fresh context and get its result. State it in full.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Delegate {
    task: String,
    agent_id: Option<String>,
}

impl Arguments for Delegate {
    const NAME: &'static str = "delegate";
    const EFFECT: Effect = Effect::Idempotent;
}

/// Tokens and money spent, and the quotas left.
#[derive(Deserialize, JsonSchema)]
struct Budget {}

impl Arguments for Budget {
    const NAME: &'static str = "budget";
    const EFFECT: Effect = Effect::ReadOnly;
}

/// Load more tools, by full name or by a search, so that you can call them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LoadTools {
    #[serde(default)]
    names: Vec<String>,
    /// Words from their names or descriptions.
    query: Option<String>,
}

impl Arguments for LoadTools {
    const NAME: &'static str = "load_tools";
    const EFFECT: Effect = Effect::ReadOnly;
}

pub(super) fn specs() -> impl Iterator<Item = ToolSpec> {
    [Send::spec(), Delegate::spec(), Budget::spec()].into_iter()
}

impl LoadTools {
    /// Names that begin alike are listed together, and each such family gets an equal share of the room.
    pub(super) fn spec_with_index<'a>(names: impl Iterator<Item = &'a str>) -> ToolSpec {
        let mut families = BTreeMap::<&str, Vec<&str>>::new();
        for name in names {
            let (prefix, rest) = name.split_at(name.match_indices('_').nth(1).map_or(0, |(at, _)| at + 1));
            families.entry(prefix).or_default().push(rest);
        }
        let (mut spec, share) = (Self::spec(), MAX_INDEX_BYTES / families.len().max(1));
        spec.description += " Available:";
        for (prefix, members) in families {
            let mut used = 0;
            let fits = |name: &&&str| {
                used += name.len() + 1;
                used <= share
            };
            let shown: Vec<_> = members.iter().take_while(fits).copied().collect();
            spec.description += &format!("\n{prefix}{{{}}}", shown.join(","));
            if shown.len() < members.len() {
                spec.description += &format!(" and {} more to search for", members.len() - shown.len());
            }
        }
        spec
    }
}

impl Run {
    pub(super) async fn run_own(&mut self, settings: &Arc<Settings>, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let text = match call.name.as_str() {
            Send::NAME => self.send(settings, Send::parse(&call.arguments)?).await?,
            Delegate::NAME => {
                let Delegate { task, agent_id } = Delegate::parse(&call.arguments)?;
                self.delegate(&call.id, agent_id.as_deref(), &task).await?
            }
            _ => self.engine.usage_report(settings, Some(&self.turn.actor), Default::default()).0.plain(),
        };
        Ok(ToolOutput::text(text))
    }

    async fn send(&mut self, settings: &Arc<Settings>, send: Send) -> Result<String, ToolError> {
        if send.action.is_some_and(|action| action != "send") {
            return Err(ToolError::new("This tool can only send."));
        }
        let paths = match send.media {
            Some(Paths::One(path)) => vec![path],
            Some(Paths::Many(paths)) => paths,
            None => Vec::new(),
        };
        let paths: Vec<_> = paths.iter().filter(|path| !path.trim().is_empty()).collect();
        if paths.len() > MAX_FILES || (paths.is_empty() && send.message.trim().is_empty()) {
            return Err(ToolError(format!("A message needs a text or a file, and takes at most {MAX_FILES} files.")));
        }
        let (engine, actor) = (self.engine.clone(), self.turn.actor.clone());
        let to = self.target(settings, &send.target)?;
        let mut parcel = match &to {
            None => engine.parcel_for(&actor, DeliveryKind::Notice, send.message),
            Some(to) => engine
                .parcel_to(settings, to, &actor.agent, send.message)
                .ok_or_else(|| ToolError::new("That contact has no address on any account of the config."))?,
        };
        for path in paths {
            parcel.delivery.files.push(self.share(settings, path).await?);
        }
        if send.important == Some(true) {
            parcel = engine.important(settings, parcel);
        }
        let address = parcel.delivery.to.clone();
        let occasion = format!("[No person wrote this: you sent the next message on behalf of {}.]", actor.name);
        self.unsaved.extend(if to.is_some() {
            engine.send_and_log(settings, parcel, occasion)
        } else {
            vec![parcel.into()]
        });
        Ok(format!("Queued for {address}. It is retried until it is delivered."))
    }

    /// None: the conversation in which the turn runs.
    fn target(&self, settings: &Settings, target: &str) -> Result<Option<Recipient>, ToolError> {
        let (actor, name) = (&self.turn.actor, target.trim().to_lowercase());
        let unlisted = settings.contact(&name).is_none();
        let own = Recipient::Person(actor.person.clone());
        let to = match (name.as_str(), &self.turn.purpose) {
            ("here", crate::records::Purpose::Wake { to, .. }) if unlisted => to.clone(),
            ("here", _) if unlisted && !actor.unattended => return Ok(None),
            ("here" | "me", _) if unlisted => own.clone(),
            _ if unlisted && !actor.is_owner(settings) => {
                return Err(ToolError::new("A guest may write only to a contact, by name."));
            }
            _ => self.engine.recipient(settings, target).map_err(|problem| {
                let names =
                    settings.contacts.iter().map(|contact| contact.name.as_str()).collect::<Vec<_>>().join(", ");
                ToolError(format!("Not sent: {problem}. Contacts: {}.", if names.is_empty() { "none" } else { &names }))
            })?,
        };
        let this_chat = match &to {
            Recipient::Person(_) => to == own && !actor.group,
            Recipient::Direct(address) | Recipient::Group(address) => {
                let here = self.engine.reply_address(actor);
                *address == here || (address.is_terminal() && here.is_terminal())
            }
        };
        Ok((actor.unattended || !this_chat).then_some(to))
    }

    pub(super) fn load_tools(
        &self,
        settings: &Settings,
        load: LoadTools,
        about: &mut About,
    ) -> Result<ToolOutput, ToolError> {
        let catalog = self.engine.tools();
        let query = load.query.unwrap_or_default().to_lowercase();
        let score = |spec: &ToolSpec| {
            let (name, description) = (spec.name.to_lowercase(), spec.description.to_lowercase());
            let word = |word: &str| 2 * usize::from(name.contains(word)) + usize::from(description.contains(word));
            let named = load.names.iter().any(|given| spec.name == *given || spec.name.ends_with(&format!("_{given}")));
            100 * usize::from(named || name == query) + query.split_whitespace().map(word).sum::<usize>()
        };
        let usable = self.usable(settings, &catalog).unwrap_or_default().into_iter().map(|tool| &tool.spec);
        let mut found: Vec<_> = usable.filter(|spec| spec.deferrable).map(|spec| (score(spec), spec)).collect();
        found.retain(|(score, _)| *score > 0);
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        if found.is_empty() {
            return Err(ToolError::new("No tool matches. Give a full name from the index, or other words."));
        }
        about.loaded = found.iter().take(MAX_LOADED_AT_ONCE).map(|(_, spec)| spec.name.clone()).collect();
        let more = found.len() - about.loaded.len();
        let rest =
            if more > 0 { format!(" {more} more match; load them by name if you need them.") } else { String::new() };
        Ok(ToolOutput::text(format!("Loaded: {}.{rest}", about.loaded.join(", "))))
    }
}
