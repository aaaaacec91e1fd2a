//! What the scheduler itself tells people.

use bus::scheduler::{Run, RunOutcome};
use domain::settings::Language;
use service::{Wake, WakeKind};

use crate::job::Job;

pub(crate) fn job_failed(job: &Job, run: &Run, language: Language) -> Wake {
    let (name, id, reason) = (job.spec.name.replace('`', "'"), &job.id, run.reason.trim_end_matches('.'));
    let text = match (language, job.schedule.repeats()) {
        (Language::En, true) => format!(
            "The job `{name}` keeps failing: {reason}. I will go on trying, less often, and will not say this again. \
             See `llmagent cron runs {id}`."
        ),
        (Language::Ru, true) => format!(
            "Задание `{name}` раз за разом не выполняется: {reason}. Буду пробовать реже и больше об этом не напишу. \
             Подробности: `llmagent cron runs {id}`."
        ),
        (Language::En, false) => {
            format!("The job `{name}` ({id}) failed: {reason}. It will not run again unless you ask.")
        }
        (Language::Ru, false) => {
            format!("Задание `{name}` ({id}) не выполнено: {reason}. Само оно больше не запустится.")
        }
    };
    // Whoever asked for a one-off job is waiting for it, unless they have lost the right to hear.
    let creator = job.creator().filter(|_| !job.schedule.repeats() && run.outcome == RunOutcome::Failed).cloned();
    Wake { creator, ..alert(format!("{}-alert", run.id), &job.spec.name, text) }
}

pub(crate) fn bad_file(problem: &str, language: Language) -> Wake {
    let text = match language {
        Language::En => "`jobs.yaml` has a mistake, so the jobs stay as they were:",
        Language::Ru => "В `jobs.yaml` ошибка, поэтому задания остались прежними:",
    };
    alert(bus::join::random_id(), "jobs.yaml", format!("{text}\n````\n{problem}\n````"))
}

fn alert(id: String, name: &str, text: String) -> Wake {
    Wake { id, name: name.into(), kind: WakeKind::Alert, text, ..Wake::default() }
}
