//! A job: what its author asked for, checked, and how far it has got.

use bus::{
    scheduler::{JobSpec, JobSummary},
    slices::{self, Heartbeat},
};
use chrono::TimeDelta;
use domain::{Address, Time, Zone, inbound::RunResult, text::shorten};
use serde::{Deserialize, Serialize};
use service::{Scope, Wake, WakeKind};

use crate::schedule::{self, Schedule};

pub(crate) const MAX_JOBS: usize = 10_000;
pub(crate) const MAX_GUEST_JOBS: usize = 20;
const MAX_NAME_CHARS: usize = 100;
const MAX_TEXT_BYTES: usize = 32 << 10;
const MAX_TOOLS: usize = 200;
const ALERTS_REMEMBERED: usize = 5;
/// After this, a heartbeat may tell of a trouble that lasts once more.
const ALERTS_REMEMBERED_FOR: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    File,
    Heartbeat { suppress_ok: bool },
    Terminal,
    Chat(Box<Scope>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Job {
    pub(crate) id: String,
    pub(crate) origin: Origin,
    pub(crate) spec: JobSpec,
    /// Its entry in `jobs.yaml` when it was edited. The edits hold for as long as the entry stays so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) edited_from: Option<JobSpec>,
    /// The key of the person whom `spec.to` names. A name can pass to somebody else, and this cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reader: Option<String>,
    pub(crate) schedule: Schedule,
    pub(crate) zone: Zone,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<Time>,
    /// The runs that its schedule has started since `spec.count` was set.
    #[serde(default)]
    pub(crate) counted: u32,
    /// What its latest runs came to, the oldest first, each with its run's id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) results: Vec<(String, RunResult)>,
    pub(crate) enabled: bool,
    pub(crate) next_run: Option<Time>,
    /// When `next_run` was worked out. If that is in the future, the clock has been set back.
    pub(crate) planned_at: Time,
    /// When its last time was used.
    pub(crate) done_at: Option<Time>,
    /// When it left its file. An editor may empty a file for a moment, so its state is kept.
    pub(crate) removed_at: Option<Time>,
    /// What `next_run` was at that moment.
    pub(crate) kept_plan: Option<Time>,
    /// When its runs are stopped, if its file is still empty then.
    #[serde(default)]
    pub(crate) stop_at: Option<Time>,
    /// Keeps the ids of its runs apart when a clock shows the same time twice.
    pub(crate) runs: u64,
    pub(crate) failures: u32,
}

impl Job {
    /// The error names the key that is wrong, and what to write instead.
    pub(crate) fn new(
        id: String,
        origin: Origin,
        spec: JobSpec,
        config: &slices::Scheduler,
        now: Time,
    ) -> Result<Self, String> {
        let spec = checked(tidied(spec), config)?;
        let zone = match &spec.tz {
            Some(name) => name
                .parse()
                .map_err(|_| format!("`tz` {} is not an IANA zone, such as Europe/Moscow", shorten(name, 40)))?,
            None => home_zone(config),
        };
        let schedule = Schedule::of(&spec, zone, now)?;
        let until = schedule::end_of(&spec, zone, now)?;
        let mut job = Self { until, ..Self::starting(id, origin, spec, schedule, zone, now) };
        job.plan(job.next_run, now);
        Ok(job)
    }

    pub(crate) fn heartbeat(beat: &Heartbeat, config: &slices::Scheduler, now: Time) -> Self {
        let id = format!("heartbeat-{}", beat.agent);
        let spec = JobSpec {
            name: id.clone(),
            message: Some(beat.prompt.clone().unwrap_or_default()),
            to: beat.to.clone(),
            agent: Some(beat.agent.clone()),
            model: beat.model.clone(),
            ..JobSpec::default()
        };
        let seconds = beat.every.as_secs().clamp(1, u32::MAX.into()).cast_signed();
        let schedule = Schedule::Every { seconds, hours: beat.active_hours.clone(), from: None };
        Self::starting(id, Origin::Heartbeat { suppress_ok: beat.suppress_ok }, spec, schedule, home_zone(config), now)
    }

    fn starting(id: String, origin: Origin, spec: JobSpec, schedule: Schedule, zone: Zone, now: Time) -> Self {
        let enabled = !spec.disabled;
        Self {
            next_run: schedule.first(now).filter(|_| enabled),
            id,
            origin,
            spec,
            edited_from: None,
            until: None,
            counted: 0,
            results: Vec::new(),
            reader: None,
            schedule,
            zone,
            enabled,
            planned_at: now,
            done_at: None,
            removed_at: None,
            kept_plan: None,
            stop_at: None,
            runs: 0,
            failures: 0,
        }
    }

    /// Keeps `to` on the same person through renames. What a file says is meant as it stands. Returns whether it changed.
    pub(crate) fn follow_reader(&mut self, config: &slices::Scheduler) -> bool {
        let Some(to) = self.spec.to.clone().filter(|_| self.file().is_none()) else { return false };
        let is_meant = |(key, name): &(&String, &String)| self.reader.as_ref().map_or(**name == to, |own| own == *key);
        let Some((key, name)) = config.people.iter().find(is_meant) else { return false };
        self.spec.to = Some(name.clone());
        self.reader.replace(key.clone()).is_none() || *name != to
    }

    /// A time past the job's `until` or `count` ends it.
    pub(crate) fn plan(&mut self, next_run: Option<Time>, now: Time) {
        self.next_run = next_run.filter(|_| self.enabled && self.done_at.is_none() && self.removed_at.is_none());
        self.planned_at = now;
        if self.next_run.is_some_and(|next| self.until.is_some_and(|until| next > until) || self.runs_left() == Some(0))
        {
            (self.next_run, self.done_at) = (None, Some(now));
        }
    }

    pub(crate) fn goes_on(&self) -> bool {
        self.schedule.repeats() && self.done_at.is_none()
    }

    fn runs_left(&self) -> Option<u32> {
        self.spec.count.map(|count| count.saturating_sub(self.counted))
    }

    /// A job with no zone of its own is in the config's. Returns whether that has changed.
    pub(crate) fn follow_home_zone(&mut self, config: &slices::Scheduler) -> bool {
        let has_moved = self.spec.tz.is_none() && self.zone != home_zone(config);
        if has_moved {
            self.zone = home_zone(config);
            self.schedule.move_to(self.zone);
        }
        has_moved
    }

    /// Keeps what it last told its reader, and the latest remark since. A heartbeat keeps several alerts.
    pub(crate) fn remember(&mut self, run: &str, result: RunResult) {
        let kept = if self.kind() == WakeKind::Heartbeat { ALERTS_REMEMBERED } else { 1 };
        self.results.retain(|(_, earlier)| earlier.was_sent);
        self.results.drain(..(self.results.len() + usize::from(result.was_sent)).saturating_sub(kept));
        self.results.push((run.into(), result));
    }

    pub(crate) fn forget_old_alerts(&mut self, now: Time) {
        if self.kind() == WakeKind::Heartbeat {
            self.results.retain(|(_, result)| now - result.at < ALERTS_REMEMBERED_FOR);
        }
    }

    /// False for a row whose damage still parses, and would break the arithmetic of its schedule.
    pub(crate) fn is_sound(&self) -> bool {
        match self.schedule {
            Schedule::Every { seconds, .. } => (1..=u32::MAX.into()).contains(&seconds),
            Schedule::Days { days, .. } => days > 0,
            Schedule::Cron { .. } | Schedule::At { .. } => true,
        }
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.spec.name.to_lowercase() == name.to_lowercase()
    }

    pub(crate) fn is_due(&self, now: Time) -> bool {
        self.next_run.is_some_and(|due| due <= now)
    }

    pub(crate) fn creator(&self) -> Option<&Scope> {
        match &self.origin {
            Origin::Chat(scope) => Some(scope),
            _ => None,
        }
    }

    /// The file that declares it, if one does.
    pub(crate) fn file(&self) -> Option<&'static str> {
        match self.origin {
            Origin::File => Some("jobs.yaml"),
            Origin::Heartbeat { .. } => Some("config.yaml"),
            Origin::Terminal | Origin::Chat(_) => None,
        }
    }

    pub(crate) fn kind(&self) -> WakeKind {
        match self.origin {
            Origin::Heartbeat { .. } => WakeKind::Heartbeat,
            _ if self.spec.text.is_some() => WakeKind::Reminder,
            _ => WakeKind::Turn,
        }
    }

    pub(crate) fn words(&self) -> &str {
        self.spec.text.as_deref().or(self.spec.message.as_deref()).unwrap_or_default()
    }

    pub(crate) fn wake(&self, id: String, was_due: Option<Time>) -> Wake {
        Wake {
            id,
            name: self.spec.name.clone(),
            job: Some(self.id.clone()),
            kind: self.kind(),
            text: self.words().into(),
            agent: self.spec.agent.clone(),
            to: self.spec.to.clone(),
            creator: self.creator().cloned(),
            tools: self.spec.tools.clone(),
            model: self.spec.model.clone(),
            quiet: self.origin == Origin::Heartbeat { suppress_ok: true },
            silent: self.spec.silent,
            was_due,
            earlier: self.results.iter().map(|(_, result)| result.clone()).collect(),
            ..Wake::default()
        }
    }

    pub(crate) fn summary(&self) -> JobSummary {
        let kind = match self.kind() {
            WakeKind::Heartbeat => "heartbeat",
            WakeKind::Turn => "turn",
            WakeKind::Reminder | WakeKind::Alert | WakeKind::Stop => "reminder",
        };
        let mut schedule = self.schedule.describe(self.zone);
        schedule.extend(self.until.map(|until| format!(" until {}", schedule::short(until, self.zone))));
        schedule.extend(
            self.runs_left().zip(self.spec.count).map(|(left, count)| format!(", {left} of {count} runs left")),
        );
        JobSummary {
            id: self.id.clone(),
            name: self.spec.name.clone(),
            schedule,
            edited: self.edited_from.is_some(),
            enabled: self.enabled,
            next_run: self.next_run,
            timezone: self.zone.to_string(),
            kind: kind.into(),
            text: shorten(self.words(), 100),
            source: self.creator().map_or(self.file().unwrap_or("cli"), |scope| &scope.person).into(),
            to: self.spec.to.clone(),
            agent: self.spec.agent.clone().or_else(|| self.creator().map(|scope| scope.agent.clone())),
            failures: self.failures,
        }
    }
}

fn home_zone(config: &slices::Scheduler) -> Zone {
    config.timezone.parse().unwrap_or(Zone::UTC)
}

/// Models fill the arguments that they do not need with empty strings.
fn tidied(mut spec: JobSpec) -> JobSpec {
    let JobSpec { name, cron, every, at, tz, from, until, message, text, to, agent, model, .. } = &mut spec;
    *name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    for field in [cron, every, at, tz, from, until, message, text, to, agent, model] {
        *field = field.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(Into::into);
    }
    spec
}

fn checked(mut spec: JobSpec, config: &slices::Scheduler) -> Result<JobSpec, String> {
    let words = match (&spec.text, &spec.message) {
        (Some(_), None) if spec.model.is_some() || spec.tools.is_some() || spec.silent => {
            return Err("a `text` reminder calls no model, so `model`, `tools` and `silent` need a `message`".into());
        }
        (Some(words), None) | (None, Some(words)) => words,
        _ => return Err("give exactly one of `text` (a reminder) and `message` (a prompt for the agent)".into()),
    };
    if words.len() > MAX_TEXT_BYTES {
        return Err(format!("its words take more than {} KiB; put them in a file and name that", MAX_TEXT_BYTES >> 10));
    }
    if !(1..=MAX_NAME_CHARS).contains(&spec.name.chars().count()) || spec.name.contains(char::is_control) {
        return Err(format!("`name` must have 1 to {MAX_NAME_CHARS} printable characters"));
    }
    if spec.count == Some(0) {
        return Err("`count` must be 1 or more; leave it out for no end".into());
    }
    let tools = spec.tools.as_deref().unwrap_or_default();
    if tools.len() > MAX_TOOLS || tools.iter().chain(&spec.model).any(|name| name.len() > 200) {
        return Err(format!("`model` and `tools` take at most {MAX_TOOLS} names of 200 bytes"));
    }
    if let Some(agent) = &spec.agent {
        let unknown = || format!("`agent` {} is none of: {}", shorten(agent, 40), config.agents.join(", "));
        spec.agent = Some(spelled(agent, &config.agents).ok_or_else(unknown)?);
    }
    if let Some(to) = &spec.to {
        let address = || to.parse::<Address>().ok().map(String::from);
        let unknown = || format!("`to` {} is neither a contact nor an address such as telegram:1001", shorten(to, 40));
        spec.to = Some(spelled(to, &config.contacts).or_else(address).ok_or_else(unknown)?);
    }
    Ok(spec)
}

fn spelled(name: &str, known: &[String]) -> Option<String> {
    known.iter().find(|known| known.to_lowercase() == name.to_lowercase()).cloned()
}
