//! `llmagent status`

use std::{collections::BTreeSet, time::Duration};

use bus::{
    Bus,
    lifecycle::{GetHealth, Health, Work},
    names::{CORE, SCHEDULER},
    scheduler::{JobSummary, ListJobs},
};
use config::Home;
use domain::admin::{GetStatus, Report, replies};
use futures::future::join_all;
use serde::Serialize;

use crate::{
    archive,
    output::{self, Failed, Format},
    provision::nats,
    stack::{self, Stack},
    supervisor::{
        self,
        control::{Client, Overview, Process, Request},
    },
};

const PATIENCE: Duration = Duration::from_secs(5);
const NEXT_JOBS: u32 = 3;

/// Show what runs: each process with its last completed work and its problems, the queues, the next jobs and the last backup
///
/// It starts nothing. The exit status is 1 when nothing runs, a service is down, or a fault keeps one from its work.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent status --json | jq '.services[] | {name, pid, restarts}'")]
pub(crate) struct Args {
    #[command(flatten)]
    format: Format,
    /// Print only what makes it fail
    #[arg(long, conflicts_with = "json")]
    quiet: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    running: bool,
    /// Unset under systemd and compose.
    supervisor: Option<Supervisor>,
    services: Vec<Service>,
    queues: Option<replies::Status>,
    next_jobs: Vec<JobSummary>,
    last_backup: Option<archive::Last>,
    /// What is wrong with the whole.
    problems: Vec<String>,
    #[serde(skip)]
    details: Vec<String>,
}

#[derive(Serialize)]
struct Supervisor {
    pid: u32,
    private: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Service {
    name: String,
    pid: Option<u32>,
    /// Only `up` counts these; systemd and Docker keep their own counts.
    restarts: Option<u32>,
    state: &'static str,
    ready: bool,
    /// Whether `up` runs it.
    supervised: bool,
    version: Option<String>,
    started_at: Option<domain::Time>,
    last_work: Option<Work>,
    last_exit: Option<String>,
    problems: Vec<String>,
    /// Those among them that keep it from its work.
    faults: Vec<String>,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let status = gather(home).await?;
    let failures = failures(&status, home);
    match args.quiet {
        true => failures.iter().try_for_each(output::line)?,
        false => args.format.show(&status, || describe(&status, home))?,
    }
    if failures.is_empty() { Ok(()) } else { Err(Failed.into()) }
}

fn failures(status: &Status, home: &Home) -> Vec<String> {
    let of_service = |service: &Service| {
        let causes = if service.ready { &service.faults } else { &service.problems };
        let causes = if causes.is_empty() { String::new() } else { format!(": {}", causes.join("; ")) };
        (service.state != "ready").then(|| format!("{} is {}{causes}", service.name, service.state))
    };
    let failures: Vec<_> = status.services.iter().filter_map(of_service).collect();
    match status.running {
        false => vec![describe(status, home)],
        true if failures.is_empty() => failures,
        true => [status.problems.clone(), failures].concat(),
    }
}

async fn gather(home: &Home) -> anyhow::Result<Status> {
    let mut status = Status { last_backup: archive::last(home), ..Status::default() };
    let overview = match Client::connect(home).await {
        Some(mut supervisor) => supervisor.ask(&Request::Look).await.ok(),
        None => None,
    };
    // The supervisor has something to say even while the bus is down.
    let bus = match &overview {
        Some(_) => stack::connect(home, Duration::from_secs(3)).await,
        None => match Stack::running(home).await.transpose() {
            Some(stack) => stack.map(|stack| stack.bus.clone()),
            None => return Ok(status),
        },
    };
    let bus = bus.map_err(|error| status.problems.push(format!("{error:#}"))).ok();
    status.running = true;
    status.supervisor = overview.as_ref().map(|it| Supervisor { pid: it.pid, private: it.private });
    status.problems.extend(config::load(home).err().map(|error| format!("the config is not applied: {error}")));

    let names = expected(home, overview.as_ref());
    let health = join_all(names.iter().map(|name| health(bus.as_ref(), name))).await;
    let process = |name: &str| overview.as_ref()?.find(name).cloned();
    status.services = names.iter().zip(health).map(|(name, health)| service(name, process(name), health)).collect();
    let if_ready = |name| bus.as_ref().filter(|_| status.services.iter().any(|it| it.name == name && it.ready));
    if let Some(bus) = if_ready(CORE) {
        match bus.request_within(CORE, &GetStatus {}, PATIENCE).await {
            Ok(Report { text, data }) => {
                status.queues = Some(data);
                status.details.push(text);
            }
            Err(error) => status.problems.push(format!("the queues are unknown: {error}")),
        }
    }
    if let Some(bus) = if_ready(SCHEDULER) {
        match bus.request_within(SCHEDULER, &ListJobs { all: false, limit: Some(NEXT_JOBS) }, PATIENCE).await {
            Ok(list) => status.next_jobs = list.jobs.into_iter().filter(|job| job.next_run.is_some()).collect(),
            Err(error) => status.problems.push(format!("the next jobs are unknown: {error}")),
        }
    }
    Ok(status)
}

/// The bus, then whatever should be running.
fn expected(home: &Home, overview: Option<&Overview>) -> Vec<String> {
    let configured = supervisor::load_config(home).map(|config| config.services()).unwrap_or_default();
    let elsewhere = configured.into_iter().filter(|spec| overview.is_none_or(|it| spec.remote && !it.private));
    let supervised = overview.iter().flat_map(|it| &it.services).map(|process| process.name.clone());
    let names: BTreeSet<String> = elsewhere.map(|spec| spec.name).chain(supervised).collect();
    std::iter::once(nats::NAME.into()).chain(names.into_iter().filter(|name| name != nats::NAME)).collect()
}

async fn health(bus: Option<&Bus>, name: &str) -> Option<Health> {
    match name {
        nats::NAME => bus.map(|_| Health { ready: true, ..Health::default() }),
        _ => bus?.request(name, &GetHealth {}).await.ok(),
    }
}

fn service(name: &str, process: Option<Process>, health: Option<Health>) -> Service {
    let supervised = process.is_some();
    let process = process.unwrap_or_default();
    let state = match &health {
        Some(health) if !health.faults.is_empty() => "failing",
        Some(health) if health.ready => "ready",
        Some(_) => "starting",
        None if process.pid.is_some() => "not answering",
        None => "down",
    };
    let is_ready = health.as_ref().is_some_and(|health| health.ready);
    let cause = process.last_exit.as_ref().filter(|_| health.is_none()).map(|exit| match &process.last_words {
        Some(words) => format!("it {exit}, after: {words}"),
        None => format!("it {exit}"),
    });
    let told = health.filter(|_| name != nats::NAME);
    Service {
        name: name.into(),
        pid: process.pid.or(told.as_ref().map(|health| health.pid)),
        restarts: supervised.then_some(process.restarts),
        state,
        ready: is_ready,
        supervised,
        version: told.as_ref().map(|health| health.version.clone()),
        started_at: process.pid.and(process.started_at).or(told.as_ref().map(|health| health.started_at)),
        last_work: told.as_ref().and_then(|health| health.last_work.clone()),
        last_exit: process.last_exit,
        faults: told.iter().flat_map(|health| &health.faults).map(|fault| fault.cause.clone()).collect(),
        problems: told.into_iter().flat_map(|health| health.problems).chain(cause).collect(),
    }
}

fn describe(status: &Status, home: &Home) -> String {
    let home = home.root().display();
    let heading = match &status.supervisor {
        _ if !status.running => return format!("llmagent is not running for {home}. Start it with `llmagent up`."),
        Some(Supervisor { private: true, .. }) => {
            format!("{home} runs only for another terminal command: no messenger is polled and no job fires.")
        }
        Some(Supervisor { pid, .. }) => format!("{home} runs under `llmagent up`, process {pid}."),
        None => format!("{home} runs under systemd or compose."),
    };
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let rows = status.services.iter().map(|service| {
        [
            service.name.clone(),
            service.state.into(),
            or_dash(service.pid.map(|pid| pid.to_string())),
            or_dash(service.restarts.map(|restarts| restarts.to_string())),
            or_dash(service.started_at.map(output::ago)),
            or_dash(service.last_work.as_ref().map(|work| format!("{}, {}", work.what, output::ago(work.at)))),
        ]
    });
    let table = output::table(["SERVICE", "STATE", "PID", "RESTARTS", "STARTED", "LAST WORK"], rows);
    let named = status.services.iter().flat_map(|it| it.problems.iter().map(|text| format!("{}: {text}", it.name)));
    let problems: Vec<_> = status.problems.iter().cloned().chain(named).map(|text| format!("! {text}")).collect();
    let jobs = status.next_jobs.iter().filter_map(|job| {
        let due = job.next_run?.with_timezone(&job.timezone.parse().unwrap_or(domain::Zone::UTC));
        Some([job.name.clone(), due.format("%a %-d %b %H:%M %Z").to_string()])
    });
    let jobs = (!status.next_jobs.is_empty()).then(|| output::table(["NEXT JOB", "DUE"], jobs));
    let parts = [heading, table, problems.join("\n")].into_iter().chain(status.details.iter().cloned()).chain(jobs);
    let parts = parts.chain([describe_backup(status.last_backup.as_ref())]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn describe_backup(last: Option<&archive::Last>) -> String {
    let Some(last) = last else { return "Last backup: none. `backup.every` makes them by itself.".into() };
    let age = output::ago(last.at);
    let Some(problem) = last.problems.first() else { return format!("Last backup: {age}.") };
    let outcome = if last.file.is_some() { "is not whole" } else { "failed" };
    let whole = last.last_whole.map_or("none".into(), output::ago);
    format!("Last whole backup: {whole}. The one from {age} {outcome}: {problem}")
}
