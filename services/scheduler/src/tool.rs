//! The `cron` tool, and who may see and change which job through it.

use bus::scheduler::{Change, JobSpec};
use chrono::TimeDelta;
use domain::{Address, text::shorten};
use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Effect, Scope, Tool, ToolCall, ToolError, ToolOutput};

use crate::{
    Scheduler,
    job::{Job, Origin},
    ledger::{Ledger, Result, refuse},
    schedule::local,
};

const MAX_GUEST_JOBS: usize = 20;
const GUEST_INTERVAL: TimeDelta = TimeDelta::minutes(5);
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
        let answer = match self.action {
            Action::List => return list(ledger, scope, self.name.as_deref().unwrap_or_default()).await,
            Action::Add => self.add(ledger, scope).await?,
            Action::Remove => {
                let job = self.target(ledger, scope).await?;
                format!("Removed {}", line(&ledger.change(job, Change::Remove).await?, scope))
            }
            Action::Run => {
                let job = self.target(ledger, scope).await?;
                format!("Started job {}. Its result is sent separately.", ledger.run_now(job).await?.job)
            }
        };
        ledger.db.save_answer(&call.id, &answer, ledger.now).await?;
        Ok(answer)
    }

    async fn add(self, ledger: &mut Ledger, scope: &Scope) -> Result<String> {
        let Self { name, at, every, cron, tz, text, message, to, agent, .. } = self;
        let given = |value: Option<String>| value.filter(|value| !value.trim().is_empty());
        let text = given(text);
        let message = given(message);
        let name = shorten(&given(name).or_else(|| text.clone()).or_else(|| message.clone()).unwrap_or_default(), 60);
        let to = given(to).filter(|to| !is_here(to, scope));
        let agent = given(agent).filter(|agent| !agent.trim().eq_ignore_ascii_case(&scope.agent));
        if !scope.owner {
            if to.is_some() || agent.is_some() {
                return refuse(
                    "only an owner may aim a job at someone else or another agent; leave out `to` and `agent`",
                );
            }
            if ledger.db.count_jobs(Some(scope.filed_under())).await? >= MAX_GUEST_JOBS {
                return refuse(format!("a guest may have {MAX_GUEST_JOBS} jobs; remove one first"));
            }
        }
        let spec = JobSpec { name, at, every, cron, tz, text, message, to, agent, ..JobSpec::default() };
        let job = ledger.add(spec, Origin::Chat(Box::new(scope.clone()))).await?;
        if !scope.owner && job.schedule.is_denser_than(GUEST_INTERVAL, ledger.now) {
            return refuse(format!("a guest's job may repeat at most every {} minutes", GUEST_INTERVAL.num_minutes()));
        }
        Ok(format!("Added {}", line(&job, scope)))
    }

    async fn target(self, ledger: &mut Ledger, scope: &Scope) -> Result<Job> {
        let Some(wanted) = self.id.filter(|id| !id.trim().is_empty()).or(self.name) else {
            return refuse("give the job's `id`; the action list shows it");
        };
        ledger.find(&wanted, |job| may_touch(job, scope)).await
    }
}

async fn list(ledger: &mut Ledger, scope: &Scope, filter: &str) -> Result<String> {
    let jobs = ledger.jobs().await?;
    let filter = filter.trim().to_lowercase();
    let jobs = jobs.iter().filter(|job| job.done_at.is_none() && may_touch(job, scope));
    let mut lines: Vec<_> =
        jobs.map(|job| line(job, scope)).filter(|line| line.to_lowercase().contains(&filter)).collect();
    if lines.len() > LISTED {
        let more = lines.drain(LISTED..).count();
        lines.push(format!("And {more} later ones; give `name` to search."));
    }
    Ok(if lines.is_empty() { "No jobs.".into() } else { lines.join("\n") })
}

fn may_touch(job: &Job, scope: &Scope) -> bool {
    let creator = job.creator();
    let made_here = creator.is_some_and(|creator| creator.group && creator.conversation == scope.conversation);
    let own =
        creator.is_some_and(|creator| creator.filed_under() == scope.filed_under() && creator.agent == scope.agent);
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
        Some(creator) if creator.filed_under() != scope.filed_under() && !creator.group => {
            format!("of {}", creator.person)
        }
        _ => format!("{:?}: {:?}", summary.name, summary.text),
    };
    let to = summary.to.map(|to| format!(" to {to}")).unwrap_or_default();
    let repeats = if job.schedule.repeats() { summary.schedule } else { "once".into() };
    let next = job.next_run.map_or("not planned".into(), |time| format!("next {}", local(time, job.zone)));
    format!("{} {} {words}{to}; {repeats}; {next}", summary.id, summary.kind)
}
