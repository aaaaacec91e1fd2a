//! Answers the terminal, which speaks English whatever the chats do.

use std::sync::Arc;

use domain::{
    Address, Language, Phrase, Settings,
    admin::{
        ApprovePairing, Decide, DeleteSession, GetCan, GetTranscript, GetWhy, ImportGrant, ImportedEntry,
        ImportedSession, ListPairings, ListSessions, ListSkills, Report, RevokePairing,
        replies::{
            Approval, Can, Contact, Decided, Offer, Paired, Pairings, Revoked, Skill, Status, Transcript, Usage, Why,
        },
    },
    chat::Message,
    event::Happening,
    inbound::PeerKind,
    quota::QuotaStatus,
    session::{About, Body, Entry, SessionKey, SessionRow},
};

use crate::{
    approvals::Answer,
    budget::{Budget, usage_sheet},
    catalog::Catalog,
    decisions::Decisions,
    env::Env,
    erasing::Erasing,
    people::{People, session_name},
    queue::Queue,
    records::{Actor, Change, Recipient},
    reports::{Reports, sessions_sheet, transcript_text, why_sheet},
    sheet::Sheet,
    stops::Stops,
    store::Store,
};

const PAGE_ENTRIES: u64 = 200;
const PAGE_BYTES: usize = 1 << 20;

/// The error is for whoever typed the command.
type Reply<T> = Result<Report<T>, Phrase>;

pub struct Admin {
    pub(crate) env: Env,
    pub(crate) store: Arc<Store>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) people: Arc<People>,
    pub(crate) stops: Arc<Stops>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) decisions: Arc<Decisions>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) reports: Arc<Reports>,
    pub(crate) erasing: Erasing,
}

impl Admin {
    /// The status without what has been given up on, which takes no reading of the journal.
    pub fn load(&self) -> Status {
        self.reports.load()
    }

    pub fn quotas(&self) -> Vec<QuotaStatus> {
        self.budget.quotas(None)
    }

    pub fn offered_tools(&self) -> Vec<Offer> {
        self.reports.offers()
    }

    pub async fn status(&self) -> Reply<Status> {
        report(self.reports.status(&self.env.settings()).await?)
    }

    pub async fn why(&self, GetWhy { turn, brief }: GetWhy) -> Reply<Why> {
        let journal = self.store.journal();
        let turn = match turn {
            Some(id) => {
                journal.turn(id.trim()).await?.ok_or("there is no such turn; `llmagent sessions show` names them")
            }
            None => journal.last_turn(None).await?.ok_or("there has been no turn yet; try `llmagent ask hello`"),
        };
        let why = self.reports.why(turn?, !brief).await?;
        report((why_sheet(&self.env.settings(), &why), why))
    }

    pub async fn can(&self, GetCan { agent, sender }: GetCan) -> Reply<Can> {
        let settings = self.env.settings();
        report(self.reports.can(&settings, &self.actor(&settings, agent, sender, Address::terminal())?).await)
    }

    pub fn usage(&self) -> Reply<Usage> {
        let usage = self.budget.usage(None);
        report((usage_sheet(&self.env.settings(), &usage), usage))
    }

    pub fn contacts(&self) -> Reply<Vec<Contact>> {
        report(self.reports.contacts(&self.env.settings()))
    }

    pub async fn skills(&self, ListSkills { agent }: ListSkills) -> Reply<Vec<Skill>> {
        let settings = self.env.settings();
        report(self.reports.skills(&settings, &self.actor(&settings, agent, None, Address::terminal())?).await)
    }

    pub async fn sessions(&self, ListSessions { agent }: ListSessions) -> Reply<Vec<SessionRow>> {
        let mut rows = self.store.journal().sessions(None).await?;
        rows.retain(|row| agent.as_ref().is_none_or(|agent| row.key.agent.eq_ignore_ascii_case(agent)));
        report((sessions_sheet(&self.env.settings(), &rows), rows))
    }

    pub async fn transcript(&self, GetTranscript { session: wanted, from }: GetTranscript) -> Reply<Transcript> {
        let session = self.sessions_called(wanted.as_deref()).await?.swap_remove(0);
        let mut entries = self.store.journal().entries(&session.key, from, PAGE_ENTRIES).await?;
        let mut bytes = 0;
        entries.retain(|entry| {
            let fits = bytes < PAGE_BYTES;
            bytes += serde_json::to_vec(entry).map_or(0, |json| json.len());
            fits
        });
        let next = entries.last().map(|last| last.seq + 1).filter(|next| *next < session.entries);
        let text = transcript_text(&self.env.settings(), &session.key, &entries);
        Ok(Report { text, data: Transcript { session, entries, next } })
    }

    pub async fn delete_session(&self, DeleteSession { session, confirmed }: DeleteSession) -> Reply<SessionRow> {
        let mut rows = self.sessions_called(Some(&session)).await?;
        let text = sessions_sheet(&self.env.settings(), &rows).plain(Language::ENGLISH);
        if rows.len() > 1 {
            return Err(format!("several sessions are called so; give the id of one:\n{text}").into());
        }
        let data = rows.swap_remove(0);
        if confirmed {
            self.erasing.delete(&data.key).await?;
        }
        Ok(Report { text, data })
    }

    /// For the memory.
    pub fn erasing(&self) -> &Erasing {
        &self.erasing
    }

    /// By id, or else by name, or else by conversation. The latest first, and never none.
    async fn sessions_called(&self, wanted: Option<&str>) -> Result<Vec<SessionRow>, Phrase> {
        let rows = self.store.journal().sessions(None).await?;
        let wanted = wanted.map(|wanted| wanted.trim().to_lowercase());
        let names: [fn(&SessionRow) -> String; 3] =
            [|row| row.id.to_string(), |row| row.key.name.clone(), |row| row.key.conversation.clone()];
        let by = |name: fn(&SessionRow) -> String| -> Vec<_> {
            let is_it = |row: &&SessionRow| wanted.as_ref().is_none_or(|wanted| name(row).to_lowercase() == *wanted);
            rows.iter().filter(is_it).cloned().collect()
        };
        let found = names.into_iter().map(by).find(|found| !found.is_empty());
        Ok(found.ok_or("there is no such session; `llmagent sessions list` shows them")?)
    }

    pub fn pairings(&self, ListPairings { agent }: ListPairings) -> Reply<Pairings> {
        report(self.reports.pairings(&self.env.settings(), agent.as_deref()))
    }

    pub fn approvals(&self) -> Reply<Vec<Approval>> {
        report(self.reports.approvals(&self.env.settings()))
    }

    pub async fn approve_pairing(&self, ApprovePairing { code }: ApprovePairing) -> Reply<Paired> {
        let decided = self.decisions.decide_pairing(&code, true);
        let (pairing, changes) =
            decided.ok_or("no request with that code is pending; `llmagent pairing` lists them")?;
        self.store.commit(changes).await;
        let text = format!("{} may now talk to {}.", pairing.address, pairing.agent);
        Ok(Report { text, data: Paired { address: pairing.address, agent: pairing.agent } })
    }

    pub async fn revoke_pairing(&self, RevokePairing { address, agent }: RevokePairing) -> Reply<Revoked> {
        let changes = self.people.revoke(&address, agent.as_deref());
        if changes.is_empty() {
            return Err(format!("{address} has no such grant; a sender in `allowFrom` is removed in the config").into());
        }
        let revoked = changes.len();
        self.store.commit(changes.into_iter().chain(self.stops.of_the_removed())).await;
        Ok(Report { text: format!("{address} is no longer paired."), data: Revoked { revoked } })
    }

    pub async fn decide(&self, Decide { id, approve, always }: Decide) -> Reply<Decided> {
        let answer = match (approve, always) {
            (false, _) => Answer::No,
            (true, false) => Answer::Yes,
            (true, true) => Answer::Always,
        };
        let (text, changes) = self.decisions.decide(id.as_deref(), answer)?;
        self.store.commit(changes).await;
        Ok(Report { text: text.to_string(), data: Decided { approved: approve } })
    }

    pub async fn import_grant(&self, ImportGrant { address, agent }: ImportGrant) -> Result<(), Phrase> {
        let grant = self.people.grant(&address, &self.env.settings().named_agent(&agent)?.id, "");
        self.store.commit([grant]).await;
        Ok(())
    }

    /// A session that has this part of its history already is left as it is.
    pub async fn import_session(&self, imported: ImportedSession) -> Result<(), Phrase> {
        let settings = self.env.settings();
        let chat = self.people.with_account(&settings, imported.chat);
        let mut actor = self.people.actor_at(&settings, &chat, &chat, imported.kind == PeerKind::Group);
        self.people.redirect(&settings, &mut actor, &imported.agent, "import")?;
        let session = match &imported.name {
            Some(name) => actor.session(&session_name(name)?),
            None => self.people.current_session(&actor),
        };
        let taken = self.store.journal().entries(&session, imported.offset, 1).await?;
        if !taken.is_empty() || self.queue.running_in(&session).is_some() {
            return Ok(());
        }
        let entries: Vec<_> = (imported.offset..).zip(imported.entries).map(imported_entry).collect();
        let said: Vec<_> =
            entries.iter().filter_map(|entry| self.said_earlier(&settings, &actor, &session, entry)).collect();
        let entries = entries.into_iter().map(|entry| Change::Entry(session.clone(), Box::new(entry)));
        self.store.commit(entries.chain(said)).await;
        Ok(())
    }

    /// Lets the memory index an imported line like any other.
    fn said_earlier(&self, settings: &Settings, actor: &Actor, session: &SessionKey, entry: &Entry) -> Option<Change> {
        let (message, _) = entry.message().filter(|(message, _)| !message.text().is_empty())?;
        let scope = actor.scope(settings, session, "");
        let said = match message {
            Message::User { text, .. } => Happening::Message {
                scope: Box::new(scope),
                from_agent: false,
                author: actor.name.clone(),
                text: text.clone(),
                attachments: Vec::new(),
            },
            Message::Assistant(reply) => Happening::said_by_agent(scope, &reply.text),
            Message::Tool { .. } => return None,
        };
        self.catalog.event_at(entry.at, said)
    }

    /// The actor of a message from that contact or address, or else from `here`.
    pub(crate) fn actor(
        &self,
        settings: &Settings,
        agent: Option<String>,
        who: Option<String>,
        here: Address,
    ) -> Result<Actor, Phrase> {
        let (address, group) = match who.map(|who| self.people.recipient(settings, &who)).transpose()? {
            None => (here, false),
            Some(Recipient::Direct(address)) => (address, false),
            Some(Recipient::Group(address)) => (address, true),
            Some(Recipient::Person(name)) => {
                let first = self.people.addresses(settings, &name).into_iter().next();
                (first.ok_or_else(|| format!("{name} has no address on any account"))?, false)
            }
        };
        let mut actor = self.people.actor_at(settings, &address, &address, group);
        if let Some(agent) = agent {
            self.people.redirect(settings, &mut actor, &agent, "--agent")?;
        }
        Ok(actor)
    }
}

fn report<T>((sheet, data): (Sheet, T)) -> Reply<T> {
    Ok(Report { text: sheet.plain(Language::ENGLISH), data })
}

fn imported_entry((seq, entry): (u64, ImportedEntry)) -> Entry {
    let (at, body) = match entry {
        ImportedEntry::Message { at, message } => (at, Body::Message { message, about: About::default() }),
        ImportedEntry::Summary { at, text, keep_from } => {
            (at, Body::Summary { text, keep_from: keep_from.min(seq), request: String::new(), origin: None })
        }
    };
    Entry { seq, at, turn: String::new(), body }
}
