//! Which agent answers a message, and in which session.

use domain::{
    Address, Phrase, Settings,
    address::DEFAULT_ACCOUNT,
    inbound::{Inbound, Peer, PeerKind},
    model::Effort,
    phrase,
    routing::{self, Binding, Origin},
    session::{Route, SessionKey},
    settings::DmScope,
    text::shorten,
};
use serde::{Deserialize, Serialize};

use super::{People, places::Surroundings};
use crate::records::{Actor, Change};

const FIRST_SESSION: &str = "main";
/// A forum's messages that name no topic are in this one. Only a binding calls it so: it has the group's session.
const GENERAL_TOPIC: &str = "1";

/// What an owner has picked for a conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub(crate) agent: Option<String>,
    pub(crate) space: Option<String>,
    pub(crate) model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<Effort>,
}

impl People {
    /// Who wrote, and with which agent they talk here. It says nothing of whether they may.
    pub(crate) fn actor(&self, settings: &Settings, channel: &str, message: &Inbound) -> Actor {
        let sender = Address::new(channel, &message.account, &message.sender);
        let group = message.chat.kind == PeerKind::Group;
        let topic = message.topic.clone().filter(|topic| !group || topic != GENERAL_TOPIC);
        let chat = Address { topic, ..Address::new(channel, &message.account, &message.chat.id) };
        let person = settings.person(&sender);
        let configured = self.as_configured(settings, &chat);
        let (route, binding) = route(settings, &origin(settings, &configured, message));
        let own_space = || settings.agent(&route.agent).map_or(&route.agent, |agent| &agent.space).clone();
        let mut actor = Actor {
            name: settings.contact(&person).map_or_else(|| shorten(&message.sender_name, 64), |it| it.name.clone()),
            conversation: if group { configured.to_string() } else { self.direct_conversation(settings, &chat) },
            agent: route.agent.clone(),
            space: binding.and_then(|binding| binding.space.clone()).unwrap_or_else(own_space),
            payers: payers(&chat, binding),
            model: None,
            effort: None,
            ceiling: None,
            unattended: false,
            wake: None,
            person,
            sender,
            chat,
            group,
            route,
        };
        self.apply_choice(settings, &mut actor);
        actor
    }

    /// The actor of a message that `sender` would write in `chat`.
    pub(crate) fn actor_at(&self, settings: &Settings, chat: &Address, sender: &Address, group: bool) -> Actor {
        let kind = if group { PeerKind::Group } else { PeerKind::Direct };
        let Surroundings { parent, guild, team } = self.surroundings(chat);
        let message = Inbound {
            roles: self.roles(sender, guild.as_deref()),
            parent,
            guild,
            team,
            account: chat.account().into(),
            chat: Peer { kind, id: chat.peer.clone() },
            topic: chat.topic.clone(),
            sender: sender.peer.clone(),
            ..Inbound::default()
        };
        Actor {
            person: settings.person(sender),
            sender: sender.clone(),
            ..self.actor(settings, &chat.channel, &message)
        }
    }

    fn direct_conversation(&self, settings: &Settings, chat: &Address) -> String {
        let person = settings.person(chat);
        let person = self.former_name(settings, &person).unwrap_or_else(|| settings.filed_under(&person).into());
        let account = if chat.is_terminal() { DEFAULT_ACCOUNT } else { chat.account() };
        let conversation = match settings.dm_scope {
            DmScope::Main => "*".into(),
            DmScope::PerPeer => person,
            DmScope::PerChannelPeer => format!("{person}@{}", chat.channel),
            DmScope::PerAccountChannelPeer => format!("{person}@{}.{account}", chat.channel),
        };
        chat.topic.iter().fold(conversation, |conversation, topic| format!("{conversation}:topic:{topic}"))
    }

    /// An owner's choices hold for owners only: in a shared group they would lend a guest another agent's tools.
    fn apply_choice(&self, settings: &Settings, actor: &mut Actor) {
        if !actor.is_owner(settings) {
            return;
        }
        let choice = self.choice(actor);
        if let Some(agent) = choice.agent.and_then(|id| settings.agent(&id)) {
            actor.switch_to(agent);
        }
        if let Some(space) = choice.space.filter(|space| settings.space_names().contains(space)) {
            actor.space = space;
        }
        (actor.model, actor.effort) = (choice.model, choice.effort);
    }

    pub(crate) fn choice(&self, actor: &Actor) -> Choice {
        self.choices.get(&choice_key(actor)).unwrap_or_default()
    }

    pub(crate) fn choose(&self, actor: &Actor, choice: Choice) -> Change {
        self.choices.put(&choice_key(actor), choice)
    }

    /// Makes `agent` the one that the actor is routed to.
    pub(crate) fn redirect(
        &self,
        settings: &Settings,
        actor: &mut Actor,
        agent: &str,
        rule: &str,
    ) -> Result<(), Phrase> {
        let agent = settings.named_agent(agent)?;
        if agent.id != actor.route.agent {
            actor.route = Route { agent: agent.id.clone(), rule: rule.into(), line: None };
            actor.switch_to(agent);
            self.apply_choice(settings, actor);
        }
        if actor.agent != agent.id {
            actor.switch_to(agent);
        }
        Ok(())
    }

    pub(crate) fn current_session(&self, actor: &Actor) -> SessionKey {
        actor.session(&self.current.get(&current_key(actor)).unwrap_or_else(|| FIRST_SESSION.into()))
    }

    pub(crate) fn switch_session(&self, actor: &Actor, name: &str) -> Change {
        self.current.put(&current_key(actor), name.into())
    }
}

/// A name that a person typed, as sessions are filed.
pub(crate) fn session_name(name: &str) -> Result<String, Phrase> {
    let name = name.trim().to_lowercase();
    let fits =
        (1..=64).contains(&name.chars().count()) && name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
    if fits { Ok(name) } else { Err(phrase!("session-bad-name")) }
}

fn route<'a>(settings: &'a Settings, origin: &Origin) -> (Route, Option<&'a Binding>) {
    let Some((index, tier)) = routing::route(&settings.bindings, origin) else {
        return (Route { agent: settings.default_agent().into(), rule: Route::DEFAULT_RULE.into(), line: None }, None);
    };
    let binding = &settings.bindings[index];
    let route = Route {
        agent: binding.agent.clone(),
        rule: format!("bindings.{index} ({tier}): {}", binding.matches),
        line: settings.lines.get(&format!("bindings.{index}.agentId")).copied(),
    };
    (route, Some(binding))
}

fn origin(settings: &Settings, chat: &Address, message: &Inbound) -> Origin {
    let peer = Peer { kind: message.chat.kind, id: chat.peer.clone() };
    let in_topic = |topic: &str| Peer { id: format!("{}:topic:{topic}", peer.id), ..peer.clone() };
    let is_bound = |topic: &Peer| settings.bindings.iter().any(|binding| binding.matches.peer.as_ref() == Some(topic));
    let general = || Some(in_topic(GENERAL_TOPIC)).filter(|topic| topic.kind == PeerKind::Group && is_bound(topic));
    let topic = chat.topic.as_deref().map(in_topic).or_else(general);
    Origin {
        channel: chat.channel.clone(),
        account: chat.account().into(),
        parent: if topic.is_some() { Some(peer.clone()) } else { message.parent.clone() },
        peer: topic.or(Some(peer)),
        guild: message.guild.clone(),
        team: message.team.clone(),
        roles: message.roles.clone(),
    }
}

/// The budget's accounts that a message from this chat counts against.
fn payers(chat: &Address, binding: Option<&Binding>) -> Vec<String> {
    let account = (!chat.is_terminal()).then(|| format!("account:{}/{}", chat.channel, chat.account()));
    let binding = binding.map(|binding| format!("binding:{}", binding.matches));
    [Some(format!("channel:{}", chat.channel)), account, binding].into_iter().flatten().collect()
}

fn choice_key(actor: &Actor) -> String {
    format!("{}/{}", actor.route.agent, actor.conversation)
}

fn current_key(actor: &Actor) -> String {
    format!("{}/{}/{}", actor.agent, actor.space, actor.conversation)
}
