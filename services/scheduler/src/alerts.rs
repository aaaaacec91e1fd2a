//! What the scheduler itself tells people.

use bus::{
    scheduler::{Run, RunOutcome},
    slices,
};
use domain::{Language, Phrase, phrase};
use service::{Wake, WakeKind};

use crate::job::Job;

pub(crate) fn job_failed(job: &Job, run: &Run, config: &slices::Scheduler) -> Wake {
    let name = &job.spec.name;
    let why = run.reason.trim_end_matches('.');
    let text = match job.goes_on() {
        true => phrase!("job-keeps-failing", name = name, id = job.id, why = why),
        false => phrase!("job-failed", name = name, id = job.id, why = why),
    };
    // Whoever asked for a one-off job is waiting for it, unless they have lost the right to hear.
    let creator = job.creator().filter(|_| !job.goes_on() && run.outcome == RunOutcome::Failed).cloned();
    let language =
        creator.as_ref().and_then(|creator| config.languages.get(&creator.person)).unwrap_or(&config.language);
    Wake { creator, ..alert(format!("{}-alert", run.id), &job.spec.name, &text, *language) }
}

pub(crate) fn bad_file(problem: &str, language: Language) -> Wake {
    let text = phrase!("jobs-file-mistake") + "\n" + Phrase::block(problem);
    alert(bus::join::random_id(), "jobs.yaml", &text, language)
}

pub(crate) fn unreadable_job(id: &str, language: Language) -> Wake {
    alert(bus::join::random_id(), id, &phrase!("job-unreadable", id = id), language)
}

fn alert(id: String, name: &str, text: &Phrase, language: Language) -> Wake {
    let (text, markdown) = (text.in_language(language), Some(text.to_markdown(language)));
    Wake { id, name: name.into(), kind: WakeKind::Alert, text, markdown, ..Wake::default() }
}
