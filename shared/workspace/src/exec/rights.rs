//! Whether a line may run: by the allowlist, by the skills that it uses, or by an owner's yes.

use std::{collections::BTreeSet, path::Path};

use domain::{
    Phrase, phrase,
    tool::{Approval, ToolError},
};

use super::{
    Request, allowlist,
    skill_use::{Grant, Needs, Used},
};
use crate::{
    sandbox::find_program,
    sha256,
    shell::{self, Command, Line},
    skills::{Script, Skill},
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
    pub(super) grant: Option<Grant>,
    /// The entries that an owner has just added to the allowlist.
    pub(super) always: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl Request {
    pub(super) fn rights(&self, skills: &[Skill], folder: &Path) -> Result<Verdict<Rights>, ToolError> {
        let rules = &self.agent.exec;
        let line = shell::read(&self.child, &[&self.exec.command])?.pop().unwrap_or_default();
        let named = |name: &String| skills.iter().find(|skill| skill.is_active() && skill.listing.name == *name);
        let read: Vec<_> = self.skills_read.iter().filter_map(named).collect();
        let mut scripts = Vec::new();
        let mut unlisted = Vec::new();
        for command in &line.commands {
            match Script::find(skills, &read, command, folder) {
                Some(script) => scripts.push(script),
                None if rules.runs_any_line() || allowlist::covers(&rules.allow, command, folder) => {}
                None => unlisted.push(command),
            }
        }
        let needs = Needs { line: &line, folder, scripts: &scripts, unlisted: &unlisted };
        let mut used = self.used_skills(&read, &needs)?;
        let is_lent = |command: &Command| used.iter().any(|it| allowlist::covers(&it.asks.programs, command, folder));
        let unlisted: Vec<_> = unlisted.iter().copied().filter(|command| !is_lent(command)).collect();
        let unknown = if rules.runs_any_line() { &[][..] } else { &line.unknown };
        let notes = self.skill_notes(skills, &used, &Needs { unlisted: &unlisted, ..needs });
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
            used.iter_mut().filter(|it| it.must_ask).try_for_each(|it| self.approve(it))?;
        }
        let is_checked = !rules.runs_any_line() && unknown.is_empty();
        let text =
            format!("{}{}", if is_checked { shell::PRELUDE } else { "" }, respelled(&self.exec.command, &scripts));
        let grant = self.grant(used);
        Ok(Verdict::Run(Rights { text, line, grant, always, notes }))
    }

    /// Ok: an owner may be asked.
    fn check_miss(&self, unlisted: &[&Command], unknown: &[String], notes: &[String]) -> Result<(), ToolError> {
        let rules = &self.agent.exec;
        let names = names_of(unlisted);
        if rules.ask_on_miss {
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
}

fn names_of<'a>(commands: &[&'a Command]) -> Vec<&'a str> {
    Vec::from_iter(commands.iter().map(|command| command.program()).collect::<BTreeSet<_>>())
}

fn respelled(line: &str, scripts: &[Script<'_>]) -> String {
    let mut changes: Vec<_> = scripts.iter().filter_map(|script| script.respelling.clone()).collect();
    changes.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    let mut line = line.to_owned();
    changes.into_iter().for_each(|(place, words)| line.replace_range(place, &words));
    line
}
