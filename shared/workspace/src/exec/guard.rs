//! What the guard means for a command: its hosts, its questions, and the origin of what it prints and writes.

use std::{io, path::PathBuf, sync::Arc};

use domain::{
    guard::{Action, Destination, web_address},
    origin::{Kind, Origin},
    tool::ToolError,
    workspace::Route,
};

use super::{Request, rights::Rights};
use crate::{
    origins::{Mark, Origins},
    paths::{Access, PathRules},
    sandbox::{Launch, Network, Seen, Watched},
};

/// With an open network nobody sees a connection, so a line is judged by its words.
const GO_ONLINE: &str =
    "curl wget git gh glab ssh scp rsync nc ncat socat pip pip3 uv uvx npm npx cargo go apt apt-get";

impl Request {
    pub(super) fn is_exposed(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.is_exposed)
    }

    /// What must be cleared before the line is even looked at.
    pub(super) fn actions(&self) -> Result<Vec<Action>, ToolError> {
        let using = |of| Action::Use { of, with: self.exec.command.clone() };
        let host = |name: &String| {
            let host = web_address(name).as_ref().map(Destination::of).filter(Destination::can_be_trusted);
            host.map(using).ok_or_else(|| ToolError::new("Each of `hosts` is one host, such as pypi.org."))
        };
        match self.confinement.route {
            Route::Open => Ok(vec![using(Destination::Anywhere("exec".into()))]),
            Route::Guarded => self.exec.hosts.iter().flatten().map(host).collect(),
            Route::Closed | Route::CannotGuard => Ok(Vec::new()),
        }
    }

    /// The trusted hosts, as far as `tools.exec.hosts` allows them, and the skill's. None: the guard is off.
    pub(super) fn trusted_hosts(&self, allowed: Option<&[String]>, of_skill: Vec<String>) -> Option<Vec<String>> {
        let trusted = &self.guard.as_ref()?.hosts;
        let within = |some: &[String], others: &[String]| {
            let covers =
                |wide: &String, host: &String| Destination::Host(wide.clone()).covers(&Destination::Host(host.clone()));
            Vec::from_iter(some.iter().filter(|host| others.iter().any(|wide| covers(wide, host))).cloned())
        };
        let both = allowed
            .map_or_else(|| trusted.clone(), |allowed| [within(trusted, allowed), within(allowed, trusted)].concat());
        Some([both, of_skill].concat())
    }
}

/// Follows outside text through one command.
pub(super) struct Tracker {
    origins: Arc<Origins>,
    /// What the turn had in view.
    given: Mark,
    /// If it has had the network.
    online: Mark,
    /// None: the launcher tells.
    is_online: Option<bool>,
    watched: Vec<Mark>,
    folders: Vec<PathBuf>,
    run: u64,
}

impl Tracker {
    /// Has the launcher watch the marked files, unless all that the command touches is marked anyway.
    pub(super) fn new(request: &Request, rights: &Rights, paths: &PathRules, launch: &mut Launch) -> Self {
        let programs = || rights.line.commands.iter().map(|command| command.program());
        let is_online = match launch.network {
            Network::Guarded(_) => None,
            Network::Closed => Some(false),
            Network::Open => Some(
                rights.grant.is_some()
                    || request.exec.command.contains("://")
                    || programs().any(|name| GO_ONLINE.split(' ').any(|known| known == name)),
            ),
        };
        let marked =
            if request.is_exposed() { Vec::new() } else { request.origins.within(&launch.rules, &paths.inbox) };
        launch.watched =
            marked.iter().map(|(path, mark)| Watched { path: path.clone(), narrows: mark.is_shaped }).collect();
        let writable: Vec<_> =
            launch.rules.iter().filter(|(_, access)| *access == Access::Write).map(|it| it.0).collect();
        let is_outermost =
            |path: &&&std::path::Path| !writable.iter().any(|other| other != *path && path.starts_with(other));
        let origin = &request.scope.origin;
        Self {
            origins: request.origins.clone(),
            given: Mark::new(origin.clone(), !origin.is_empty()),
            online: Mark::new(Origin::of(Kind::Program, programs().next().unwrap_or("bash")), false),
            is_online,
            watched: marked.into_iter().map(|(_, mark)| mark).collect(),
            folders: writable.iter().filter(is_outermost).map(PathBuf::from).collect(),
            run: 0,
        }
    }

    /// With nothing `seen`, the most that it may come to.
    pub(super) fn mark(&self, seen: Option<&Seen>) -> Mark {
        let mut mark = self.given.clone();
        let opened = |place: &usize| seen.is_none_or(|seen| seen.opened.contains(place));
        (0..self.watched.len()).filter(opened).for_each(|place| mark.add(&self.watched[place]));
        if self.is_online.unwrap_or_else(|| seen.is_none_or(|seen| seen.has_connected)) {
            mark.add(&self.online);
        }
        mark
    }

    /// It blocks.
    pub(super) fn begin(&mut self) -> io::Result<()> {
        self.run = self.origins.begin(self.folders.clone(), self.mark(None))?;
        Ok(())
    }

    /// Marks the files that the command has changed. It blocks.
    pub(super) fn end(&self, seen: Option<&Seen>) -> Mark {
        let mark = self.mark(seen);
        if let Err(error) = self.origins.end(self.run, mark.clone()) {
            tracing::warn!(%error, "the origins of files cannot be saved");
        }
        mark
    }
}
