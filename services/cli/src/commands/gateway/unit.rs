//! The user's own systemd unit, for an installation that no package has brought one with.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use config::{Home, variables::Variables};

use crate::{
    output::{self, Failed},
    provision,
    stack::Stack,
    supervisor::{
        self,
        control::{Client, Request},
    },
};

const UNIT: &str = "llmagent.service";
/// The packages' own, each by its name.
const FILES: [(&str, &str); 3] = [
    (UNIT, include_str!("../../../../../deploy/systemd/user/llmagent.service")),
    ("llmagent-health.service", include_str!("../../../../../deploy/systemd/user/llmagent-health.service")),
    ("llmagent-health.timer", include_str!("../../../../../deploy/systemd/user/llmagent-health.timer")),
];
const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn install(home: &Home) -> anyhow::Result<()> {
    let config = supervisor::load_config(home)?;
    ensure_no_other_runs(home).await?;
    // Where no systemd answers, nothing is written.
    property("LoadState")?;
    let path = std::env::var("PATH").unwrap_or_default();
    for (name, text) in FILES {
        provision::write_private(&folder()?.join(name), &adapted(text, &std::env::current_exe()?, home, &path))?;
    }
    systemctl(&["daemon-reload"])?;
    systemctl(&["enable", UNIT])?;
    let stored = Variables::parse(&config::read_text(&home.env_file()).ok().flatten().unwrap_or_default());
    let without_shell = config::parse_with(home, &config::read_config(home)?, &stored);
    for warning in without_shell.iter().flat_map(|it| &it.warnings).filter(|it| !config.warnings.contains(it)) {
        output::remark(format!("warning: the unit reads .env, and not this shell's variables: {warning}"));
    }
    systemctl(&["restart", UNIT])?;
    wait_until_ready(home).await?;
    output::line(format!("Installed {}. llmagent runs, and starts at each login.", folder()?.join(UNIT).display()))?;
    let lingers = std::env::var("USER").is_ok_and(|user| Path::new("/var/lib/systemd/linger").join(user).exists());
    if lingers { Ok(()) } else { output::line("To keep it running when you log out, run `loginctl enable-linger`.") }
}

pub(super) async fn status(home: &Home) -> anyhow::Result<()> {
    let state = match installed() {
        Ok(()) => format!("{UNIT} is {} and {}.", property("ActiveState")?, property("UnitFileState")?),
        Err(error) => format!("{error:#}."),
    };
    output::line(state)?;
    match up(home).await {
        Some(pid) if is_the_units(pid) => output::line("`llmagent status` shows its services."),
        Some(pid) => bail!("`llmagent up` runs outside the unit, as process {pid}"),
        None => Err(Failed.into()),
    }
}

pub(super) async fn stop(home: &Home) -> anyhow::Result<()> {
    ensure_no_other_runs(home).await?;
    installed()?;
    systemctl(&["stop", UNIT])?;
    output::line("Stopped. `llmagent gateway start` starts it again.")
}

pub(super) async fn start(home: &Home) -> anyhow::Result<()> {
    ensure_no_other_runs(home).await?;
    installed()?;
    systemctl(&["start", UNIT])?;
    wait_until_ready(home).await?;
    output::line("llmagent runs.")
}

pub(super) fn uninstall() -> anyhow::Result<()> {
    installed()?;
    systemctl(&["disable", "--now", UNIT])?;
    let folder = folder()?;
    FILES.iter().map(|(name, _)| folder.join(name)).filter(|file| file.exists()).try_for_each(std::fs::remove_file)?;
    systemctl(&["daemon-reload"])?;
    output::line("Removed the unit.")
}

fn folder() -> anyhow::Result<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Ok(named.or_else(|| Some(std::env::home_dir()?.join(".config"))).context("HOME is not set")?.join("systemd/user"))
}

/// It gets the present `PATH`, on which nats-server and the programs of skills were found.
fn adapted(unit: &str, program: &Path, home: &Home, path: &str) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%"))
    };
    let variables = [format!("LLMAGENT_HOME={}", home.root().display()), format!("PATH={path}")].map(|it| quoted(&it));
    unit.replace("/usr/bin/llmagent", &quoted(&program.to_string_lossy()))
        .replace("[Service]\n", &format!("[Service]\nEnvironment={}\n", variables.join(" ")))
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<String> {
    const REMEDY: &str = "without a systemd session of your own, run `llmagent up` and leave it open, as in tmux";
    let output = Command::new("systemctl").arg("--user").args(arguments).output();
    let output = output.with_context(|| format!("cannot run systemctl; {REMEDY}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`systemctl --user {}` failed: {}; {REMEDY}", arguments[0], said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn property(name: &str) -> anyhow::Result<String> {
    systemctl(&["show", "--value", "--property", name, UNIT])
}

fn installed() -> anyhow::Result<()> {
    ensure!(property("LoadState")? != "not-found", "there is no {UNIT}; `llmagent gateway install` writes it");
    Ok(())
}

/// The process of the `llmagent up` that runs this home.
async fn up(home: &Home) -> Option<u32> {
    let overview = Client::connect(home).await?.ask(&Request::Look).await.ok()?;
    (!overview.private).then_some(overview.pid)
}

fn is_the_units(pid: u32) -> bool {
    property("MainPID").is_ok_and(|own| own == pid.to_string())
}

async fn ensure_no_other_runs(home: &Home) -> anyhow::Result<()> {
    match up(home).await.filter(|pid| !is_the_units(*pid)) {
        Some(pid) => {
            bail!("`llmagent up` runs outside the unit, as process {pid}; stop it with Ctrl-C or `kill {pid}`")
        }
        None => Ok(()),
    }
}

async fn wait_until_ready(home: &Home) -> anyhow::Result<()> {
    let started = Instant::now();
    while up(home).await.is_none() {
        ensure!(started.elapsed() < START_TIMEOUT, "it does not start; see `journalctl --user -u llmagent`");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Stack::reach(home, &[]).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_one_word_and_no_specifier() {
        let unit = adapted(FILES[0].1, Path::new("/home/a b/llmagent"), &Home::new("/srv/100%\"x".into()), "/bin");
        assert!(unit.contains("\nExecStart=\"/home/a b/llmagent\" up\n"), "{unit}");
        assert!(unit.contains("\nEnvironment=\"LLMAGENT_HOME=/srv/100%%\\\"x\" \"PATH=/bin\"\n"), "{unit}");
    }
}
