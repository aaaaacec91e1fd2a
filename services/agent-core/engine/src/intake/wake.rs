//! What jobs, heartbeats and plugins make the agent do, and with whose rights.

use chrono::TimeDelta;
use domain::{
    Address, Phrase, Settings,
    event::{WakeFailure, WakeOutcome},
    inbound::{MAX_TEXT_BYTES, Wake, WakeKind},
    phrase,
    policy::glob,
    session::SessionKey,
    text::{clip, shorten},
    tool::Scope,
};

use super::Intake;
use crate::{
    format::local,
    ids::new_id,
    records::{Actor, Cause, Change, Recipient, Task, WokenBy},
    tools::DELEGATE,
    wake_texts::{self, End},
};

const LATE_AFTER: TimeDelta = TimeDelta::seconds(2);
const HEARTBEAT_PROMPT: &str = "Go through this checklist. Report only what needs attention now.";
const MAX_CHECKLIST_BYTES: usize = 40 << 10;

enum Plan {
    /// A reminder or an alert, which needs no model.
    Send(Vec<Change>),
    Turn(Change),
}

/// A wake ends here, with nothing sent.
struct Dropped(WakeOutcome, Phrase);

impl From<Phrase> for Dropped {
    fn from(why: Phrase) -> Self {
        Self(WakeOutcome::Refused, why)
    }
}

impl Intake {
    pub(super) async fn admit_wake(&self, source: &str, wake: Box<Wake>) -> Vec<Change> {
        if wake.kind == WakeKind::Stop {
            let by = wake.creator.as_ref().map_or("", |creator| &creator.turn);
            return wake.job.iter().flat_map(|job| self.stops.of_job(source, job, by)).collect();
        }
        let settings = self.env.settings();
        let ended =
            |outcome, reason| self.catalog.event(wake_texts::ended(source, &wake, End::new(outcome, reason), None));
        let plan = domain::panics::contain(self.plan_wake(&settings, source, wake.clone())).await;
        match plan.unwrap_or_else(|| Err(Dropped(WakeOutcome::Failed, phrase!("internal-error")))) {
            Ok(Plan::Turn(input)) => vec![input],
            Ok(Plan::Send(changes)) => changes.into_iter().chain(ended(WakeOutcome::Sent, String::new())).collect(),
            Err(Dropped(outcome, why)) => {
                if outcome != WakeOutcome::Quiet {
                    tracing::warn!(source, wake = wake.id, %why, "a wake was not taken");
                }
                let reader =
                    wake.creator.as_ref().map_or_else(|| settings.owners_to_tell().remove(0), |it| it.person.clone());
                let ended = ended(outcome, why.in_language(settings.language_of(&reader)));
                ended.into_iter().chain(self.outbox.about_failed_hook(source, &wake.name, why)).collect()
            }
        }
    }

    /// A job's run is handed over again until its end is known, and a restore may have lost the report of that.
    pub(super) fn admit_wake_again(&self, source: &str, wake: &Wake) -> Option<Change> {
        if wake.job.is_none() || wake.kind == WakeKind::Stop || self.queue.has_wake(source, &wake.id) {
            return None;
        }
        let reason = phrase!("wake-end-unknown").in_language(self.env.settings().language);
        let end = End { outcome: WakeOutcome::Failed, failure: Some(WakeFailure::Unknown), reason, result: None };
        self.catalog.event(wake_texts::ended(source, wake, end, None))
    }

    async fn plan_wake(&self, settings: &Settings, source: &str, mut wake: Box<Wake>) -> Result<Plan, Dropped> {
        let service = settings.wake_source(source).ok_or_else(|| phrase!("wake-source-off", source = source))?;
        let worded = wake.phrase.as_ref().map(Phrase::to_string);
        let texts = [&wake.text].into_iter().chain(&wake.outside).chain(&wake.markdown).chain(&worded);
        let texts = texts.chain(wake.earlier.iter().map(|result| &result.text));
        if texts.map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(phrase!("wake-too-long", kib = (MAX_TEXT_BYTES >> 10)).into());
        }
        // Judged here, because a wake also waits while the core is down.
        wake.was_due = wake.was_due.filter(|&due| self.env.now() - due > LATE_AFTER);
        if !service.acts_for_people {
            wake.tools = narrower(Some(service.wake_tools.clone()), wake.tools.take());
            wake.creator = None;
        }
        let (mut actor, to) = self.wake_actor(settings, &wake)?;
        actor.wake = Some(Box::new(WokenBy {
            source: source.into(),
            id: wake.id.clone(),
            name: wake.name.clone(),
            job: wake.job.clone(),
            made_in_group: wake.creator.as_ref().is_some_and(|creator| creator.group),
        }));
        if matches!(wake.kind, WakeKind::Reminder | WakeKind::Alert) {
            let item = self.outbox.to_recipient(&to, &actor.agent, announcement(settings, &wake));
            let mut item = item.ok_or_else(|| phrase!("wake-no-address"))?;
            item.cause = Cause::result(&actor, None);
            // Only a source that acts for people can bring a reminder again in its reader's name.
            let has_buttons = wake.kind == WakeKind::Reminder && service.acts_for_people;
            let mut changes = if has_buttons { self.reminders.open(source, &wake, &mut item) } else { Vec::new() };
            let item = self.outbox.important(item);
            changes.extend(self.outbox.send_and_log(settings, item, wake_texts::occasion(source, &wake)));
            return Ok(Plan::Send(changes));
        }
        if wake.kind == WakeKind::Heartbeat {
            let checklist = self.checklist(settings, &actor, &wake).await?;
            let prompt = if wake.text.trim().is_empty() { HEARTBEAT_PROMPT } else { &wake.text };
            wake.text = format!("{prompt}\n\n{checklist}").trim().into();
        }
        let own = wake.tools.clone().or(wake.outside.as_ref().map(|_| Vec::new()));
        actor.ceiling = narrower(wake.creator.as_ref().and_then(|creator| creator.ceiling.clone()), own);
        actor.effort = None;
        actor.model = wake.model.clone().filter(|_| actor.is_owner(settings));
        if let Some(unknown) = actor.model.as_ref().filter(|model| settings.model(model).is_none()) {
            return Err(Dropped(WakeOutcome::Failed, phrase!("wake-no-model", model = unknown)));
        }
        let session = actor.session(&format!("{}{}", SessionKey::ONE_OFF, new_id()));
        Ok(Plan::Turn(self.input(actor, session, Task::Wake { source: source.into(), wake, to })))
    }

    fn wake_actor(&self, settings: &Settings, wake: &Wake) -> Result<(Actor, Recipient), Phrase> {
        let mut actor = match &wake.creator {
            Some(creator) => self.creator_actor(settings, wake, creator)?,
            None => self.owner_actor(settings),
        };
        let home =
            if actor.group { Recipient::Group(actor.chat.clone()) } else { Recipient::Person(actor.person.clone()) };
        self.switch_agent(settings, wake, &mut actor)?;
        let to = wake.to.as_ref().map_or(Ok(home.clone()), |to| self.people.recipient(settings, to))?;
        let reader = match &to {
            Recipient::Person(person) => person.clone(),
            Recipient::Direct(address) => settings.person(address),
            Recipient::Group(address) => address.to_string(),
        };
        let to_a_group = matches!(to, Recipient::Group(_));
        if !actor.is_owner(settings) && to != home && reader != actor.person {
            return Err(phrase!("wake-guest-to-other"));
        }
        // When somebody else reads the answer, the turn is as guarded as a group's.
        actor.group = to_a_group || !(reader == actor.person || settings.owners.contains(&reader));
        if actor.group && to != home {
            // Notes and files are kept by conversation, and this reader must get none of another audience's.
            actor.conversation = format!("{}>{reader}", actor.conversation);
        }
        actor.unattended = true;
        actor.route.rule =
            format!("{} “{}”", if wake.kind == WakeKind::Heartbeat { "heartbeat" } else { "job" }, wake.name);
        actor.route.line = None;
        let to = if wake.creator.is_some() { self.in_its_topic(settings, &actor, to) } else { to };
        Ok((actor, to))
    }

    /// A job follows its maker to another messenger. In the chat where it was made, it keeps to the topic.
    fn in_its_topic(&self, settings: &Settings, maker: &Actor, to: Recipient) -> Recipient {
        let latest = match &to {
            Recipient::Person(person) if *person == maker.person => {
                self.people.best_address(settings, person, &maker.agent)
            }
            _ => None,
        };
        match latest.filter(|latest| latest.same_peer(&maker.chat) && latest.topic != maker.chat.topic) {
            Some(_) => Recipient::Direct(maker.chat.clone()),
            None => to,
        }
    }

    /// Rights are those of the creator as of now: one who has been shut out since fires nothing.
    fn creator_actor(&self, settings: &Settings, wake: &Wake, creator: &Scope) -> Result<Actor, Phrase> {
        let (chat, sender) =
            creator.chat.as_ref().zip(creator.sender.as_ref()).ok_or_else(|| phrase!("wake-creator-unknown"))?;
        let mut actor = self.people.actor_at(settings, chat, sender, creator.group);
        if !self.people.may_go_on(settings, &actor) {
            return Err(phrase!("wake-creator-shut-out"));
        }
        if !actor.is_owner(settings) {
            return Ok(actor);
        }
        if settings.agent(&creator.agent).is_some() {
            actor.agent.clone_from(&creator.agent);
            actor.space.clone_from(&creator.space);
        } else if wake.kind == WakeKind::Turn && !creator.turn.is_empty() {
            // Another agent would run the prompt with other tools, on other files.
            return Err(phrase!("wake-maker-gone", agent = creator.agent));
        }
        Ok(actor)
    }

    /// For what the config or the terminal has set up: the first owner, with the default agent and no channel's quota.
    fn owner_actor(&self, settings: &Settings) -> Actor {
        let terminal = Address::terminal();
        let person = settings.owners_to_tell().remove(0);
        let mut actor = Actor {
            conversation: person.clone(),
            person,
            payers: Vec::new(),
            ..self.people.actor_at(settings, &terminal, &terminal, false)
        };
        settings.agent(settings.default_agent()).into_iter().for_each(|agent| actor.switch_to(agent));
        actor
    }

    /// A job made in a turn reaches no agent that the turn could not have delegated to.
    fn switch_agent(&self, settings: &Settings, wake: &Wake, actor: &mut Actor) -> Result<(), Phrase> {
        let Some(name) = wake.agent.as_ref().filter(|name| !name.eq_ignore_ascii_case(&actor.agent)) else {
            return Ok(());
        };
        let agent = settings.agent(name).ok_or_else(|| phrase!("wake-no-agent", agent = shorten(name, 64)))?;
        let from_turn = wake.creator.as_ref().is_some_and(|creator| !creator.turn.is_empty());
        let could_delegate = self.catalog.registry().may_use(settings, actor, DELEGATE)
            && settings.may_delegate(&actor.agent, &agent.id);
        if !actor.is_owner(settings) || (from_turn && !could_delegate) {
            return Err(phrase!("wake-agent-forbidden", agent = agent.id));
        }
        actor.payers.extend(from_turn.then(|| format!("agent:{}", actor.agent)));
        actor.switch_to(agent);
        Ok(())
    }

    async fn checklist(&self, settings: &Settings, actor: &Actor, wake: &Wake) -> Result<String, Dropped> {
        let agent = settings.agent(&actor.agent).ok_or_else(|| phrase!("wake-no-agent", agent = actor.agent))?;
        let file = self.workspaces.prompt_files(settings.workspace(agent, &actor.space), &["HEARTBEAT.md"]).await.pop();
        match file.transpose().map_err(|problem| Dropped(WakeOutcome::Failed, problem.into()))?.flatten() {
            Some(text) if has_items(&text) => Ok(clip(&text, MAX_CHECKLIST_BYTES)),
            // A heartbeat with a prompt of its own needs no file.
            None if !wake.text.trim().is_empty() => Ok(String::new()),
            _ => Err(Dropped(WakeOutcome::Quiet, phrase!("wake-empty-checklist"))),
        }
    }
}

fn announcement(settings: &Settings, wake: &Wake) -> Phrase {
    let words = match (wake.phrase.clone(), wake.markdown.clone()) {
        (Some(phrase), _) => phrase,
        (None, Some(markdown)) => Phrase::Styled { markdown, plain: Some(wake.text.clone()) },
        (None, None) => wake.text.as_str().into(),
    };
    let text = if wake.kind == WakeKind::Reminder { Phrase::from("⏰ ") + words } else { words };
    match wake.was_due {
        Some(due) => text + "\n\n" + phrase!("late", due = local(settings, due)),
        None => text,
    }
}

/// The tools that both lists admit.
fn narrower(one: Option<Vec<String>>, other: Option<Vec<String>>) -> Option<Vec<String>> {
    match (one, other) {
        (Some(one), Some(other)) => {
            Some(other.into_iter().filter(|tool| one.iter().any(|own| glob(own, tool))).collect())
        }
        (one, other) => one.or(other),
    }
}

fn has_items(checklist: &str) -> bool {
    let uncommented: String = checklist
        .split("<!--")
        .enumerate()
        .map(|(index, part)| match index {
            0 => part,
            _ => part.split_once("-->").map_or("", |(_, after)| after),
        })
        .collect();
    let is_item = |line: &str| {
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-*+.)>".contains(c));
        let rest = ["[ ]", "[]", "[x]", "[X]"].iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest);
        !line.starts_with('#') && !line.starts_with("```") && rest.contains(char::is_alphanumeric)
    };
    uncommented.lines().map(str::trim).any(is_item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_comments_and_empty_items_make_an_empty_checklist() {
        assert!(!has_items("# Heartbeat\n\n<!-- add\nitems -->\n- [ ]\n* \n1.\n---\n```\n```\n"));
        assert!(has_items("# Heartbeat\n- [ ] Полить цветы"));
    }

    #[test]
    fn a_job_cannot_outgrow_the_ceiling_of_the_turn_that_made_it() {
        let list = |tools: &[&str]| Some(tools.iter().map(|tool| tool.to_string()).collect::<Vec<_>>());
        assert_eq!(narrower(list(&["web_*"]), list(&["web_fetch", "exec", "*"])), list(&["web_fetch"]));
        assert_eq!(narrower(list(&["cron"]), None), list(&["cron"]));
    }
}
