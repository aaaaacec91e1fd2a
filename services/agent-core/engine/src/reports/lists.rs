//! The short reports: a conversation's status, skills, contacts, sessions and what waits.

use domain::{Settings, chat::Message, settings::Language, text::shorten, workspace::Skill};
use serde_json::{Value, json};

use super::Sheet;
use crate::{
    Engine, history,
    ports::JournalError,
    records::{Actor, Body, Entry, SessionKey, SessionRow},
    words::{self, count, say},
};

impl Sheet {
    fn or_else(mut self, nothing: &str) -> Self {
        if self.rows.is_empty() {
            self.title = nothing.into();
        }
        self
    }
}

impl Engine {
    pub(crate) async fn conversation_report(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
    ) -> Result<Sheet, JournalError> {
        let (language, log) = (settings.language, self.ports.journal.window(session).await?);
        let mut sheet = Sheet::titled(format!("llmagent {}", env!("CARGO_PKG_VERSION")));
        sheet.row(
            say!(language, "Agent", "Агент"),
            say!(language, "{}, in the space {}", "{}, пространство {}", actor.agent, actor.space),
        );
        let name = actor.model.as_ref().or_else(|| settings.agent(&actor.agent)?.models.first());
        if let Some(model) = name.and_then(|name| settings.model(name)) {
            let used = history::counted_tokens(&log).max(history::size(&history::project(&log, "", true).messages));
            let (percent, used, window) =
                (used * 100 / model.context_window.max(1), count(used), count(model.context_window));
            sheet.row(say!(language, "Model", "Модель"), model.name());
            sheet.row(
                say!(language, "Context", "Контекст"),
                say!(language, "{used} of {window} tokens ({percent}%)", "{used} из {window} токенов ({percent}%)"),
            );
        }
        sheet.row(say!(language, "Session", "Сессия"), session.name.clone());
        let waiting = self.sessions.waiting_in(session);
        let state = match self.sessions.running_in(session).map(|turn| self.open_question(&turn)) {
            None => say!(language, "idle", "свободен"),
            Some(None) => {
                say!(language, "working; messages in line: {waiting}", "работаю; сообщений в очереди: {waiting}")
            }
            Some(Some(_)) => say!(language, "waiting for an owner's approval", "жду разрешения владельца"),
        };
        sheet.row(say!(language, "State", "Состояние"), state);
        if actor.is_private(settings) {
            sheet.rows(
                say!(language, "Approvals", "Запросы"),
                self.open_questions().iter().map(|(id, q)| format!("{id}: {}", q.tool)),
            );
            let stuck = self
                .queues()
                .into_iter()
                .filter_map(|q| Some(format!("{}/{}: {} ({})", q.channel, q.account, q.waiting, q.problem?)));
            sheet.rows(say!(language, "Undelivered", "Не доставлено"), stuck);
        }
        Ok(sheet)
    }

    pub(crate) async fn status_report(&self, settings: &Settings) -> Result<(Sheet, Value), JournalError> {
        let ((turns, waiting), approvals, queues) = (self.sessions.load(), self.open_questions().len(), self.queues());
        let undelivered = self.ports.journal.undelivered().await?;
        let mut sheet = Sheet::default();
        sheet.row("Turns", format!("{turns} running, {waiting} waiting"));
        sheet.rows(
            "Approvals",
            (approvals > 0).then(|| format!("{approvals} waiting; `llmagent approvals` lists them")),
        );
        let queue = |queue: &crate::outbox::Queue| {
            let problem = queue.problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
            format!(
                "{}/{}: {} waiting since {}{problem}",
                queue.channel,
                queue.account,
                queue.waiting,
                words::local(settings, queue.oldest)
            )
        };
        sheet.rows("Outbox", queues.iter().map(queue).chain(queues.is_empty().then(|| "empty".into())));
        let given_up = undelivered.iter().map(|(parcel, why)| {
            format!("{} to {}: {why}", words::local(settings, parcel.created), parcel.delivery.to)
        });
        sheet.rows("Given up", given_up.take(10));
        let undelivered: Vec<_> = undelivered
            .iter()
            .map(|(p, why)| json!({"to": p.delivery.to, "created": p.created, "reason": why}))
            .collect();
        Ok((
            sheet,
            json!({"turns": turns, "waiting": waiting, "approvals": approvals, "outbox": queues, "undelivered": undelivered}),
        ))
    }

    /// Skills are the owner's files, so a guest has them only together with `read`.
    pub(crate) fn skills_of(&self, settings: &Settings, actor: &Actor) -> Vec<Skill> {
        let Some(agent) = settings.agent(&actor.agent) else { return Vec::new() };
        let reads = self
            .tools()
            .get("read")
            .is_some_and(|read| read.judge(settings, agent, actor, None).0 != domain::policy::Access::Denied);
        if reads || actor.is_owner(settings) {
            self.ports.workspaces.skills(settings, agent, &actor.space)
        } else {
            Vec::new()
        }
    }

    pub(crate) fn skills_report(&self, settings: &Settings, actor: &Actor, language: Language) -> (Sheet, Value) {
        let (skills, mut sheet) = (self.skills_of(settings, actor), Sheet::default());
        for skill in &skills {
            let inactive = skill
                .inactive
                .as_ref()
                .map(|why| say!(language, "inactive: {why} ({})", "неактивен: {why} ({})", skill.location));
            sheet.row(skill.name.clone(), inactive.unwrap_or_else(|| shorten(&skill.description, 120)));
        }
        let json = skills.iter().map(|skill| {
            let mut json = json!(skill);
            json["active"] = json!(skill.inactive.is_none());
            json
        });
        let nothing = say!(
            language,
            "There are no skills. One is a folder with a SKILL.md, in skills/.",
            "Навыков нет. Навык — это папка с SKILL.md в skills/."
        );
        (sheet.or_else(&nothing), json.collect())
    }

    pub(crate) fn contacts_report(&self, settings: &Settings) -> (Sheet, Value) {
        let (mut sheet, mut json) = (Sheet::default(), Vec::new());
        for contact in &settings.contacts {
            let (owner, last) =
                (settings.owners.contains(&contact.name), self.presence(&contact.name).into_iter().next());
            let mut facts = vec![contact.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")];
            facts.extend(owner.then(|| "owner".into()));
            facts.extend((!contact.note.is_empty()).then(|| contact.note.clone()));
            facts.extend(
                last.iter()
                    .map(|visit| format!("last wrote from {} on {}", visit.address, words::local(settings, visit.at))),
            );
            sheet.row(contact.name.clone(), facts.join(" · "));
            let (address, at) = last.map(|visit| (visit.address, visit.at)).unzip();
            json.push(json!({"name": contact.name, "addresses": contact.addresses, "note": contact.note, "owner": owner, "lastAddress": address, "lastWrote": at}));
        }
        (sheet.or_else("There are no contacts. Add them under `addressbook` in config.yaml."), json.into())
    }

    pub(crate) fn pairings_report(&self, settings: &Settings, agent: Option<&str>) -> (Sheet, Value) {
        let wanted = |own: &str| agent.is_none_or(|agent| agent.eq_ignore_ascii_case(own));
        let mut pending = self.pending_pairings();
        pending.retain(|(_, pairing)| wanted(&pairing.agent));
        let grants: Vec<_> =
            self.facts.grants.filter(|grant| wanted(&grant.agent)).into_iter().map(|(_, grant)| grant).collect();
        let mut sheet = Sheet::default();
        let until = |at| words::local(settings, at);
        sheet.rows(
            "Pending",
            pending.iter().map(|(code, p)| {
                format!("{code}  {} ({}) for {}, until {}", p.address, p.name, p.agent, until(p.expires))
            }),
        );
        sheet.rows(
            "Granted",
            grants.iter().map(|grant| format!("{} for {}, since {}", grant.address, grant.agent, until(grant.granted))),
        );
        let pending = pending.iter().map(|(code, p)| json!({"code": code, "address": p.address, "name": p.name, "agent": p.agent, "expires": p.expires}));
        (
            sheet.or_else("No pairing request is pending, and none has been granted."),
            json!({"pending": pending.collect::<Vec<_>>(), "grants": grants}),
        )
    }

    pub(crate) fn approvals_report(&self, settings: &Settings) -> (Sheet, Value) {
        let (mut sheet, mut json) = (Sheet::default(), Vec::new());
        for (id, question) in self.open_questions() {
            let crate::approvals::Question { tool, agent, person, expires, approval, .. } = question;
            let head = format!("{agent} asks to use {tool} for {person}, until {}", words::local(settings, expires));
            sheet
                .rows(id.clone(), [head].into_iter().chain(words::verbatim(&approval.summary).lines().map(Into::into)));
            json.push(json!({"id": id, "tool": tool, "agent": agent, "person": person, "summary": approval.summary, "expires": expires}));
        }
        (sheet.or_else("Nothing waits for approval."), json.into())
    }

    pub(crate) fn providers_report(&self) -> (Sheet, Value) {
        let (mut sheet, mut json) = (Sheet::default(), Vec::new());
        for (name, announcement) in self.providers() {
            let Some(offer) = announcement else { continue };
            let tools: Vec<_> = offer.tools.iter().map(|tool| tool.name.as_str()).collect();
            sheet.row(name.clone(), tools.join(", "));
            json.push(json!({"name": name, "tools": tools, "notes": offer.notes, "events": offer.events}));
        }
        (sheet.or_else("No provider has announced itself."), json.into())
    }

    pub(crate) fn sessions_report(&self, settings: &Settings, rows: &[SessionRow]) -> (Sheet, Value) {
        let mut sheet = Sheet::default();
        for SessionRow { id, key, entries, updated } in rows {
            let SessionKey { agent, space, conversation, name } = key;
            let space = if space == agent { String::new() } else { format!(" in {space}") };
            sheet.row(
                id.to_string(),
                format!(
                    "{}  {name}: {conversation} with {agent}{space}, {entries} entries",
                    words::local(settings, *updated)
                ),
            );
        }
        (sheet.or_else("There are no sessions yet."), json!(rows))
    }

    /// As Markdown.
    pub(crate) fn transcript_text(&self, settings: &Settings, session: &SessionKey, entries: &[Entry]) -> String {
        let block = |entry: &Entry| {
            let (who, text) = match &entry.body {
                Body::Summary { text, keep_from } => {
                    (format!("summary of the first {keep_from} entries"), text.clone())
                }
                Body::Message { message: Message::User { text, .. }, about } => {
                    ("person".into(), format!("{}\n\n{text}", about.context))
                }
                Body::Message { message: Message::Tool { text, failed, .. }, .. } => {
                    (if *failed { "tool failed" } else { "tool" }.into(), words::verbatim(text))
                }
                Body::Message { message: Message::Assistant(reply), .. } => {
                    let calls = reply
                        .calls
                        .iter()
                        .map(|call| format!("\n{}", words::verbatim(&format!("{} {}", call.name, call.arguments))));
                    (session.agent.clone(), reply.text.clone() + &calls.collect::<String>())
                }
            };
            let turn = if entry.turn.is_empty() { String::new() } else { format!(" · turn {}", entry.turn) };
            format!("### {who} · {}{turn}\n\n{}\n\n", words::local(settings, entry.at), text.trim())
        };
        entries.iter().map(block).collect()
    }
}
