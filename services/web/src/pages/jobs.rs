//! The schedule, and how its runs went.

use axum::{Form, response::Response};
use bus::{
    names::SCHEDULER,
    scheduler::{Change, ChangeJob, JobSummary, ListJobs, ListRuns, Run, RunJob, RunOutcome},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View,
    frame::Section,
    parts::{Tone, badge, card, empty, heading, with_code},
};

const RUNS: u32 = 30;

#[derive(Deserialize)]
pub(crate) struct Order {
    job: String,
    /// Unset: run it now.
    change: Option<Change>,
}

pub(crate) async fn change(view: View, Form(Order { job, change }): Form<Order>) -> Response {
    let outcome = match change {
        Some(change) => view.app.ask(SCHEDULER, &ChangeJob { job, change }).await.map(drop),
        None => view.app.ask(SCHEDULER, &RunJob { job }).await.map(drop),
    };
    view.done(Section::Jobs, outcome)
}

pub(crate) async fn page(view: View) -> Response {
    if !view.has_service(SCHEDULER) {
        return view.frame(Section::Jobs, empty(&say!(view, "jobs-off"), &say!(view, "jobs-off-next")));
    }
    view.show(Section::Jobs, content(&view).await)
}

async fn content(view: &View) -> Result<Markup, bus::Error> {
    let (all, latest) = (ListJobs::default(), ListRuns { job: None, limit: Some(RUNS) });
    let (listed, runs) = tokio::try_join!(view.app.ask(SCHEDULER, &all), view.app.ask(SCHEDULER, &latest))?;
    Ok(html! {
        div #jobs data-events="/events" data-parts {
            (heading(&say!(view, "section-jobs"), html! {}))
            @if let Some(problem) = &listed.problem { p.problem { (with_code(problem)) } }
            @if listed.jobs.is_empty() { (empty(&say!(view, "jobs-empty"), &say!(view, "jobs-empty-next"))) }
            div.list #schedule data-parts { @for it in &listed.jobs { (job(view, it)) } }
            @if !runs.is_empty() { (card(&say!(view, "jobs-runs"), html! { @for it in &runs { (run(view, it)) } })) }
        }
    })
}

fn job(view: &View, job: &JobSummary) -> Markup {
    html! {
        div.row.entry id={ "job-" (job.id) } {
            div {
                span {
                    strong { (job.name) } " "
                    @if !job.enabled { (badge(Tone::Plain, &say!(view, "jobs-paused"))) }
                    @if job.failures > 0 { (badge(Tone::Bad, &say!(view, "jobs-failures", number = job.failures))) }
                }
                @if job.text != job.name { span.text { (job.text) } }
                small {
                    (say!(view, "jobs-kind", kind = &job.kind)) " · " (schedule(view, job))
                    @if let Some(at) = job.next_run.filter(|_| job.enabled) { " · " (say!(view, "jobs-next")) " " (view.time(at)) }
                    @if let Some(to) = &job.to { " · → " (to) }
                    " · " (say!(view, "jobs-source", source = &job.source))
                }
            }
            form.actions method="post" action="/jobs" {
                input type="hidden" name="job" value=(job.id);
                button.quiet { (say!(view, "jobs-run")) }
                @if job.enabled {
                    button.quiet name="change" value="disable" { (say!(view, "jobs-pause")) }
                } @else {
                    button.quiet name="change" value="enable" { (say!(view, "jobs-resume")) }
                }
                details {
                    summary { (say!(view, "jobs-remove")) }
                    button.danger name="change" value="remove" { (say!(view, "jobs-remove-for-good")) }
                }
            }
        }
    }
}

/// The time of a job that runs once is shown as its next one.
pub(super) fn schedule(view: &View, job: &JobSummary) -> String {
    if job.schedule.starts_with("at ") && job.enabled { say!(view, "jobs-once") } else { job.schedule.clone() }
}

fn run(view: &View, run: &Run) -> Markup {
    let tone = match run.outcome {
        RunOutcome::Sent => Tone::Good,
        RunOutcome::Failed | RunOutcome::Refused => Tone::Bad,
        RunOutcome::Missed | RunOutcome::Skipped | RunOutcome::Unknown => Tone::Warning,
        RunOutcome::Running | RunOutcome::Quiet | RunOutcome::Stopped => Tone::Plain,
    };
    html! {
        div.row {
            div {
                span { (run.name) }
                small {
                    (view.time(run.started))
                    @if !run.reason.is_empty() { " · " (run.reason) }
                    @if let Some(turn) = &run.turn { " · " a href={ "/why/" (turn) } { (say!(view, "chat-why")) } }
                }
            }
            (badge(tone, &say!(view, "jobs-outcome", outcome = format!("{:?}", run.outcome).to_lowercase())))
        }
    }
}
