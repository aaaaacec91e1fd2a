//! Lets root manage the installation that the system's units run.

use std::{
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::Path,
    process::Command,
};

use anyhow::{Context, ensure};
use config::Home;

/// Of the user `llmagent`.
const USER_FOLDER: &str = "/var/lib/llmagent";
/// Root's own variables would stand in for those that the services lack, and so hide the lack.
const PASSED: &[&str] = &["PATH", "TERM", "LANG", "LC_", "NO_COLOR", "COLUMNS", "EDITOR", "VISUAL", "LLMAGENT_"];

pub(crate) fn is_it(home: &Home) -> bool {
    home.root().starts_with(USER_FOLDER)
}

/// If root has no installation of its own, runs the command anew as the system's user, so that no file becomes root's.
pub(crate) fn switch_if_meant(own: &Home) -> anyhow::Result<()> {
    let is_named = std::env::var_os("LLMAGENT_HOME").is_some_and(|path| !path.is_empty());
    let system = Home::new(Path::new(USER_FOLDER).join(".llmagent"));
    if !rustix::process::geteuid().is_root() || is_named || own.config_file().exists() || !system.config_file().exists()
    {
        return Ok(());
    }
    let owner = Path::new(USER_FOLDER).metadata()?;
    ensure!(owner.uid() != 0, "{USER_FOLDER} belongs to root; run `chown -R llmagent: {USER_FOLDER}`");
    let is_passed = |name: &str| PASSED.iter().any(|start| name.starts_with(start));
    let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed));
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env_clear().envs(variables).env("HOME", USER_FOLDER);
    Err(command.uid(owner.uid()).gid(owner.gid()).exec()).context("cannot run as the user llmagent")
}
