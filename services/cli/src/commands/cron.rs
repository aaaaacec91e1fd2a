//! `llmagent cron`

use std::time::{Duration, Instant};

use anyhow::Context;
use bus::{
    names::SCHEDULER,
    scheduler::{
        AddJob, Change, ChangeJob, EditJob, JobEdit, JobSpec, JobSummary, ListJobs, ListRuns, Run, RunJob, RunOutcome,
    },
};
use config::Home;
use domain::{
    Time, Zone,
    address::TERMINAL,
    admin::{
        GetCan, GetStatus,
        replies::{Can, Status, ToolRight},
    },
    policy::Subject,
    text::shorten,
};

use crate::{
    output::{self, Failed, Format},
    stack::Stack,
    supervisor,
};

const DELIVERY_AWAITED: chrono::TimeDelta = chrono::TimeDelta::seconds(15);

/// Reminders and scheduled turns
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent cron add --name pills --cron '0 9 * * *' --text 'Take the pills'")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a job
    #[command(after_help = "Examples:\n  llmagent cron add --name oven --at 40m --text 'Turn off the oven'\n  \
        llmagent cron add --name digest --cron '30 8 * * 1-5' --message 'Summarise the news on Rust'\n  \
        llmagent cron add --name bins --every 14d --from '2027-03-03 19:00' --text 'Put out the bins'")]
    Add(Box<Add>),
    /// Change a job. An empty value, or --count 0, takes that setting away
    #[command(after_help = "Examples:\n  llmagent cron edit digest --cron '0 9 * * 1-5'\n  \
        llmagent cron edit pills --until ''")]
    Edit(Box<Edit>),
    /// List the jobs, the soonest first
    #[command(after_help = "Example:\n  llmagent cron list --json | jq '.[] | {name, nextRun}'")]
    List {
        /// Also the jobs that are over
        #[arg(long)]
        all: bool,
    },
    /// Run a job now, whatever its schedule, and wait for the end
    #[command(after_help = "Example:\n  llmagent cron run digest")]
    Run {
        /// An id or a name
        job: String,
        /// Return once the run has started
        #[arg(long)]
        no_wait: bool,
    },
    /// Show past runs, the newest first
    #[command(after_help = "Example:\n  llmagent cron runs digest --limit 5")]
    Runs {
        /// An id or a name. Default: every job
        job: Option<String>,
        /// How many
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=5000))]
        limit: u32,
    },
    /// Let a job run again, and end its backoff
    #[command(after_help = "Example:\n  llmagent cron enable digest")]
    Enable(Target),
    /// Keep a job without running it
    #[command(after_help = "Example:\n  llmagent cron disable digest")]
    Disable(Target),
    /// Remove a job
    #[command(alias = "rm", after_help = "Example:\n  llmagent cron remove digest")]
    Remove(Target),
}

#[derive(clap::Args)]
struct Target {
    /// An id or a name
    job: String,
}

#[derive(clap::Args)]
#[command(mut_group("when", |group| group.required(true)), mut_group("what", |group| group.required(true)))]
struct Add {
    /// What to call it
    #[arg(long)]
    name: String,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
struct Edit {
    /// An id or a name
    job: String,
    /// A new name
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("when"), group = clap::ArgGroup::new("what"))]
struct Flags {
    /// Five crontab fields: minute, hour, day, month, weekday
    #[arg(long, group = "when", value_name = "EXPR")]
    cron: Option<String>,
    /// An interval, such as 30m or 1h30m
    #[arg(long, group = "when", value_name = "DURATION")]
    every: Option<String>,
    /// One time, such as '2027-03-01 10:00', 10:00 or 'tomorrow 10:00', or a delay such as 40m
    #[arg(long, group = "when", value_name = "TIME")]
    at: Option<String>,
    /// When a repeating job begins: a time or a day. With --every, its first run
    #[arg(long, value_name = "TIME", conflicts_with = "at")]
    from: Option<String>,
    /// When it ends: a time, its last day, or a delay such as 7d
    #[arg(long, value_name = "TIME", conflicts_with = "at")]
    until: Option<String>,
    /// It ends after so many runs
    #[arg(long, value_name = "N", conflicts_with = "at")]
    count: Option<u32>,
    /// The zone of its times. Default: the config's
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// A prompt for the agent, whose answer is sent
    #[arg(long, group = "what", value_name = "PROMPT", allow_hyphen_values = true)]
    message: Option<String>,
    /// A reminder, sent with no model
    #[arg(long, group = "what", value_name = "REMINDER", allow_hyphen_values = true)]
    text: Option<String>,
    /// A contact or an address. Default: the first owner
    #[arg(long, value_name = "WHO")]
    to: Option<String>,
    /// Default: the default agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The turn's model
    #[arg(long, conflicts_with = "text")]
    model: Option<String>,
    /// The only tools of the turn
    #[arg(long, value_delimiter = ',', value_name = "TOOL,...", conflicts_with = "text")]
    tools: Option<Vec<String>>,
    /// Send the turn's answer to nobody
    #[arg(long, conflicts_with = "text", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    silent: Option<bool>,
    /// Keep it without letting it run
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    disabled: Option<bool>,
}

impl Flags {
    fn into_edit(self, name: Option<String>) -> JobEdit {
        let Self { cron, every, at, from, until, count, tz, message, text, to, agent, model, tools, silent, disabled } =
            self;
        let tools = tools.map(|tools| tools.iter().flat_map(|tool| tool.split_whitespace()).map(Into::into).collect());
        JobEdit {
            name,
            cron,
            every,
            at,
            tz,
            from,
            until,
            count,
            message,
            text,
            to,
            agent,
            model,
            tools,
            silent,
            disabled,
        }
    }
}

pub(crate) async fn run(Args { action, format }: Args, home: &Home) -> anyhow::Result<()> {
    let stack = Stack::reach(home, &[SCHEDULER]).await?;
    let change = async |Target { job }, change, done| {
        let job = stack.request(SCHEDULER, &ChangeJob { job, change }).await?;
        format.show(&job, || changed(done, &job))
    };
    match action {
        Action::Add(add) => self::add(&stack, *add, format, home).await,
        Action::Edit(edit) => {
            let Edit { job, name, flags } = *edit;
            let edit = flags.into_edit(name);
            let tools = edit.tools.clone();
            let job = stack.request(SCHEDULER, &EditJob { job, edit }).await?;
            format.show(&job, || changed("Changed", &job))?;
            if job.edited {
                output::remark("jobs.yaml is not rewritten. This change holds until you change the job's entry there.");
            }
            warn_of_absent(tools, job, home).await;
            Ok(())
        }
        Action::List { all } => {
            let listing = stack.request(SCHEDULER, &ListJobs { all, limit: None }).await?;
            format.show(&listing.jobs, || jobs_table(&listing.jobs))?;
            listing.problem.iter().for_each(|problem| output::remark(format!("warning: not applied: {problem}")));
            Ok(())
        }
        Action::Run { job, no_wait } => run_now(home, job, no_wait, format).await,
        Action::Runs { job, limit } => {
            let runs = stack.request(SCHEDULER, &ListRuns { job, limit: Some(limit) }).await?;
            let zone = supervisor::load_config(home).map_or(Zone::UTC, |config| config.settings.timezone);
            format.show(&runs, || runs_table(&runs, zone))
        }
        Action::Enable(target) => change(target, Change::Enable, "Enabled").await,
        Action::Disable(target) => change(target, Change::Disable, "Disabled").await,
        Action::Remove(target) => change(target, Change::Remove, "Removed").await,
    }
}

fn jobs_table(jobs: &[JobSummary]) -> String {
    if jobs.is_empty() {
        return "No jobs. Add one with `llmagent cron add`, or in jobs.yaml.".into();
    }
    let rows = jobs.iter().map(|job| {
        let failing = if job.failures > 0 { format!(" ({} failed)", job.failures) } else { String::new() };
        let to = job.to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default();
        let kind = if job.kind == "turn" { "prompt" } else { &job.kind };
        let does = format!("{kind}{to}: {}", shorten(&job.text, 40));
        let source = if job.edited { format!("{}, edited", job.source) } else { job.source.clone() };
        [job.id.clone(), job.name.clone(), job.schedule.clone(), next_run(job) + &failing, source, does]
    });
    output::table(["ID", "JOB", "SCHEDULE", "NEXT RUN", "FROM", "DOES"], rows)
}

async fn add(stack: &Stack, add: Add, format: Format, home: &Home) -> anyhow::Result<()> {
    let JobEdit {
        cron,
        every,
        at,
        tz,
        from,
        until,
        count,
        message,
        text,
        to,
        agent,
        model,
        tools,
        silent,
        disabled,
        ..
    } = add.flags.into_edit(None);
    let (name, silent, disabled) = (add.name, silent == Some(true), disabled == Some(true));
    let job = JobSpec {
        name,
        cron,
        every,
        at,
        tz,
        from,
        until,
        count,
        message,
        text,
        to,
        agent,
        model,
        tools: tools.clone(),
        silent,
        disabled,
    };
    let job = stack.request(SCHEDULER, &AddJob { job }).await?;
    format.show(&job, || changed("Added", &job))?;
    if stack.overview().await.is_some_and(|overview| overview.private) {
        output::remark("Jobs fire only while llmagent runs: start it with `llmagent up`.");
    }
    warn_of_absent(tools, job, home).await;
    Ok(())
}

/// Only a warning, since the job is saved, and a part may be turned on before it runs.
async fn warn_of_absent(tools: Option<Vec<String>>, job: JobSummary, home: &Home) {
    let Some(tools) = tools.filter(|tools| !tools.is_empty()) else { return };
    let can = match what_an_owner_can(job.agent, home).await {
        Ok(can) => can,
        Err(error) => return output::remark(format!("warning: the job's tools were not checked: {error:#}")),
    };
    let is_meant = |entry: &str, tool: &ToolRight| {
        Subject { plugin: tool.service.is_some(), ..Subject::named(&tool.name) }.is_meant_by(entry)
    };
    for entry in tools.iter().filter(|entry| !can.tools.iter().any(|tool| is_meant(entry, tool))) {
        let remedy = format!("check its name in `llmagent can --agent {}`, or turn on its part", can.agent);
        output::remark(format!("warning: the job will run without `{entry}`, which its agent lacks; {remedy}"));
    }
}

/// The terminal's user need not be one.
async fn what_an_owner_can(agent: Option<String>, home: &Home) -> anyhow::Result<Can> {
    let sender = supervisor::load_config(home)?.settings.owners.first().cloned();
    Ok(Stack::reach_with_tools(home).await?.ask_core(&GetCan { agent, sender }).await?.data)
}

async fn run_now(home: &Home, job: String, no_wait: bool, format: Format) -> anyhow::Result<()> {
    let stack = Stack::reach_with_tools(home).await?;
    let mut run = stack.request(SCHEDULER, &RunJob { job }).await?;
    let started = Instant::now();
    let history = ListRuns { job: Some(run.job.clone()), limit: Some(10) };
    while !no_wait && (run.outcome == RunOutcome::Running || may_yet_fail(&stack, &run).await?) {
        tokio::time::sleep((Duration::from_millis(10) + started.elapsed() / 20).min(Duration::from_secs(1))).await;
        let mut runs = stack.request(SCHEDULER, &history).await?.into_iter();
        run = runs.find(|each| each.id == run.id).context("the run has left the history; see `llmagent cron runs`")?;
    }
    format.show(&run, || format!("{}: {}", run.name, outcome(&run)))?;
    if run.outcome == RunOutcome::Sent {
        for queue in stack.ask_core(&GetStatus {}).await?.data.outbox {
            let Some(problem) = queue.problem else { continue };
            output::remark(format!("warning: {} waiting for {}: {problem}", queue.waiting, queue.channel));
        }
    }
    match run.outcome {
        RunOutcome::Running | RunOutcome::Sent | RunOutcome::Quiet => Ok(()),
        _ => Err(Failed.into()),
    }
}

/// A run counts as sent once its message is in the outbox, and is corrected if that is refused.
async fn may_yet_fail(stack: &Stack, run: &Run) -> anyhow::Result<bool> {
    let is_fresh = |ended: &Time| run.outcome == RunOutcome::Sent && chrono::Utc::now() - *ended < DELIVERY_AWAITED;
    let Some(ended) = run.ended.filter(is_fresh) else { return Ok(false) };
    // A private stack sends nothing.
    if stack.overview().await.is_some_and(|overview| overview.private) {
        return Ok(false);
    }
    let Status { outbox, undelivered, .. } = stack.ask_core(&GetStatus {}).await?.data;
    let is_under_way = outbox.iter().any(|it| {
        ![TERMINAL, bus::names::WEB].contains(&it.channel.as_str()) && it.problem.is_none() && it.oldest <= ended
    });
    Ok(is_under_way || undelivered.iter().any(|it| (run.started..=ended).contains(&it.created)))
}

fn changed(done: &str, job: &JobSummary) -> String {
    let next = job.next_run.map(|_| format!(" Next run: {}.", next_run(job))).unwrap_or_default();
    format!("{done} {} ({}).{next}", job.name, job.id)
}

fn next_run(job: &JobSummary) -> String {
    match job.next_run {
        Some(time) => local(time, job.timezone.parse().unwrap_or(Zone::UTC)),
        None if job.enabled => "never".into(),
        None => "disabled".into(),
    }
}

fn runs_table(runs: &[Run], zone: Zone) -> String {
    if runs.is_empty() {
        return "No runs yet.".into();
    }
    let rows = runs.iter().map(|run| {
        [local(run.due, zone), run.name.clone(), run.turn.clone().unwrap_or_else(|| "-".into()), outcome(run)]
    });
    output::table(["DUE", "JOB", "TURN", "OUTCOME"], rows)
}

fn outcome(run: &Run) -> String {
    let word = format!("{:?}", run.outcome).to_lowercase();
    if run.reason.is_empty() { word } else { format!("{word}: {}", run.reason) }
}

fn local(time: Time, zone: Zone) -> String {
    time.with_timezone(&zone).format("%a %Y-%m-%d %H:%M:%S %Z").to_string()
}
