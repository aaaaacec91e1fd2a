//! Whether a line may run: by the allowlist, by the skills that it uses, or by an owner's yes.

use std::{collections::BTreeSet, path::Path};

use domain::{
    Phrase, phrase,
    tool::{Approval, ToolError},
};

use super::{Request, allowlist};
use crate::{
    sandbox::find_program,
    sha256,
    shell::{self, Command, Line},
    skills::{Asks, Fingerprint, Granted, Script, Skill},
};

pub(super) enum Verdict<T> {
    Run(T),
    /// With the ticket for "always", if that can be answered.
    Ask(Approval, Option<String>),
}

pub(super) struct Rights {
    /// What the shell is given.
    pub(super) text: String,
    pub(super) line: Line,
    /// Those whose keys and hosts it gets.
    pub(super) skills: Vec<(Skill, Granted)>,
    /// The entries that an owner has just added to the allowlist.
    pub(super) always: Vec<String>,
    pub(super) notes: Vec<String>,
}

/// A skill that the line uses.
struct Used<'a> {
    skill: &'a Skill,
    asks: Asks,
    now: Fingerprint,
    granted: Option<Granted>,
    must_ask: bool,
}

impl Request {
    pub(super) fn rights(&self, skills: &[Skill], folder: &Path) -> Result<Verdict<Rights>, ToolError> {
        let rules = &self.agent.exec;
        let line = shell::read(&self.child, &[&self.exec.command])?.pop().unwrap_or_default();
        let is_read = |skill: &&Skill| skill.is_active() && self.skills_read.contains(&skill.listing.name);
        let read: Vec<_> = skills.iter().filter(is_read).collect();
        let mut scripts = Vec::new();
        let mut unlisted = Vec::new();
        for command in &line.commands {
            match Script::find(skills, &read, command, folder) {
                Some(script) => scripts.push(script),
                None if rules.runs_any_line() || allowlist::covers(&rules.allow, command, folder) => {}
                None => unlisted.push(command),
            }
        }
        let mut used = Vec::new();
        for skill in skills {
            let has_script = scripts.iter().any(|script| script.skill.folder == skill.folder);
            if has_script || is_read(&skill) {
                used.extend(self.use_of(skill, has_script, &line, &unlisted, folder)?);
            }
        }
        unlisted.retain(|command| !used.iter().any(|it| allowlist::covers(&it.asks.programs, command, folder)));
        let unknown = if rules.runs_any_line() { &[][..] } else { &line.unknown };
        let notes = self.unread_skills(skills, &used, &unlisted, folder);
        if !unlisted.is_empty() || !unknown.is_empty() {
            self.check_miss(&unlisted, unknown, &notes)?;
        }

        let mut always = Vec::new();
        if let Some((approval, entries)) = self.question(&used, &unlisted, unknown, folder) {
            let for_always = entries.as_ref().map(|_| format!("always {}", approval.ticket));
            match &self.ticket {
                Some(ticket) if *ticket == approval.ticket => {}
                ticket @ Some(_) if *ticket == for_always => always = entries.unwrap_or_default(),
                _ => return Ok(Verdict::Ask(approval, for_always)),
            }
            used.iter_mut().filter(|it| it.must_ask).try_for_each(|it| self.grant(it))?;
        }
        let is_checked = !rules.runs_any_line() && unknown.is_empty();
        let text =
            format!("{}{}", if is_checked { shell::PRELUDE } else { "" }, respelled(&self.exec.command, scripts));
        let skills = used.into_iter().filter_map(|it| Some((it.skill.clone(), it.granted?))).collect();
        Ok(Verdict::Run(Rights { text, line, skills, always, notes }))
    }

    /// None: the line runs none of its programs or scripts, and names none of its keys.
    fn use_of<'a>(
        &self,
        skill: &'a Skill,
        has_script: bool,
        line: &Line,
        unlisted: &[&Command],
        folder: &Path,
    ) -> Result<Option<Used<'a>>, ToolError> {
        let asks = skill.asks(&self.settings, &self.child)?;
        let runs = |programs: &BTreeSet<String>, command: &Command| allowlist::covers(programs, command, folder);
        if !has_script
            && !self.names_a_key(asks.keys.iter())
            && !line.commands.iter().any(|it| runs(&asks.programs, it))
        {
            return Ok(None);
        }
        let now = skill.fingerprint()?;
        let granted = self.approvals.of(skill, &now)?;
        let needed: Vec<_> = unlisted.iter().filter(|command| runs(&asks.programs, command)).collect();
        let has_keys = !skill.variables(&self.settings).is_empty() || skill.browser;
        let must_ask = match &granted {
            Some(_) if has_script && line.is_plain => false,
            Some(granted) => {
                let may_have_keys = if self.scope.owner { granted.lines } else { granted.guests };
                has_keys && !may_have_keys || !needed.iter().all(|command| runs(&granted.programs, command))
            }
            None => {
                let adds_hosts =
                    !asks.declared_hosts.is_empty() || self.agent.exec.hosts.is_some() && !asks.named_hosts.is_empty();
                has_keys || adds_hosts || !needed.is_empty() || has_script && !self.agent.exec.runs_any_line()
            }
        };
        Ok(Some(Used { skill, asks, now, granted, must_ask }))
    }

    fn names_a_key<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> bool {
        names.any(|name| self.exec.command.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    }

    /// The model may remember a skill from an earlier turn.
    fn unread_skills(&self, skills: &[Skill], used: &[Used<'_>], unlisted: &[&Command], folder: &Path) -> Vec<String> {
        let is_wanted = |skill: &&Skill| {
            let was_granted = || self.approvals.programs_of(skill);
            self.names_a_key(skill.variables(&self.settings).keys())
                || unlisted
                    .iter()
                    .any(|command| allowlist::covers(skill.programs().chain(&was_granted()), command, folder))
        };
        let unused = skills.iter().filter(|skill| used.iter().all(|it| it.skill.folder != skill.folder));
        let told = |skill: &Skill| {
            let domain::workspace::Skill { name, location, .. } = &skill.listing;
            format!("The programs and keys of the skill {name} come only once you `read` {location} in this turn.")
        };
        unused.filter(|skill| skill.is_active()).filter(is_wanted).map(told).collect()
    }

    /// Ok: an owner may be asked.
    fn check_miss(&self, unlisted: &[&Command], unknown: &[String], notes: &[String]) -> Result<(), ToolError> {
        let rules = &self.agent.exec;
        let names = names_of(unlisted);
        if rules.ask_on_miss && (notes.is_empty() || unlisted.is_empty()) {
            let absent = names.iter().find(|name| !name.contains('/') && find_program(name).is_none());
            return absent.map_or(Ok(()), |name| Err(ToolError(format!("The program {name} is not installed."))));
        }
        let mut causes = Vec::new();
        if !names.is_empty() {
            let listed = if rules.allow.is_empty() { "nothing".into() } else { rules.allow.join(", ") };
            let verb = if names.len() == 1 { "is" } else { "are" };
            causes.push(format!("{} {verb} not in tools.exec.allow, which allows: {listed}.", names.join(", ")));
        }
        if unlisted
            .iter()
            .any(|command| command.folder.is_none() && command.words.iter().any(|it| it.text.contains('/')))
        {
            causes.push("After a `cd`, a relative path is certain only if `&&` follows the `cd`.".into());
        }
        if !unknown.is_empty() {
            causes.push(format!(
                "It cannot be known beforehand what this would run: {}. Write it more plainly.",
                unknown.join("; ")
            ));
        }
        Err(ToolError(format!("Nothing was run. {}", [causes, notes.into()].concat().join(" "))))
    }

    /// With the entries that "always" would add.
    fn question(
        &self,
        used: &[Used<'_>],
        unlisted: &[&Command],
        unknown: &[String],
        folder: &Path,
    ) -> Option<(Approval, Option<Vec<String>>)> {
        let entries: Option<BTreeSet<_>> = unlisted.iter().map(|it| allowlist::entry_for(it, folder)).collect();
        let entries = entries.filter(|entries| !entries.is_empty() && unknown.is_empty()).map(Vec::from_iter);
        let mut parts = Vec::new();
        if !unlisted.is_empty() {
            let always = entries.iter().map(|entries| phrase!("exec-always", names = entries.join(", ")));
            let miss = phrase!("exec-not-allowed", names = names_of(unlisted).join(", "));
            parts.push(Phrase::join([miss].into_iter().chain(always), " "));
        }
        parts.extend((!unknown.is_empty()).then(|| phrase!("exec-unknown")));
        let mut pinned = String::new();
        for Used { skill, asks, now, .. } in used.iter().filter(|it| it.must_ask) {
            pinned += &now.hash;
            let heading = phrase!("exec-skill", name = skill.listing.name, files = now.files, hash = now.hash[..12]);
            let for_guest = (!self.scope.owner && !asks.keys.is_empty()).then(|| phrase!("exec-skill-for-guests"));
            let lines = asks.lines(self.agent.exec.hosts.is_some()).into_iter().chain(for_guest);
            parts.push(Phrase::join([heading].into_iter().chain(lines), "\n"));
        }
        if parts.is_empty() {
            return None;
        }
        let place = phrase!("exec-in-folder", folder = folder.display().to_string());
        parts.insert(0, Phrase::from(self.exec.command.as_str()) + "\n" + place);
        let words = Phrase::join(parts, "\n\n");
        let reader =
            if self.scope.owner { self.scope.person.clone() } else { self.settings.owners_to_tell().remove(0) };
        let ticket = sha256(format!("{pinned}\n{}\n{words}", self.exec.is_background()).as_bytes());
        Some((Approval { summary: words.in_language(self.settings.language_of(&reader)), ticket }, entries))
    }

    fn grant(&self, used: &mut Used<'_>) -> Result<(), ToolError> {
        let guests = !self.scope.owner || used.granted.as_ref().is_some_and(|granted| granted.guests);
        let granted =
            Granted { lines: true, guests, programs: used.asks.programs.clone(), hosts: used.asks.named_hosts.clone() };
        used.granted = Some(granted.clone());
        self.approvals.record(used.skill, &used.now, granted)
    }
}

fn names_of<'a>(commands: &[&'a Command]) -> Vec<&'a str> {
    Vec::from_iter(commands.iter().map(|command| command.program()).collect::<BTreeSet<_>>())
}

fn respelled(line: &str, scripts: Vec<Script<'_>>) -> String {
    let mut changes: Vec<_> = scripts.into_iter().filter_map(|script| script.respelling).collect();
    changes.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    let mut line = line.to_owned();
    changes.into_iter().for_each(|(place, words)| line.replace_range(place, &words));
    line
}
