//! Whether this machine has what the config calls for: programs, a sandbox, and what skills need.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use bus::{
    names::{CORE, MCP},
    slices::{self, McpTransport},
};
use config::{Config, Home, ServiceSpec};
use domain::{
    Secret,
    settings::{Agent, Security},
    tool::Scope,
    workspace::Route,
};
use workspace::{Skill, Toolkit};

use super::{Finding, slice};
use crate::{provision, supervisor::launch};

pub(super) async fn examine(home: &Home, config: &Config) -> Vec<Finding> {
    let toolkit = Toolkit::new(home.root(), &home.state(CORE)).with_child(launch::our_binary(CORE));
    // In a container, the services' programs are in the other containers.
    let mut findings = if provision::container_host().is_some() { Vec::new() } else { service_programs(config) };
    if !installed("pdftotext") {
        let message = "Poppler is not installed, so no PDF can be read";
        findings.push(Finding::warning("programs", message, "`sudo apt install poppler-utils`"));
    }
    let listed = config.file.tools.rules.exec.allow.iter().flatten();
    for program in listed.filter(|program| !program.contains('*') && !installed(program)) {
        findings.push(Finding::warning(
            "programs",
            format!("tools.exec.allow lists {program}, which is not installed"),
            "install it, or take it off the list",
        ));
    }
    for agent in config.settings.agents.iter().filter(|agent| agent.exec.security != Security::Deny) {
        findings.extend((!installed("bash")).then(|| Finding::error("programs", "commands need bash", "install it")));
        findings.push(sandbox(&toolkit, config, agent).await);
        findings.extend(skills(&toolkit, config, agent));
    }
    let mut said = BTreeSet::new();
    findings.retain(|finding| said.insert(finding.message.clone()));
    findings
}

fn installed(program: impl AsRef<Path>) -> bool {
    which::which(program.as_ref()).is_ok()
}

fn service_programs(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let (None, Err(error)) = (&config.bus.url, provision::nats::locate()) {
        findings.push(Finding::error("programs", error.to_string(), "install it"));
    }
    // A program is looked for on the `PATH` that it is given.
    let mut need = |program: &Path, env: &BTreeMap<String, Secret>, user: &str, remedy: &str| {
        let on_own_path = env.get("PATH").map(|path| which::which_in(program, Some(path.expose()), "/").is_ok());
        if !on_own_path.unwrap_or_else(|| installed(program)) {
            let message = format!("{user} needs {}, which is not installed", program.display());
            findings.push(Finding::error("programs", message, remedy));
        }
    };
    for service in config.services().iter().filter(|service| !service.remote) {
        let remedy = match service.command {
            Some(_) => "install it, or correct the plugin's `command`",
            None if service.name == "whatsapp" => "install a release, or build llmagent with `--features whatsapp`",
            None => "install it beside llmagent, or for a plugin of your own set `command`",
        };
        need(&program_of(service), &service.env, &service.name, remedy);
        if service.name == MCP {
            for (name, server) in slice::<slices::Mcp>(config, MCP).servers {
                if let McpTransport::Stdio { command, env, .. } = server.transport {
                    let remedy = "install it, or correct the server's `command`";
                    need(command.as_ref(), &env, &format!("the MCP server {name}"), remedy);
                }
            }
        }
        #[cfg(feature = "browser")]
        if let (bus::names::BROWSER, browser @ slices::Browser { cdp_url: None, .. }) =
            (service.name.as_str(), slice(config, bus::names::BROWSER))
        {
            let program = llmagent_browser::program(&browser).unwrap_or_else(|| "chromium".into());
            need(&program, &service.env, "the browser", "`sudo apt install chromium`, or set browser.executable");
        }
    }
    findings
}

pub(super) fn program_of(service: &ServiceSpec) -> PathBuf {
    service.command.iter().flatten().next().map_or_else(|| launch::our_binary(&service.name), Into::into)
}

async fn sandbox(toolkit: &Toolkit, config: &Config, agent: &Agent) -> Finding {
    const REMEDY: &str =
        "`sudo apt install bubblewrap`, use a kernel with Landlock, or set `tools.exec.security: deny`";
    let scope = Scope { agent: agent.id.clone(), space: agent.space.clone(), owner: true, ..Scope::default() };
    let id = &agent.id;
    let confinement = toolkit.confinement(&config.settings, &scope).await;
    match confinement.sandbox {
        _ if confinement.refused => Finding::error("sandbox", "none works here, so no program runs", REMEDY),
        Some(name) if confinement.route == Route::CannotGuard => Finding::warning(
            "sandbox",
            format!("{name} works, but programs cannot be held to the allowed hosts here, so they have no network"),
            "`sandbox.network: open` gives them all of it, private addresses included",
        ),
        Some(name) => Finding::ok("sandbox", format!("programs run inside {name}")),
        None => Finding::warning(
            "sandbox",
            format!("it is off for {id}, whose programs can read .env and all your files"),
            "remove `sandbox.mode: off`",
        ),
    }
}

fn skills(toolkit: &Toolkit, config: &Config, agent: &Agent) -> Vec<Finding> {
    let lacking = |skill: Skill| {
        let missing = skill.missing_programs(&toolkit.asks(&skill, &config.settings).ok()?);
        let name = &skill.listing.name;
        let message = format!("the skill {name} runs {}, which is not installed", missing.first()?.join(" or "));
        Some(Finding::warning("skills", message, format!("`llmagent skills check {name}` says how to get it")))
    };
    toolkit
        .skills(&config.settings, agent, &agent.space)
        .into_iter()
        .filter(Skill::is_active)
        .filter_map(lacking)
        .collect()
}
