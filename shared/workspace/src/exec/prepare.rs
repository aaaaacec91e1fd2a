//! From a line that may run to what its launcher is given: folders, hosts and variables.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use domain::{Secret, settings::SandboxMode, tool::ToolError, workspace::Route};

use super::{Request, allowlist, rights::Rights, scratch, skill_use::Grant};
use crate::{
    Backend,
    files::disk,
    history,
    paths::{Access, PathRules, audience, real},
    sandbox::{self, Hosts, Launch, Network, PROXY},
    sha256,
};

const PROXY_VARIABLES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
/// Where common programs look for the authorities to trust.
const TRUST_VARIABLES: &str =
    "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO";
/// Git adds its own arguments at the end.
const NO_SSH: &str = "echo 'Git over SSH has no route out of the sandbox, and no key in it. Use an https:// URL. \
    Only the owner can change that, with sandbox.mode: off.' >&2; exit 1; :";

pub(super) struct Prepared {
    pub(super) launch: Launch,
    /// The values of the skills' variables, which the launch has.
    pub(super) variables: Vec<Secret>,
    pub(super) wants_browser: bool,
    /// What may explain a failure.
    pub(super) hints: Vec<&'static str>,
}

impl Request {
    pub(super) fn prepare(
        &self,
        rights: &Rights,
        mut paths: PathRules,
        folder: PathBuf,
    ) -> Result<Prepared, ToolError> {
        let shell =
            sandbox::find_program("bash").ok_or(ToolError::new("Commands need bash, which is not installed."))?;
        let wants_browser = rights.grant.as_ref().is_some_and(|grant| grant.skill.browser);
        if wants_browser && !self.confinement.network {
            return Err(ToolError::new("This skill needs the browser, and programs have no network here."));
        }
        let home = self.home(rights).map_err(|error| ToolError(format!("No scratch folder: {error}.")))?;
        let was_writable = paths.rules.access(&folder) == Access::Write;
        if self.backend.is_some() && !self.scope.owner {
            paths.reserve_guarded_names()?;
        }
        // A script that a misled model has left may be run by any later turn. Landlock would close the workspace for good.
        let may_run_one = self.guard.is_some()
            && self.backend == Some(Backend::Bubblewrap)
            && self.origins.within(&paths.rules, &paths.inbox).iter().any(|(_, mark)| mark.is_shaped);
        let closes_orders = self.is_exposed() || may_run_one;
        let mut forbidden = if closes_orders { paths.close_orders() } else { Vec::new() };
        // While it runs, an owner may want to create one of them.
        if closes_orders && self.exec.is_background() {
            paths.reserve_guarded_names()?;
            forbidden.retain(|path| !path.exists());
        }
        if self.backend.is_some() {
            paths.fix_links()?;
        }
        let commands = &rights.line.commands;
        let lacks_history = paths.hides_history_of(&folder)
            && commands.iter().any(|command| history::is_its_program(Path::new(command.program())));
        let mut rules = paths.rules;
        rules.set(home.clone(), Access::Write);
        // Landlock could keep a folder read-only only by taking the right to create files from all above it.
        if let Some(Grant { skill, .. }) = rights.grant.as_ref().filter(|_| self.backend == Some(Backend::Bubblewrap)) {
            rules.set(skill.folder.clone(), rules.access(&skill.folder).min(Access::Read));
        }
        // A link in the workspace, which a program can make, must not open its target to the next one.
        let installed = commands.iter().filter_map(|command| {
            let is_listed = |path: &PathBuf| self.agent.exec.allow.iter().any(|entry| Path::new(entry) == path);
            allowlist::locate(command, &folder).filter(|path| !command.program().contains('/') || is_listed(path))
        });
        let is_out_of_reach =
            |path: &PathBuf| path.parent().is_some_and(|folder| rules.access(folder) != Access::Write);
        let installed: Vec<_> =
            installed.filter(|path| path.is_file()).filter(is_out_of_reach).chain([shell.clone()]).collect();
        sandbox::offer_system(&mut rules, &installed);

        let mut environment = self.environment(&home);
        if let Some(file) = self.trust_file()? {
            environment.extend(TRUST_VARIABLES.split(' ').map(|name| (name.into(), file.to_string_lossy().into())));
            rules.set(file, Access::Read);
        }
        let variables: Vec<_> = rights.grant.iter().flat_map(|grant| grant.variables.clone()).collect();
        environment.extend(variables.iter().map(|(name, value)| (name.clone(), value.expose().into())));

        let is_fixed = (self.backend == Some(Backend::Landlock) && rules.narrows_within(&folder))
            || (was_writable && rules.access(&folder) != Access::Write);
        let hints = [
            (self.confinement.route == Route::Closed, "The sandbox has no network."),
            (
                self.confinement.route == Route::CannotGuard,
                "The sandbox has no network, because this machine cannot hold programs to the allowed hosts. The owner \
                 can grant all of it with sandbox.network: open.",
            ),
            (
                lacks_history && self.backend.is_some(),
                "The repository around this folder is hidden in this chat, because it may hold private files.",
            ),
            (
                closes_orders && [".md", "skills"].iter().any(|it| self.exec.command.contains(it)),
                "After outside text, prompt files and skills are read-only to programs; `edit` asks the owner.",
            ),
            (
                is_fixed,
                "In this sandbox, programs can create files only in subfolders of this workdir. `write` can make one.",
            ),
            (
                self.backend == Some(Backend::Landlock) && self.exec.command.contains("/tmp/"),
                "In this sandbox /tmp is closed: use $TMPDIR, or the workspace.",
            ),
            (
                self.backend == Some(Backend::Bubblewrap) && self.exec.command.contains("/tmp/"),
                "Each command has a /tmp of its own: keep files in the workspace.",
            ),
        ];
        let launch = Launch {
            program: shell,
            arguments: ["--norc", "-c", "--", &rights.text, "bash"].map(String::from).into(),
            folder,
            environment,
            backend: self.backend,
            network: match self.confinement.route {
                Route::Guarded => Network::Guarded(self.hosts(rights)),
                Route::Open => Network::Open,
                Route::Closed | Route::CannotGuard => Network::Closed,
            },
            rules,
            caps: self.agent.exec.caps,
            takes_input: self.exec.is_background(),
            is_exposed: self.is_exposed(),
            forbidden,
            ..Launch::default()
        };
        Ok(Prepared {
            launch,
            variables: variables.into_iter().map(|(_, value)| value).collect(),
            wants_browser,
            hints: hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint)).collect(),
        })
    }

    /// A skill's hosts are added to the agent's. Only the config can open a private one.
    fn hosts(&self, rights: &Rights) -> Hosts {
        let own = self.agent.exec.hosts.as_ref();
        let entry = rights.grant.as_ref().and_then(|grant| grant.skill.entry(&self.settings));
        let configured: Vec<_> = own.into_iter().chain(entry.map(|entry| &entry.hosts)).flatten().cloned().collect();
        let is_limited = own.is_some() || rights.grant.as_ref().is_some_and(|grant| grant.is_held_to_hosts);
        let approved = rights.grant.iter().flat_map(|grant| &grant.hosts);
        let of_skill = approved.clone().chain(entry.iter().flat_map(|entry| &entry.hosts)).cloned().collect();
        let only: Option<Vec<_>> = is_limited.then(|| own.into_iter().flatten().chain(approved).cloned().collect());
        Hosts {
            trusted: self.trusted_hosts(only.as_deref(), of_skill),
            only,
            private: [configured, self.settings.allow_private.clone()].concat(),
            network: self.settings.network.clone(),
        }
    }

    /// Files in a home can make a program run code, so no guest shares an owner's and no program shares a skill's.
    fn home(&self, rights: &Rights) -> io::Result<PathBuf> {
        let mut key = vec![self.agent.id.clone(), self.scope.space.clone()];
        key.extend(audience(&self.scope));
        key.extend(self.agent.sandbox.per_session.then(|| self.scope.session.clone()));
        key.extend(rights.grant.iter().map(|grant| grant.skill.folder.to_string_lossy().into()));
        scratch::home(&self.state, &key.join("\n"))
    }

    fn environment(&self, scratch: &Path) -> BTreeMap<String, String> {
        let user_home = std::env::home_dir().filter(|_| self.agent.sandbox.mode == Some(SandboxMode::Off));
        let mut all = vec![
            ("PATH", sandbox::search_path()),
            ("HOME", user_home.as_deref().unwrap_or(scratch).to_string_lossy().into()),
            ("TZ", self.scope.timezone.clone()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "dumb".into()),
            ("GIT_TERMINAL_PROMPT", "0".into()),
            // Python would otherwise write into a skill's folder, and so undo its approval.
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("PYTHONUNBUFFERED", "1".into()),
        ];
        all.extend(sandbox::toolchain_variables().map(|(name, folder)| (name, folder.to_string_lossy().into())));
        if self.confinement.route == Route::Guarded {
            all.extend(PROXY_VARIABLES.iter().map(|name| (*name, format!("http://{PROXY}"))));
            all.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1".into())));
            all.extend([("NODE_USE_ENV_PROXY", "1".into()), ("GIT_SSH_COMMAND", NO_SSH.into())]);
            all.push(("GIT_SSH_VARIANT", "ssh".into()));
        }
        all.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value)).collect()
    }

    /// The system's roots with those of `network.caFile`, if that is set.
    fn trust_file(&self) -> io::Result<Option<PathBuf>> {
        let network = &self.settings.network;
        if network.authorities.is_empty() {
            return Ok(None);
        }
        let bundle = netguard::trust::bundle(network);
        // Named by its content, so that none changes under a program that runs.
        let file = real(&self.state.join(format!("scratch/trusted-{}.pem", &sha256(bundle.as_bytes())[..16])))?;
        if !file.exists() {
            disk::write(&file, bundle.as_bytes())?;
        }
        Ok(Some(file))
    }
}
