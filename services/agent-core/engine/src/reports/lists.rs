//! The lists: skills, contacts, pairings, approvals, services and sessions. Only skills are also shown in a chat.

use std::sync::Arc;

use domain::{
    Settings,
    admin::replies::{self, Offer, Pairings, PendingPairing},
    chat::Message,
    markdown, phrase,
    session::{Body, Entry, SessionKey, SessionRow},
    text::shorten,
    workspace::Skill,
};

use super::Reports;
use crate::{approvals::PendingApproval, format::local, people::Pairing, records::Actor, sheet::Sheet, tools::READ};

impl Reports {
    /// Skills are the owner's files, so a guest has them only together with `read`.
    pub(crate) async fn skills_of(&self, settings: &Arc<Settings>, actor: &Actor) -> Vec<Skill> {
        let may_see = actor.is_owner(settings)
            || !actor.is_narrowed(settings) && self.catalog.registry().may_use(settings, actor, READ);
        match settings.agent(&actor.agent) {
            Some(agent) if may_see => self.workspaces.skills(settings, agent, &actor.space).await,
            _ => Vec::new(),
        }
    }

    pub(crate) async fn skills(&self, settings: &Arc<Settings>, actor: &Actor) -> (Sheet, Vec<replies::Skill>) {
        let mut sheet = Sheet::default();
        let mut skills = Vec::new();
        for skill in self.skills_of(settings, actor).await {
            let inactive =
                skill.inactive.as_ref().map(|why| phrase!("skills-inactive", why = why, location = skill.location));
            sheet.row(skill.name.as_str(), inactive.unwrap_or_else(|| shorten(&skill.description, 120).into()));
            skills.push(replies::Skill {
                name: skill.name,
                description: skill.description,
                location: skill.location,
                active: skill.inactive.is_none(),
                inactive: skill.inactive.map(|why| why.to_string()),
                user_invocable: skill.user_invocable,
                model_invocable: skill.model_invocable,
            });
        }
        (sheet.or_if_empty(phrase!("skills-none")), skills)
    }

    pub(crate) fn contacts(&self, settings: &Settings) -> (Sheet, Vec<replies::Contact>) {
        let mut sheet = Sheet::default();
        let mut contacts = Vec::new();
        for contact in &settings.contacts {
            let owner = settings.owners.contains(&contact.name);
            let last = self.people.visits(&contact.name).into_iter().next();
            let mut facts = vec![contact.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")];
            facts.extend(owner.then(|| "owner".into()));
            facts.extend((!contact.note.is_empty()).then(|| contact.note.clone()));
            facts.extend(last.iter().map(|it| format!("last wrote from {} on {}", it.address, local(settings, it.at))));
            sheet.row(contact.name.as_str(), facts.join(" · "));
            contacts.push(replies::Contact {
                name: contact.name.clone(),
                addresses: contact.addresses.clone(),
                note: contact.note.clone(),
                owner,
                last_wrote: last.as_ref().map(|visit| visit.at),
                last_address: last.map(|visit| visit.address),
            });
        }
        (sheet.or_if_empty("There are no contacts. Add them under `addressbook` in config.yaml."), contacts)
    }

    pub(crate) fn pairings(&self, settings: &Settings, agent: Option<&str>) -> (Sheet, Pairings) {
        let wanted = |own: &str| agent.is_none_or(|agent| agent.eq_ignore_ascii_case(own));
        let pending = self.people.pending_pairings().into_iter().filter(|(_, pairing)| wanted(&pairing.agent));
        let pending: Vec<_> = pending
            .map(|(code, Pairing { address, name, agent, expires, .. })| PendingPairing {
                code,
                address,
                name,
                agent,
                expires,
            })
            .collect();
        let grants: Vec<_> = self.people.grants().into_iter().filter(|grant| wanted(&grant.agent)).collect();
        let request = |PendingPairing { code, address, name, agent, expires }: &PendingPairing| {
            format!("{code}  {address} ({name}) for {agent}, until {}", local(settings, *expires))
        };
        let grant =
            |it: &replies::Grant| format!("{} for {}, since {}", it.address, it.agent, local(settings, it.granted));
        let mut sheet = Sheet::default();
        sheet.rows("Pending", pending.iter().map(request));
        sheet.rows("Granted", grants.iter().map(grant));
        (sheet.or_if_empty("No pairing request is pending, and none has been granted."), Pairings { pending, grants })
    }

    pub(crate) fn approvals(&self, settings: &Settings) -> (Sheet, Vec<replies::Approval>) {
        let mut sheet = Sheet::default();
        let mut approvals = Vec::new();
        for (id, PendingApproval { tool, agent, person, expires, approval, always, .. }) in self.approvals.open() {
            let head = format!("{agent} asks to use {tool} for {person}, until {}", local(settings, expires));
            sheet.rows(id.as_str(), [head.as_str()].into_iter().chain(markdown::visible(&approval.summary).lines()));
            let (summary, always) = (approval.summary, always.is_some());
            approvals.push(replies::Approval { id, tool, agent, person, summary, expires, always });
        }
        (sheet.or_if_empty("Nothing waits for approval."), approvals)
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        let announced = self.catalog.offers().into_iter().filter_map(|(name, offer)| Some((name, offer?)));
        let brief = announced.map(|(name, offer)| Offer {
            name,
            tools: offer.tools.into_iter().map(|tool| tool.name).collect(),
            notes: offer.notes,
            events: offer.events,
        });
        brief.collect()
    }
}

pub(crate) fn sessions_sheet(settings: &Settings, rows: &[SessionRow]) -> Sheet {
    let mut sheet = Sheet::default();
    for SessionRow { id, key: SessionKey { agent, space, conversation, name }, entries, updated } in rows {
        let space = if space == agent { String::new() } else { format!(" in {space}") };
        let updated = local(settings, *updated);
        let size = if *entries == 1 { "1 entry".into() } else { format!("{entries} entries") };
        sheet.row(id.to_string(), format!("{updated}  {name}: {conversation} with {agent}{space}, {size}"));
    }
    sheet.or_if_empty("There are no sessions yet.")
}

/// As Markdown.
pub(crate) fn transcript_text(settings: &Settings, session: &SessionKey, entries: &[Entry]) -> String {
    let block = |entry: &Entry| {
        let (who, text) = match &entry.body {
            Body::Summary { text, keep_from, .. } => {
                (format!("summary of the first {keep_from} entries"), text.clone())
            }
            Body::Message { message: Message::User { text, .. }, about } => {
                ("person".into(), format!("{}\n\n{text}", about.context))
            }
            Body::Message { message: Message::Tool { text, failed, .. }, .. } => {
                (if *failed { "tool failed" } else { "tool" }.into(), markdown::block(text))
            }
            Body::Message { message: Message::Assistant(reply), .. } => {
                let calls =
                    reply.calls.iter().map(|call| markdown::block(&format!("{} {}", call.name, call.arguments)));
                (session.agent.clone(), calls.fold(reply.text.clone(), |text, call| format!("{text}\n{call}")))
            }
        };
        let turn = if entry.turn.is_empty() { String::new() } else { format!(" · turn {}", entry.turn) };
        format!("### {who} · {}{turn}\n\n{}\n\n", local(settings, entry.at), text.trim())
    };
    entries.iter().map(block).collect()
}
