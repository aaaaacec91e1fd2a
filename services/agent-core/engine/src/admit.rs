//! From an arrival to its session: who may talk, and which agent answers.

use domain::{
    Address, Settings,
    inbound::{Arrival, Inbound, MAX_TEXT_BYTES, Peer, PeerKind},
    outbound::DeliveryKind,
    routing::{self, Origin},
    settings::{DmPolicy, DmScope},
};

use crate::{
    Durable, Engine, budget, commands,
    ports::Measure,
    records::{Actor, Change, Input, Route, SessionKey, Task},
    sessions::{MAX_GUEST_SESSIONS, MAX_WAITING},
    words::say,
};

pub(crate) const FIRST_SESSION: &str = "main";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Admitted,
    MayPair,
    Ignored(&'static str),
}

impl Engine {
    /// Deals with one arrival; they must come one at a time, in order. Acknowledge it once the result resolves.
    pub async fn admit(&self, source: &str, arrival: Arrival) -> Durable {
        let key = match &arrival {
            Arrival::Message(message) => format!("{source}/{}/{}", message.account, message.id),
            Arrival::Wake(wake) => format!("{source}:{}", wake.id),
        };
        if self.ports.journal.has_seen(&key) {
            return self.commit(Vec::new());
        }
        let mut changes = match arrival {
            Arrival::Message(message) => self.admit_message(source, message).await,
            Arrival::Wake(wake) => self.admit_wake(source, wake),
        };
        // A stranger's message leaves no trace.
        if !changes.is_empty() {
            changes.push(Change::Seen(key));
        }
        self.commit(changes)
    }

    async fn admit_message(&self, channel: &str, message: Box<Inbound>) -> Vec<Change> {
        let settings = self.settings();
        let mut changes = Vec::from_iter(self.note_migration(&settings, channel, &message));
        let mut actor = self.actor(&settings, channel, &message);
        let admission = match self.admission(&settings, &actor) {
            // Once journalled, such an address could not be read back, and the core would never start again.
            _ if [&actor.chat, &actor.sender].iter().any(|own| own.to_string().parse::<Address>().is_err()) => {
                Admission::Ignored("an id is empty, has a blank or is over 256 bytes")
            }
            Admission::Admitted if self.needs_mention(&settings, &actor) && !message.mentioned => {
                Admission::Ignored("the bot is not mentioned")
            }
            other => other,
        };
        self.ports.telemetry.record(Measure::Arrived { channel, admitted: admission == Admission::Admitted });
        match admission {
            Admission::Ignored(reason) => tracing::info!(chat = %actor.chat, sender = %actor.sender, reason, "ignored"),
            Admission::MayPair => changes.extend(self.offer_pairing(&settings, &actor)),
            Admission::Admitted if is_empty(&message) && !actor.chat.is_terminal() => {
                tracing::debug!(chat = %actor.chat, "an empty message")
            }
            Admission::Admitted => {
                let session = self.chosen_session(&settings, &mut actor, &message);
                let (asked, id) = (actor.clone(), message.id.clone());
                let handled = match session {
                    Ok(session) => self.dispatch(&settings, actor, session, message).await,
                    Err(problem) => Err(problem),
                };
                match handled {
                    Ok(more) => changes.extend(more),
                    Err(problem) => changes.push(self.reply(&asked, DeliveryKind::Failure, problem, &id).into()),
                }
                changes.extend(self.heard_from(&asked));
            }
        }
        changes
    }

    /// The error is for the sender.
    async fn dispatch(
        &self,
        settings: &Settings,
        actor: Actor,
        session: SessionKey,
        message: Box<Inbound>,
    ) -> Result<Vec<Change>, String> {
        if message.text.len() > MAX_TEXT_BYTES {
            let limit = MAX_TEXT_BYTES >> 10;
            return Err(say!(
                settings.language,
                "That message is over {limit} KiB. Send it as a file.",
                "Сообщение больше {limit} КиБ. Пришлите его файлом."
            ));
        }
        if is_empty(&message) {
            return Err(say!(settings.language, "That message is empty.", "Сообщение пустое."));
        }
        match commands::parse(&message.text) {
            Some(command) => self.run_command(settings, actor, session, command, message).await,
            None => self.queue(settings, actor, session, Task::Chat { message, skill: None }),
        }
    }

    /// The changes that make `task` wait for its session.
    pub(crate) fn queue(
        &self,
        settings: &Settings,
        actor: Actor,
        session: SessionKey,
        task: Task,
    ) -> Result<Vec<Change>, String> {
        if self.sessions.waiting_in(&session) >= MAX_WAITING {
            return Err(say!(
                settings.language,
                "{MAX_WAITING} messages are waiting here already. Send this one again later, or /stop.",
                "Здесь уже ждут {MAX_WAITING} сообщений. Повторите это позже или отправьте /stop."
            ));
        }
        if !actor.is_owner(settings) && self.sessions.busy_elsewhere(&actor.person, &session) >= MAX_GUEST_SESSIONS {
            return Err(say!(
                settings.language,
                "I am working for you in {MAX_GUEST_SESSIONS} sessions already. Send this again later, or /stop.",
                "Я уже работаю для вас в {MAX_GUEST_SESSIONS} сессиях. Повторите это позже или отправьте /stop."
            ));
        }
        let mut changes = Vec::from_iter(self.remind_of_question(settings, &actor, &session));
        changes.push(self.input(actor, session, task));
        Ok(changes)
    }

    pub(crate) fn input(&self, actor: Actor, session: SessionKey, task: Task) -> Change {
        let (id, trace) = (crate::new_id(), self.ports.telemetry.trace());
        Change::Input(Box::new(Input { id, session, actor, at: self.now(), trace, task }))
    }

    /// Who wrote, and with which agent they talk here. It says nothing of whether they may.
    pub(crate) fn actor(&self, settings: &Settings, channel: &str, message: &Inbound) -> Actor {
        let sender = Address::new(channel, &message.account, &message.sender);
        let chat =
            Address { topic: message.topic.clone(), ..Address::new(channel, &message.account, &message.chat.id) };
        let (person, group) = (settings.person(&sender), message.chat.kind == PeerKind::Group);
        let configured = self.as_configured(&chat);
        let routed = routing::route(&settings.bindings, &origin(&configured, message));
        let binding = routed.map(|(index, _)| &settings.bindings[index]);
        let agent = binding.map_or(settings.default_agent(), |binding| &binding.agent).to_owned();
        let route = Route {
            agent: agent.clone(),
            rule: routed.zip(binding).map_or("the default agent".into(), |((index, tier), binding)| {
                format!("bindings.{index} ({tier}): {}", binding.matches)
            }),
            line: routed.and_then(|(index, _)| settings.lines.get(&format!("bindings.{index}.agentId")).copied()),
        };
        let mut actor = Actor {
            name: match settings.contact(&person) {
                Some(contact) => contact.name.clone(),
                None => domain::text::shorten(&message.sender_name, 64),
            },
            conversation: if group { configured.to_string() } else { self.direct_conversation(settings, &chat) },
            space: binding.and_then(|binding| binding.space.clone()).unwrap_or_else(|| own_space(settings, &agent)),
            payers: budget::payers(&chat, binding),
            model: None,
            ceiling: None,
            unattended: false,
            person,
            sender,
            chat,
            group,
            route,
            agent,
        };
        self.apply_choices(settings, &mut actor);
        actor
    }

    fn direct_conversation(&self, settings: &Settings, chat: &Address) -> String {
        let person = settings.person(chat);
        let person = self.former_name(settings, &person).unwrap_or(person);
        let account = if chat.is_terminal() { domain::address::DEFAULT_ACCOUNT } else { chat.account() };
        let conversation = match settings.dm_scope {
            DmScope::Main => "*".into(),
            DmScope::PerPeer => person,
            DmScope::PerChannelPeer => format!("{person}@{}", chat.channel),
            DmScope::PerAccountChannelPeer => format!("{person}@{}.{account}", chat.channel),
        };
        chat.topic.iter().fold(conversation, |conversation, topic| format!("{conversation}:topic:{topic}"))
    }

    /// The actor of a message that `sender` would write in `chat`.
    pub(crate) fn actor_at(&self, settings: &Settings, chat: &Address, sender: &Address, group: bool) -> Actor {
        let kind = if group { PeerKind::Group } else { PeerKind::Direct };
        let message = Inbound {
            account: chat.account().into(),
            chat: Peer { kind, id: chat.peer.clone() },
            topic: chat.topic.clone(),
            sender: sender.peer.clone(),
            ..Inbound::default()
        };
        let mut actor = self.actor(settings, &chat.channel, &message);
        (actor.person, actor.sender) = (settings.person(sender), sender.clone());
        actor
    }

    /// An owner's choices hold for owners only: in a shared group they would lend a guest another agent's tools.
    fn apply_choices(&self, settings: &Settings, actor: &mut Actor) {
        let choice = self.facts.choices.get(&choice_key(actor)).filter(|_| actor.is_owner(settings));
        let Some(choice) = choice else { return };
        if let Some(agent) = choice.agent.and_then(|id| settings.agent(&id)) {
            (actor.agent, actor.space) = (agent.id.clone(), agent.space.clone());
        }
        if let Some(space) = choice.space.filter(|space| spaces(settings).contains(space)) {
            actor.space = space;
        }
        actor.model = choice.model;
    }

    /// Makes `agent` the one that the actor is routed to.
    pub(crate) fn redirect(
        &self,
        settings: &Settings,
        actor: &mut Actor,
        agent: &str,
        rule: &str,
    ) -> Result<(), String> {
        let agent = settings.agent(agent.trim()).ok_or_else(|| unknown_agent(settings, agent))?;
        if agent.id != actor.route.agent {
            actor.route = Route { agent: agent.id.clone(), rule: rule.into(), line: None };
            (actor.agent, actor.space, actor.model) = (agent.id.clone(), agent.space.clone(), None);
            self.apply_choices(settings, actor);
        }
        if actor.agent != agent.id {
            (actor.agent, actor.space, actor.model) = (agent.id.clone(), agent.space.clone(), None);
        }
        Ok(())
    }

    /// The conversation's current session, unless the terminal names an agent or a session.
    fn chosen_session(&self, settings: &Settings, actor: &mut Actor, message: &Inbound) -> Result<SessionKey, String> {
        if !actor.chat.is_terminal() {
            return Ok(self.current_session(actor));
        }
        if let Some(agent) = &message.agent {
            self.redirect(settings, actor, agent, "--agent")?;
        }
        match &message.session {
            Some(name) => Ok(actor.session(&commands::session_name(settings, name)?)),
            None => Ok(self.current_session(actor)),
        }
    }

    pub(crate) fn current_session(&self, actor: &Actor) -> SessionKey {
        actor.session(&self.facts.current.get(&current_key(actor)).unwrap_or_else(|| FIRST_SESSION.into()))
    }

    pub(crate) fn admission(&self, settings: &Settings, actor: &Actor) -> Admission {
        if actor.sender.is_terminal() {
            return Admission::Admitted;
        }
        let Some(account) = settings.account(&actor.chat) else {
            return Admission::Ignored("the account is not in the config");
        };
        let listed = |ids: &[String]| ids.iter().any(|id| id == "*" || *id == actor.sender.peer);
        if actor.group {
            return match self.group_rules(settings, &actor.chat) {
                None => Admission::Ignored("the group is not in `groups`"),
                Some(group) if listed(group.allow_from.as_ref().unwrap_or(&account.allow_from)) => Admission::Admitted,
                Some(_) => Admission::Ignored("the sender is not in `allowFrom`"),
            };
        }
        match account.dm_policy {
            DmPolicy::Disabled => Admission::Ignored("`dmPolicy` is disabled"),
            DmPolicy::Open => Admission::Admitted,
            _ if listed(&account.allow_from) => Admission::Admitted,
            DmPolicy::Allowlist => Admission::Ignored("the sender is not in `allowFrom`"),
            DmPolicy::Pairing if self.is_paired(&actor.sender, &actor.route.agent) => Admission::Admitted,
            DmPolicy::Pairing => Admission::MayPair,
        }
    }

    fn needs_mention(&self, settings: &Settings, actor: &Actor) -> bool {
        actor.group && self.group_rules(settings, &actor.chat).is_some_and(|group| group.require_mention)
    }

    fn group_rules<'a>(&self, settings: &'a Settings, chat: &Address) -> Option<&'a domain::settings::Group> {
        let groups = &settings.account(chat)?.groups;
        let rules = [&chat.peer, &self.as_configured(chat).peer, "*"].into_iter().find_map(|id| groups.get(id));
        rules.filter(|group| !group.disabled)
    }

    /// A group keeps its rules, its bindings and its history when the messenger gives it a new id.
    fn as_configured(&self, chat: &Address) -> Address {
        let listed = self.settings().account(chat).is_some_and(|account| account.groups.contains_key(&chat.peer));
        let former = self.facts.former_ids.get(&chat.identity()).filter(|_| !listed);
        Address { peer: former.unwrap_or_else(|| chat.peer.clone()), ..chat.clone() }
    }

    fn note_migration(&self, settings: &Settings, channel: &str, message: &Inbound) -> Option<Change> {
        let former = Address::new(channel, &message.account, message.migrated_from.as_ref()?);
        self.group_rules(settings, &former)?;
        tracing::info!(%former, now = message.chat.id, "a group has a new id");
        Some(self.facts.former_ids.put(&format!("{channel}:{}", message.chat.id), former.peer))
    }
}

fn is_empty(message: &Inbound) -> bool {
    message.text.trim().is_empty()
        && message.attachments.is_empty()
        && message.forwards.is_empty()
        && message.quote.is_none()
}

fn origin(chat: &Address, message: &Inbound) -> Origin {
    let peer = Peer { kind: message.chat.kind, id: chat.peer.clone() };
    let topic = chat.topic.as_ref().map(|topic| Peer { id: format!("{}:topic:{topic}", peer.id), ..peer.clone() });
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

fn own_space(settings: &Settings, agent: &str) -> String {
    settings.agent(agent).map_or(agent, |agent| &agent.space).to_owned()
}

pub(crate) fn spaces(settings: &Settings) -> std::collections::BTreeSet<String> {
    let own = settings.agents.iter().map(|agent| &agent.space);
    own.chain(settings.spaces.keys()).chain(settings.bindings.iter().flat_map(|b| &b.space)).cloned().collect()
}

pub(crate) fn choice_key(actor: &Actor) -> String {
    format!("{}/{}", actor.route.agent, actor.conversation)
}

pub(crate) fn current_key(actor: &Actor) -> String {
    format!("{}/{}/{}", actor.agent, actor.space, actor.conversation)
}

pub(crate) fn unknown_agent(settings: &Settings, name: &str) -> String {
    let known = settings.agents.iter().map(|agent| agent.id.as_str()).collect::<Vec<_>>().join(", ");
    let name = domain::text::shorten(name, 64);
    say!(
        settings.language,
        "There is no agent “{name}”. The agents are: {known}.",
        "Агента «{name}» нет. Есть: {known}."
    )
}
