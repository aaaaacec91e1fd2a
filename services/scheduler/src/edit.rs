//! Changing a job, which keeps its id, its history and its maker's rights.

use bus::scheduler::{Change, JobEdit, JobSpec};
use chrono::NaiveTime;
use domain::Time;
use service::{Scope, WakeKind};

use crate::{
    declared::carried_over,
    job::{Job, Origin},
    ledger::{Error, Ledger, Result, refuse},
    schedule::Schedule,
};

impl Ledger {
    /// `by` is the turn that asks, if one does.
    pub(crate) async fn edit(&mut self, old: Job, mut edit: JobEdit, by: Option<&Scope>) -> Result<Job> {
        let switch = edit.disabled.take().map(|disabled| if disabled { Change::Disable } else { Change::Enable });
        let job = match switch {
            _ if edit != JobEdit::default() => self.rewrite(old, edit, by).await?,
            Some(_) => old,
            None => return refuse("nothing to change was given"),
        };
        match switch {
            Some(change) => self.change(job, change, by).await,
            None => Ok(job),
        }
    }

    async fn rewrite(&mut self, mut old: Job, mut edit: JobEdit, by: Option<&Scope>) -> Result<Job> {
        if old.kind() == WakeKind::Heartbeat {
            return refuse("a heartbeat is changed in config.yaml, under its agent's `heartbeat`");
        }
        let retimes =
            [&edit.cron, &edit.every, &edit.at, &edit.tz, &edit.from, &edit.until].iter().any(|it| it.is_some())
                || edit.count.is_some();
        let restarts_count = edit.count.is_some();
        edit.from = edit.from.map(|from| on_next_day_of(&old, from));
        let spec = changed(pinned(&old, edit.tz.is_some()), edit);
        let mut new =
            Job::new(old.id.clone(), old.origin.clone(), spec, &self.config, self.now).map_err(Error::Refused)?;
        new.edited_from = old.edited_from.clone().or_else(|| (old.origin == Origin::File).then(|| old.spec.clone()));
        new.follow_reader(&self.config);
        // The name of a job that is over is free for others.
        if (new.spec.name.to_lowercase() != old.spec.name.to_lowercase() || (retimes && old.done_at.is_some()))
            && let Some(other) = self.rivals(by).await?.iter().find(|other| other.is_called(&new.spec.name))
        {
            return refuse(format!("`{}` is the name of job {} already", other.spec.name, other.id));
        }
        // Given anew, the same words mean another time, and the same count a fresh one.
        (old.spec.at, old.spec.from, old.spec.until) = (None, None, None);
        old.spec.count = old.spec.count.filter(|_| !restarts_count);
        let job = carried_over(&old, new, self.now);
        if retimes {
            self.check_has_a_future(&job)?;
        }
        self.db.save_job(&job).await?;
        Ok(job)
    }
}

/// The job's spec with each time spelled out, so that `tomorrow` does not move. For a new zone, as a time of day.
fn pinned(job: &Job, for_new_zone: bool) -> JobSpec {
    let form = if for_new_zone { "%Y-%m-%d %H:%M:%S" } else { "%Y-%m-%d %H:%M:%S %:z" };
    let spelled = |time: Time| time.with_timezone(&job.zone).format(form).to_string();
    let at = if let Schedule::At { time } = job.schedule { Some(spelled(time)) } else { None };
    JobSpec { at, from: job.schedule.start().map(spelled), until: job.until.map(spelled), ..job.spec.clone() }
}

/// A bare time of day moves the hour of a job that repeats by days, and not its day.
fn on_next_day_of(job: &Job, from: String) -> String {
    let is_clock = NaiveTime::parse_from_str(from.trim(), "%H:%M").is_ok();
    match job.next_run.or(job.schedule.start()) {
        Some(next) if is_clock && matches!(job.schedule, Schedule::Days { .. }) => {
            format!("{} {from}", next.with_timezone(&job.zone).date_naive())
        }
        _ => from,
    }
}

/// A key takes the place of those that it rules out.
fn changed(mut spec: JobSpec, edit: JobEdit) -> JobSpec {
    if edit.cron.is_some() || edit.every.is_some() || edit.at.is_some() {
        (spec.cron, spec.every, spec.at) = (None, None, None);
    }
    if edit.at.is_some() {
        (spec.from, spec.until, spec.count) = (None, None, None);
    }
    if edit.text.is_some() {
        (spec.message, spec.model, spec.tools, spec.silent) = (None, None, None, false);
    } else if edit.message.is_some() {
        spec.text = None;
    }
    JobSpec {
        name: edit.name.unwrap_or(spec.name),
        cron: edit.cron.or(spec.cron),
        every: edit.every.or(spec.every),
        at: edit.at.or(spec.at),
        tz: edit.tz.or(spec.tz),
        from: edit.from.or(spec.from),
        until: edit.until.or(spec.until),
        count: edit.count.or(spec.count).filter(|&count| count > 0),
        message: edit.message.or(spec.message),
        text: edit.text.or(spec.text),
        to: edit.to.or(spec.to),
        agent: edit.agent.or(spec.agent),
        model: edit.model.or(spec.model),
        tools: edit.tools.map_or(spec.tools, |tools| (!tools.is_empty()).then_some(tools)),
        silent: edit.silent.unwrap_or(spec.silent),
        disabled: spec.disabled,
    }
}
