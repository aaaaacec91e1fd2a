//! What runs, what waits, and what is wrong.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Form, response::Response};
use bus::{
    channels::AccountStatus,
    console::{Examine, Finding, ListServices, RestartService, ServiceState},
    names::SCHEDULER,
    scheduler::ListJobs,
};
use chrono::Utc;
use domain::admin::{GetStatus, replies::Status};
use maud::{Markup, html};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    View,
    frame::Section,
    parts::{Tone, badge, card, empty, heading, tile, with_code},
};
use crate::app::App;

const EXAMINE_EVERY: Duration = Duration::from_secs(600);
const NEXT_JOBS: u32 = 5;
/// A scheduler that hangs must not hide the page that says so.
const PATIENCE: Duration = Duration::from_secs(2);

/// The latest findings. The checks take seconds, so no page waits for them.
#[derive(Default)]
pub(crate) struct Doctor(Mutex<Examination>);

#[derive(Default)]
struct Examination {
    is_running: bool,
    ended: Option<Instant>,
    findings: Option<Result<Vec<Finding>, String>>,
}

impl Doctor {
    fn look_again(app: &Arc<App>, after: Duration) {
        let mut last = app.doctor.0.lock();
        if last.is_running || last.ended.is_some_and(|ended| ended.elapsed() < after) {
            return;
        }
        last.is_running = true;
        let app = app.clone();
        tokio::spawn(async move {
            let findings = app.ask_core(&Examine {}).await.map_err(|error| error.to_string());
            *app.doctor.0.lock() =
                Examination { is_running: false, ended: Some(Instant::now()), findings: Some(findings) };
        });
    }
}

#[derive(Deserialize)]
pub(crate) struct Named {
    name: String,
}

pub(crate) async fn restart(view: View, Form(Named { name }): Form<Named>) -> Response {
    view.done(Section::Overview, view.app.ask_core(&RestartService { name }).await)
}

pub(crate) async fn examine(view: View) -> Response {
    Doctor::look_again(&view.app, Duration::ZERO);
    view.done(Section::Overview, Ok(()))
}

pub(crate) async fn page(view: View) -> Response {
    view.show(Section::Overview, content(&view).await)
}

async fn content(view: &View) -> Result<Markup, bus::Error> {
    let (status, services, jobs) =
        tokio::join!(view.app.ask_core(&GetStatus {}), view.app.ask_core(&ListServices {}), next_jobs(view));
    let (status, services) = (status?.data, services?);
    Doctor::look_again(&view.app, EXAMINE_EVERY);
    let unwell = services.iter().filter(|it| [Tone::Bad, Tone::Warning].contains(&state(view, it).0)).count();
    let verdict =
        badge(if unwell == 0 { Tone::Good } else { Tone::Bad }, &say!(view, "overview-verdict", number = unwell));
    let unsent: usize = status.outbox.iter().map(|queue| queue.waiting).sum();
    Ok(html! {
        div #overview data-events="/events" data-parts {
            (heading(&say!(view, "section-overview"), verdict))
            div.tiles {
                a href="/why" { (tile(&say!(view, "overview-turns"), &status.turns.to_string(), "")) }
                (tile(&say!(view, "overview-waiting"), &status.waiting.to_string(), ""))
                a href="/can" { (tile(&say!(view, "overview-approvals"), &status.approvals.to_string(), "")) }
                (tile(&say!(view, "overview-unsent"), &unsent.to_string(), ""))
            }
            div.columns #cards data-parts {
                div #left data-parts {
                    section.card #services data-parts {
                        h2 { (say!(view, "overview-services")) }
                        @for service in &services { (self::service(view, service)) }
                    }
                    (doctor(view))
                }
                div #right data-parts {
                    (card(&say!(view, "overview-channels"), channels(view, &services)))
                    (card(&say!(view, "overview-jobs"), jobs))
                    (card(&say!(view, "overview-delivery"), delivery(view, &status)))
                    @if !status.background.is_empty() { (card(&say!(view, "overview-background"), background(view, &status))) }
                }
            }
        }
    })
}

fn state(view: &View, service: &ServiceState) -> (Tone, String) {
    match &service.health {
        None if service.is_plugin => (Tone::Plain, say!(view, "state-unknown")),
        None => (Tone::Bad, say!(view, "state-down")),
        Some(health) if !health.faults.is_empty() || health.config_mistake.is_some() => {
            (Tone::Bad, say!(view, "state-faulty"))
        }
        Some(health) if !health.ready && !service.is_plugin => (Tone::Warning, say!(view, "state-starting")),
        Some(health) if !health.problems.is_empty() => (Tone::Warning, say!(view, "state-troubled")),
        Some(_) => (Tone::Good, say!(view, "state-well")),
    }
}

fn service(view: &View, service: &ServiceState) -> Markup {
    let (tone, words) = state(view, service);
    html! {
        div.row id={ "service-" (service.name) } {
            div {
                span { strong { (service.name) } " " (badge(tone, &words)) }
                @if let Some(health) = &service.health {
                    small {
                        (say!(view, "overview-up", span = view.span(Utc::now() - health.started_at)))
                        @if let Some(work) = &health.last_work { " · " (work.what) ", " (view.time(work.at)) }
                    }
                    @for problem in &health.problems { p.problem { (with_code(problem)) } }
                } @else if !service.is_plugin {
                    small { (with_code(&say!(view, "overview-down-next"))) }
                }
            }
            @if service.health.is_some() {
                form method="post" action="/overview/restart" {
                    button.quiet name="name" value=(service.name) { (say!(view, "overview-restart")) }
                }
            }
        }
    }
}

fn channels(view: &View, services: &[ServiceState]) -> Markup {
    let accounts: Vec<_> =
        services.iter().flat_map(|it| it.accounts.iter().map(|account| (&it.name, account))).collect();
    html! {
        @if accounts.is_empty() { (empty(&say!(view, "overview-no-channels"), &say!(view, "overview-no-channels-next"))) }
        @for (channel, AccountStatus { account, polling, last_poll, problem, .. }) in accounts {
            div.row {
                div {
                    strong { (channel) "/" (account) }
                    @if let Some(at) = last_poll { small { (say!(view, "overview-last-poll")) " " (view.time(*at)) } }
                    @if let Some(problem) = problem { p.problem { (with_code(problem)) } }
                }
                @if *polling && problem.is_none() {
                    (badge(Tone::Good, &say!(view, "overview-connected")))
                } @else {
                    (badge(Tone::Bad, &say!(view, "overview-cut-off")))
                }
            }
        }
    }
}

async fn next_jobs(view: &View) -> Markup {
    if !view.has_service(SCHEDULER) {
        return empty(&say!(view, "jobs-off"), &say!(view, "jobs-off-next"));
    }
    let request = ListJobs { all: false, limit: Some(NEXT_JOBS) };
    let jobs = match view.app.service.bus.request_within(SCHEDULER, &request, PATIENCE).await {
        Ok(listed) => listed.jobs,
        Err(error) => return html! { p.problem { (view.explain(&error).1) } },
    };
    let due: Vec<_> = jobs.iter().filter(|job| job.enabled).filter_map(|job| Some((job, job.next_run?))).collect();
    html! {
        @if due.is_empty() { (empty(&say!(view, "jobs-empty"), &say!(view, "jobs-empty-next"))) }
        @for (job, at) in due {
            a.row href={ "/jobs#job-" (job.id) } { div { strong { (job.name) } small { (super::jobs::schedule(view, job)) } } (view.time(at)) }
        }
    }
}

fn delivery(view: &View, status: &Status) -> Markup {
    html! {
        @if status.outbox.is_empty() && status.undelivered.is_empty() { p.aside { (say!(view, "overview-all-delivered")) } }
        @for queue in &status.outbox {
            div.row {
                div {
                    strong { (queue.channel) "/" (queue.account) }
                    small { (say!(view, "overview-since")) " " (view.time(queue.oldest)) @if let Some(why) = &queue.problem { " · " (with_code(why)) } }
                }
                (badge(Tone::Warning, &say!(view, "overview-queue", number = queue.waiting)))
            }
        }
        @for lost in &status.undelivered {
            div.row {
                div { strong { (lost.to) } small { (view.time(lost.created)) " · " (lost.reason) } }
                (badge(Tone::Bad, &say!(view, "overview-undelivered")))
            }
        }
    }
}

fn background(view: &View, status: &Status) -> Markup {
    html! {
        @for it in &status.background {
            div.row { div { code { (it.command) } small { (it.agent) " · " (it.person) } } (view.time(it.started)) }
        }
    }
}

fn doctor(view: &View) -> Markup {
    let last = view.app.doctor.0.lock();
    let findings = match &last.findings {
        None => html! {},
        Some(Err(cause)) => html! { p.problem { (with_code(cause)) } },
        Some(Ok(findings)) => html! {
            @for Finding { level, check, message, remedy } in findings.iter().filter(|it| it.level != "ok") {
                div.row {
                    div { span { (with_code(message)) } small { "→ " (with_code(remedy)) } }
                    (badge(if level == "error" { Tone::Bad } else { Tone::Warning }, check))
                }
            }
            @if findings.iter().all(|it| it.level == "ok") { p.aside { (say!(view, "doctor-well")) } }
        },
    };
    html! {
        section.card #doctor {
            form.title method="post" action="/overview/examine" {
                h2 { (say!(view, "doctor")) }
                @if last.is_running { small.working { (say!(view, "doctor-running")) } } @else { button.quiet { (say!(view, "doctor-again")) } }
            }
            (findings)
        }
    }
}
