//! What a skill asks for, what it lacks, and how to get that.

use serde::Serialize;
use workspace::{Asks, Hint, Skill};

use super::Skills;
use crate::output::Failed;

#[derive(Serialize)]
pub(super) struct Checked {
    name: String,
    location: String,
    /// Why it cannot be used.
    inactive: Option<String>,
    approved: bool,
    pub(super) asks: Asks,
    missing: Vec<Missing>,
    #[serde(skip)]
    asked: Vec<String>,
}

#[derive(Serialize)]
struct Missing {
    what: String,
    /// Any one will do.
    remedies: Vec<String>,
}

impl Skills<'_> {
    pub(super) fn check(&self, name: Option<&str>) -> anyhow::Result<()> {
        let skills = name.map_or_else(|| Ok(self.all()), |name| self.named(name))?;
        let all: Vec<_> = skills.iter().map(|skill| self.examine(skill)).collect();
        let text = || all.iter().map(Checked::text).reduce(|all, one| format!("{all}\n\n{one}"));
        self.format
            .show(&all, || text().unwrap_or("There are no skills. `llmagent skills install` adds one.".into()))?;
        // One that is switched off, or is for another system, lacks nothing unless it was asked about.
        let lacks = |it: &Checked| !it.missing.is_empty() || name.is_some() && it.inactive.is_some();
        if all.iter().any(lacks) { Err(Failed.into()) } else { Ok(()) }
    }

    pub(super) fn examine(&self, skill: &Skill) -> Checked {
        let settings = &self.config.settings;
        let asks = self.toolkit.asks(skill, settings).unwrap_or_default();
        let program = |names: Vec<String>| {
            let helps = |hint: &&Hint| hint.programs.is_empty() || hint.programs.iter().any(|it| names.contains(it));
            let mut hints: Vec<_> = skill.install_hints().iter().filter(helps).collect();
            hints.sort_by_key(|hint| hint.kind != "apt");
            let guess = || format!("the skill does not say how; try `sudo apt install {}`", names[0]);
            let remedies = if hints.is_empty() { vec![guess()] } else { hints.into_iter().map(remedy).collect() };
            Missing { what: format!("the program {}", names.join(" or ")), remedies }
        };
        let variable = |name: &String| Missing {
            what: format!("the variable {name}"),
            remedies: vec![format!("add a line {name}=… to {}", self.home.env_file().display())],
        };
        let programs = skill.missing_programs(&asks).into_iter().map(program);
        let missing = programs.chain(skill.missing_variables(settings).into_iter().map(variable));
        Checked {
            name: skill.listing.name.clone(),
            location: skill.listing.location.clone(),
            inactive: skill.listing.inactive.as_ref().map(ToString::to_string),
            approved: self.toolkit.is_approved(skill).unwrap_or(false),
            missing: missing.filter(|_| skill.is_wanted(settings)).collect(),
            asked: asks.lines(self.agent.exec.hosts.is_some()).iter().map(ToString::to_string).collect(),
            asks,
        }
    }
}

impl Checked {
    pub(super) fn text(&self) -> String {
        let state = match &self.inactive {
            Some(why) => format!("inactive: {why}"),
            None if !self.missing.is_empty() => "active, but some of its commands cannot run".into(),
            None if self.approved => "ready, and approved".into(),
            None => "ready".into(),
        };
        let mut lines = vec![format!("{}: {state}", self.name)];
        lines.extend(self.asked.iter().cloned());
        for Missing { what, remedies } in &self.missing {
            lines.push(format!("Missing {what}: {}", remedies.join(", or ")));
        }
        lines.join("\n  ")
    }
}

/// The owner may paste it into a shell, so the skill's words are quoted.
fn remedy(Hint { kind, what, .. }: &Hint) -> String {
    let command = match kind.as_str() {
        "apt" => "sudo apt install",
        "brew" => "brew install",
        "node" | "npm" => "npm install -g",
        "go" => "go install",
        "uv" => "uv tool install",
        "pip" | "pipx" => "pipx install",
        "cargo" => "cargo install",
        "download" => return format!("download {what} and put the program on the PATH"),
        other => return format!("install {what} with {other}"),
    };
    format!("`{command} {}`", shell_words::quote(what.trim_start_matches('-')))
}
