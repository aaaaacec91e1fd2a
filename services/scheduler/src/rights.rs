//! Who may see and change which job from a chat.

use bus::slices;
use service::{Scope, WakeKind};

use crate::job::Job;

pub(crate) fn may_touch(job: &Job, scope: &Scope) -> bool {
    let creator = job.creator();
    let made_here = creator.is_some_and(|creator| creator.group && creator.conversation == scope.conversation);
    let own = creator.is_some_and(|creator| scope.is_same_person(creator) && creator.agent == scope.agent);
    // A turn with few tools must not reach more by running a job that has them.
    let within_ceiling = scope.ceiling.is_none() || creator.is_some_and(|creator| creator.ceiling == scope.ceiling);
    (made_here || !scope.group) && (own || scope.owner) && within_ceiling
}

/// Of a job that it may touch: its name and its words.
pub(crate) fn may_read(job: &Job, scope: &Scope) -> bool {
    job.creator().is_none_or(|creator| scope.is_same_person(creator) || creator.group)
}

/// Whether the turn may decide what the job says and to whom. A job keeps its maker's rights, so a prompt is only for
/// a turn that could have made the same job.
pub(crate) fn may_reword(job: &Job, scope: &Scope, config: &slices::Scheduler) -> bool {
    let is_reminder = job.kind() == WakeKind::Reminder;
    match job.creator() {
        Some(creator) => scope.is_same_person(creator) && (is_reminder || creator.agent == scope.agent),
        None => is_reminder || *job.spec.agent.as_ref().unwrap_or(&config.default_agent) == scope.agent,
    }
}
