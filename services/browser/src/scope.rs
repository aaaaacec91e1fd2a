//! What the scope of a turn means to the browser.

use service::Scope;

/// Whether this is an owner's own turn: not in a group, and not started by outside text.
pub(crate) fn is_private(scope: &Scope) -> bool {
    scope.owner && !scope.group && !(scope.unattended && scope.ceiling.is_some())
}

/// Those who share tabs: a session, or one unattended run.
pub(crate) fn desk(scope: &Scope) -> String {
    if scope.unattended { format!("run {}", scope.turn) } else { format!("session {}", scope.session) }
}
