//! Who may use which tool.

use wildmatch::WildMatch;

/// Each entry is a name, a glob, a `group:`, or `tool:action` for one action of a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolRules {
    /// Empty: no restriction.
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub ask: Vec<String>,
}

/// What an admitted person who is no owner gets without being named anywhere.
pub const GUEST_TOOLS: &[&str] = &["web_fetch", "web_search", "memory_save", "memory_search", "memory_forget", "cron"];
/// And these in part: to read the files that they sent, and to write to an owner. Each tool keeps to that itself.
pub const NARROWED_GUEST_TOOLS: &[&str] = &["read", "message"];

pub const EXEC: &str = "exec";
/// It manages what `exec` has started, so whoever has that has this.
pub const PROCESS: &str = "process";

pub const GROUPS: &[(&str, &[&str])] = &[
    ("group:fs", &["read", "write", "edit", "ls", "grep"]),
    ("group:runtime", &[EXEC, PROCESS]),
    ("group:web", &["web_fetch", "web_search"]),
    ("group:memory", &["memory_*"]),
    ("group:sessions", &["delegate", "budget"]),
    ("group:ui", &["browser"]),
    ("group:automation", &["cron", "config_*"]),
    ("group:messaging", &["message"]),
    ("group:media", &[]),
    ("group:plugins", &[]),
    ("group:mcp", &["mcp_*"]),
];

/// The tool that is being judged.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub owners_only: bool,
    /// The `action` argument of a call. Unset when judging whether to offer the tool at all.
    pub action: Option<&'a str>,
    /// It comes from a plugin or an MCP server.
    pub plugin: bool,
}

/// Everything that bears on one person's use of one agent.
#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    pub global: &'a ToolRules,
    pub agent: &'a ToolRules,
    pub owner: bool,
    pub ceiling: Option<&'a [String]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Allowed,
    /// Allowed once an owner approves the call.
    Ask,
    Denied,
}

/// The rule that decided. An index is the entry's place in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Owner,
    GuestDefault,
    GuestNarrowed,
    NotForGuests,
    Ceiling,
    /// `tools.exec.security` is `deny`.
    NoPrograms,
    Deny(Level, usize),
    Allow(Level, usize),
    NotInAllow(Level),
    Ask(Level, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Global,
    Agent,
}

impl Policy<'_> {
    pub fn judge(&self, tool: Subject<'_>) -> (Access, Ground) {
        let levels = [(Level::Agent, self.agent), (Level::Global, self.global)];
        let first = |list: fn(&ToolRules) -> &[String], some_action_suffices| {
            levels.iter().find_map(|(level, rules)| Some((*level, tool.find(list(rules), some_action_suffices)?)))
        };
        if let Some((level, index)) = first(|rules| &rules.deny, false) {
            return (Access::Denied, Ground::Deny(level, index));
        }
        if tool.name == PROCESS {
            let exec = Subject { plugin: tool.plugin, ..Subject::named(EXEC) };
            return match (self.judge(exec), first(|rules| &rules.ask, false)) {
                (denied @ (Access::Denied, _), _) => denied,
                (_, Some((level, index))) => (Access::Ask, Ground::Ask(level, index)),
                // Only input can make a running program do something new.
                ((Access::Ask, ground), None) if tool.action != Some("write") => (Access::Allowed, ground),
                (like_exec, None) => like_exec,
            };
        }
        if let Some((level, _)) =
            levels.iter().find(|(_, r)| !r.allow.is_empty() && tool.find(&r.allow, true).is_none())
        {
            return (Access::Denied, Ground::NotInAllow(*level));
        }
        if self.ceiling.is_some_and(|ceiling| tool.find(ceiling, true).is_none()) {
            return (Access::Denied, Ground::Ceiling);
        }
        let is_narrowed = !self.owner && self.agent.allow.is_empty() && NARROWED_GUEST_TOOLS.contains(&tool.name);
        let granted = !self.agent.allow.is_empty() || GUEST_TOOLS.contains(&tool.name) || is_narrowed;
        if !self.owner && (tool.owners_only || !granted) {
            return (Access::Denied, Ground::NotForGuests);
        }
        match (first(|rules| &rules.ask, false), first(|rules| &rules.allow, true)) {
            (Some((level, index)), _) => (Access::Ask, Ground::Ask(level, index)),
            (None, _) if is_narrowed => (Access::Allowed, Ground::GuestNarrowed),
            (None, Some((level, index))) => (Access::Allowed, Ground::Allow(level, index)),
            (None, None) => (Access::Allowed, if self.owner { Ground::Owner } else { Ground::GuestDefault }),
        }
    }
}

impl<'a> Subject<'a> {
    /// A built-in tool as a whole.
    pub fn named(name: &'a str) -> Self {
        Self { name, owners_only: false, action: None, plugin: false }
    }

    /// Whether the entry means this tool, or some action of it.
    pub fn is_meant_by(&self, entry: &str) -> bool {
        self.find(&[entry.into()], true).is_some()
    }

    /// The first entry that covers this. With no action given, `tool:action` counts if `some_action_suffices`.
    fn find(&self, entries: &[String], some_action_suffices: bool) -> Option<usize> {
        entries.iter().position(|entry| {
            let entry = entry.trim().to_lowercase();
            let name = self.name;
            match (entry.as_str(), entry.split_once(':')) {
                ("group:plugins", _) => self.plugin,
                ("bundle-mcp", _) => glob("mcp_*", name),
                ("bash", _) => name == "exec",
                ("automations", _) => name == "cron",
                (_, Some(("group", _))) => {
                    GROUPS.iter().any(|(group, members)| *group == entry && members.iter().any(|m| glob(m, name)))
                }
                (_, Some((tool, action))) => {
                    glob(tool, name) && self.action.map_or(some_action_suffices, |given| glob(action, given))
                }
                (_, None) => glob(&entry, name),
            }
        })
    }
}

/// Matches with `*` and `?`, in any case.
pub fn glob(pattern: &str, name: &str) -> bool {
    WildMatch::new_case_insensitive(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(entries: &[&str]) -> Vec<String> {
        entries.iter().map(|entry| entry.to_string()).collect()
    }

    fn access(policy: Policy<'_>, name: &str) -> Access {
        let (name, action) = name.split_once(':').map_or((name, None), |(name, action)| (name, Some(action)));
        policy.judge(Subject { name, owners_only: name == "config_set", action, plugin: name.starts_with("mcp_") }).0
    }

    #[test]
    fn a_guest_gets_the_defaults_and_what_the_agent_itself_grants() {
        let open = ToolRules::default();
        let global = ToolRules { allow: list(&["*"]), ..ToolRules::default() };
        let guest = Policy { global: &global, agent: &open, owner: false, ceiling: None };
        assert_eq!(access(guest, "web_fetch"), Access::Allowed);
        assert_eq!(access(guest, "write"), Access::Denied);
        let family = ToolRules { allow: list(&["READ", "config_set"]), ..ToolRules::default() };
        let guest = Policy { agent: &family, ..guest };
        assert_eq!(access(guest, "read"), Access::Allowed);
        assert_eq!(access(guest, "web_fetch"), Access::Denied);
        assert_eq!(access(guest, "config_set"), Access::Denied);
    }

    #[test]
    fn process_comes_and_goes_with_exec() {
        let open = ToolRules::default();
        let judged = |rules: ToolRules| {
            let policy = Policy { global: &rules, agent: &open, owner: true, ceiling: None };
            ["process:poll", "process:write"].map(|call| access(policy, call))
        };
        assert_eq!(judged(ToolRules { allow: list(&["exec"]), ..open.clone() }), [Access::Allowed; 2]);
        assert_eq!(judged(ToolRules { deny: list(&["bash"]), ..open.clone() }), [Access::Denied; 2]);
        assert_eq!(judged(ToolRules { deny: list(&["process"]), ..open.clone() }), [Access::Denied; 2]);
        assert_eq!(judged(ToolRules { ask: list(&["exec"]), ..open.clone() }), [Access::Allowed, Access::Ask]);
    }

    #[test]
    fn a_rule_can_name_one_action() {
        let open = ToolRules::default();
        let rules = ToolRules { ask: list(&["browser:click"]), deny: list(&["browser:upload"]), allow: vec![] };
        let policy = Policy { global: &rules, agent: &open, owner: true, ceiling: None };
        assert_eq!(access(policy, "browser"), Access::Allowed);
        assert_eq!(access(policy, "browser:snapshot"), Access::Allowed);
        assert_eq!(access(policy, "browser:click"), Access::Ask);
        assert_eq!(access(policy, "browser:upload"), Access::Denied);
    }

    #[test]
    fn deny_wins_and_nothing_ever_widens_the_global_rules() {
        let tools = ["read", "exec", "web_fetch", "cron", "mcp_a_b", "config_set", "browser:click"];
        let entries = ["read", "exec", "web_*", "group:fs", "group:plugins", "*", "cron", "browser:click", "bash"];
        let mut rng = fastrand::Rng::with_seed(11);
        let mut some = || (0..rng.usize(0..3)).map(|_| entries[rng.usize(..entries.len())].to_string()).collect();
        for _ in 0..1000 {
            let global = ToolRules { allow: some(), deny: some(), ask: some() };
            let agent = ToolRules { allow: some(), deny: some(), ask: some() };
            let ceiling: Vec<String> = some();
            let owner = Policy { global: &global, agent: &agent, owner: true, ceiling: None };
            for tool in tools {
                let may = |policy: Policy<'_>| access(policy, tool) != Access::Denied;
                assert!(!may(owner) || may(Policy { agent: &ToolRules::default(), ..owner }));
                assert!(!may(Policy { owner: false, ..owner }) || may(owner));
                assert!(!may(Policy { ceiling: Some(&ceiling), ..owner }) || may(owner));
                assert!(!may(Policy { ceiling: Some(&[]), ..owner }));
                assert!(!may(Policy { agent: &ToolRules { deny: list(&[tool]), ..agent.clone() }, ..owner }));
            }
        }
    }
}
