//! `LLMAGENT_HOME`: where everything is.

use std::{
    fs::DirBuilder,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt as _},
    path::{Component, Path, PathBuf},
};

use atomic_write_file::{AtomicWriteFile, unix::OpenOptionsExt as _};

use crate::Config;

/// What a new workspace starts with. It goes into every request, so it is short.
const STARTER: &[(&str, &str)] = &[
    ("SOUL.md", "You are a personal assistant: direct, warm and brief. Answer in the language of the message.\n"),
    (
        "AGENTS.md",
        "Use tools to check facts instead of guessing. Say plainly when something failed. \
         Ask before doing what cannot be undone.\n",
    ),
    ("USER.md", ""),
    ("IDENTITY.md", ""),
    ("TOOLS.md", ""),
    ("HEARTBEAT.md", ""),
    ("MEMORY.md", ""),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    root: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("neither LLMAGENT_HOME nor HOME is set; set LLMAGENT_HOME to the folder for the config and the data")]
pub struct NoHome;

impl Home {
    pub fn from_env() -> Result<Self, NoHome> {
        let named =
            std::env::var_os("LLMAGENT_HOME").filter(|path| !path.is_empty()).map(|path| untilde(path.as_ref()));
        named.or_else(|| Some(std::env::home_dir()?.join(".llmagent"))).map(Self::new).ok_or(NoHome)
    }

    pub fn new(root: PathBuf) -> Self {
        Self { root: std::path::absolute(&root).unwrap_or(root).components().collect() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join("config.yaml")
    }

    pub fn env_file(&self) -> PathBuf {
        self.root.join(".env")
    }

    pub fn jobs_file(&self) -> PathBuf {
        self.root.join("jobs.yaml")
    }

    pub fn skills(&self) -> PathBuf {
        self.root.join("skills")
    }

    pub fn state(&self, service: &str) -> PathBuf {
        self.root.join("state").join(service)
    }

    /// The workspace of an agent that names none.
    pub fn workspace(&self, agent: &str) -> PathBuf {
        self.root.join(if agent == "main" { "workspace".into() } else { format!("workspace-{agent}") })
    }

    /// The `agentDir` of an agent that names none.
    pub fn agent_dir(&self, agent: &str) -> PathBuf {
        self.root.join("agents").join(agent).join("agent")
    }

    /// A path from the config: `~` is the user's folder, and a relative one starts here.
    pub fn locate(&self, path: &str) -> PathBuf {
        let mut located = PathBuf::new();
        for part in self.root.join(untilde(path.as_ref())).components() {
            match part {
                Component::ParentDir => drop(located.pop()),
                part => located.push(part),
            }
        }
        located
    }

    /// Creates the home itself, if it is missing.
    pub fn create(&self) -> io::Result<()> {
        create_private(&self.root)
    }

    /// Creates whatever is missing. A workspace that exists is its owner's: a file deleted there stays deleted.
    pub fn prepare(&self, config: &Config) -> io::Result<()> {
        create_private(&self.skills())?;
        create_private(&self.root.join("state"))?;
        for agent in &config.settings.agents {
            create_private(&agent.dir)?;
            start_workspace(&agent.workspace)?;
        }
        config.settings.spaces.values().flatten().try_for_each(|workspace| start_workspace(workspace))
    }
}

fn untilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user)) => user.join(rest),
        _ => path.into(),
    }
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(naming(folder))
}

/// Built beside its place and then renamed, so that a kill leaves no workspace rather than half of one.
fn start_workspace(workspace: &Path) -> io::Result<()> {
    let Some(parent) = workspace.parent().filter(|_| workspace.symlink_metadata().is_err()) else { return Ok(()) };
    create_private(parent)?;
    let build = || {
        let staging = tempfile::Builder::new().prefix(".starter").tempdir_in(parent)?;
        let draft = staging.path().join("workspace");
        ["memory", "skills"].iter().try_for_each(|folder| create_private(&draft.join(folder)))?;
        STARTER.iter().try_for_each(|(name, text)| std::fs::write(draft.join(name), text))?;
        std::fs::rename(&draft, workspace).or_else(|error| if workspace.is_dir() { Ok(()) } else { Err(error) })
    };
    build().map_err(naming(workspace))
}

/// Replaces a file in one step. A new one is for its owner alone; an old one keeps its owner, its mode and any link.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = target.parent().unwrap_or(Path::new("."));
    create_private(folder)?;
    let write = || {
        // Only root may give a file away, and only root would otherwise lock the service's user out.
        let mut draft = AtomicWriteFile::options().mode(0o600).try_preserve_owner(true).open(&target)?;
        draft.write_all(text.as_bytes())?;
        draft.commit()
    };
    write().map_err(naming(path))
}
