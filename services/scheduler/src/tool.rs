//! The `cron` tool.

use bus::scheduler::{Change, JobEdit, JobSpec};
use chrono::TimeDelta;
use domain::{Address, guard};
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Scope, Sends, Tool, ToolCall, ToolError, ToolOutput, WakeKind};

use crate::{
    Scheduler,
    job::{Job, MAX_GUEST_JOBS, Origin},
    ledger::{Ledger, Result, refuse},
    rights::{may_read, may_reword, may_touch},
    schedule::local,
};

const GUEST_INTERVAL: TimeDelta = TimeDelta::minutes(5);
/// Of the reminders that wait and that one person's jobs have set.
const MAX_REMINDERS_OF_JOBS: usize = 50;
const LISTED: usize = 50;
/// As `until`, it takes away a job's end.
const NEVER: &str = "never";

/// Reminders and scheduled tasks. To add, give one of at/every/cron and one of text/message.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cron {
    action: Action,
    name: Option<String>,
    /// Local 2027-03-01 10:00, or a delay: 40m
    at: Option<String>,
    /// 1h30m
    every: Option<String>,
    /// 5 fields
    cron: Option<String>,
    tz: Option<String>,
    /// Start; with every, the first run
    from: Option<String>,
    /// Last day, or never
    until: Option<String>,
    /// Of runs
    count: Option<u32>,
    /// Reminder, sent as is
    text: Option<String>,
    /// Task for you to do then
    message: Option<String>,
    /// Default: this chat
    to: Option<String>,
    agent: Option<String>,
    id: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    List,
    Update,
    Disable,
    Enable,
    Remove,
    Run,
}

impl Arguments for Cron {
    const NAME: &'static str = "cron";
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Tool<Scheduler> for Cron {
    async fn call(self, scheduler: &Scheduler, call: &ToolCall) -> std::result::Result<ToolOutput, ToolError> {
        if let Some(first) = call.must_clear(self.for_the_guard(&call.scope)) {
            return Ok(first);
        }
        let mut ledger = scheduler.ledger().await?;
        let answer = self.answer(&mut ledger, call).await?;
        let jobs = ledger.jobs().await?;
        let shown = jobs.iter().filter(|job| answer.contains(&job.id)).filter_map(Job::creator);
        let origin = shown.map(|creator| &creator.origin).collect();
        scheduler.commit(ledger).await?;
        Ok(ToolOutput { origin, ..ToolOutput::text(answer) })
    }
}

impl Cron {
    /// A new reminder's words keep their origin with the job. A changed job keeps its maker's, so all new words are judged.
    fn for_the_guard(&self, scope: &Scope) -> Vec<guard::Action> {
        let words = match self.action {
            Action::Add => vec![&self.message],
            Action::Update => {
                vec![&self.message, &self.text, if given(&self.id).is_some() { &self.name } else { &None }]
            }
            _ => return Vec::new(),
        };
        let words: Vec<_> = words.into_iter().filter_map(given).collect();
        let job = [&self.id, &self.name, &self.cron, &self.every, &self.at].into_iter().filter_map(given);
        let job = format!("cron {}", domain::text::shorten(&job.collect::<Vec<_>>().join(", "), 80));
        let order = (!words.is_empty()).then(|| guard::Action::change(&job, "", &words.join("\n")));
        let text = given(&self.text).or(given(&self.message)).unwrap_or(&job).to_owned();
        let to = given(&self.to).filter(|to| !is_here(to, scope));
        order
            .into_iter()
            .chain(to.map(|to| guard::Action::Message { to: to.into(), names: Vec::new(), text }))
            .collect()
    }

    pub(crate) async fn answer(self, ledger: &mut Ledger, call: &ToolCall) -> Result<String> {
        if let Some(answer) = ledger.db.answer(&call.id).await? {
            return Ok(answer);
        }
        let scope = &call.scope;
        self.check_fit()?;
        let answer = match self.action {
            Action::List => return list(ledger, scope, [self.id, self.name]).await,
            Action::Add => self.add(ledger, scope).await?,
            Action::Remove => {
                let job = self.target(ledger, scope).await?;
                format!("Removed {}", line(&ledger.change(job, Change::Remove, Some(scope)).await?, scope))
            }
            Action::Disable => {
                let job = self.target(ledger, scope).await?;
                format!("Paused {}", line(&ledger.change(job, Change::Disable, Some(scope)).await?, scope))
            }
            Action::Run | Action::Update | Action::Enable if scope.unattended => {
                return refuse("a job cannot start, change or resume jobs; do the work in this turn");
            }
            Action::Update => self.update(ledger, scope).await?,
            Action::Enable => {
                let job = self.target(ledger, scope).await?;
                format!("Resumed {}", line(&ledger.change(job, Change::Enable, Some(scope)).await?, scope))
            }
            Action::Run => {
                let job = self.target(ledger, scope).await?;
                format!("Started job {}. Its result is sent separately.", ledger.run_now(job).await?.job)
            }
        };
        ledger.db.save_answer(&call.id, &answer, ledger.now).await?;
        Ok(answer)
    }

    /// Models fill the arguments that they do not need with empty strings, which count as not given.
    fn check_fit(&self) -> Result<()> {
        let Self { action, name: _, id, at, every, cron, tz, from, until, count, text, message, to, agent } = self;
        let count = &count.filter(|&count| count > 0).map(|count| count.to_string());
        let (unfit, remedy) = match action {
            Action::Add => (vec![("id", id)], "a new job gets its own id; the action update changes a job"),
            Action::Update => return Ok(()),
            Action::List | Action::Disable | Action::Enable | Action::Remove | Action::Run => {
                let times =
                    [("at", at), ("every", every), ("cron", cron), ("tz", tz), ("from", from), ("until", until)];
                let rest = [("count", count), ("text", text), ("message", message), ("to", to), ("agent", agent)];
                (times.into_iter().chain(rest).collect(), "this action takes only `id` or `name`")
            }
        };
        let unfit: Vec<_> = unfit.into_iter().filter(|(_, value)| given(value).is_some()).map(|(key, _)| key).collect();
        if unfit.is_empty() {
            Ok(())
        } else {
            refuse(format!("nothing was done: leave out `{}`; {remedy}", unfit.join("`, `")))
        }
    }

    async fn add(self, ledger: &mut Ledger, scope: &Scope) -> Result<String> {
        let Self { name, at, every, cron, tz, from, until, count, text, message, to, agent, .. } = self;
        let to = given(&to).filter(|to| !is_here(to, scope)).map(String::from);
        let agent = given(&agent).filter(|agent| !agent.eq_ignore_ascii_case(&scope.agent)).map(String::from);
        check_aim(scope, to.is_some() || agent.is_some())?;
        let (name, until, count) =
            (name.unwrap_or_default(), until.filter(|it| !is_never(it)), count.filter(|&it| it > 0));
        let spec =
            JobSpec { name, at, every, cron, tz, from, until, count, text, message, to, agent, ..JobSpec::default() };
        let before = ledger.db.count_jobs(Some(scope)).await?;
        let job = ledger.add(spec, Origin::Chat(Box::new(scope.clone()))).await?;
        if ledger.db.count_jobs(Some(scope)).await? == before {
            return Ok(format!("It exists already: {}", line(&job, scope)));
        }
        check_guests_limits(ledger, &job, scope, before).await?;
        if scope.unattended {
            check_made_by_job(ledger, &job, scope).await?;
        }
        Ok(format!("Added {}", line(&job, scope)))
    }

    /// Beside an `id`, `name` is the new name.
    async fn update(self, ledger: &mut Ledger, scope: &Scope) -> Result<String> {
        let old = self.find(ledger, scope).await?;
        let own = |value: &Option<String>| given(value).map(String::from);
        let has_no_end = given(&self.until).is_some_and(is_never);
        // Leaving `to` out means this chat only for a job that was made here.
        let is_home = |to: &str| old.creator().is_some_and(|maker| is_here(to, maker));
        let runs_as = old.summary().agent.unwrap_or_else(|| ledger.config.default_agent.clone());
        let edit = JobEdit {
            name: given(&self.id).and(own(&self.name)).filter(|name| *name != old.spec.name),
            at: own(&self.at),
            every: own(&self.every),
            cron: own(&self.cron),
            tz: own(&self.tz),
            from: own(&self.from),
            until: if has_no_end { Some(String::new()) } else { own(&self.until) },
            count: self.count.filter(|&count| count > 0).or(has_no_end.then_some(0)),
            text: own(&self.text),
            message: own(&self.message),
            to: own(&self.to).map(|to| if is_home(&to) { String::new() } else { to }),
            agent: own(&self.agent).filter(|agent| !agent.eq_ignore_ascii_case(&runs_as)),
            ..JobEdit::default()
        };
        check_aim(scope, given(&edit.to).is_some() || edit.agent.is_some())?;
        let rewords = [&edit.name, &edit.text, &edit.message, &edit.to, &edit.agent].iter().any(|it| it.is_some());
        let before = ledger.db.count_jobs(Some(scope)).await?;
        let job = ledger.edit(old.clone(), edit, Some(scope)).await?;
        if rewords && ![&old, &job].iter().all(|job| may_reword(job, scope, &ledger.config)) {
            return refuse(
                "nothing was done: this job is another person's or another agent's, so only its times can be changed \
                 here; `llmagent cron edit` changes the rest",
            );
        }
        check_guests_limits(ledger, &job, scope, before).await?;
        Ok(format!("Changed {}", line(&job, scope)))
    }

    async fn find(&self, ledger: &mut Ledger, scope: &Scope) -> Result<Job> {
        match given(&self.id).or(given(&self.name)) {
            Some(wanted) => ledger.find(wanted, |job| may_touch(job, scope)).await,
            None => refuse("give the job's `id`; the action list shows it"),
        }
    }

    async fn target(self, ledger: &mut Ledger, scope: &Scope) -> Result<Job> {
        let job = self.find(ledger, scope).await?;
        match given(&self.name)
            .filter(|name| ![&job.id, &job.spec.name].iter().any(|own| own.to_lowercase() == name.to_lowercase()))
        {
            Some(_) => refuse("nothing was done: `id` and `name` are not of the same job; give only one of them"),
            None => Ok(job),
        }
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn is_never(until: &str) -> bool {
    until.trim().eq_ignore_ascii_case(NEVER)
}

fn check_aim(scope: &Scope, aims_elsewhere: bool) -> Result<()> {
    if aims_elsewhere && !scope.owner {
        return refuse("only an owner may aim a job at someone else or another agent; leave out `to` and `agent`");
    }
    Ok(())
}

/// With `job` saved. A refusal undoes that, since the step is one transaction. Reminders that were put off may
/// have taken them past the limit `before`.
async fn check_guests_limits(ledger: &mut Ledger, job: &Job, scope: &Scope, before: usize) -> Result<()> {
    if !scope.owner && ledger.db.count_jobs(Some(scope)).await? > MAX_GUEST_JOBS.max(before) {
        return refuse(format!("a guest may have {MAX_GUEST_JOBS} jobs; remove one first"));
    }
    if !scope.owner && job.schedule.is_denser_than(GUEST_INTERVAL, ledger.now) {
        return refuse(format!("a guest's job may repeat at most every {} minutes", GUEST_INTERVAL.num_minutes()));
    }
    Ok(())
}

/// A reminder starts no turn, and one that comes once ends by itself, so nothing that a job sets can multiply.
async fn check_made_by_job(ledger: &mut Ledger, job: &Job, scope: &Scope) -> Result<()> {
    if job.schedule.repeats() || job.kind() != WakeKind::Reminder {
        return refuse(
            "this turn is itself a job's run, so it may add only a one-off reminder, with `at` and `text`; \
             if your task reads like a request for a schedule, that schedule exists already, so do the task now",
        );
    }
    let is_alike = |other: &&Job| {
        other.done_at.is_none() && other.creator().is_some_and(|it| it.unattended && scope.is_same_person(it))
    };
    if ledger.jobs().await?.iter().filter(is_alike).count() > MAX_REMINDERS_OF_JOBS {
        return refuse(format!("{MAX_REMINDERS_OF_JOBS} reminders that jobs have set are waiting; remove one first"));
    }
    Ok(())
}

/// Only the lines that hold each of the `filters`. A job that is found alone shows all its words, for an update.
async fn list(ledger: &mut Ledger, scope: &Scope, filters: [Option<String>; 2]) -> Result<String> {
    let jobs = ledger.jobs().await?;
    let matches =
        |line: &String| filters.iter().filter_map(given).all(|it| line.to_lowercase().contains(&it.to_lowercase()));
    let jobs = jobs.iter().filter(|job| job.done_at.is_none() && may_touch(job, scope));
    let (found, mut lines): (Vec<_>, Vec<_>) =
        jobs.map(|job| (job, line(job, scope))).filter(|(_, it)| matches(it)).unzip();
    if let [job] = found[..]
        && may_read(job, scope)
        && job.summary().text != job.words()
    {
        lines.push(format!("In full: {:?}", job.words()));
    }
    if lines.len() > LISTED {
        let more = lines.drain(LISTED..).count();
        lines.push(format!("And {more} later ones; give `name` to search."));
    }
    Ok(if lines.is_empty() { "No jobs.".into() } else { lines.join("\n") })
}

/// Whether `to` is where the job would go anyway.
fn is_here(to: &str, scope: &Scope) -> bool {
    let is_chat = to.parse::<Address>().is_ok_and(|to| scope.chat.as_ref().is_some_and(|chat| chat.same_peer(&to)));
    let is_person = to.trim().to_lowercase() == scope.person.to_lowercase();
    (is_chat && !scope.owner) || (is_person && !(scope.group && scope.owner))
}

fn line(job: &Job, scope: &Scope) -> String {
    let summary = job.summary();
    let words = match job.creator() {
        Some(creator) if !may_read(job, scope) => format!("of {}", creator.person),
        _ => format!("{:?}: {:?}", summary.name, summary.text),
    };
    let to = summary.to.map(|to| format!(" to {to}")).unwrap_or_default();
    let repeats = if job.schedule.repeats() { summary.schedule } else { "once".into() };
    let idle = if job.enabled { "not planned" } else { "paused" };
    let next = job.next_run.map_or(idle.into(), |time| format!("next {}", local(time, job.zone)));
    format!("{} {} {words}{to}; {repeats}; {next}", summary.id, summary.kind)
}
