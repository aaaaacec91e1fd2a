//! The roster, workspaces and heartbeats.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Import, files::Copy, literal, name, part::Part, policy::Limits, store::Database};

/// What a sandboxed agent of OpenClaw knows of its workspace even when the workspace itself is hidden from it.
const ALWAYS_SEEN: &[&str] = &[
    "AGENTS.md",
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "TOOLS.md",
    "HEARTBEAT.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
    "memory",
    "skills",
];

#[derive(Default)]
pub(crate) struct Agent {
    pub(crate) id: String,
    /// What is still unread of its entry.
    pub(crate) given: Part,
    /// Its entry in the new config.
    pub(crate) written: Value,
    /// OpenClaw's `agentDir`, and the database in it.
    pub(crate) dir: PathBuf,
    pub(crate) database: Database,
    /// OpenClaw's.
    pub(crate) workspace: PathBuf,
    /// Where that goes within the home. `None` if it is used in place.
    pub(crate) copied_to: Option<PathBuf>,
    /// The providers for which it has a key of its own.
    pub(crate) keyed: Vec<String>,
    /// Restrictions that OpenClaw set for some of its chats, and that here hold for all of them.
    pub(crate) limits: Limits,
    /// The newest first.
    pub(crate) sessions: Vec<crate::conversations::Session>,
    pub(crate) checklist: Option<String>,
}

impl Agent {
    pub(crate) fn identity(&self) -> Value {
        json!({"id": self.id, "default": self.written["default"], "space": self.written["space"]})
    }
}

impl Import {
    pub(crate) async fn roster(&mut self, roster: &mut Part, defaults: &mut Part) -> anyhow::Result<()> {
        let mut entries = roster.take("entries").entries();
        entries.extend(roster.take("list").list().into_iter().map(|entry| (String::new(), entry)));
        if entries.is_empty() {
            entries.push(("main".into(), Part::default()));
        }
        let mut default = defaults.take("systemAgent").take("agentId").text().map(|id| name(&id));
        for (key, mut given) in entries {
            let id = name(&given.take("id").text().unwrap_or(key));
            if self.agent(&id).is_some() {
                self.left(given.key.clone(), format!("there is already an agent {id}"));
                given.value();
                continue;
            }
            if given.take("default").flag() == Some(true) {
                default = Some(id.clone());
            }
            let dir = given
                .take("agentDir")
                .text()
                .map_or_else(|| self.folder.join(format!("agents/{id}/agent")), |path| self.locate(&path));
            let label = given.take("name").text().filter(|label| *label != id).map(|label| literal(&label));
            let written = json!({"id": id, "default": null, "name": label, "skills": given.take("skills").texts()});
            let database = Database::open(&dir.join("openclaw-agent.sqlite")).await?;
            self.agents.push(Agent { id, given, written, dir, database, ..Agent::default() });
        }
        let default = default.and_then(|id| self.agent(&id)).unwrap_or(0);
        self.agents[..=default].rotate_right(1);
        self.agents[0].written["default"] = true.into();
        self.explicit = roster.take("ownership").text().is_some_and(|mode| mode == "explicit") && self.agents.len() > 1;
        self.config["agents"]["defaults"]["skills"] = json!(defaults.take("skills").texts());
        self.config["timezone"] = json!(defaults.take("userTimezone").formed("time zone"));
        self.carried("agents", self.agents.iter().map(|agent| agent.id.as_str()).collect::<Vec<_>>().join(", "));
        Ok(())
    }

    pub(crate) fn agent(&self, id: &str) -> Option<usize> {
        self.agents.iter().position(|agent| agent.id == name(id))
    }

    pub(crate) fn workspaces(&mut self, defaults: &mut Part) {
        let usual = defaults.take("workspace").text();
        for index in 0..self.agents.len() {
            let id = self.agents[index].id.clone();
            // The two generations differ on where another agent's goes.
            let below_usual =
                usual.as_ref().map(|usual| format!("{usual}/{id}")).filter(|path| self.locate(path).is_dir());
            let implied = if index == 0 { usual.clone() } else { below_usual.or(Some(format!("workspace-{id}"))) };
            let stored =
                self.agents[index].given.take("workspace").text().or(implied).unwrap_or_else(|| "workspace".into());
            self.agents[index].workspace = self.locate(&stored);
            self.workspace(index, &stored);
        }
        let nested: Vec<_> = self
            .agents
            .iter()
            .flat_map(|agent| [agent.workspace.clone(), agent.dir.clone(), agent.dir.with_file_name("sessions")])
            .collect();
        for copy in &mut self.plan.copies {
            copy.except.extend(nested.iter().filter(|path| **path != copy.from).cloned());
        }
        self.moved.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
    }

    fn workspace(&mut self, index: usize, stored: &str) {
        let id = self.agents[index].id.clone();
        let from = self.agents[index].workspace.clone();
        let what = format!("workspace of {id}");
        let new = self.home.workspace(&id);
        let within_home = PathBuf::from(new.file_name().unwrap_or_default());
        if let Some(first) = self.agents[..index].iter().find(|other| other.workspace == from) {
            let space = first.id.clone();
            let copied_to = first.copied_to.clone();
            let agent = &mut self.agents[index];
            agent.written["workspace"] = json!(copied_to.as_ref().unwrap_or(&from));
            agent.written["space"] = json!(space);
            agent.copied_to = copied_to;
            return self.carried(what, format!("shared with {space}, and so is the memory"));
        }
        if !from.is_dir() {
            self.changed(what, format!("{} does not exist, so it starts with a new one", from.display()));
        } else if self.folder.starts_with(&from) || self.home.root().starts_with(&from) {
            self.changed(
                what,
                format!(
                    "{} holds the config and its keys, so it starts with a new one; copy over what it needs",
                    from.display()
                ),
            );
        } else if from.starts_with(&self.folder) {
            self.carried(
                what,
                format!(
                    "{} is copied to {}, with its skills and memory files",
                    self.short(&from),
                    within_home.display()
                ),
            );
            self.plan.copies.push(Copy {
                except: vec![from.join(".openclaw")],
                from: from.clone(),
                to: within_home.clone(),
            });
            let inside = Path::new("~/.openclaw").join(self.short(&from));
            let spellings =
                [stored.trim_end_matches('/').into(), inside.display().to_string(), from.display().to_string()];
            self.moved.extend(
                spellings
                    .into_iter()
                    .filter(|old: &String| old.starts_with(['/', '~']))
                    .map(|old| (old, new.display().to_string())),
            );
        } else {
            self.agents[index].written["workspace"] = literal(&from.display().to_string()).into();
            return self
                .carried(what, format!("{} is outside OpenClaw's folder, and is used where it is", from.display()));
        }
        self.agents[index].copied_to = Some(within_home);
    }

    /// Keeps from the agent the files that its sandbox hid. `false` if its workspace is not its own to rearrange.
    pub(crate) fn set_hidden_files_aside(&mut self, index: usize) -> bool {
        let agent = &self.agents[index];
        let shared = self.agents.iter().any(|other| other.id != agent.id && other.workspace == agent.workspace);
        let Some(to) = agent.copied_to.clone().filter(|_| !shared) else { return false };
        let Some(copy) = self.plan.copies.iter_mut().find(|copy| copy.to == to) else { return true };
        let entries = std::fs::read_dir(&copy.from).into_iter().flatten().flatten().map(|entry| entry.path());
        let (mut seen, hidden): (Vec<_>, Vec<_>) =
            entries.partition(|path| ALWAYS_SEEN.iter().any(|name| path.ends_with(name)));
        if hidden.iter().any(|path| !copy.except.contains(path)) {
            seen.extend(copy.except.clone());
            copy.except.extend(hidden);
            let id = agent.id.clone();
            let from = copy.from.clone();
            self.plan.copies.push(Copy { from, to: format!("set-aside/{id}").into(), except: seen });
            self.changed(
                format!("workspace of {id}"),
                format!(
                    "its sandbox hid all but the prompt files, skills and memory, so the rest is in set-aside/{id}"
                ),
            );
        }
        true
    }

    /// Once any agent has a block, only such agents beat; else one does, by the defaults.
    pub(crate) fn heartbeats(&mut self, mut usual: Part) {
        let named = usual.take("agentId").text().and_then(|id| self.agent(&id)).unwrap_or(0);
        let any_own = self.agents.iter().any(|agent| !agent.given.peek()["heartbeat"].is_null());
        let key = usual.key.clone();
        let usual = usual.value();
        for index in 0..self.agents.len() {
            let mut own = self.agents[index].given.take("heartbeat");
            let has_checklist = self.checklist(index);
            if own.is_set() || !any_own && index == named && (!usual.is_null() || has_checklist) {
                if !own.is_set() {
                    own.key = key.clone();
                }
                self.heartbeat(index, own.over(&usual));
            }
        }
    }

    /// Whether the agent has one.
    fn checklist(&mut self, index: usize) -> bool {
        let agent = &mut self.agents[index];
        let Some(text) = agent.checklist.take() else { return agent.workspace.join("HEARTBEAT.md").exists() };
        let id = agent.id.clone();
        let folder = agent.copied_to.clone();
        if folder.is_none() {
            self.plan.report.ask(format!("Move set-aside/{id}/HEARTBEAT.md into the workspace of {id}."));
        }
        self.write(folder.unwrap_or_else(|| format!("set-aside/{id}").into()).join("HEARTBEAT.md"), self.rebase(&text));
        self.carried(format!("heartbeat checklist of {id}"), "it is now HEARTBEAT.md");
        true
    }

    fn heartbeat(&mut self, index: usize, mut given: Part) {
        let what = format!("heartbeat of {}", self.agents[index].id);
        // OpenClaw reads a bare number as minutes.
        let every = given
            .take("every")
            .text()
            .map_or("30m".into(), |every| if every.parse::<u64>().is_ok() { every + "m" } else { every });
        if !humantime::parse_duration(&every).is_ok_and(|every| !every.is_zero()) {
            given.value();
            return self.left(what, "it is off");
        }
        let target = given.take("target").text();
        let account = given.take("accountId").text();
        let to = given
            .take("to")
            .text()
            .and_then(|to| crate::addresses::address(target.as_deref(), account.as_deref(), &to));
        let mut hours = given.take("activeHours");
        let zone = match hours.take("timezone") {
            zone if zone.peek() == "user" || zone.peek() == "local" => {
                zone.text().filter(|zone| zone == "local").and_then(|_| iana_time_zone::get_timezone().ok())
            }
            zone => zone.formed("time zone"),
        };
        let hours = json!({"start": hours.take("start").formed("time of day"), "end": hours.take("end").formed("time of day"), "timezone": zone});
        let prompt = given.take("prompt").text().map(|prompt| literal(&self.rebase(&prompt)));
        let model = given.take("model").text().and_then(|model| self.model(&model));
        match (&to, target.as_deref()) {
            (Some(to), _) => self.carried(what, format!("every {every}, to {to}")),
            (None, None | Some("owner")) => self.carried(what, format!("every {every}, to the first owner")),
            (None, Some(target)) => self.changed(
                what,
                format!("every {every}; its alerts go to the first owner, not to the target `{target}`"),
            ),
        }
        self.agents[index].written["heartbeat"] =
            json!({"every": every, "to": to, "activeHours": hours, "prompt": prompt, "model": model});
    }
}
