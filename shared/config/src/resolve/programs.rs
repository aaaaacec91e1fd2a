//! An agent's rules for programs: the global ones, narrowed by its own.

use std::time::Duration;

use domain::settings::{Caps, ExecRules, Sandbox, SandboxMode};

use super::Resolver;
use crate::file::{self, OnMiss, SandboxNetwork, SandboxScope, values::Hosts};

impl Resolver<'_> {
    pub(super) fn sandbox(&self, own: &file::Sandbox) -> Sandbox {
        let usual = &self.file.agents.defaults.sandbox;
        Sandbox {
            mode: own.mode.or(usual.mode),
            open_network: own.network.or(usual.network) == Some(SandboxNetwork::Open),
            per_session: own.scope.or(usual.scope) == Some(SandboxScope::Session),
        }
    }

    pub(super) fn exec(&mut self, key: &str, own: &file::Exec, sandbox: Sandbox) -> ExecRules {
        let global = &self.file.tools.rules.exec;
        let usual = &self.file.agents.defaults.tools.exec;
        let levels = Levels { global, usual, own };
        let key = format!("{key}.tools.exec");

        let security = levels.least(|it| it.security, Default::default());
        if own.security.or(usual.security) > Some(security) {
            self.warn(&format!("{key}.security"), "an agent can only narrow tools.exec.security; set it there too");
        }
        let allow = global.allow.clone().unwrap_or_else(|| ExecRules::USUAL_PROGRAMS.map(String::from).into());
        let allow = self.narrowed(&key, "allow", allow, own.allow.clone().or(usual.allow.clone()));
        let texts = |hosts: &Option<Vec<Hosts>>| Some(hosts.as_ref()?.iter().map(|host| host.0.clone()).collect());
        let own_hosts = texts(&own.hosts).or(texts(&usual.hosts));
        let hosts = match texts(&global.hosts) {
            Some(hosts) => Some(self.narrowed(&key, "hosts", hosts, own_hosts)),
            None => own_hosts,
        };
        if hosts.is_some() && (sandbox.open_network || sandbox.mode == Some(SandboxMode::Off)) {
            let message = "tools.exec.hosts does not hold with `sandbox.mode: off` or `sandbox.network: open`";
            self.warn(&format!("{key}.hosts"), message);
        }
        let caps = Caps::default();
        ExecRules {
            security,
            allow,
            hosts,
            timeout: levels.least(|it| Some(it.timeout.as_ref()?.0), Duration::from_secs(60)),
            max_output_bytes: levels.least(|it| it.max_output_bytes, 65_536),
            ask_on_miss: global.on_miss == Some(OnMiss::Ask) && own.on_miss.or(usual.on_miss) != Some(OnMiss::Deny),
            caps: Caps {
                memory: levels.least(|it| Some(it.max_memory.as_ref()?.0), caps.memory),
                processes: levels.least(|it| it.max_processes, caps.processes),
                file_size: levels.least(|it| Some(it.max_file_size.as_ref()?.0), caps.file_size),
            },
            max_background: levels.least(|it| it.max_background, 4),
            background_timeout: levels.least(|it| Some(it.background_timeout.as_ref()?.0), Duration::from_secs(3600)),
        }
    }

    /// The agent's own entries that the global list has too.
    fn narrowed(&mut self, key: &str, list: &str, global: Vec<String>, own: Option<Vec<String>>) -> Vec<String> {
        let Some(own) = own else { return global };
        let (kept, wider): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|entry| global.iter().any(|outer| outer == entry || outer == "*"));
        if !wider.is_empty() {
            let message = format!("an agent can only narrow tools.exec.{list}; add {} there too", wider.join(", "));
            self.warn(&format!("{key}.{list}"), message);
        }
        kept
    }
}

struct Levels<'a> {
    global: &'a file::Exec,
    usual: &'a file::Exec,
    own: &'a file::Exec,
}

impl Levels<'_> {
    fn least<T: Ord + Copy>(&self, value: impl Fn(&file::Exec) -> Option<T>, default: T) -> T {
        let global = value(self.global).unwrap_or(default);
        value(self.own).or(value(self.usual)).map_or(global, |own| own.min(global))
    }
}
