//! Sessions: which chat each belongs to, and its transcripts.

use std::{io::Read, path::PathBuf};

use domain::{
    Address,
    address::{DEFAULT_ACCOUNT, TERMINAL, TERMINAL_PEER},
    admin::{ImportedEntry, ImportedSession},
    inbound::PeerKind,
};
use serde_json::Value;

use crate::{
    Import,
    addresses::{self, Messenger},
    document,
    store::MAX_STATE_BYTES,
    transcript,
};

const MAX_EVENT_BYTES: u64 = 64 << 20;

pub(crate) struct Session {
    /// Without `agent:<id>:`.
    key: String,
    entry: Value,
    /// The current one last.
    transcripts: Vec<Transcript>,
}

enum Transcript {
    File(PathBuf),
    Rows(String),
}

impl Session {
    fn new(key: &str, entry: Value, transcripts: Vec<Transcript>) -> Self {
        let own = key.strip_prefix("agent:").and_then(|rest| rest.split_once(':')).map_or(key, |(_, own)| own);
        Self { key: own.into(), entry, transcripts }
    }

    /// Where it was last answered, or else what its key says. `None` in a channel that we lack.
    fn chat(&self) -> Option<Address> {
        let contexts = [&self.entry["delivery"]["context"], &self.entry["deliveryContext"]];
        let field = |name: &str, old: &str| {
            contexts.iter().find_map(|context| context[name].as_str()).or(self.entry[old].as_str())
        };
        // In Discord and Slack a direct chat is a channel too, and only the session's origin names its person.
        let from = [&self.entry["delivery"], &self.entry].into_iter().find_map(|it| it["origin"]["from"].as_str());
        let last = field("to", "lastTo")
            .and_then(|to| if to.starts_with("channel:") && !self.is_in_group() { from } else { Some(to) })
            .and_then(|to| {
                addresses::address(field("channel", "lastChannel"), field("accountId", "lastAccountId"), to)
            });
        match chat_in(&self.key) {
            Some(keyed) => {
                Some(Address { account: keyed.account.clone().or(last.and_then(|last| last.account)), ..keyed })
            }
            None => last,
        }
    }

    fn is_in_group(&self) -> bool {
        self.key.split(':').any(|part| ["group", "channel"].contains(&part))
    }

    /// A direct session may have been answered last in a group.
    fn kind(&self, chat: Option<&Address>) -> PeerKind {
        let is_group = |chat: &Address| Messenger::named(&chat.channel).is_some_and(|it| it.ids().is_group(&chat.peer));
        if chat.is_some_and(|chat| self.is_in_group() || is_group(chat)) { PeerKind::Group } else { PeerKind::Direct }
    }

    /// A job's or a subagent's run rather than a talk with someone.
    fn is_a_run(&self) -> bool {
        self.key.split(':').any(|part| ["cron", "subagent", "hook", "heartbeat", "acp", "slash"].contains(&part))
    }
}

/// The chat in `CHANNEL[:account]:direct|group|channel:ID[:topic|thread:ID]`.
fn chat_in(key: &str) -> Option<Address> {
    let (channel, rest) =
        addresses::MESSENGERS.iter().find_map(|it| Some((it.name, key.split_once(&format!("{}:", it.name))?.1)))?;
    let (before, id) = ["direct:", "dm:", "group:", "channel:"].iter().find_map(|kind| rest.split_once(kind))?;
    addresses::address(Some(channel), before.strip_suffix(':'), id)
}

impl Import {
    pub(crate) async fn sessions(&mut self) -> anyhow::Result<()> {
        for index in 0..self.agents.len() {
            let mut sessions = Vec::new();
            let database = &mut self.agents[index].database;
            let nodes: Vec<(String, String, String)> =
                database.rows("SELECT session_key, current_session_id, entry_json FROM session_nodes", &[]).await?;
            for (key, current, entry) in nodes {
                let sql = "SELECT session_id FROM session_windows WHERE session_key = ? AND session_id != ? ORDER BY created_at";
                let earlier: Vec<(String,)> = database.rows(sql, &[&key, &current]).await?;
                let transcripts = earlier.into_iter().map(|(id,)| id).chain([current]).map(Transcript::Rows).collect();
                sessions.push(Session::new(&key, serde_json::from_str(&entry).unwrap_or_default(), transcripts));
            }
            let mut archived = database.rows::<(i64,)>("SELECT 1 FROM session_transcript_archives", &[]).await?.len();
            archived += database.rows::<(i64,)>("SELECT 1 FROM session_transcript_cold_archives", &[]).await?.len();
            if sessions.is_empty() {
                archived += self.legacy_sessions(index, &mut sessions);
            }
            if archived > 0 {
                self.left(
                    format!("archived transcripts of {} ({archived})", self.agents[index].id),
                    "OpenClaw had put them away, and no session refers to them",
                );
            }
            sessions.sort_by_key(|session| std::cmp::Reverse(session.entry["updatedAt"].as_i64()));
            self.agents[index].sessions = sessions;
        }
        Ok(())
    }

    /// Returns how many transcripts in the folder belong to no session.
    fn legacy_sessions(&mut self, agent: usize, sessions: &mut Vec<Session>) -> usize {
        let folder = self.folder.join(format!("agents/{}/sessions", self.agents[agent].id));
        let files = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut unused: Vec<_> = files
            .filter(|file| file.file_name().to_string_lossy().contains(".jsonl"))
            .map(|file| file.path())
            .collect();
        for (key, entry) in self.state_file(&folder.join("sessions.json")).as_object().into_iter().flatten() {
            let named =
                entry["sessionFile"].as_str().and_then(|path| path.rsplit(['/', '\\']).next()).map(String::from);
            let file = folder
                .join(named.unwrap_or_else(|| format!("{}.jsonl", entry["sessionId"].as_str().unwrap_or_default())));
            unused.retain(|other| *other != file);
            sessions.push(Session::new(key, entry.clone(), vec![Transcript::File(file)]));
        }
        unused.len()
    }

    /// Where a job with no target of its own was answered: in its session's chat, or the agent's latest direct one.
    pub(crate) fn usual_chat(&self, agent: usize, session_key: Option<&str>) -> Option<Address> {
        let direct = self.agents[agent]
            .sessions
            .iter()
            .filter(|session| !session.is_a_run())
            .filter_map(|session| session.chat().filter(|chat| session.kind(Some(chat)) == PeerKind::Direct));
        let mut direct: Vec<_> = direct
            .filter(|chat| self.owners.is_empty() || self.owners.iter().any(|owner| owner.same_peer(chat)))
            .collect();
        // With several people and no owner there is no telling whose job it is.
        direct.dedup_by(|a, b| a.same_peer(b));
        session_key
            .and_then(chat_in)
            .or(direct.first().filter(|_| direct.len() == 1 || !self.owners.is_empty()).cloned())
    }

    pub(crate) async fn conversations(&mut self) -> anyhow::Result<()> {
        for agent in 0..self.agents.len() {
            let (runs, talks): (Vec<_>, Vec<_>) =
                std::mem::take(&mut self.agents[agent].sessions).into_iter().partition(Session::is_a_run);
            if !runs.is_empty() {
                self.left(
                    format!("sessions of jobs and subagents of {} ({})", self.agents[agent].id, runs.len()),
                    "they are not conversations",
                );
            }
            for session in talks {
                let mut histories = Vec::new();
                let mut chat = session.chat();
                for source in &session.transcripts {
                    let events = self.events(agent, &session.key, source).await?;
                    histories.extend(transcript::histories(&events));
                    chat = self.owner_among(&session, &events, chat.as_ref()).or(chat);
                }
                let (current, kind) = (histories.pop(), session.kind(chat.as_ref()));
                histories.into_iter().for_each(|history| self.conversation(agent, chat.clone(), kind, history, false));
                let is_current = chat.is_some() || session.key == "main";
                current
                    .into_iter()
                    .for_each(|history| self.conversation(agent, chat.clone(), kind, history, is_current));
            }
        }
        Ok(())
    }

    /// A session that all senders shared goes to an owner who wrote in it, rather than to whoever wrote last.
    fn owner_among(&self, session: &Session, events: &[Value], last: Option<&Address>) -> Option<Address> {
        let senders =
            events.iter().rev().map(|event| &event["message"]["__openclaw"]).filter(|_| session.key == "main");
        let mut chats = senders.filter_map(|sender| {
            addresses::address(
                sender["transport"]["channel"].as_str(),
                sender["senderIdentity"]["accountId"].as_str(),
                sender["senderId"].as_str()?,
            )
        });
        let is_owner = |chat: &Address| self.owners.iter().any(|owner| owner.same_peer(chat));
        chats.find(is_owner).filter(|_| !last.is_some_and(is_owner))
    }

    async fn events(&mut self, agent: usize, key: &str, source: &Transcript) -> anyhow::Result<Vec<Value>> {
        let what = format!("session {key} of {}", self.agents[agent].id);
        let parsed: Vec<Option<Value>> = match source {
            Transcript::Rows(id) => {
                let sql = "SELECT event_json, event_zstd FROM transcript_events WHERE session_id = ? ORDER BY seq";
                let rows: Vec<(Option<String>, Option<Vec<u8>>)> = self.agents[agent].database.rows(sql, &[id]).await?;
                rows.into_iter()
                    .map(|(plain, packed)| serde_json::from_str(&plain.or_else(|| unpack(&packed?))?).ok())
                    .collect()
            }
            Transcript::File(path) => match document::bytes(path, MAX_STATE_BYTES) {
                Ok(Some(bytes)) => {
                    let lines =
                        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).split(|byte| *byte == b'\n');
                    lines
                        .filter(|line| !line.trim_ascii().is_empty())
                        .map(|line| serde_json::from_slice(line).ok())
                        .collect()
                }
                failed => {
                    self.left(
                        &what,
                        failed.err().map_or("its transcript is missing".into(), |error| format!("{error:#}")),
                    );
                    Vec::new()
                }
            },
        };
        let damaged = parsed.iter().filter(|event| event.is_none()).count();
        if damaged > 0 {
            self.left(format!("{what}: {damaged} of its events"), "they are damaged");
        }
        Ok(parsed.into_iter().flatten().collect())
    }

    /// The newest history of a chat goes on there. Any other becomes a named session beside it.
    fn conversation(
        &mut self,
        agent: usize,
        chat: Option<Address>,
        kind: PeerKind,
        entries: Vec<ImportedEntry>,
        current: bool,
    ) {
        if entries.is_empty() {
            return;
        }
        let agent = self.agents[agent].id.clone();
        let mut chat = chat.unwrap_or_else(|| Address::new(TERMINAL, DEFAULT_ACCOUNT, TERMINAL_PEER));
        chat.account.get_or_insert_with(|| DEFAULT_ACCOUNT.into());
        let earlier = || self.plan.conversations.iter().filter(|other| other.agent == agent);
        let taken = earlier().any(|other| {
            other.name.is_none() && self.session_of(&other.chat, other.kind) == self.session_of(&chat, kind)
        });
        let name = (!current || taken)
            .then(|| format!("openclaw-{}", earlier().filter(|other| other.name.is_some()).count() + 1));
        let how = name
            .as_ref()
            .map_or("the next message goes on from there".into(), |name| format!("kept as the session {name}"));
        self.carried(format!("conversation of {agent} in {chat}"), format!("{} entries; {how}", entries.len()));
        self.plan.conversations.push(ImportedSession { agent, chat, kind, name, offset: 0, entries });
    }

    /// Equal for two chats that share one session under the new config.
    fn session_of(&self, chat: &Address, kind: PeerKind) -> String {
        let contacts = self.config["addressbook"].as_object().into_iter().flatten();
        let mut own = contacts.filter(|(_, contact)| {
            contact["addresses"].as_array().is_some_and(|all| all.contains(&chat.identity().into()))
        });
        let person = own.next().map_or_else(|| chat.identity(), |(name, _)| name.clone());
        match self.config["session"]["dmScope"].as_str() {
            _ if kind == PeerKind::Group => chat.to_string(),
            Some("main") => String::new(),
            Some("per-channel-peer") => format!("{} {person}", chat.channel),
            Some("per-account-channel-peer") => format!("{}/{} {person}", chat.channel, chat.account()),
            _ => person,
        }
    }
}

fn unpack(packed: &[u8]) -> Option<String> {
    let mut text = String::new();
    zstd::Decoder::new(packed).ok()?.take(MAX_EVENT_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
