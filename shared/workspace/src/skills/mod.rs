//! Skills: folders with a SKILL.md, in the workspace and the home.

mod folders;
mod front;
mod scripts;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use domain::{
    Phrase, Secret, Settings, phrase,
    settings::{Agent, SkillEntry},
    text::shorten,
    tool::ToolError,
    workspace,
};

use self::{folders::Found, front::Gates};
pub(crate) use self::{
    folders::SkillFolders,
    scripts::{Approvals, Script},
};
use crate::{Toolkit, files};

const MAX_SKILL_FILE_BYTES: usize = 256 << 10;
const MAX_NAME_CHARS: usize = 64;
/// What other agents call the tools that are always here, besides the services' names.
const BUILT_IN_TOOLS: &[&str] =
    &["read", "write", "edit", "ls", "grep", "exec", "bash", "web_fetch", "message", "cron"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skill {
    /// What a turn is told about it.
    pub listing: workspace::Skill,
    /// Its scripts ask for the browser.
    pub browser: bool,
    pub folder: PathBuf,
    file: PathBuf,
    gates: Gates,
}

impl Toolkit {
    /// Every skill that was found, by name. Of two with one name the workspace's is used, and the other is inactive.
    pub fn skills(&self, settings: &Settings, agent: &Agent, space: &str) -> Vec<Skill> {
        let workspace = settings.workspace(agent, space);
        let skill_folders = [
            self.skill_folders.skill_folder(&workspace.join("skills"), Some(workspace)),
            self.skill_folders.skill_folder(&workspace.join(".agents/skills"), Some(workspace)),
            self.skill_folders.skill_folder(&self.home.join("skills"), None),
        ];
        let mut installed = self.skill_folders.installed();
        let mut skills: Vec<Skill> = Vec::new();
        for found in skill_folders.iter().flat_map(|skill_folder| &skill_folder.found) {
            let mut skill = Skill::from(found);
            if skills.iter().any(|other| other.file.as_os_str() == skill.file.as_os_str()) {
                continue;
            }
            if skill.listing.inactive.is_none() {
                let same = |other: &&Skill| {
                    other.listing.inactive.is_none() && other.listing.name.eq_ignore_ascii_case(&skill.listing.name)
                };
                let replaced =
                    skills.iter().find(same).map(|other| phrase!("skill-replaced", location = other.listing.location));
                skill.listing.inactive = replaced.or_else(|| skill.closed_gate(settings, agent, &mut installed));
            }
            skills.push(skill);
        }
        skills.sort_by(|a, b| a.listing.name.cmp(&b.listing.name));
        skills
    }

    /// The instructions, without the front matter and with `{baseDir}` filled in.
    pub fn skill_body(&self, skill: &Skill) -> Result<String, ToolError> {
        let unreadable = |why| ToolError(format!("Cannot read {}: {why}.", skill.listing.location));
        let text = read_text(&skill.file).map_err(unreadable)?;
        Ok(with_base_dir(front::split(&text).map_err(unreadable)?.1.trim(), &skill.folder))
    }
}

impl From<&Found> for Skill {
    fn from(found: &Found) -> Self {
        let front = found.front.clone().unwrap_or_default();
        let name = front.name.as_ref().unwrap_or(&found.folder_name);
        Self {
            listing: workspace::Skill {
                // `/skill NAME` takes one word.
                name: shorten(name, MAX_NAME_CHARS).replace(' ', "-"),
                description: front.description,
                location: found.location.clone(),
                inactive: found.front.as_ref().err().map(|cause| phrase!("skill-unreadable", cause = cause)),
                user_invocable: front.user_invocable,
                model_invocable: front.model_invocable,
            },
            browser: front.browser,
            folder: found.file.parent().unwrap_or(&found.file).into(),
            file: found.file.clone(),
            gates: front.gates,
        }
    }
}

impl Skill {
    /// The programs that it says it runs, each as the names of which any one will do.
    pub fn programs(&self) -> Vec<&[String]> {
        self.gates.bins.chunks(1).chain(Some(&self.gates.any_bins[..]).filter(|any| !any.is_empty())).collect()
    }

    fn entry<'a>(&self, settings: &'a Settings) -> Option<&'a SkillEntry> {
        let key = self.gates.key.as_ref().unwrap_or(&self.listing.name);
        settings.skills.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, entry)| entry)
    }

    /// The variables that it asks for by name. An approval shows them.
    fn wanted_variables(&self) -> impl Iterator<Item = &String> {
        self.gates.env.iter().chain(self.gates.primary_env.iter().filter(|name| !self.gates.env.contains(name)))
    }

    /// What its approved scripts get.
    pub(crate) fn variables(&self, settings: &Settings) -> BTreeMap<String, Secret> {
        let asked = self.wanted_variables().filter_map(|name| settings.environment.get_key_value(name));
        let mut variables: BTreeMap<_, _> = asked.map(|(name, value)| (name.clone(), value.clone())).collect();
        if let Some(entry) = self.entry(settings) {
            variables.extend(self.gates.primary_env.clone().zip(entry.api_key.clone()));
            variables.extend(entry.env.clone());
        }
        variables.retain(|_, value| !value.expose().is_empty());
        variables
    }

    fn closed_gate(
        &self,
        settings: &Settings,
        agent: &Agent,
        installed: &mut impl FnMut(&str) -> bool,
    ) -> Option<Phrase> {
        let gates = &self.gates;
        if self.entry(settings).is_some_and(|entry| entry.disabled) {
            return Some(phrase!("skill-disabled", key = gates.key.as_ref().unwrap_or(&self.listing.name)));
        }
        if agent
            .skills
            .as_ref()
            .is_some_and(|only| !only.iter().any(|name| name.eq_ignore_ascii_case(&self.listing.name)))
        {
            return Some(phrase!("skill-not-listed", agent = agent.id));
        }
        if !gates.os.is_empty() && !gates.os.iter().any(|os| os.eq_ignore_ascii_case(std::env::consts::OS)) {
            return Some(phrase!("skill-other-system", systems = gates.os.join(", ")));
        }
        if gates.always {
            return None;
        }
        let variables = if gates.env.is_empty() { BTreeMap::new() } else { self.variables(settings) };
        let is_set = |key: &str| {
            let within =
                |set: &String| set.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
            settings.truthy.iter().any(within)
        };
        let has_tool = |name: &str| {
            BUILT_IN_TOOLS.contains(&name.to_lowercase().as_str())
                || name == "web_search" && settings.search.is_some()
                || settings.tool_services.keys().any(|service| name.starts_with(service))
        };
        let mut needs: Vec<Phrase> = Vec::new();
        needs.extend(
            gates.bins.iter().filter(|name| !installed(name)).map(|name| phrase!("skill-needs-program", name = name)),
        );
        if !gates.any_bins.is_empty() && !gates.any_bins.iter().any(|name| installed(name)) {
            let names = gates.any_bins.iter().map(|name| Phrase::from(name.as_str()));
            let any = names.reduce(|one, other| phrase!("either", one = one, other = other));
            needs.extend(any.map(|name| phrase!("skill-needs-program", name = name)));
        }
        needs.extend(
            gates
                .env
                .iter()
                .filter(|name| !variables.contains_key(*name))
                .map(|name| phrase!("skill-needs-variable", name = name)),
        );
        needs.extend(gates.config.iter().filter(|key| !is_set(key)).map(|key| phrase!("skill-needs-key", name = key)));
        needs.extend(
            gates.tools.iter().filter(|name| !has_tool(name)).map(|name| phrase!("skill-needs-tool", name = name)),
        );
        (!needs.is_empty()).then(|| phrase!("skill-needs", needs = Phrase::join(needs, ", ")))
    }
}

pub(crate) fn is_skill_file(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

pub(crate) fn with_base_dir(text: &str, folder: &Path) -> String {
    text.replace("{baseDir}", &folder.to_string_lossy())
}

fn read_text(file: &Path) -> Result<String, String> {
    let text = files::disk::read(file, MAX_SKILL_FILE_BYTES).and_then(|bytes| files::as_text(&bytes));
    text.map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => "SKILL.md is a link; link the skill's whole folder instead".into(),
        _ => error.to_string(),
    })
}
