//! Permissions, folders and secrets on disk, and the repairs that are safe.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use config::{Config, Home, edit, variables::Variables};

use super::{Finding, at};

pub(crate) enum Fix {
    Chmod(PathBuf, u32),
    CreateFolders,
    MoveSecret(String),
}

impl Fix {
    pub(super) fn apply(self, home: &Home) -> anyhow::Result<()> {
        match self {
            Self::Chmod(path, mode) => fs::set_permissions(path, Permissions::from_mode(mode))?,
            Self::CreateFolders => home.prepare(&config::load(home)?)?,
            // The variable is written first, so that a running core never sees it missing.
            Self::MoveSecret(key) => drop(edit::change(home, |draft| {
                let Some(written) = draft.expose(&key)? else { return Ok(()) };
                let secret = written.as_str().map_or_else(|| written.to_string(), |text| text.replace("$${", "${"));
                let name = Variables::of(home).name_for(&key, &secret);
                Ok(draft.set(&key, &edit::store_variable(home, &name, &secret)?)?)
            })?),
        }
        Ok(())
    }
}

pub(super) fn permissions(home: &Home, config: Option<&Config>) -> Vec<Finding> {
    let mut private = vec![home.root().into(), home.env_file(), home.config_file().with_extension("yaml.bak")];
    private.extend(children(&home.root().join("state")).iter().map(|state| state.join(crate::provision::JOIN_FILE)));
    private.extend(config.iter().flat_map(|config| config.files(home)));
    private.push(home.config_file());
    private.sort();
    private.dedup();
    let holds_no_secret = |path: &Path| {
        path == home.jobs_file()
            || config.and_then(|config| config.ca_file(home)).is_some_and(|file| file == path)
            || path == home.config_file() && config.is_some_and(|config| config.facts.literal_secrets.is_empty())
    };
    let loose = private.into_iter().filter_map(|path| {
        let mode = path.metadata().ok()?.permissions().mode() & 0o777;
        let (excess, what) = if holds_no_secret(&path) { (0o002, "change") } else { (0o077, "open") };
        let message = format!("other users can {what} {} (mode {mode:o})", path.display());
        let finding = Finding::warning("permissions", message, format!("chmod {:o} {}", mode & 0o700, path.display()));
        // A file elsewhere may be shared on purpose.
        let finding =
            if path.starts_with(home.root()) { finding.with_fix(Fix::Chmod(path, mode & 0o700)) } else { finding };
        (mode & excess != 0).then_some(finding)
    });
    loose.collect()
}

pub(super) fn folders(config: &Config) -> impl Iterator<Item = Finding> {
    let workspaces =
        config.settings.agents.iter().map(|agent| &agent.workspace).chain(config.settings.spaces.values().flatten());
    workspaces.filter(|workspace| !workspace.is_dir()).collect::<BTreeSet<_>>().into_iter().map(|workspace| {
        match workspace.symlink_metadata() {
            Ok(_) => Finding::error(
                "folders",
                format!("the workspace {} is not a folder", workspace.display()),
                "move it away, or name another",
            ),
            Err(_) => {
                let message = format!("the workspace {} does not exist yet", workspace.display());
                Finding::warning("folders", message, "check the path; the next start creates it")
                    .with_fix(Fix::CreateFolders)
            }
        }
    })
}

pub(super) fn literal_secrets(config: &Config) -> impl Iterator<Item = Finding> {
    config.facts.literal_secrets.iter().map(|key| {
        let message = at(config, key, "a secret stands in the file itself");
        Finding::warning("secrets", message, "move it to .env and write ${NAME} here")
            .with_fix(Fix::MoveSecret(key.clone()))
    })
}

pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}
