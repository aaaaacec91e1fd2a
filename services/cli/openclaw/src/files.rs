//! Finding OpenClaw's paths on this machine, and writing a plan's files.

use std::{
    fs,
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use anyhow::Context;

use crate::{Import, Outcome, Plan};

/// A folder to copy.
pub(crate) struct Copy {
    pub(crate) from: PathBuf,
    /// Within the home.
    pub(crate) to: PathBuf,
    pub(crate) except: Vec<PathBuf>,
}

impl Import {
    /// A stored path. One inside what was OpenClaw's folder, on whichever machine, is taken inside ours.
    pub(crate) fn locate(&self, stored: &str) -> PathBuf {
        let path = config::Home::new(self.folder.clone()).locate(stored);
        let is_state = |part: &Component<'_>| {
            [".openclaw", ".clawdbot", ".moltbot"]
                .iter()
                .any(|name| part.as_os_str().to_string_lossy().starts_with(name))
        };
        match path.components().position(|part| is_state(&part)) {
            Some(at) if !path.starts_with(&self.folder) => self.folder.iter().chain(path.iter().skip(at + 1)).collect(),
            _ => path,
        }
    }

    /// `text`, with the workspaces that it mentions at their new places.
    pub(crate) fn rebase(&self, text: &str) -> String {
        self.moved.iter().fold(text.to_owned(), |text, (old, new)| {
            let mut pieces = text.split(old.as_str());
            let first = pieces.next().unwrap_or_default().to_owned();
            let longer_name = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '-' || c == '_');
            pieces.fold(first, |done, rest| done + if longer_name(rest) { old } else { new } + rest)
        })
    }
}

impl Plan {
    /// Writes everything but `config.yaml` and the state into `root`. What cannot be copied joins the report.
    pub fn write_files(&mut self, root: &Path) -> anyhow::Result<()> {
        for copy in &self.copies {
            let entries = walkdir::WalkDir::new(&copy.from)
                .into_iter()
                .filter_entry(|entry| !copy.except.iter().any(|path| path == entry.path()));
            for entry in entries {
                let (path, left) = match entry {
                    Ok(entry) => (
                        entry.path().into(),
                        copy.entry(&entry, root).with_context(|| format!("cannot copy {}", entry.path().display()))?,
                    ),
                    Err(error) => (error.path().map(PathBuf::from).unwrap_or_default(), Some("it cannot be read")),
                };
                left.iter().for_each(|why| {
                    self.report.add(Outcome::LeftBehind, Path::display(&path).to_string(), why.to_string())
                });
            }
        }
        for (path, text) in &self.texts {
            // A copied link must not lead the writing back into OpenClaw's folder.
            fs::remove_file(root.join(path)).ok();
            config::write_private(&root.join(path), text.expose())?;
        }
        Ok(())
    }
}

impl Copy {
    /// Why the entry is left behind, if it is. A failure to write, such as a full disk, is an error.
    fn entry(&self, entry: &walkdir::DirEntry, root: &Path) -> anyhow::Result<Option<&'static str>> {
        let from = entry.path();
        let kind = entry.file_type();
        let to: PathBuf = root.join(&self.to).join(from.strip_prefix(&self.from)?).components().collect();
        if kind.is_dir() || entry.depth() == 0 && from.is_dir() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&to)?;
        } else if to.symlink_metadata().is_ok() {
            return Ok(Some("another file of this name came first"));
        } else if kind.is_symlink() {
            let real_root = self.from.canonicalize()?;
            let Ok(target) = from.canonicalize() else {
                return Ok(Some("it is a link to nothing"));
            };
            let up: PathBuf = std::iter::repeat_n("..", entry.depth() - 1).collect();
            symlink(
                target.strip_prefix(real_root).map_or_else(|_| target.clone(), |inside| up.join(".").join(inside)),
                &to,
            )?;
        } else if !kind.is_file() {
            return Ok(Some("it is a socket, a pipe or a device"));
        } else {
            let Ok(mut source) = fs::File::open(from) else { return Ok(Some("it cannot be read")) };
            let mut copied = fs::File::create(&to)?;
            let metadata = source.metadata()?;
            std::io::copy(&mut source, &mut copied)?;
            copied.set_permissions(fs::Permissions::from_mode(metadata.permissions().mode() & 0o777 | 0o600))?;
            copied.set_modified(metadata.modified()?)?;
        }
        Ok(None)
    }
}
