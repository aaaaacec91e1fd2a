//! What the journal holds. These types are stored as JSON, so a field may be added only with a default.

use chrono::NaiveDate;
use domain::{
    Address, Language, Phrase, Settings, Time,
    event::Happening,
    inbound::{Inbound, Quote, Wake},
    memory::Forgotten,
    model::Effort,
    origin::Origin,
    outbound::Delivery,
    quota::Spend,
    session::{Entry, ModelCall, PromptPart, Route, SessionKey},
    settings::Agent,
    tool::Scope,
};
use serde::{Deserialize, Serialize};

use crate::{burst::Piece, ids::fingerprint};

/// Every way in which the journal is written.
#[derive(Debug)]
pub enum Change {
    /// An arrival has been dealt with, and a repeat of it must be ignored.
    Seen(String),
    /// What a messenger's message says now.
    Wording {
        message: String,
        digest: i64,
    },
    Input(Box<Input>),
    InputTaken(String),
    Turn(Box<Turn>),
    Entry(SessionKey, Box<Entry>),
    /// With the request's body.
    ModelCall(SessionKey, Box<ModelCall>, String),
    Spend {
        accounts: Vec<String>,
        day: NaiveDate,
        spend: Spend,
    },
    /// A new item, or one that goes to another address now.
    Outbox(Box<OutboxItem>),
    /// The item was delivered, or given up on for this reason.
    OutboxSettled {
        id: String,
        failure: Option<String>,
    },
    /// The item's work was stopped, so it counts neither as delivered nor as failed.
    OutboxWithdrawn(String),
    /// No JSON: the fact is gone.
    Fact {
        kind: &'static str,
        key: String,
        json: Option<String>,
    },
    Event(Time, Happening),
    /// Erases the session with its delegates and its tidying: entries, turns, requests, messages and events.
    SessionDeleted(SessionKey),
}

impl Change {
    pub(crate) fn input(&self) -> Option<&Input> {
        match self {
            Self::Input(input) => Some(input),
            _ => None,
        }
    }

    pub(crate) fn outbox_item(&self) -> Option<&OutboxItem> {
        match self {
            Self::Outbox(item) => Some(item),
            _ => None,
        }
    }
}

impl From<Input> for Change {
    fn from(input: Input) -> Self {
        Self::Input(Box::new(input))
    }
}

impl From<OutboxItem> for Change {
    fn from(item: OutboxItem) -> Self {
        Self::Outbox(Box::new(item))
    }
}

/// Who a turn is for, and with which agent. Whether that person is an owner is looked up at each use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    pub person: String,
    /// As the model should call them.
    pub name: String,
    pub sender: Address,
    pub chat: Address,
    pub group: bool,
    pub conversation: String,
    pub route: Route,
    /// The one that answers, which an owner may have chosen over the route's.
    pub agent: String,
    pub space: String,
    /// Chosen over the agent's own.
    pub model: Option<String>,
    /// Chosen over each model's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// The accounts, besides the agent's own, that its spending counts against.
    pub payers: Vec<String>,
    pub ceiling: Option<Vec<String>>,
    pub unattended: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake: Option<Box<WokenBy>>,
}

/// The wake that an actor works for, as its delegates and its messages remember it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WokenBy {
    pub source: String,
    pub id: String,
    pub name: String,
    pub job: Option<String>,
    /// Its creator asked in a group. [`Actor::group`] tells who reads the answer instead.
    pub made_in_group: bool,
}

impl Actor {
    pub(crate) fn is_owner(&self, settings: &Settings) -> bool {
        self.sender.is_terminal() || settings.owners.contains(&settings.person(&self.sender))
    }

    /// Only an owner reads the answer, so what is personal to the owner may enter the prompt.
    pub(crate) fn is_private(&self, settings: &Settings) -> bool {
        !self.group && self.is_owner(settings)
    }

    /// A guest who has only what every guest has, and so `read` and `message` only in part.
    pub(crate) fn is_narrowed(&self, settings: &Settings) -> bool {
        !self.is_owner(settings) && !settings.agent(&self.agent).is_some_and(Agent::lends_tools_to_guests)
    }

    pub(crate) fn language(&self, settings: &Settings) -> Language {
        settings.language_of(&self.person)
    }

    /// Puts `agent` to work, in its own space and with its own model.
    pub(crate) fn switch_to(&mut self, agent: &Agent) {
        self.agent.clone_from(&agent.id);
        self.space.clone_from(&agent.space);
        (self.model, self.effort) = (None, None);
    }

    pub(crate) fn session(&self, name: &str) -> SessionKey {
        SessionKey {
            agent: self.agent.clone(),
            space: self.space.clone(),
            conversation: self.conversation.clone(),
            name: name.into(),
        }
    }

    pub(crate) fn scope(&self, settings: &Settings, session: &SessionKey, turn: &str) -> Scope {
        Scope {
            agent: self.agent.clone(),
            space: self.space.clone(),
            person: self.person.clone(),
            filed_as: settings.filed_as.get(&self.person).cloned(),
            earlier_keys: settings.earlier_keys(&self.person),
            owner: self.is_owner(settings),
            chat: Some(self.chat.clone()),
            sender: Some(self.sender.clone()),
            group: self.group,
            conversation: self.conversation.clone(),
            session: session.to_string(),
            turn: turn.into(),
            unattended: self.unattended,
            ceiling: self.ceiling.clone(),
            timezone: settings.timezone.name().into(),
            origin: Origin::default(),
        }
    }
}

/// Something that waits for its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Also the id of the turn that it starts.
    pub id: String,
    pub session: SessionKey,
    pub actor: Actor,
    pub at: Time,
    pub trace: Option<String>,
    pub task: Task,
    /// Of the words that another turn or a program has put into the task.
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

/// The lines of a session that the memory is to be tidied by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tidying {
    pub of: SessionKey,
    pub since: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "camelCase")]
pub enum Task {
    Chat {
        message: Box<Inbound>,
        skill: Option<String>,
        /// What the group said before it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        earlier: Vec<Quote>,
    },
    Compact {
        message: Box<Inbound>,
        focus: String,
    },
    Delegate {
        message: Box<Inbound>,
        agent: String,
        work: String,
    },
    Wake {
        source: String,
        wake: Box<Wake>,
        to: Recipient,
    },
    /// A command that the session left in the background has ended.
    CommandEnded {
        report: String,
    },
    /// Something was sent to the person from outside this session. It enters the log and starts no turn.
    Sent {
        occasion: String,
        text: String,
    },
    /// The memory has forgotten something that this session holds. It enters the log and starts no turn.
    Forget {
        entry: Box<Forgotten>,
    },
    Tidy(Tidying),
}

/// Whether the turn `id` is the turn `whole`, or a delegate that works for it.
pub(crate) fn is_part_of(id: &str, whole: &str) -> bool {
    id.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Input {
    pub(crate) fn new(actor: Actor, session: SessionKey, task: Task, at: Time, trace: Option<String>) -> Self {
        Self { id: crate::ids::new_id(), session, actor, at, trace, task, origin: Origin::default() }
    }

    /// None: it cannot be part of a burst.
    pub(crate) fn piece(&self) -> Option<Piece> {
        match &self.task {
            Task::Chat { message, .. } if !self.actor.chat.is_terminal() => Some(Piece::of(message, self.at)),
            _ => None,
        }
    }

    /// It enters the log and starts no turn.
    pub(crate) fn is_aside(&self) -> bool {
        matches!(self.task, Task::Sent { .. } | Task::Forget { .. })
    }
}

impl Task {
    pub(crate) fn message(&self) -> Option<&Inbound> {
        match self {
            Self::Chat { message, .. } | Self::Compact { message, .. } | Self::Delegate { message, .. } => {
                Some(message)
            }
            Self::Wake { .. } | Self::CommandEnded { .. } | Self::Sent { .. } | Self::Forget { .. } | Self::Tidy(_) => {
                None
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recipient {
    /// Wherever they last wrote from.
    Person(String),
    /// A person at one of their addresses.
    Direct(Address),
    Group(Address),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub id: String,
    pub session: SessionKey,
    pub actor: Actor,
    pub purpose: Purpose,
    pub started: Time,
    pub trace: Option<String>,
    /// Its entries in the session are those from here on that bear its id.
    pub first_seq: u64,
    /// The inbound messages that its end answers.
    pub answers: Vec<String>,
    pub reply_to: Option<String>,
    pub steps: u32,
    /// A call that may have had its effect, and has no result yet.
    pub call_in_flight: Option<String>,
    /// The crashes since its last progress, and how many of those it was alone for.
    pub crashes: u32,
    pub lone_crashes: u32,
    /// What the latest request was made of.
    pub prompt: Vec<PromptPart>,
    pub delegates: Vec<String>,
    /// The fingerprints of what it has said on its way to whoever its answer is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub said: Vec<i64>,
    /// The paths of the files that it has sent them, since the last call that could change one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent_files: Vec<String>,
    /// All the outside text that it has in view.
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
    pub ended: Option<Ending>,
}

impl Turn {
    pub(crate) fn started_by(input: &Input) -> Self {
        let purpose = match input.task.clone() {
            Task::Chat { .. } | Task::CommandEnded { .. } | Task::Sent { .. } | Task::Forget { .. } => Purpose::Chat,
            Task::Tidy(tidying) => Purpose::Tidy(tidying),
            Task::Compact { focus, .. } => Purpose::Compact { focus },
            Task::Delegate { agent, work, .. } => Purpose::Delegate { agent, work },
            Task::Wake { source, wake, to } => Purpose::Wake { source, wake, to },
        };
        let message = input.task.message();
        Self {
            id: input.id.clone(),
            session: input.session.clone(),
            actor: input.actor.clone(),
            purpose,
            started: input.at,
            trace: input.trace.clone(),
            first_seq: 0,
            answers: message.iter().map(|message| message.id.clone()).collect(),
            reply_to: message.filter(|_| input.actor.group).and_then(|message| message.message_id.clone()),
            steps: 0,
            call_in_flight: None,
            crashes: 0,
            lone_crashes: 0,
            prompt: Vec::new(),
            delegates: Vec::new(),
            said: Vec::new(),
            sent_files: Vec::new(),
            origin: Origin::default(),
            ended: None,
        }
    }

    pub(crate) fn has_said(&self, text: &str) -> bool {
        self.said.contains(&fingerprint(text))
    }

    pub(crate) fn scope(&self, settings: &Settings) -> Scope {
        Scope { origin: self.origin.clone(), ..self.actor.scope(settings, &self.session, &self.id) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Purpose {
    Chat,
    Compact {
        focus: String,
    },
    /// `/delegate`
    Delegate {
        agent: String,
        work: String,
    },
    Wake {
        source: String,
        wake: Box<Wake>,
        to: Recipient,
    },
    Tidy(Tidying),
    /// The nested run itself.
    Delegated {
        parent: String,
        depth: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub at: Time,
    /// `answered`, or a word for what went wrong.
    pub outcome: String,
    /// A delegate's result, or the explanation of a failure.
    pub text: String,
    /// A wake that had nothing to tell anyone, or a tidying.
    #[serde(default)]
    pub quiet: bool,
    /// Of a delegate's result.
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

impl Ending {
    pub(crate) const ANSWERED: &str = "answered";

    pub(crate) fn is_answer(&self) -> bool {
        self.outcome == Self::ANSWERED
    }
}

/// A message in the outbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutboxItem {
    /// Its place in its chat's queue.
    pub order: i64,
    pub delivery: Delivery,
    /// Whose other addresses it may go to.
    pub person: Option<String>,
    /// It is repeated on the next address if the person stays silent.
    pub important: bool,
    pub created: Time,
    /// When it got its present address.
    pub addressed: Time,
    /// The addresses that it has left.
    pub tried: Vec<Address>,
    pub trace: Option<String>,
    /// Its words for a terminal and for a model, where they differ from the delivery's Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain: Option<String>,
    /// Unset: it is a notice of the product's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
    /// The addresses at which it may have arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<UnknownSends>,
}

/// The work that a message belongs to. Stopping that withdraws it, and its actor is told if it fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    pub actor: Actor,
    pub turn: Option<String>,
    /// It is the answer or the reminder, rather than something that the turn sent on its way.
    pub is_result: bool,
}

impl Cause {
    pub(crate) fn result(actor: &Actor, turn: Option<&str>) -> Option<Box<Self>> {
        Some(Box::new(Self { actor: actor.clone(), turn: turn.map(Into::into), is_result: true }))
    }

    pub(crate) fn on_the_way(turn: &Turn) -> Option<Box<Self>> {
        Some(Box::new(Self { actor: turn.actor.clone(), turn: Some(turn.id.clone()), is_result: false }))
    }

    pub(crate) fn is_of(&self, turn: &str) -> bool {
        self.turn.as_ref().is_some_and(|own| is_part_of(own, turn))
    }
}

/// The sends to one address whose outcome is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnknownSends {
    pub to: Address,
    pub count: usize,
    pub latest: Time,
    pub reason: String,
}

impl OutboxItem {
    pub(crate) fn plain_text(&self) -> &str {
        self.plain.as_ref().unwrap_or(&self.delivery.text)
    }

    /// For sending it once more.
    pub(crate) fn words(&self) -> Phrase {
        Phrase::Styled { markdown: self.delivery.text.clone(), plain: self.plain.clone() }
    }

    pub(crate) fn has_tried(&self, address: &Address) -> bool {
        self.tried.iter().any(|tried| tried.same_peer(address))
    }
}
