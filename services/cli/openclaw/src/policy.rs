//! OpenClaw's tool names, groups and profiles, in ours. Pure.

use domain::policy::glob;

use crate::part::Part;

/// Each of our tools, with the one of OpenClaw's that gave the same power.
const SAME: &[(&str, &str)] = &[
    ("read", "read"),
    ("write", "write"),
    ("edit", "edit"),
    ("exec", "exec"),
    ("web_fetch", "web_fetch"),
    ("web_search", "web_search"),
    ("message", "message"),
    ("delegate", "sessions_spawn"),
    ("budget", "session_status"),
    ("config_schema", "gateway"),
    ("config_set", "gateway"),
    ("memory_search", "memory_search"),
    ("cron", "cron"),
    ("browser", "browser"),
];
/// Ours that go somewhat beyond theirs. They are denied with it, but only a group or a glob grants them.
const AKIN: &[(&str, &str)] =
    &[("process", "process"), ("ls", "read"), ("grep", "read"), ("memory_save", "write"), ("memory_forget", "write")];

const GROUPS: &[(&str, &[&str])] = &[
    ("group:fs", &["read", "write", "edit"]),
    ("group:runtime", &["exec"]),
    ("group:web", &["web_search", "web_fetch"]),
    ("group:memory", &["memory_search"]),
    ("group:sessions", &["sessions_spawn", "session_status"]),
    ("group:ui", &["browser"]),
    ("group:automation", &["cron", "gateway"]),
    ("group:messaging", &["message"]),
    ("group:openclaw", &["web_*", "memory_*", "session*", "browser", "cron", "gateway", "message"]),
    ("bash", &["exec"]),
    ("automations", &["cron"]),
];
/// Built into OpenClaw and absent here, so a rule on one of them is about no MCP tool.
const ABSENT: &[&str] = &[
    "apply_patch",
    "code_execution",
    "x_search",
    "memory_get",
    "sessions*",
    "conversations_*",
    "subagents",
    "agents_list",
    "canvas",
    "nodes",
    "image",
    "view_image",
    "pdf",
    "tts",
    "heartbeat_respond",
    "plugins",
    "group:*",
];
const ANY_MCP: &str = "mcp_*";
/// Past this, an MCP tool's name is cut and ends in a digest.
const PLAIN_NAME_BYTES: usize = 55;

/// Rules in OpenClaw's words, from any number of its layers. Each layer can only narrow.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    pub(crate) allow: Vec<Vec<String>>,
    pub(crate) deny: Vec<String>,
}

impl Limits {
    /// An empty `allow` permits everything.
    pub(crate) fn read(given: &mut Part) -> Self {
        Self {
            allow: Vec::from_iter(given.take("allow").texts().and_then(crate::some)),
            deny: given.take("deny").texts().unwrap_or_default(),
        }
    }

    pub(crate) fn denying(tools: &[&str]) -> Self {
        Self { deny: words(tools), ..Self::default() }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.allow.extend(other.allow);
        self.deny.extend(other.deny);
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What every layer allows, in our names. `None`: everything.
    pub(crate) fn allowed(&self) -> Option<Vec<String>> {
        let restricting = self.allow.iter().filter(|layer| !layer.iter().any(|entry| entry == "*"));
        let layers = restricting.map(|layer| unique(layer.iter().flat_map(|entry| granted_by(entry))));
        layers.reduce(|first, second| intersection(&first, &second))
    }

    /// In our names. With MCP servers about, a name or glob of unknown meaning is denied on each of them.
    pub(crate) fn denied(&self, has_mcp: bool) -> Vec<String> {
        unique(self.deny.iter().map(|entry| entry.to_lowercase()).flat_map(|entry| {
            if entry == "*" {
                return vec![entry];
            }
            let mut ours = matching(&entry, SAME.iter().chain(AKIN));
            let built_in = ABSENT.iter().any(|name| glob(name, &entry)) || !ours.is_empty() && !entry.contains('*');
            match mcp(&entry) {
                Some(name) if name.len() > PLAIN_NAME_BYTES || entry.contains('.') => {
                    ours.push(format!("{}*", domain::text::head(&name, PLAIN_NAME_BYTES)))
                }
                Some(name) => ours.push(name),
                None if has_mcp && !built_in && entry.contains('*') => {
                    ours.extend([format!("mcp_{entry}"), format!("mcp_*_{entry}")])
                }
                None if has_mcp && !built_in => ours.push(format!("mcp_*_{entry}")),
                None => {}
            }
            ours
        }))
    }

    /// The allowed entries that grant nothing here.
    pub(crate) fn unmatched(&self) -> Vec<String> {
        unique(self.allow.iter().flatten().filter(|entry| granted_by(entry).is_empty()).cloned())
    }
}

/// The allow list of a profile. An unknown one counts as the narrowest.
pub(crate) fn profile(name: &str) -> Vec<String> {
    words(match name.to_lowercase().as_str() {
        "full" => &["*"],
        "coding" => &["group:fs", "group:runtime", "group:web", "group:sessions", "group:memory", "cron"],
        "messaging" => &["message", "session_status"],
        _ => &["session_status"],
    })
}

/// What a sandboxed session has unless `tools.sandbox.tools` says otherwise.
pub(crate) fn sandbox_default() -> Vec<String> {
    words(&["group:fs", "group:runtime", "group:sessions"])
}

/// The entries of each list that the other covers. Two globs that only overlap are both dropped.
pub(crate) fn intersection(first: &[String], second: &[String]) -> Vec<String> {
    let covered = |entry: &&String, by: &[String]| by.iter().any(|pattern| glob(pattern, entry));
    unique(
        first
            .iter()
            .filter(|entry| covered(entry, second))
            .chain(second.iter().filter(|entry| covered(entry, first)))
            .cloned(),
    )
}

fn granted_by(entry: &str) -> Vec<String> {
    let entry = entry.to_lowercase();
    let broad = entry.starts_with("group:") || entry.contains('*');
    let mut ours = matching(&entry, SAME.iter().chain(AKIN.iter().filter(|_| broad)));
    ours.extend(mcp(&entry));
    ours
}

fn matching<'a>(entry: &str, pairs: impl Iterator<Item = &'a (&'a str, &'a str)>) -> Vec<String> {
    let members = GROUPS.iter().find(|(group, _)| *group == entry).map_or(vec![entry], |(_, members)| members.to_vec());
    let covers = |theirs: &str| {
        members.iter().any(|member| glob(member, theirs) || theirs == "cron" && glob(member, "automations"))
    };
    pairs.filter(|(_, theirs)| covers(theirs)).map(|(ours, _)| ours.to_string()).collect()
}

/// `server__tool` as `mcp_server_tool`.
fn mcp(entry: &str) -> Option<String> {
    if ["group:plugins", "bundle-mcp"].contains(&entry) {
        return Some(ANY_MCP.into());
    }
    let (server, tool) = entry.split_once("__")?;
    let server = if server.contains('*') { server.into() } else { crate::name(server) };
    Some(format!("mcp_{server}_{}", tool.replace(|c: char| !(c.is_ascii_alphanumeric() || "-*".contains(c)), "_")))
}

pub(crate) fn unique(entries: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    entries.filter(|entry| seen.insert(entry.clone())).collect()
}

fn words(list: &[&str]) -> Vec<String> {
    list.iter().map(|word| word.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// OpenClaw's own verdict on one of its tools.
    fn permitted(limits: &Limits, tool: &str) -> bool {
        let covers = |entry: &String| match GROUPS.iter().find(|(group, _)| group == entry) {
            Some((_, members)) => members.iter().any(|member| glob(member, tool)),
            None => glob(entry, tool) || entry == "bundle-mcp" && tool.contains("__"),
        };
        limits.allow.iter().all(|layer| layer.iter().any(covers)) && !limits.deny.iter().any(covers)
    }

    #[test]
    fn no_mix_of_layers_grants_a_tool_that_openclaw_refused() {
        let entries = [
            "*",
            "read",
            "write",
            "bash",
            "web_*",
            "*e*",
            "group:fs",
            "group:automation",
            "canvas",
            "bundle-mcp",
            "notes__*",
            "notes__add",
            "*__drop",
            "notes*",
        ];
        let tools = SAME.iter().chain(AKIN).chain(&[
            ("mcp_notes_add", "notes__add"),
            ("mcp_notes_drop", "notes__drop"),
            ("mcp_git_drop", "git__drop"),
        ]);
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let layers = rng.usize(0..3);
            let denials = rng.usize(0..3);
            let mut pick =
                |count: usize| (0..count).map(|_| entries[rng.usize(..entries.len())].to_owned()).collect::<Vec<_>>();
            let limits = Limits { allow: (0..layers).map(|_| pick(3)).collect(), deny: pick(denials) };
            let allowed = limits.allowed();
            let denied = limits.denied(true);
            for (ours, theirs) in tools.clone() {
                let listed = |list: &Vec<String>| list.iter().any(|entry| glob(entry, ours));
                let granted = allowed.as_ref().is_none_or(listed) && !listed(&denied);
                assert!(!granted || permitted(&limits, theirs), "{ours} under {limits:?}");
                assert!(granted || !limits.is_empty());
            }
        }
    }
}
