//! The log of the system's units, through `journalctl`.

use std::{os::unix::process::CommandExt, path::Path, process::Command};

use anyhow::{Context, ensure};
use config::Home;

use super::{RECENT_LINES, Wanted};
use crate::{provision::nats, supervisor::launch::BACKUP};

const SYSTEM_USER_FOLDER: &str = "/var/lib/llmagent";

pub(super) fn is_there() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// Whether llmagent is installed for the whole system.
pub(super) fn has_units() -> bool {
    is_there() && Path::new(SYSTEM_USER_FOLDER).is_dir()
}

pub(super) fn has_units_for(home: &Home) -> bool {
    has_units() && home.root() == Path::new(SYSTEM_USER_FOLDER).join(".llmagent")
}

/// Returns only if it fails.
pub(super) fn show(wanted: &Wanted) -> anyhow::Result<()> {
    let journalctl = || {
        let mut command = Command::new("journalctl");
        command.args(["--system", "--no-pager", "--quiet"]);
        command
    };
    // To a user who may not read it, the journal can look merely empty.
    let any = journalctl().arg("--lines=1").output().context("cannot run journalctl")?;
    ensure!(
        !any.stdout.is_empty(),
        "this user may not read systemd's journal; run `sudo llmagent logs`, or run it as a member of the group \
         systemd-journal"
    );
    Err(journalctl().args(arguments(wanted)).exec()).context("cannot run journalctl")
}

fn arguments(wanted: &Wanted) -> Vec<String> {
    let unit = match wanted.service.as_deref() {
        None => "llmagent*".into(),
        Some(nats::NAME) => "llmagent-bus.service".into(),
        Some(name @ (BACKUP | "provision")) => format!("llmagent-{name}.service"),
        Some(name) => format!("llmagent@{name}.service"),
    };
    let mut arguments = vec!["--output=short-iso".into(), format!("--unit={unit}")];
    arguments.extend(wanted.since.map(|since| format!("--since=@{}", since.timestamp().max(0))));
    if wanted.follow {
        let earlier = if wanted.since.is_some() { "--no-tail".into() } else { format!("--lines={RECENT_LINES}") };
        arguments.extend(["--follow".into(), earlier]);
    }
    arguments
}
