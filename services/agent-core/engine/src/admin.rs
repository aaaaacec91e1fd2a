//! Answers the terminal.

use domain::{
    Address, Settings,
    admin::{ImportedEntry, ImportedSession, Query, Report},
    inbound::PeerKind,
    settings::Language,
};
use serde_json::{Value, json};

use crate::{
    Engine, admit, commands,
    ports::JournalError,
    records::{About, Actor, Body, Change, Entry, Recipient, SessionRow},
    reports::Sheet,
};

const PAGE_ENTRIES: u64 = 200;
const PAGE_BYTES: usize = 1 << 20;

/// In words for whoever typed the command.
pub struct Refusal(pub String);

impl From<JournalError> for Refusal {
    fn from(error: JournalError) -> Self {
        Self(error.to_string())
    }
}

impl From<String> for Refusal {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Engine {
    pub async fn answer(&self, query: Query) -> Result<Report, Refusal> {
        // The terminal speaks English, whatever the chats do.
        let settings = &Settings { language: Language::En, ..Settings::clone(&self.settings()) };
        let (sheet, json) = match query {
            Query::Status => self.status_report(settings).await?,
            Query::Why { turn } => self.why(settings, turn).await?,
            Query::Can { agent, r#as } => {
                self.can_report(settings, &self.stand_in(settings, agent, r#as)?, Language::En).await
            }
            Query::Usage => self.usage_report(settings, None, Language::En),
            Query::Contacts => self.contacts_report(settings),
            Query::Skills { agent } => {
                self.skills_report(settings, &self.stand_in(settings, agent, None)?, Language::En)
            }
            Query::Sessions { agent } => {
                let mut rows = self.ports.journal.sessions(None).await?;
                rows.retain(|row| agent.as_ref().is_none_or(|agent| row.key.agent.eq_ignore_ascii_case(agent)));
                self.sessions_report(settings, &rows)
            }
            Query::Transcript { session, from } => return self.transcript(settings, session, from).await,
            Query::Pairings { agent } => self.pairings_report(settings, agent.as_deref()),
            Query::Approvals => self.approvals_report(settings),
            Query::Providers => self.providers_report(),
            change => {
                let (text, json, changes) = self.change(settings, change).await?;
                self.commit(changes).await;
                return Ok(Report { text, json });
            }
        };
        Ok(Report { text: sheet.plain(), json })
    }

    async fn change(&self, settings: &Settings, query: Query) -> Result<(String, Value, Vec<Change>), Refusal> {
        match query {
            Query::ApprovePairing { code } => {
                let unknown = || Refusal("no request with that code is pending; `llmagent pairing` lists them".into());
                let (pairing, changes) = self.settle_pairing(&self.settings(), &code, true).ok_or_else(unknown)?;
                let text = format!("{} may now talk to {}.", pairing.address, pairing.agent);
                Ok((text, json!({"address": pairing.address, "agent": pairing.agent}), changes))
            }
            Query::RevokePairing { address, agent } => {
                let meant = |own: &String| agent.as_ref().is_none_or(|agent| agent.eq_ignore_ascii_case(own));
                let changes =
                    self.facts.grants.remove_if(|grant| grant.address.same_peer(&address) && meant(&grant.agent));
                if changes.is_empty() {
                    return Err(Refusal(format!(
                        "{address} has no such grant; a sender in `allowFrom` is removed in the config"
                    )));
                }
                Ok((format!("{address} is no longer paired."), json!({"revoked": changes.len()}), changes))
            }
            Query::Decide { id, approve } => {
                let (text, changes) = self.decide(settings, id.as_deref(), approve)?;
                Ok((text, json!({"approved": approve}), changes))
            }
            Query::Grant { address, agent } => {
                let agent = &settings.agent(&agent).ok_or_else(|| admit::unknown_agent(settings, &agent))?.id;
                Ok((format!("{address} may talk to {agent}."), Value::Null, vec![self.grant(&address, agent)]))
            }
            Query::Import(imported) => self.import(settings, *imported).await,
            _ => Err(Refusal("this request changes nothing".into())),
        }
    }

    async fn why(&self, settings: &Settings, id: Option<String>) -> Result<(Sheet, Value), Refusal> {
        let turn = match &id {
            Some(id) => self
                .ports
                .journal
                .turn(id.trim())
                .await?
                .ok_or("there is no such turn; `llmagent sessions show` names them"),
            None => {
                self.ports.journal.last_turn(None).await?.ok_or("there has been no turn yet; try `llmagent ask hello`")
            }
        };
        Ok(self.why_report(settings, turn.map_err(str::to_owned)?, Language::En, true).await?)
    }

    /// The actor of a message from that contact or address, or else from the terminal.
    fn stand_in(&self, settings: &Settings, agent: Option<String>, who: Option<String>) -> Result<Actor, String> {
        let (address, group) = match who.map(|who| self.recipient(settings, &who)).transpose()? {
            None => (Address::terminal(), false),
            Some(Recipient::Direct(address)) => (address, false),
            Some(Recipient::Group(address)) => (address, true),
            Some(Recipient::Person(name)) => (
                self.addresses(settings, &name)
                    .into_iter()
                    .next()
                    .ok_or(format!("{name} has no address on any account"))?,
                false,
            ),
        };
        let mut actor = self.actor_at(settings, &address, &address, group);
        if let Some(agent) = agent {
            self.redirect(settings, &mut actor, &agent, "--agent")?;
        }
        Ok(actor)
    }

    async fn transcript(&self, settings: &Settings, wanted: Option<String>, from: u64) -> Result<Report, Refusal> {
        let rows = self.ports.journal.sessions(None).await?;
        let wanted = wanted.map(|wanted| wanted.trim().to_lowercase());
        let by = |name: fn(&SessionRow) -> String| {
            rows.iter().find(|row| wanted.as_ref().is_none_or(|wanted| name(row).to_lowercase() == *wanted))
        };
        let row = by(|row| row.id.to_string())
            .or_else(|| by(|row| row.key.name.clone()))
            .or_else(|| by(|row| row.key.conversation.clone()));
        let row = row.ok_or_else(|| Refusal("there is no such session; `llmagent sessions list` shows them".into()))?;
        let (mut entries, mut bytes) = (self.ports.journal.entries(&row.key, from, PAGE_ENTRIES).await?, 0);
        entries.retain(|entry| {
            let fits = bytes < PAGE_BYTES;
            bytes += json!(entry).to_string().len();
            fits
        });
        let next = entries.last().map(|last| last.seq + 1).filter(|next| *next < row.entries);
        Ok(Report {
            text: self.transcript_text(settings, &row.key, &entries),
            json: json!({"session": row, "entries": entries, "next": next}),
        })
    }

    async fn import(
        &self,
        settings: &Settings,
        imported: ImportedSession,
    ) -> Result<(String, Value, Vec<Change>), Refusal> {
        let chat: Address = self.with_account(settings, imported.chat);
        let mut actor = self.actor_at(settings, &chat, &chat, imported.kind == PeerKind::Group);
        self.redirect(settings, &mut actor, &imported.agent, "import")?;
        let name = imported.name.map(|name| commands::session_name(settings, &name)).transpose()?;
        let session = name.map_or_else(|| self.current_session(&actor), |name| actor.session(&name));
        let taken = self.ports.journal.entries(&session, imported.offset, 1).await?;
        if !taken.is_empty() || self.sessions.running_in(&session).is_some() {
            return Ok((
                format!("{session} has its history already."),
                json!({"session": session, "added": 0}),
                Vec::new(),
            ));
        }
        let change = |(seq, entry)| {
            let (at, body) = match entry {
                ImportedEntry::Message { at, message } => (at, Body::Message { message, about: About::default() }),
                ImportedEntry::Summary { at, text, keep_from } => {
                    (at, Body::Summary { text, keep_from: u64::min(keep_from, seq) })
                }
            };
            Change::Entry(session.clone(), Box::new(Entry { seq, at, turn: String::new(), body }))
        };
        let mut changes: Vec<_> = (imported.offset..).zip(imported.entries).map(change).collect();
        let added = changes.len();
        let said = changes.iter().filter_map(|change| match change {
            Change::Entry(_, entry) => self.said_earlier(settings, &actor, &session, entry),
            _ => None,
        });
        changes.extend(said.collect::<Vec<_>>());
        Ok((format!("{session} has {added} more entries."), json!({"session": session, "added": added}), changes))
    }

    /// Lets the memory index an imported line like any other.
    fn said_earlier(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &crate::records::SessionKey,
        entry: &Entry,
    ) -> Option<Change> {
        let (message, _) = entry.message().filter(|(message, _)| !message.text().is_empty())?;
        let (from_agent, author) = match message {
            domain::chat::Message::User { .. } => (false, actor.name.clone()),
            domain::chat::Message::Assistant(_) => (true, actor.agent.clone()),
            domain::chat::Message::Tool { .. } => return None,
        };
        let (scope, text) = (Box::new(actor.scope(settings, session, "")), message.text().into());
        self.event_at(
            entry.at,
            domain::event::Happening::Message { scope, from_agent, author, text, attachments: Vec::new() },
        )
    }
}
