//! Where the profiles lie that are not `USER.md`: in the core's own folder, which no tool reaches.

use std::path::{Path, PathBuf};

use domain::{memory::PROFILE_PREFIX, tool::Scope};
use engine::ports::PromptFile;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &CONTROLS.add(b'/').add(b'%').add(b'.');

#[derive(Clone)]
pub(crate) struct Profiles(PathBuf);

impl Profiles {
    pub(crate) fn new(state: &Path) -> Self {
        Self(state.join("profiles"))
    }

    /// `key` is the one that the person's data is filed under.
    pub(crate) fn path(&self, space: &str, key: &str) -> PathBuf {
        let encoded =
            |c: char| if c.is_ascii() { utf8_percent_encode(&c.to_string(), RESERVED).to_string() } else { c.into() };
        self.0.join(space).join(key.chars().map(encoded).collect::<String>() + ".md")
    }

    /// With what they had under earlier keys. It blocks.
    pub(crate) fn read(&self, scope: &Scope) -> PromptFile {
        let texts = scope.keys().filter_map(|key| Self::text(&self.path(&scope.space, key)).transpose());
        Ok(Some(texts.collect::<Result<Vec<_>, _>>()?.join("\n")))
    }

    pub(crate) fn text(path: &Path) -> PromptFile {
        match std::fs::read(path) {
            Ok(bytes) => Ok(domain::text::read(&bytes)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("a profile cannot be read: {error}.")),
        }
    }

    /// Each one's space, its name among the note files, and its path. It blocks.
    pub(crate) fn all(&self) -> impl Iterator<Item = (String, String, PathBuf)> {
        let files = walkdir::WalkDir::new(&self.0).min_depth(2).max_depth(2).into_iter().flatten();
        files.map(walkdir::DirEntry::into_path).filter_map(|path| {
            let key = percent_decode_str(path.file_name()?.to_str()?.strip_suffix(".md")?).decode_utf8().ok()?;
            Some((path.parent()?.file_name()?.to_str()?.into(), format!("{PROFILE_PREFIX}{key}"), path.clone()))
        })
    }
}
