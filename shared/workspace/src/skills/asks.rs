//! What a skill asks for. Few declare all of it, so the commands in its text count too.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use domain::{
    Phrase, Settings,
    network::{HostPattern, is_local_name},
    phrase,
    tool::ToolError,
};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Skill, scripts};
use crate::{Toolkit, sandbox::find_program, shell};

const SHELLS: &[&str] = &["bash", "sh", "shell", "zsh", "console"];

#[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"((?:[a-z0-9-]+\.)+[a-z]{2,})";
    Regex::new(&format!(r#"https?://{name}|["' ]{name}/"#)).unwrap()
});

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Asks {
    pub programs: BTreeSet<String>,
    /// The names of its variables.
    pub keys: BTreeSet<String>,
    /// Those of its entry, or else of its metadata, or else the public ones that its commands name.
    pub hosts: BTreeSet<String>,
    /// They are not merely those that its commands name.
    #[serde(rename = "hostsAreDeclared")]
    pub hosts_are_declared: bool,
    pub browser: bool,
}

/// A piece of code in a skill's text.
struct Example {
    text: String,
    /// Otherwise it may be anything, and counts only if it names an installed program.
    is_shell: bool,
}

impl Toolkit {
    /// It runs nothing of the skill's.
    pub fn asks(&self, skill: &Skill, settings: &Settings) -> Result<Asks, ToolError> {
        skill.asks(settings, &self.child)
    }
}

impl Skill {
    pub(crate) fn asks(&self, settings: &Settings, parser: &Path) -> Result<Asks, ToolError> {
        let gates = &self.gates;
        let entry = self.entry(settings);
        let own_hosts = gates.hosts.iter().filter(|host| HostPattern::parse(host).is_some()).cloned().collect();
        let hosts = entry.map(|entry| entry.hosts.clone()).filter(|hosts| !hosts.is_empty()).unwrap_or(own_hosts);
        // Also those with no value yet, which it would get with one.
        let named = self.wanted_variables().chain(&gates.named_env).cloned();
        let mut asks = Asks {
            programs: self.programs().filter(|name| is_name(name)).cloned().collect(),
            keys: self.variables(settings).into_keys().chain(named).collect(),
            hosts_are_declared: !hosts.is_empty(),
            hosts: hosts.into_iter().collect(),
            browser: self.browser,
        };
        let read =
            |examples: &[Example]| shell::read(parser, &Vec::from_iter(examples.iter().map(|it| it.text.as_str())));
        let mut examples = examples(&self.body()?);
        let mut lines = read(&examples)?;
        // One line that is no shell must not hide the others of its block.
        let unread = examples.iter().zip(&lines).filter(|(it, line)| it.is_shell && line.commands.is_empty());
        let apart =
            |(block, _): (&Example, _)| block.text.replace("\\\n", "").lines().map(String::from).collect::<Vec<_>>();
        let apart: Vec<_> = unread.flat_map(apart).map(|text| Example { text, is_shell: false }).collect();
        if !apart.is_empty() {
            lines.extend(read(&apart)?);
            examples.extend(apart);
        }
        for (example, line) in examples.iter().zip(lines) {
            let runs_a_script = |command: &shell::Command| {
                scripts::named_by(command).is_some_and(|word| self.folder.join(&word.text).is_file())
            };
            let (scripts, others): (Vec<_>, Vec<_>) = line.commands.into_iter().partition(runs_a_script);
            let counts = |name: &&str| is_name(name) && (example.is_shell || find_program(name).is_some());
            let programs: Vec<_> = others.iter().map(shell::Command::program).filter(counts).collect();
            if !asks.hosts_are_declared && (!programs.is_empty() || !scripts.is_empty()) {
                let hosts = HOST.captures_iter(&example.text).filter_map(|found| found.get(1).or(found.get(2)));
                asks.hosts.extend(hosts.map(|host| host.as_str().to_owned()).filter(|host| !is_local_name(host)));
            }
            asks.programs.extend(programs.into_iter().map(String::from));
        }
        Ok(asks)
    }
}

impl Asks {
    /// A line for each kind of thing. `limited`: programs reach only listed hosts in any case.
    pub fn lines(&self, limited: bool) -> Vec<Phrase> {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        let is_held = limited || !self.keys.is_empty() && self.hosts_are_declared;
        let hosts = match list(&self.hosts) {
            hosts if is_held => (!hosts.is_empty()).then(|| phrase!("asks-hosts", hosts = hosts)),
            hosts if hosts.is_empty() => Some(phrase!("asks-any-host")),
            hosts => Some(phrase!("asks-hosts-and-any", hosts = hosts)),
        };
        let programs = (!self.programs.is_empty()).then(|| phrase!("asks-programs", names = list(&self.programs)));
        let keys = (!self.keys.is_empty()).then(|| phrase!("asks-keys", names = list(&self.keys)));
        [programs, keys, hosts, self.browser.then(|| phrase!("asks-browser"))].into_iter().flatten().collect()
    }
}

/// No wildcard and no path: a skill gets the programs that its owner has read the names of.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}

fn examples(body: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    let mut block: Option<Example> = None;
    for event in Parser::new(body) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let label = if let CodeBlockKind::Fenced(label) = &kind { label.to_lowercase() } else { String::new() };
                let is_shell = SHELLS.contains(&label.split_whitespace().next().unwrap_or_default());
                block = (is_shell || label.is_empty()).then(|| Example { text: String::new(), is_shell });
            }
            Event::Text(text) => block.iter_mut().for_each(|block| block.text += &text),
            Event::End(TagEnd::CodeBlock) => examples.extend(block.take()),
            // One word is more often a file or a tool than a command.
            Event::Code(code) if code.contains(' ') => {
                examples.push(Example { text: code.to_string(), is_shell: false })
            }
            _ => {}
        }
    }
    examples.iter_mut().for_each(|example| example.text = as_typed(&example.text));
    examples
}

/// Without prompts and the output between them, and with a word for each `<placeholder>`.
fn as_typed(text: &str) -> String {
    #[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<\w([^<>\n]*[^\s<>])?>").unwrap());
    let prompted: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let text = if prompted.is_empty() { text.into() } else { prompted.join("\n") };
    PLACEHOLDER.replace_all(&text, "_").into()
}
