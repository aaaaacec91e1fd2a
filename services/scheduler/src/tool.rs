//! The `cron` tool, and who may see and change which job through it.

use bus::scheduler::{Change, JobSpec};
use chrono::TimeDelta;
use domain::{Address, text::shorten};
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Effect, Scope, Tool, ToolCall, ToolError, ToolOutput, WakeKind};

use crate::{
    Scheduler,
    job::{Job, Origin},
    ledger::{Ledger, Result, refuse},
    schedule::local,
};

const MAX_GUEST_JOBS: usize = 20;
const GUEST_INTERVAL: TimeDelta = TimeDelta::minutes(5);
/// Of the reminders that wait and that one person's jobs have set.
const MAX_REMINDERS_OF_JOBS: usize = 50;
const LISTED: usize = 50;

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
    Remove,
    Run,
}

impl Arguments for Cron {
    const NAME: &'static str = "cron";
    const EFFECT: Effect = Effect::Idempotent;
}

impl Tool<Scheduler> for Cron {
    async fn call(self, scheduler: &Scheduler, call: &ToolCall) -> std::result::Result<ToolOutput, ToolError> {
        let mut ledger = scheduler.ledger().await?;
        let answer = self.answer(&mut ledger, call).await?;
        scheduler.commit(ledger).await?;
        Ok(ToolOutput::text(answer))
    }
}

impl Cron {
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
            Action::Run if scope.unattended => return refuse("a job cannot start jobs; do the work in this turn"),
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
        let Self { action, name: _, id, at, every, cron, tz, text, message, to, agent } = self;
        let (unfit, remedy) = match action {
            Action::Add => (vec![("id", id)], "a new job gets its own id; to change a job, remove it and add another"),
            Action::List | Action::Remove | Action::Run => {
                let of_a_new_job = [("at", at), ("every", every), ("cron", cron), ("tz", tz), ("text", text)];
                let unfit = of_a_new_job.into_iter().chain([("message", message), ("to", to), ("agent", agent)]);
                (unfit.collect(), "this action takes only `id` or `name`")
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
        let Self { name, at, every, cron, tz, text, message, to, agent, .. } = self;
        let words = given(&text).or(given(&message)).unwrap_or_default();
        let name = given(&name).map_or_else(|| shorten(words, 60), Into::into);
        let to = given(&to).filter(|to| !is_here(to, scope)).map(String::from);
        let agent = given(&agent).filter(|agent| !agent.eq_ignore_ascii_case(&scope.agent)).map(String::from);
        if !scope.owner {
            if to.is_some() || agent.is_some() {
                return refuse(
                    "only an owner may aim a job at someone else or another agent; leave out `to` and `agent`",
                );
            }
            if ledger.db.count_jobs(Some(scope)).await? >= MAX_GUEST_JOBS {
                return refuse(format!("a guest may have {MAX_GUEST_JOBS} jobs; remove one first"));
            }
        }
        let spec = JobSpec { name, at, every, cron, tz, text, message, to, agent, ..JobSpec::default() };
        let job = ledger.add(spec, Origin::Chat(Box::new(scope.clone()))).await?;
        if !scope.owner && job.schedule.is_denser_than(GUEST_INTERVAL, ledger.now) {
            return refuse(format!("a guest's job may repeat at most every {} minutes", GUEST_INTERVAL.num_minutes()));
        }
        if scope.unattended {
            check_made_by_job(ledger, &job, scope).await?;
        }
        Ok(format!("Added {}", line(&job, scope)))
    }

    async fn target(self, ledger: &mut Ledger, scope: &Scope) -> Result<Job> {
        let Some(wanted) = given(&self.id).or(given(&self.name)) else {
            return refuse("give the job's `id`; the action list shows it");
        };
        let job = ledger.find(wanted, |job| may_touch(job, scope)).await?;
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

/// Only the lines that hold each of the `filters`.
async fn list(ledger: &mut Ledger, scope: &Scope, filters: [Option<String>; 2]) -> Result<String> {
    let jobs = ledger.jobs().await?;
    let matches =
        |line: &String| filters.iter().filter_map(given).all(|it| line.to_lowercase().contains(&it.to_lowercase()));
    let jobs = jobs.iter().filter(|job| job.done_at.is_none() && may_touch(job, scope));
    let mut lines: Vec<_> = jobs.map(|job| line(job, scope)).filter(matches).collect();
    if lines.len() > LISTED {
        let more = lines.drain(LISTED..).count();
        lines.push(format!("And {more} later ones; give `name` to search."));
    }
    Ok(if lines.is_empty() { "No jobs.".into() } else { lines.join("\n") })
}

fn may_touch(job: &Job, scope: &Scope) -> bool {
    let creator = job.creator();
    let made_here = creator.is_some_and(|creator| creator.group && creator.conversation == scope.conversation);
    let own = creator.is_some_and(|creator| scope.is_same_person(creator) && creator.agent == scope.agent);
    // A turn with few tools must not reach more by running a job that has them.
    let within_ceiling = scope.ceiling.is_none() || creator.is_some_and(|creator| creator.ceiling == scope.ceiling);
    (made_here || !scope.group) && (own || scope.owner) && within_ceiling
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
        Some(creator) if !scope.is_same_person(creator) && !creator.group => {
            format!("of {}", creator.person)
        }
        _ => format!("{:?}: {:?}", summary.name, summary.text),
    };
    let to = summary.to.map(|to| format!(" to {to}")).unwrap_or_default();
    let repeats = if job.schedule.repeats() { summary.schedule } else { "once".into() };
    let next = job.next_run.map_or("not planned".into(), |time| format!("next {}", local(time, job.zone)));
    format!("{} {} {words}{to}; {repeats}; {next}", summary.id, summary.kind)
}
