//! Which skills a line uses, and whether an owner must first approve them.
//!
//! Invariant: a line gets the keys, hosts and home of one skill at most. Any other lends it only programs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use domain::{Secret, tool::ToolError};

use super::{Request, allowlist};
use crate::{
    shell::{Command, Line},
    skills::{Asks, Fingerprint, Granted, Script, Skill},
};

pub(super) struct Used<'a> {
    pub(super) skill: &'a Skill,
    pub(super) asks: Asks,
    pub(super) now: Fingerprint,
    pub(super) must_ask: bool,
    granted: Option<Granted>,
    is_main: bool,
}

/// What a line gets of its skill.
pub(super) struct Grant {
    pub(super) skill: Skill,
    pub(super) variables: BTreeMap<String, Secret>,
    pub(super) hosts: BTreeSet<String>,
    /// It has keys, and the skill or the config says which hosts they are for.
    pub(super) is_held_to_hosts: bool,
}

/// A line, as far as skills are concerned.
pub(super) struct Needs<'a> {
    pub(super) line: &'a Line,
    pub(super) folder: &'a Path,
    pub(super) scripts: &'a [Script<'a>],
    /// Its other commands that the allowlist lacks.
    pub(super) unlisted: &'a [&'a Command],
}

impl Request {
    /// `read` are those that the turn has read, the latest last.
    pub(super) fn used_skills<'a>(&self, read: &[&'a Skill], needs: &Needs<'a>) -> Result<Vec<Used<'a>>, ToolError> {
        let has_script = |skill: &Skill| needs.scripts.iter().any(|script| script.skill.folder == skill.folder);
        let runs = |programs: &BTreeSet<String>, command: &Command| allowlist::covers(programs, command, needs.folder);
        let mut candidates: Vec<(&Skill, Asks)> = Vec::new();
        for skill in read.iter().copied().chain(needs.scripts.iter().map(|script| script.skill)) {
            if candidates.iter().all(|(other, _)| other.folder != skill.folder) {
                candidates.push((skill, skill.asks(&self.settings, &self.child)?));
            }
        }
        let fit = |(skill, asks): &(&Skill, Asks)| {
            let programs = needs.line.commands.iter().filter(|command| runs(&asks.programs, command)).count();
            (has_script(skill), self.names_a_key(asks.keys.iter()), programs)
        };
        let main = candidates.iter().filter(|it| fit(it) != (false, false, 0)).max_by_key(|it| fit(it));
        let Some((main, main_asks)) = main.cloned() else { return Ok(Vec::new()) };
        let mut used = Vec::new();
        for (skill, asks) in candidates {
            let is_main = skill.folder == main.folder;
            let wants_own_keys =
                has_script(skill) && !asks.keys.is_empty() || self.names_a_key(asks.keys.difference(&main_asks.keys));
            if !is_main && (wants_own_keys || has_script(skill) && !main_asks.keys.is_empty()) {
                let [one, other] = [main, skill].map(|skill| &skill.listing.name);
                return Err(ToolError(format!(
                    "Nothing was run. The skills {one} and {other} must not share a key: give each a call of its own."
                )));
            }
            let is_needed = |it: &&&Command| runs(&asks.programs, it) && (is_main || !runs(&main_asks.programs, it));
            let needed: Vec<_> = needs.unlisted.iter().filter(is_needed).collect();
            if !is_main && needed.is_empty() && !has_script(skill) {
                continue;
            }
            let now = skill.fingerprint()?;
            let granted = self.approvals.of(skill, &now)?;
            let has_keys = is_main && (!skill.variables(&self.settings).is_empty() || skill.browser);
            let must_ask = match &granted {
                Some(_) if has_script(skill) && needs.line.is_plain => false,
                Some(granted) => {
                    let may_have_keys = if self.scope.owner { granted.lines } else { granted.guests };
                    has_keys && !may_have_keys || !needed.iter().all(|command| runs(&granted.programs, command))
                }
                None => {
                    let adds_hosts =
                        asks.hosts_are_declared || self.agent.exec.hosts.is_some() && !asks.hosts.is_empty();
                    has_keys
                        || adds_hosts
                        || !needed.is_empty()
                        || has_script(skill) && !self.agent.exec.runs_any_line()
                }
            };
            used.push(Used { skill, asks, now, must_ask, granted, is_main });
        }
        Ok(used)
    }

    fn names_a_key<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> bool {
        names.any(|name| self.exec.command.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    }

    /// Why the line lacks something of a skill's. The model may remember one from an earlier turn.
    pub(super) fn skill_notes(&self, skills: &[Skill], used: &[Used<'_>], needs: &Needs<'_>) -> Vec<String> {
        let mut notes = Vec::new();
        for skill in skills.iter().filter(|skill| skill.is_active()) {
            let domain::workspace::Skill { name, location, .. } = &skill.listing;
            let has_program = |it: &&Command| {
                allowlist::covers(skill.programs().chain(&self.approvals.programs_of(skill)), it, needs.folder)
            };
            if used.iter().any(|it| it.skill.folder == skill.folder) {
                let unset = skill
                    .missing_variables(&self.settings)
                    .into_iter()
                    .filter(|it| self.names_a_key([*it].into_iter()));
                notes.extend(unset.map(|it| format!("{it} has no value. The owner can add it to .env.")));
            } else if !self.skills_read.contains(name)
                && (self.names_a_key(skill.variables(&self.settings).keys()) || needs.unlisted.iter().any(has_program))
            {
                notes.push(format!(
                    "The programs and keys of the skill {name} come only once you `read` {location} in this turn."
                ));
            }
        }
        notes
    }

    pub(super) fn approve(&self, used: &mut Used<'_>) -> Result<(), ToolError> {
        let guests = !self.scope.owner || used.granted.as_ref().is_some_and(|granted| granted.guests);
        let granted = Granted { lines: true, guests, programs: used.asks.programs.clone() };
        used.granted = Some(granted.clone());
        self.approvals.record(used.skill, &used.now, granted)
    }

    pub(super) fn grant(&self, used: Vec<Used<'_>>) -> Option<Grant> {
        let Used { skill, asks, granted, .. } = used.into_iter().find(|it| it.is_main)?;
        let mut variables = skill.variables(&self.settings);
        // An approval of scripts alone has shown nothing that only the skill's text names.
        let has_shown_all = granted?.lines;
        variables.retain(|name, _| has_shown_all || skill.declares(name, &self.settings));
        let is_held_to_hosts = asks.hosts_are_declared && !variables.is_empty();
        let hosts = if has_shown_all || asks.hosts_are_declared { asks.hosts } else { BTreeSet::new() };
        Some(Grant { skill: skill.clone(), variables, hosts, is_held_to_hosts })
    }
}
