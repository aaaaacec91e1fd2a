//! Skills: folders with a SKILL.md, in the workspace and the home.

mod approvals;
mod asks;
mod folders;
mod front;
mod scripts;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use domain::{
    Phrase, Secret, Settings, phrase,
    settings::{Agent, SkillEntry},
    text::shorten,
    tool::ToolError,
    workspace,
};

pub(crate) use self::{
    approvals::{Approvals, Fingerprint, Granted},
    folders::SkillFolders,
    scripts::Script,
};
pub use self::{asks::Asks, front::Hint};
use self::{folders::Found, front::Gates};
use crate::{Toolkit, files, keys::Keys, sandbox};

const MAX_SKILL_FILE_BYTES: usize = 256 << 10;
const MAX_NAME_CHARS: usize = 64;
const KEY_WORDS: &[&str] = &[
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PASS",
    "PWD",
    "PAT",
    "CREDENTIALS",
    "COOKIE",
    "WEBHOOK",
];
/// What other agents call the tools that are always here, besides the services' names.
const BUILT_IN_TOOLS: &[&str] =
    &["read", "write", "edit", "ls", "grep", "exec", "bash", "process", "web_fetch", "message", "cron"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skill {
    /// What a turn is told about it.
    pub listing: workspace::Skill,
    /// Its scripts ask for the browser.
    pub browser: bool,
    pub folder: PathBuf,
    pub(crate) file: PathBuf,
    gates: Gates,
}

impl Toolkit {
    /// Every skill that was found, by name. Of two with one name the workspace's is used, and the other is inactive.
    pub fn skills(&self, settings: &Settings, agent: &Agent, space: &str) -> Vec<Skill> {
        self.skill_folders.skills(settings, agent, space)
    }

    /// To be hidden in the workspace's files that enter a prompt or the memory. It may block.
    pub fn keys(&self, settings: &Settings, workspace: &Path) -> Keys {
        self.skill_folders.keys(settings, workspace)
    }

    /// The instructions, without the front matter and with `{baseDir}` filled in.
    pub fn skill_body(&self, skill: &Skill) -> Result<String, ToolError> {
        skill.body()
    }
}

impl SkillFolders {
    fn seen_from(&self, workspace: &Path) -> [Arc<folders::SkillFolder>; 3] {
        [
            self.skill_folder(&workspace.join("skills"), Some(workspace)),
            self.skill_folder(&workspace.join(".agents/skills"), Some(workspace)),
            self.skill_folder(&self.shared, None),
        ]
    }

    /// Of every skill whose commands could have written in this workspace.
    pub(crate) fn keys(&self, settings: &Settings, workspace: &Path) -> Keys {
        let skills = self.seen_from(workspace).map(|folder| folder.found.iter().map(Skill::from).collect::<Vec<_>>());
        Keys::new(&skills.iter().flatten().flat_map(|skill| skill.keys(settings)).collect::<Vec<_>>())
    }

    pub(crate) fn skills(&self, settings: &Settings, agent: &Agent, space: &str) -> Vec<Skill> {
        let skill_folders = self.seen_from(settings.workspace(agent, space));
        let mut installed = self.installed();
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
    /// The skills in `folder` or beneath it, whatever their gates say. One with no name of its own takes its folder's.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        folders::scan(folder, Some(folder), 0).found.iter().map(Self::from).collect()
    }

    pub fn is_active(&self) -> bool {
        self.listing.inactive.is_none()
    }

    /// It is for this system, and not switched off.
    pub fn is_wanted(&self, settings: &Settings) -> bool {
        self.suits_this_system() && self.entry(settings).is_none_or(|entry| !entry.disabled)
    }

    fn suits_this_system(&self) -> bool {
        self.gates.os.is_empty() || self.gates.os.iter().any(|os| os.eq_ignore_ascii_case(std::env::consts::OS))
    }

    /// Its name under `skills.entries`.
    fn entry_name(&self) -> &str {
        self.gates.key.as_ref().unwrap_or(&self.listing.name)
    }

    /// The programs that it needs and this machine lacks, each as the names of which any one will do.
    pub fn missing_programs(&self, asks: &Asks) -> Vec<Vec<String>> {
        let any = &self.gates.any_bins;
        let each = asks.programs.iter().filter(|name| !any.contains(name)).map(|name| vec![name.clone()]);
        let all = each.chain(Some(any.clone()).filter(|any| !any.is_empty()));
        all.filter(|names| names.iter().all(|name| sandbox::find_program(name).is_none())).collect()
    }

    /// The variables that it needs and that have no value.
    pub fn missing_variables(&self, settings: &Settings) -> Vec<&String> {
        let set = self.variables(settings);
        let named =
            self.gates.named_env.iter().filter(|name| is_named_like_a_key(name) && !self.gates.env.contains(name));
        self.gates.env.iter().chain(named).filter(|name| !set.contains_key(*name)).collect()
    }

    /// The programs that it declares.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &String> {
        self.gates.bins.iter().chain(&self.gates.any_bins)
    }

    pub fn install_hints(&self) -> &[Hint] {
        &self.gates.install
    }

    fn body(&self) -> Result<String, ToolError> {
        let unreadable = |why| ToolError(format!("Cannot read {}: {why}.", self.listing.location));
        let text = read_text(&self.file).map_err(unreadable)?;
        Ok(with_base_dir(front::split(&text).map_err(unreadable)?.1.trim(), &self.folder))
    }

    pub(crate) fn entry<'a>(&self, settings: &'a Settings) -> Option<&'a SkillEntry> {
        settings.skills.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.entry_name())).map(|(_, entry)| entry)
    }

    /// The values that no result may show. A city or a URL among its variables is no key, and may stand in any file.
    pub(crate) fn keys(&self, settings: &Settings) -> impl Iterator<Item = Secret> {
        let is_key = |name: &String, value: &Secret| {
            (is_named_like_a_key(name) || self.gates.primary_env.as_ref() == Some(name))
                && front::truth(value.expose()).is_none()
        };
        self.variables(settings).into_iter().filter(move |(name, value)| is_key(name, value)).map(|(_, value)| value)
    }

    /// False for a variable that only its text names.
    pub(crate) fn declares(&self, name: &String, settings: &Settings) -> bool {
        self.wanted_variables().any(|it| it == name) || self.entry(settings).is_some_and(|it| it.env.contains_key(name))
    }

    /// The variables that it asks for by name. An approval shows them.
    fn wanted_variables(&self) -> impl Iterator<Item = &String> {
        self.gates.env.iter().chain(self.gates.primary_env.iter().filter(|name| !self.gates.env.contains(name)))
    }

    /// What its commands get, once it is approved.
    pub(crate) fn variables(&self, settings: &Settings) -> BTreeMap<String, Secret> {
        let asked = self
            .wanted_variables()
            .chain(&self.gates.named_env)
            .filter_map(|name| settings.environment.get_key_value(name));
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
            return Some(phrase!("skill-disabled", key = self.entry_name()));
        }
        if agent
            .skills
            .as_ref()
            .is_some_and(|only| !only.iter().any(|name| name.eq_ignore_ascii_case(&self.listing.name)))
        {
            return Some(phrase!("skill-not-listed", agent = agent.id));
        }
        if !self.suits_this_system() {
            return Some(phrase!("skill-other-system", systems = gates.os.join(", ")));
        }
        if gates.always {
            return None;
        }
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
        let unset = self.missing_variables(settings).into_iter().filter(|name| gates.env.contains(name));
        let mut needs: Vec<Phrase> = Vec::new();
        needs.extend(
            gates.bins.iter().filter(|name| !installed(name)).map(|name| phrase!("skill-needs-program", name = name)),
        );
        if !gates.any_bins.is_empty() && !gates.any_bins.iter().any(|name| installed(name)) {
            let names = gates.any_bins.iter().map(|name| Phrase::from(name.as_str()));
            let any = names.reduce(|one, other| phrase!("either", one = one, other = other));
            needs.extend(any.map(|name| phrase!("skill-needs-program", name = name)));
        }
        needs.extend(unset.map(|name| phrase!("skill-needs-variable", name = name)));
        needs.extend(gates.config.iter().filter(|key| !is_set(key)).map(|key| phrase!("skill-needs-key", name = key)));
        needs.extend(
            gates.tools.iter().filter(|name| !has_tool(name)).map(|name| phrase!("skill-needs-tool", name = name)),
        );
        (!needs.is_empty()).then(|| phrase!("skill-needs", needs = Phrase::join(needs, ", ")))
    }
}

fn is_named_like_a_key(variable: &str) -> bool {
    variable.to_uppercase().split('_').any(|word| KEY_WORDS.iter().any(|ending| word.ends_with(ending)))
}

pub(crate) fn is_skill_file(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

pub(crate) fn with_base_dir(text: &str, folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    text.replace("{baseDir}", &folder).replace("${CLAUDE_SKILL_DIR}", &folder)
}

fn read_text(file: &Path) -> Result<String, String> {
    let text = files::disk::read(file, MAX_SKILL_FILE_BYTES).and_then(|bytes| files::as_text(&bytes));
    text.map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => "SKILL.md is a link; link the skill's whole folder instead".into(),
        _ => error.to_string(),
    })
}
