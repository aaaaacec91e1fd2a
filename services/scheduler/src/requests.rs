//! Answers `llmagent cron`. The terminal is an owner's, and reaches every job.

use std::sync::Arc;

use bus::{
    Request,
    scheduler::{AddJob, Change, ChangeJob, EditJob, JobSummary, Jobs, ListJobs, ListRuns, RunJob},
};

use crate::{
    Scheduler,
    job::{Job, Origin},
    ledger::Result,
};

const MAX_RUNS_LISTED: u32 = 5000;

pub(crate) async fn serve(scheduler: &Arc<Scheduler>) -> anyhow::Result<()> {
    answer(scheduler, |scheduler, AddJob { job }| async move {
        let mut ledger = scheduler.ledger().await?;
        let job = ledger.add(job, Origin::Terminal).await?;
        scheduler.commit(ledger).await.map(|()| job.summary())
    })
    .await?;
    answer(scheduler, |scheduler, EditJob { job, edit }| async move {
        let mut ledger = scheduler.ledger().await?;
        let job = ledger.find(&job, |_| true).await?;
        let job = ledger.edit(job, edit, None).await?;
        scheduler.commit(ledger).await.map(|()| job.summary())
    })
    .await?;
    answer(scheduler, |scheduler, ListJobs { all, limit }| async move {
        let jobs = scheduler.ledger().await?.jobs().await?;
        let problem = scheduler.applied.lock().await.file_problem.clone();
        let listed = jobs.iter().filter(|job| all || job.done_at.is_none());
        Ok(Jobs { jobs: listed.take(limit.unwrap_or(u32::MAX) as usize).map(Job::summary).collect(), problem })
    })
    .await?;
    answer(scheduler, |scheduler, ChangeJob { job, change }| async move {
        let mut ledger = scheduler.ledger().await?;
        if change == Change::Remove && scheduler.store.unreadable_jobs().contains(&job) {
            ledger.db.delete_job(&job).await?;
            let removed = JobSummary { id: job, name: "the unreadable job".into(), ..JobSummary::default() };
            return scheduler.commit(ledger).await.map(|()| removed);
        }
        let job = ledger.find(&job, |_| true).await?;
        let job = ledger.change(job, change, None).await?;
        scheduler.commit(ledger).await.map(|()| job.summary())
    })
    .await?;
    answer(scheduler, |scheduler, RunJob { job }| async move {
        let mut ledger = scheduler.ledger().await?;
        let job = ledger.find(&job, |_| true).await?;
        let run = ledger.run_now(job).await?;
        scheduler.commit(ledger).await.map(|()| run)
    })
    .await?;
    answer(scheduler, |scheduler, ListRuns { job, limit }| async move {
        scheduler.ledger().await?.history(job.as_deref(), limit.unwrap_or(20).min(MAX_RUNS_LISTED)).await
    })
    .await
}

async fn answer<R, F>(scheduler: &Arc<Scheduler>, handler: fn(Arc<Scheduler>, R) -> F) -> anyhow::Result<()>
where
    R: Request,
    F: Future<Output = Result<R::Reply>> + Send + 'static,
{
    let shared = scheduler.clone();
    let serving = scheduler.service.bus.serve(move |request, _| {
        let work = handler(shared.clone(), request);
        async { work.await.map_err(|error| error.to_string()) }
    });
    Ok(serving.await?)
}
