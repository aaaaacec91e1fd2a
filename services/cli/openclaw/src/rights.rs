//! Tool policy, sandboxes and programs: OpenClaw's many layers, folded into a global rule and one for each agent.

use domain::settings::ExecRules;
use serde_json::{Value, json};

use crate::{
    Import, duration,
    part::Part,
    policy::{self, Limits, unique},
    some,
};

/// One `tools` block.
struct Layer {
    profile: Option<String>,
    also: Vec<String>,
    limits: Limits,
    /// What holds in a sandbox.
    sandboxed: Option<Limits>,
    exec: Value,
}

/// How an agent may run programs.
#[derive(PartialEq)]
struct Programs {
    is_full: bool,
    allow: Vec<String>,
    ask_on_miss: bool,
    seconds: Option<u64>,
}

impl Import {
    pub(crate) async fn rights(&mut self, mut tools: Part, defaults: &mut Part) -> anyhow::Result<()> {
        let mut approvals =
            self.state.documents("SELECT raw_json FROM exec_approvals_config").await?.pop().unwrap_or_default();
        if approvals.is_null() {
            approvals = crate::document::json(&self.folder.join("exec-approvals.json"), config::MAX_FILE_BYTES)?;
        }
        let mut between = tools.take("agentToAgent");
        let enabled = between.take("enabled").flag();
        let allow = between.take("allow").texts();
        let global = self.layer(tools);
        let base = self.allowed(&global, None);
        let usual_sandbox = defaults.take("sandbox").value();
        let usual_delegates = defaults.take("subagents").take("allowAgents").texts();
        let mut programs = Vec::new();
        for index in 0..self.agents.len() {
            let given = self.agents[index].given.take("tools");
            let own = self.layer(given);
            let mut limits = std::mem::take(&mut self.agents[index].limits);
            limits.add(own.limits.clone());
            limits.add(self.sandbox(index, &usual_sandbox, own.sandboxed.as_ref().or(global.sandboxed.as_ref())));
            programs.push(self.programs(index, [&global.exec, &own.exec], &approvals, &mut limits));
            limits.allow.extend(self.allowed(&global, Some(&own)).allow);
            self.write_rules(index, &limits, base.allowed());
            self.write_delegates(index, usual_delegates.clone());
        }
        // An agent's profile replaces the global one, while here an agent can only narrow.
        let narrows = self.agents.iter().all(|agent| {
            agent.written["tools"]["allow"].is_null() || covers(base.allowed(), &agent.written["tools"]["allow"])
        });
        let shared = base.allowed().filter(|allowed| narrows && !allowed.is_empty());
        if let (None, Some(allowed)) = (&shared, base.allowed()) {
            for agent in self.agents.iter_mut().filter(|agent| agent.written["tools"]["allow"].is_null()) {
                agent.written["tools"][if allowed.is_empty() { "deny" } else { "allow" }] =
                    json!(some(allowed.clone()).unwrap_or(vec!["*".into()]));
            }
        }
        let mut denied = global.limits.denied(self.has_mcp());
        denied.extend(self.config["tools"]["deny"].as_array().into_iter().flatten().filter_map(crate::part::text));
        if !denied.is_empty() {
            self.carried("tools that no agent has", denied.join(", "));
        }
        self.config["tools"]["allow"] = json!(shared);
        self.config["tools"]["deny"] = json!(some(denied));
        if enabled == Some(true) {
            self.config["tools"]["agentToAgent"] = json!({"enabled": true, "allow": allow.and_then(some)});
        } else if self.agents.len() > 1 {
            self.changed(
                "delegation between agents",
                "it is off, but for `subagents.allowAgents`, until `tools.agentToAgent.enabled` is set",
            );
        }
        self.write_programs(&programs);
        Ok(())
    }

    fn write_delegates(&mut self, index: usize, usual: Option<Vec<String>>) {
        let Some(listed) = self.agents[index].given.take("subagents").take("allowAgents").texts().or(usual) else {
            return;
        };
        let ids: Vec<_> = listed.into_iter().map(|id| if id == "*" { id } else { crate::name(&id) }).collect();
        self.carried(
            format!("delegates of {}", self.agents[index].id),
            some(ids.clone()).map_or("none".into(), |ids| ids.join(", ")),
        );
        self.agents[index].written["subagents"]["allowAgents"] = ids.into();
    }

    fn has_mcp(&self) -> bool {
        self.config["mcp"]["servers"].is_object()
    }

    fn layer(&mut self, mut given: Part) -> Layer {
        let mut limits = Limits::read(&mut given);
        for narrower in ["byProvider", "toolsBySender"] {
            for (_, mut rules) in given.take(narrower).entries() {
                limits.allow.extend(rules.take("profile").text().map(|name| policy::profile(&name)));
                limits.add(Limits::read(&mut rules));
                self.changed(
                    rules.key.clone(),
                    "tool rules do not vary by provider or sender here, so these hold for all",
                );
            }
        }
        let mut in_sandbox = given.take("sandbox").take("tools");
        let sandboxed = in_sandbox.is_set().then(|| {
            let mut limits = Limits::read(&mut in_sandbox);
            let listed = limits.allow.pop().unwrap_or_else(policy::sandbox_default);
            Limits {
                allow: vec![[listed, in_sandbox.take("alsoAllow").texts().unwrap_or_default()].concat()],
                ..limits
            }
        });
        let mut exec = given.take("exec");
        let exec = ["mode", "security", "ask", "timeoutSec", "timeoutSeconds"]
            .map(|key| (key, exec.take(key).value()))
            .into_iter()
            .collect();
        Layer {
            profile: given.take("profile").text(),
            also: given.take("alsoAllow").texts().unwrap_or_default(),
            limits,
            sandboxed,
            exec,
        }
    }

    /// The profile and the global allow lists, as they hold for an agent or for one with no block.
    fn allowed(&mut self, global: &Layer, own: Option<&Layer>) -> Limits {
        let mut allow = global.limits.allow.clone();
        if let Some(name) = own.and_then(|own| own.profile.as_ref()).or(global.profile.as_ref()) {
            let also = own.map(|own| &own.also).filter(|also| !also.is_empty()).unwrap_or(&global.also);
            allow.push([policy::profile(name), also.clone()].concat());
            match name.to_lowercase().as_str() {
                "full" => {}
                "coding" | "messaging" | "minimal" => self.changed(
                    format!("tool profile {name}"),
                    "it is spelled out as an `allow` list, which names no MCP tool",
                ),
                _ => self.changed(format!("tool profile {name}"), "it is unknown, so it counts as `minimal`"),
            }
        }
        Limits { allow, ..Limits::default() }
    }

    fn write_rules(&mut self, index: usize, limits: &Limits, base: Option<Vec<String>>) {
        let what = format!("tools of {}", self.agents[index].id);
        let sorted = |list: &Option<Vec<String>>| {
            list.as_ref().map(|list| list.iter().cloned().collect::<std::collections::BTreeSet<_>>())
        };
        let allowed = limits.allowed();
        let mut denied = limits.denied(self.has_mcp());
        // An empty `allow` would permit everything.
        let own = match &allowed {
            _ if sorted(&allowed) == sorted(&base) => None,
            Some(allowed) if allowed.is_empty() => {
                denied = vec!["*".into()];
                None
            }
            allowed => Some(allowed.clone().unwrap_or_else(|| vec!["*".into()])),
        };
        if let Some(unmatched) = some(limits.unmatched()) {
            self.left(format!("{what}: {}", unmatched.join(", ")), "llmagent has no such tool");
        }
        if denied.iter().any(|name| name.starts_with("mcp_")) {
            self.changed(&what, "MCP tools are named mcp_<server>_<tool> here, and the rules follow");
        }
        let list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
        self.carried(
            what,
            format!("allowed: {}; denied: {}", allowed.map_or("all".into(), |names| list(&names)), list(&denied)),
        );
        let tools = &mut self.agents[index].written["tools"];
        tools["allow"] = json!(own);
        tools["deny"] = json!(some(denied));
    }

    /// Writes the agent's sandbox, and returns what OpenClaw's took away besides.
    fn sandbox(&mut self, index: usize, usual: &Value, listed: Option<&Limits>) -> Limits {
        let what = format!("sandbox of {}", self.agents[index].id);
        let mut given = self.agents[index].given.take("sandbox").over(usual);
        let stated = !given.peek()["mode"].is_null();
        let mode = given.take("mode").one_of(&["off", "non-main", "all"]).unwrap_or(if stated { "all" } else { "off" });
        let per_session = given.take("perSession").flag() == Some(true);
        let scope = given
            .take("scope")
            .one_of(&["agent", "session", "shared"])
            .map(|scope| if scope == "shared" { "agent" } else { scope });
        let access = given.take("workspaceAccess").one_of(&["none", "ro", "rw"]).unwrap_or("none");
        if mode == "off" {
            self.changed("programs", "they run in a kernel sandbox that hides your files outside the workspace and your private network; `network.allowPrivate` opens an address, and `sandbox.mode: off` lifts it all");
            return Limits::default();
        }
        self.agents[index].written["sandbox"] =
            json!({"mode": mode, "scope": scope.or(per_session.then_some("session"))});
        let mut limits =
            listed.cloned().unwrap_or_else(|| Limits { allow: vec![policy::sandbox_default()], ..Limits::default() });
        match mode {
            "all" => self.carried(&what, "mode all; OpenClaw's list of tools for a sandbox is now part of the agent's"),
            _ => self
                .changed(&what, "tool rules do not vary by chat here, so the sandbox's hold in the main session too"),
        }
        if access != "rw" {
            limits.add(Limits::denying(&["write", "edit", "exec"]));
            self.changed(what, format!("with workspaceAccess `{access}` it could not change its workspace, so write, edit and exec are denied"));
        }
        if access == "none" && !self.set_hidden_files_aside(index) {
            limits.add(Limits::denying(&["read"]));
        }
        limits
    }

    /// The stricter of the config and the approvals document holds, as in OpenClaw.
    fn programs(
        &mut self,
        index: usize,
        [global, own]: [&Value; 2],
        approvals: &Value,
        limits: &mut Limits,
    ) -> Programs {
        let id = self.agents[index].id.clone();
        let approved = [&approvals["agents"][&id], &approvals["agents"]["*"], &approvals["defaults"]];
        let first =
            |blocks: &[&Value], key: &str| blocks.iter().find_map(|block| block[key].as_str()).map(str::to_lowercase);
        let stated =
            |key: &str| [first(&[own, global], key), first(&approved, key)].into_iter().flatten().collect::<Vec<_>>();
        let levels = [stated("mode"), stated("security")].concat();
        let asks = stated("ask");
        if levels.iter().any(|level| !["full", "auto", "ask", "allowlist"].contains(&level.as_str())) {
            limits.add(Limits::denying(&["exec"]));
        }
        if asks.iter().any(|ask| ask == "always") {
            self.agents[index].written["tools"]["ask"] = json!(["exec"]);
        }
        let mut allow = Vec::new();
        for entry in approved.iter().filter_map(|block| block["allowlist"].as_array()).flatten() {
            match entry["pattern"].as_str().or(entry.as_str()).unwrap_or_default() {
                pattern
                    if entry["argPattern"].is_null() && !pattern.contains(['*', '?', '$']) && !pattern.is_empty() =>
                {
                    allow.push(if pattern.starts_with('~') {
                        self.locate(pattern).display().to_string()
                    } else {
                        pattern.into()
                    });
                }
                pattern => self.left(
                    format!("approved program {pattern}"),
                    "its wildcard or its rule on arguments would allow more here",
                ),
            }
        }
        // With `ask: on-miss` and full access OpenClaw asks nothing, since nothing is a miss.
        let is_full = levels.iter().all(|level| level == "full");
        if is_full {
            allow.extend(ExecRules::USUAL_PROGRAMS.map(String::from));
            let whose = if levels.is_empty() { "OpenClaw's default" } else { "as you set it" };
            self.changed("exec", format!("full access, {whose}, is `tools.exec.security: full`: any command runs unasked, inside the sandbox; remove that line to allow only tools.exec.allow"));
        }
        let mute = stated("mode").iter().any(|mode| mode == "allowlist")
            || stated("security").iter().any(|level| level == "allowlist") && asks.iter().any(|ask| ask == "off");
        let seconds =
            [own, global].iter().find_map(|block| block["timeoutSeconds"].as_u64().or(block["timeoutSec"].as_u64()));
        Programs {
            is_full,
            allow: unique(allow.into_iter()),
            ask_on_miss: !mute && !is_full,
            seconds: seconds.filter(|seconds| *seconds > 0),
        }
    }

    /// The global rule is the widest, and each agent narrows it to its own.
    fn write_programs(&mut self, programs: &[Programs]) {
        let widest = Programs {
            is_full: programs.iter().any(|own| own.is_full),
            allow: unique(programs.iter().flat_map(|own| own.allow.clone())),
            ask_on_miss: programs.iter().any(|own| own.ask_on_miss),
            seconds: programs.iter().filter_map(|own| own.seconds).max(),
        };
        let timeout = |seconds: Option<u64>| seconds.map(|seconds| duration(seconds.saturating_mul(1000)));
        for (agent, own) in self.agents.iter_mut().zip(programs).filter(|(_, own)| **own != widest) {
            agent.written["tools"]["exec"] = json!({
                "security": (own.is_full != widest.is_full).then_some("allowlist"),
                "allow": (own.allow != widest.allow).then_some(&own.allow),
                "onMiss": (!own.is_full && own.ask_on_miss != widest.ask_on_miss).then_some("deny"),
                "timeout": timeout(own.seconds.filter(|_| own.seconds != widest.seconds)),
            });
        }
        let allow = Some(&widest.allow).filter(|allow| **allow != ExecRules::USUAL_PROGRAMS);
        self.config["tools"]["exec"] = json!({"security": widest.is_full.then_some("full"), "allow": allow, "onMiss": widest.ask_on_miss.then_some("ask"), "timeout": timeout(widest.seconds)});
    }
}

fn covers(base: Option<Vec<String>>, own: &Value) -> bool {
    let covered = |entry: &Value| {
        base.as_ref().is_none_or(|base| {
            base.iter().any(|pattern| entry.as_str().is_some_and(|name| domain::policy::glob(pattern, name)))
        })
    };
    own.as_array().into_iter().flatten().all(covered)
}
