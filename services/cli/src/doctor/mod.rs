//! The checks behind `llmagent doctor`: of the config's rules, of the files, of the machine, and of what is remote.

mod databases;
mod disk;
mod files;
mod machine;
mod network;
pub(crate) mod probes;
mod proxy;
pub(crate) mod rules;
mod services;

use std::fmt;

use config::{Config, Home};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Ok,
    Fixed,
    Warning,
    /// Something that is configured cannot work.
    Error,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) level: Level,
    check: &'static str,
    message: String,
    /// Empty only where all is well.
    remedy: String,
    #[serde(skip)]
    pub(crate) fix: Option<files::Fix>,
}

impl Finding {
    /// As a warning beside another command's output.
    pub(crate) fn remark(&self) {
        crate::output::remark(format!("warning: {}; {}", self.message, self.remedy));
    }

    fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { level: Level::Ok, ..Self::error(check, message, "") }
    }

    fn warning(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Warning, ..Self::error(check, message, remedy) }
    }

    fn error(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Error, check, message: message.into(), remedy: remedy.into(), fix: None }
    }

    fn with_fix(self, fix: files::Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub(crate) fn repair(&mut self, home: &Home) {
        match self.fix.take().map(|fix| fix.apply(home)) {
            Some(Ok(())) => self.level = Level::Fixed,
            Some(Err(error)) => self.message += &format!(" (the repair failed: {error:#})"),
            None => {}
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = format!("{:?}", self.level).to_lowercase();
        write!(f, "{level:8} {}: {}", self.check, self.message)?;
        if self.level >= Level::Warning { write!(f, "\n{:8} -> {}", "", self.remedy) } else { Ok(()) }
    }
}

/// The checks of files and rules. With a broken config, only those that need none are made.
async fn examine_home(home: &Home) -> (Option<Config>, Vec<Finding>) {
    let (config, mut findings) = match config::load(home) {
        Ok(config) => (Some(config), vec![Finding::ok("config", format!("{} is valid", home.config_file().display()))]),
        Err(errors) => {
            let finding =
                |problem: &config::Problem| Finding::error("config", problem.to_string(), "correct it in config.yaml");
            (None, errors.0.iter().map(finding).collect())
        }
    };
    findings.extend(files::permissions(home, config.as_ref()));
    if let Some(config) = &config {
        findings.extend(files::folders(config).chain(files::literal_secrets(config)));
        findings.extend(rules::examine(config));
    }
    (config, findings)
}

/// Under systemd and compose the core sees neither the other services' folders nor their programs. Those report for
/// themselves, as the core does of a full disk.
pub(crate) async fn examine_as_core(home: &Home) -> Vec<Finding> {
    match home.state(bus::names::CLI).join(crate::provision::JOIN_FILE).exists() {
        true => examine(home, false).await,
        false => examine_home(home).await.1,
    }
}

pub(crate) async fn examine(home: &Home, probe: bool) -> Vec<Finding> {
    let (config, mut findings) = examine_home(home).await;
    findings.extend(disk::examine(home, config.as_ref()));
    findings.extend(databases::examine(home).await);
    let Some(config) = config else { return findings };
    findings.extend(machine::examine(home, &config).await);
    findings.extend(services::own_checks(home, &config));
    let bus = network::examine(home, &config, probe).await;
    let has_bus = bus.is_empty();
    findings.extend(bus);
    if probe {
        findings.extend(proxy::probe(&config).await);
        findings.extend(probes::models(&config).await);
        findings.extend(probes::telemetry(&config).await);
        findings.extend(services::own_probes(home, &config).await);
    }
    let reported = match (has_bus, probe) {
        (false, _) => Vec::new(),
        (true, false) => services::running(home, &config).await,
        (true, true) => probes::stack(home, &config).await,
    };
    // A service that runs reports some of what was found above.
    for finding in reported {
        let repeats = |other: &Finding| other.level >= Level::Warning && finding.message.contains(&other.message);
        if finding.check != services::CHECK || !findings.iter().any(repeats) {
            findings.push(finding);
        }
    }
    findings
}

/// `message`, after the line and the key that it is about.
fn at(config: &Config, key: &str, message: impl Into<String>) -> String {
    config.facts.problem(key, message).to_string()
}

/// The slice of a service, or an empty one if it does not run.
fn slice<T: serde::de::DeserializeOwned + Default>(config: &Config, service: &str) -> T {
    serde_json::from_value(config.slice(service).config).unwrap_or_default()
}
