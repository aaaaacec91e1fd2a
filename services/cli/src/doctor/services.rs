//! What the services find wrong themselves: by their own checks, run here, and by their reports while they run.

// Each check is compiled only with its service, and the quickstart shows its user any warning of a build with fewer.
#![cfg_attr(not(feature = "default"), allow(unused))]

use std::time::Duration;

use bus::lifecycle::GetHealth;
use config::{Config, Home, ServiceSpec};

use super::{Finding, machine::program_of};
use crate::stack::Stack;

pub(super) const CHECK: &str = "services";
/// A supervisor that hangs must not hold up the other findings.
const PATIENCE: Duration = Duration::from_secs(8);

/// The built-in service or plugin whose program `service` runs, under whatever name.
fn kind(service: &ServiceSpec) -> Option<String> {
    Some(program_of(service).file_name()?.to_str()?.strip_prefix("llmagent-")?.into())
}

/// What each service reads when it starts. Of one that runs elsewhere, the files are not here.
pub(super) fn own_checks(home: &Home, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for service in config.services() {
        let name = &service.name;
        let mut note = |outcome: anyhow::Result<()>, remedy: &str| {
            findings.extend(outcome.err().map(|error| Finding::error(CHECK, format!("{name}: {error:#}"), remedy)));
        };
        let state = home.state(name);
        let in_state = "mend that file, or move it away";
        let has_its_files_here = !service.remote && crate::provision::container_host().is_none();
        match kind(&service).unwrap_or_default().as_str() {
            #[cfg(feature = "telegram")]
            "telegram" => findings.extend(accounts(name, config, llmagent_telegram::check)),
            #[cfg(feature = "vk")]
            "vk" => findings.extend(accounts(name, config, llmagent_vk::check)),
            #[cfg(feature = "discord")]
            "discord" => findings.extend(accounts(name, config, llmagent_discord::check)),
            #[cfg(feature = "slack")]
            "slack" => findings.extend(accounts(name, config, llmagent_slack::check)),
            #[cfg(feature = "scheduler")]
            "scheduler" => {
                let mistakes = llmagent_scheduler::check::jobs_file(&super::slice(config, name)).err();
                let finding =
                    |mistake| Finding::error("jobs", mistake, "correct it; until then no change to the file applies");
                findings.extend(mistakes.iter().flat_map(|mistakes| mistakes.lines()).map(finding));
                let jobs = llmagent_scheduler::check::declared(&super::slice(config, name));
                findings.extend(jobs.iter().filter_map(|job| dead_job(&config.settings, job)));
            }
            #[cfg(feature = "mcp")]
            "mcp" if has_its_files_here => {
                for (server, given) in super::slice::<bus::slices::Mcp>(config, name).servers {
                    let checked = llmagent_mcp::check(&given.transport).map_err(|error| error.context(server.clone()));
                    note(checked, &format!("correct mcp.servers.{server}"));
                }
            }
            #[cfg(feature = "browser")]
            "browser" => note(llmagent_browser::check(&state), in_state),
            #[cfg(feature = "keepassxc-bridge")]
            "keepassxc-bridge" => note(llmagent_keepassxc_bridge::check(&state), in_state),
            #[cfg(feature = "mail")]
            "mail" => {
                let folder = has_its_files_here.then_some(home.root());
                let settings = llmagent_mail::check::settings(&config.slice(name).config, folder);
                note(settings, &format!("correct plugins.{name}.config"));
                note(llmagent_mail::check::state(&config.slice(name).config, &state), in_state);
            }
            _ => {}
        }
    }
    findings
}

#[cfg(any(feature = "telegram", feature = "vk", feature = "discord", feature = "slack"))]
fn accounts(channel: &str, config: &Config, check: fn(&bus::slices::Account) -> Result<(), String>) -> Vec<Finding> {
    let bus::slices::Channel { accounts, disabled, .. } = super::slice(config, channel);
    let wrong = accounts.iter().filter_map(|(id, account)| Some((id, check(account).err()?)));
    let finding = |(id, why): (&String, String)| {
        Finding::error(CHECK, format!("{channel}/{id} takes no messages: {why}"), format!("correct channels.{channel}"))
    };
    wrong.chain(disabled.iter().map(|(id, why)| (id, why.clone()))).map(finding).collect()
}

/// What the core would refuse at each run.
#[cfg(feature = "scheduler")]
fn dead_job(settings: &domain::Settings, job: &bus::scheduler::JobSpec) -> Option<Finding> {
    let model = job.model.iter().find(|model| settings.model(model).is_none());
    let to = job.to.as_ref().and_then(|to| to.parse::<domain::Address>().ok());
    let to = to.filter(|to| !to.is_terminal() && !settings.channels.contains_key(&to.channel));
    let why = model.map(|model| format!("there is no model {model}"));
    let why = why.or(to.map(|to| format!("there is no channel {}", to.channel)))?;
    Some(Finding::error("jobs", format!("jobs.yaml, job `{}`: {why}", job.name), "correct the job, or config.yaml"))
}

/// For the plugins that have no request of their own to try their server.
pub(super) async fn own_probes(home: &Home, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    #[cfg(feature = "mail")]
    for service in config.services().iter().filter(|it| !it.remote && kind(it).as_deref() == Some("mail")) {
        let (name, settings) = (&service.name, config.slice(&service.name).config);
        if llmagent_mail::check::settings(&settings, Some(home.root())).is_ok() {
            findings.push(match llmagent_mail::check::server(&settings, &config.settings.network, home.root()).await {
                Ok(()) => Finding::ok("mail", format!("{name} logs in, and opens its folder")),
                Err(error) => {
                    Finding::error("mail", format!("{name}: {error}"), format!("check plugins.{name}.config"))
                }
            });
        }
    }
    findings
}

/// The reports of the stack that runs, if one does.
pub(super) async fn running(home: &Home, config: &Config) -> Vec<Finding> {
    match tokio::time::timeout(PATIENCE, Stack::running(home)).await {
        Ok(Ok(Some(stack))) => reports(&stack, config).await,
        _ => Vec::new(),
    }
}

/// This is how a plugin's own judgement of its config is known.
pub(super) async fn reports(stack: &Stack, config: &Config) -> Vec<Finding> {
    let overview = stack.overview().await;
    let report = async |name: String| {
        let Ok(health) = stack.bus.request(&name, &GetHealth {}).await else {
            let process = overview.as_ref().and_then(|overview| overview.find(&name));
            let ended = process.filter(|process| process.failures > 0).map(|process| {
                let said = process.last_words.iter().map(|words| format!("; it said: {words}")).collect::<String>();
                let message = format!("{name} {}{said}", process.last_exit.as_deref().unwrap_or("has ended"));
                Finding::error(CHECK, message, "mend that; it is started again by itself")
            });
            return Vec::from_iter(ended);
        };
        let finding = |problem: &String| match health.config_mistake.as_ref() == Some(problem) {
            true => Finding::error(CHECK, format!("{name}: {problem}"), "correct it in config.yaml"),
            false => Finding::warning(
                CHECK,
                format!("{name}: {problem}"),
                "mend that; `llmagent status` shows when it is over",
            ),
        };
        health.problems.iter().map(finding).collect()
    };
    let names: std::collections::BTreeSet<_> =
        config.services().into_iter().map(|service| service.name).chain([bus::names::CORE.into()]).collect();
    futures::future::join_all(names.into_iter().map(report)).await.into_iter().flatten().collect()
}
