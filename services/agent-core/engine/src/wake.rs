//! What jobs, heartbeats and plugins make the agent do.

use domain::{
    Address, Settings,
    event::{Happening, WakeOutcome},
    inbound::{MAX_TEXT_BYTES, Wake, WakeKind},
    policy::{Access, glob},
    text::{clip, outside, shorten},
};

use crate::{
    Engine,
    admit::Admission,
    people,
    records::{Actor, Change, Recipient, SessionKey, Task},
    words::{self, say},
};

/// The one source whose wakes carry a person's rights. Any other is a plugin.
const SCHEDULER: &str = "scheduler";
pub(crate) const SILENCE: &str = "NO_REPLY";
const SILENCES: [&str; 2] = [SILENCE, "HEARTBEAT_OK"];
/// A remark this short beside the token is still "all is well".
const MAX_QUIET_CHARS: usize = 300;
/// Of what a letter or the like said, this much enters the person's conversation.
const EXCERPT_BYTES: usize = 6 << 10;
const LATE_AFTER: chrono::TimeDelta = chrono::TimeDelta::seconds(2);
const HEARTBEAT_PROMPT: &str = "Go through this checklist. Report only what needs attention now.";

type Refusal = (WakeOutcome, String);

impl Engine {
    pub(crate) fn admit_wake(&self, source: &str, wake: Box<Wake>) -> Vec<Change> {
        let (changes, ended) = match self.plan_wake(&self.settings(), source, wake.clone()) {
            Ok((changes, sent)) => (changes, sent.then(|| (WakeOutcome::Sent, String::new()))),
            Err(refusal) => (Vec::new(), Some(refusal)),
        };
        let event = ended.and_then(|(outcome, reason)| self.wake_ended(source, &wake, outcome, reason, None));
        changes.into_iter().chain(event).collect()
    }

    /// The changes, and whether they finish the wake.
    fn plan_wake(
        &self,
        settings: &Settings,
        source: &str,
        mut wake: Box<Wake>,
    ) -> Result<(Vec<Change>, bool), Refusal> {
        let refused = |reason: String| (WakeOutcome::Refused, reason);
        let granted = settings.tool_services.get(source).ok_or_else(|| refused(format!("{source} is not enabled")))?;
        if wake.text.len() + wake.outside.as_ref().map_or(0, String::len) > MAX_TEXT_BYTES {
            return Err(refused(format!("its text is over {} KiB", MAX_TEXT_BYTES >> 10)));
        }
        // Judged here, because a wake also waits while the core is down.
        wake.was_due = wake.was_due.filter(|&due| self.now() - due > LATE_AFTER);
        if source != SCHEDULER {
            let asked = wake.tools.take().unwrap_or_else(|| granted.clone());
            wake.tools = Some(asked.into_iter().filter(|tool| granted.iter().any(|own| glob(own, tool))).collect());
            wake.creator = None;
        }
        let (mut actor, to) = self.wake_actor(settings, &wake).map_err(refused)?;
        if matches!(wake.kind, WakeKind::Reminder | WakeKind::Alert) {
            let parcel = self.parcel_to(settings, &to, &actor.agent, announcement(settings, &wake));
            let parcel = self.important(settings, parcel.ok_or_else(|| refused(NO_ADDRESS.into()))?);
            return Ok((self.send_and_log(settings, parcel, occasion(source, &wake)), true));
        }
        if wake.kind == WakeKind::Heartbeat {
            let checklist = self.checklist(settings, &actor, &wake)?;
            let prompt = if wake.text.trim().is_empty() { HEARTBEAT_PROMPT } else { &wake.text };
            wake.text = format!("{prompt}\n\n{checklist}").trim().into();
        }
        let own = wake.tools.clone().or(wake.outside.as_ref().map(|_| Vec::new()));
        actor.ceiling = narrower(wake.creator.as_ref().and_then(|creator| creator.ceiling.clone()), own);
        actor.model = wake.model.clone().filter(|_| actor.is_owner(settings));
        if let Some(unknown) = actor.model.as_ref().filter(|model| settings.model(model).is_none()) {
            return Err((WakeOutcome::Failed, format!("the model {unknown} is not in the config")));
        }
        let session = actor.session(&format!("{}{}", SessionKey::ONE_OFF, crate::new_id()));
        Ok((vec![self.input(actor, session, Task::Wake { source: source.into(), wake, to })], false))
    }

    /// Rights are those of the creator as of now: one who has been shut out since fires nothing.
    fn wake_actor(&self, settings: &Settings, wake: &Wake) -> Result<(Actor, Recipient), String> {
        let creator =
            wake.creator.as_ref().and_then(|scope| Some((scope, scope.chat.as_ref()?, scope.sender.as_ref()?)));
        let (mut actor, home) = match creator {
            Some((scope, chat, sender)) => {
                let mut actor = self.actor_at(settings, chat, sender, scope.group);
                if !actor.is_owner(settings) && self.admission(settings, &actor) != Admission::Admitted {
                    return Err("its creator is no longer admitted".into());
                }
                if actor.is_owner(settings) && settings.agent(&scope.agent).is_some() {
                    (actor.agent, actor.space) = (scope.agent.clone(), scope.space.clone());
                } else if actor.is_owner(settings) && wake.kind == WakeKind::Turn && !scope.turn.is_empty() {
                    // Another agent would run the prompt with other tools, on other files.
                    return Err(format!("the agent {} that made it is no longer in the config", scope.agent));
                }
                let home =
                    if scope.group { Recipient::Group(chat.clone()) } else { Recipient::Person(actor.person.clone()) };
                (actor, home)
            }
            None if wake.creator.is_some() => return Err("its creator is unknown".into()),
            None => self.owner_actor(settings),
        };
        let owner = actor.is_owner(settings);
        if let Some(name) = wake.agent.as_ref().filter(|name| !name.eq_ignore_ascii_case(&actor.agent)) {
            let agent =
                settings.agent(name).ok_or_else(|| format!("the agent {} is not in the config", shorten(name, 64)))?;
            // A job made in a turn reaches no agent that the turn could not have delegated to.
            let from_turn = wake.creator.as_ref().is_some_and(|creator| !creator.turn.is_empty());
            if !owner || (from_turn && !self.could_delegate(settings, &actor, &agent.id)) {
                let needs = "`tools.agentToAgent` and the tool `delegate`";
                return Err(format!("its creator may not use the agent {}; that takes {needs}", agent.id));
            }
            actor.payers.extend(from_turn.then(|| format!("agent:{}", actor.agent)));
            (actor.agent, actor.space) = (agent.id.clone(), agent.space.clone());
        }
        let to = wake.to.as_ref().map_or(Ok(home.clone()), |to| self.recipient(settings, to))?;
        let reader = match &to {
            Recipient::Person(person) => Some(person.clone()),
            Recipient::Direct(address) => Some(settings.person(address)),
            Recipient::Group(_) => None,
        };
        if !owner && to != home && reader.as_ref() != Some(&actor.person) {
            return Err("a guest's job can reach only that guest".into());
        }
        // Somebody else reads the answer, so the turn is as guarded as a group's.
        actor.group = !reader.is_some_and(|reader| reader == actor.person || settings.owners.contains(&reader));
        if actor.group && to != home {
            // Notes and files are kept by conversation, and this reader must get none of another audience's.
            let reader = match &to {
                Recipient::Person(person) => person.clone(),
                Recipient::Direct(address) => settings.person(address),
                Recipient::Group(address) => address.to_string(),
            };
            actor.conversation = format!("{}>{reader}", actor.conversation);
        }
        actor.unattended = true;
        actor.route.rule =
            format!("{} “{}”", if wake.kind == WakeKind::Heartbeat { "heartbeat" } else { "job" }, wake.name);
        actor.route.line = None;
        Ok((actor, to))
    }

    fn could_delegate(&self, settings: &Settings, actor: &Actor, to: &str) -> bool {
        let tools = self.tools();
        let own = tools.get(crate::tools::DELEGATE).zip(settings.agent(&actor.agent));
        own.is_some_and(|(tool, agent)| tool.judge(settings, agent, actor, None).0 != Access::Denied)
            && crate::turn::may_delegate(settings, &actor.agent, to)
    }

    /// For what the config or the terminal has set up: the first owner, with the default agent and no channel's quota.
    fn owner_actor(&self, settings: &Settings) -> (Actor, Recipient) {
        let terminal = Address::terminal();
        let mut actor = self.actor_at(settings, &terminal, &terminal, false);
        actor.person = people::owners(settings).remove(0);
        actor.conversation = actor.person.clone();
        actor.agent = settings.default_agent().into();
        actor.space = settings.agent(&actor.agent).map_or_else(|| actor.agent.clone(), |agent| agent.space.clone());
        actor.payers.clear();
        let home = Recipient::Person(actor.person.clone());
        (actor, home)
    }

    fn checklist(&self, settings: &Settings, actor: &Actor, wake: &Wake) -> Result<String, Refusal> {
        let agent = settings.agent(&actor.agent).ok_or((WakeOutcome::Refused, "its agent is gone".into()))?;
        let text = self.ports.workspaces.text(settings.workspace(agent, &actor.space), "HEARTBEAT.md");
        match text.map_err(|problem| (WakeOutcome::Failed, problem))? {
            Some(text) if has_items(&text) => Ok(clip(&text, 40 << 10)),
            // A heartbeat with a prompt of its own needs no file.
            None if !wake.text.trim().is_empty() => Ok(String::new()),
            _ => Err((WakeOutcome::Quiet, "HEARTBEAT.md has no items".into())),
        }
    }

    /// The changes that send a wake's answer, if it has one to send, and what became of it.
    pub(crate) fn deliver_wake_answer(
        &self,
        settings: &Settings,
        agent: &str,
        source: &str,
        wake: &Wake,
        to: &Recipient,
        answer: &str,
    ) -> (Vec<Change>, WakeOutcome, String) {
        let (had_token, rest) = without_silence(answer);
        let nothing_to_say = had_token && rest.chars().count() <= if wake.quiet { MAX_QUIET_CHARS } else { 0 };
        let text = match nothing_to_say {
            _ if wake.silent => None,
            true if wake.kind == WakeKind::Heartbeat && !wake.quiet => {
                Some(say!(settings.language, "All is well.", "Всё в порядке."))
            }
            true => None,
            false => Some(rest.into()),
        };
        match text.map(|text| self.parcel_to(settings, to, agent, text)) {
            None => (Vec::new(), WakeOutcome::Quiet, String::new()),
            Some(None) => (Vec::new(), WakeOutcome::Failed, NO_ADDRESS.into()),
            Some(Some(parcel)) => {
                // What speaks only when something matters is an alert.
                let parcel = if wake.quiet { self.important(settings, parcel) } else { parcel };
                (self.send_and_log(settings, parcel, occasion(source, wake)), WakeOutcome::Sent, String::new())
            }
        }
    }

    pub(crate) fn wake_ended(
        &self,
        source: &str,
        wake: &Wake,
        outcome: WakeOutcome,
        reason: String,
        turn: Option<&str>,
    ) -> Option<Change> {
        if matches!(outcome, WakeOutcome::Failed | WakeOutcome::Refused) {
            tracing::warn!(source, wake = wake.id, ?outcome, reason, "a wake came to nothing");
        }
        self.event(Happening::WakeEnded {
            source: source.into(),
            wake: wake.id.clone(),
            outcome,
            reason,
            turn: turn.map(Into::into),
        })
    }
}

const NO_ADDRESS: &str = "its recipient has no address on any account of the config";

/// The tools that both lists admit.
fn narrower(one: Option<Vec<String>>, other: Option<Vec<String>>) -> Option<Vec<String>> {
    match (one, other) {
        (Some(one), Some(other)) => {
            Some(other.into_iter().filter(|tool| one.iter().any(|own| glob(own, tool))).collect())
        }
        (one, other) => one.or(other),
    }
}

fn announcement(settings: &Settings, wake: &Wake) -> String {
    let text = if wake.kind == WakeKind::Reminder { format!("⏰ {}", wake.text) } else { wake.text.clone() };
    match wake.was_due.map(|due| words::local(settings, due)) {
        Some(due) => {
            say!(settings.language, "{text}\n\n(late: it was due at {due})", "{text}\n\n(с опозданием: срок был {due})")
        }
        None => text,
    }
}

/// Tells the model in the person's conversation why it wrote unasked.
fn occasion(source: &str, wake: &Wake) -> String {
    let cause =
        format!("[No person wrote this: “{}” from {source} made you send the next message.]", shorten(&wake.name, 80));
    wake.outside.iter().fold(cause, |cause, text| format!("{cause}\n{}", outside(source, &clip(text, EXCERPT_BYTES))))
}

/// Tells the model in the wake's own turn what is expected of it.
pub(crate) fn briefing(source: &str, wake: &Wake) -> String {
    let mut text = format!(
        "\n[No person wrote this: it is “{}” from {source}. Your reply is sent to them as it is.",
        shorten(&wake.name, 80)
    );
    text.extend(wake.was_due.map(|due| format!(" It is late: it was due at {}.", due.to_rfc3339())));
    match wake.kind {
        WakeKind::Heartbeat => text += " If nothing needs attention, reply HEARTBEAT_OK.",
        _ if wake.quiet => text += " If there is nothing to tell them, reply NO_REPLY.",
        _ => {}
    }
    text + "]"
}

pub(crate) fn request(source: &str, wake: &Wake) -> String {
    wake.outside.iter().fold(wake.text.clone(), |text, material| format!("{text}\n{}", outside(source, material)))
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

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*`_.!:\"'".contains(c)
}

/// Whether a silence token stands at either end of the text, and the text without it.
fn without_silence(text: &str) -> (bool, &str) {
    let rest = SILENCES.iter().find_map(|token| {
        let after = text
            .trim_start_matches(is_decoration)
            .strip_prefix(token)
            .map(|rest| rest.trim_start_matches(is_decoration));
        let before =
            || text.trim_end_matches(is_decoration).strip_suffix(token).map(|rest| rest.trim_end_matches(['*', '`']));
        after.or_else(before)
    });
    (rest.is_some(), rest.unwrap_or(text).trim())
}

pub(crate) fn is_silence(text: &str) -> bool {
    without_silence(text) == (true, "")
}

pub(crate) fn may_become_silence(text: &str) -> bool {
    SILENCES.iter().any(|token| token.starts_with(text.trim_matches(is_decoration)))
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
    fn the_token_counts_at_either_end_and_not_in_the_middle() {
        assert!(is_silence("**HEARTBEAT_OK**."));
        assert_eq!(without_silence("All quiet. HEARTBEAT_OK"), (true, "All quiet."));
        assert_eq!(without_silence("Say HEARTBEAT_OK later"), (false, "Say HEARTBEAT_OK later"));
    }

    #[test]
    fn a_job_cannot_outgrow_the_ceiling_of_the_turn_that_made_it() {
        let list = |tools: &[&str]| Some(tools.iter().map(|tool| tool.to_string()).collect::<Vec<_>>());
        assert_eq!(narrower(list(&["web_*"]), list(&["web_fetch", "exec", "*"])), list(&["web_fetch"]));
        assert_eq!(narrower(list(&["cron"]), None), list(&["cron"]));
    }
}
