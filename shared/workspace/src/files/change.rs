//! `write` and `edit`.

use domain::tool::{Arguments, Effect, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CHANGING, MAX_FILE_BYTES, disk, failed};
use crate::paths::{Access, PathRules};

/// Create or overwrite a file.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Arguments for Write {
    const NAME: &'static str = "write";
    const EFFECT: Effect = Effect::Idempotent;
}

impl Write {
    pub(crate) fn run(self, paths: &PathRules) -> Result<String, ToolError> {
        let path = paths.locate(&self.path, Access::Write)?;
        let _alone = CHANGING.lock();
        disk::write(&path, self.content.as_bytes()).map_err(|error| failed("write", &self.path, error))?;
        Ok(format!("Wrote {} to {}.", disk::size(self.content.len() as u64), paths.show(&path)))
    }
}

/// Replace text that occurs exactly once in a file.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old_text: String,
    #[serde(alias = "new_string")]
    new_text: String,
}

impl Arguments for Edit {
    const NAME: &'static str = "edit";
    const EFFECT: Effect = Effect::Unknown;
}

impl Edit {
    pub(crate) fn run(self, paths: &PathRules) -> Result<String, ToolError> {
        let path = paths.locate(&self.path, Access::Write)?;
        let _alone = CHANGING.lock();
        let bytes = disk::read(&path, MAX_FILE_BYTES).map_err(|error| failed("edit", &self.path, error))?;
        let not_text = || ToolError(format!("{} is not UTF-8 text, so an edit would damage it.", self.path));
        let edited = self.apply(&domain::text::decode(&bytes).ok_or_else(not_text)?)?;
        disk::write(&path, &domain::text::encode_like(&bytes, &edited))
            .map_err(|error| failed("edit", &self.path, error))?;
        Ok(format!("Edited {}.", paths.show(&path)))
    }

    fn apply(&self, text: &str) -> Result<String, ToolError> {
        if self.old_text.is_empty() {
            return Err(ToolError::new("oldText is empty. Quote the text to replace, or use write."));
        }
        // `read` shows plain line ends, so that is what the model quotes; the file keeps its own.
        let crlf = |part: &str| part.replace("\r\n", "\n").replace('\n', "\r\n");
        let (old, new) = if text.contains("\r\n") && text.contains(&crlf(&self.old_text)) {
            (crlf(&self.old_text), crlf(&self.new_text))
        } else {
            (self.old_text.clone(), self.new_text.clone())
        };
        match (text.find(&old), text.rfind(&old)) {
            (None, _) => {
                Err(ToolError(format!("oldText is not in {}. Read the file and quote it exactly.", self.path)))
            }
            (first, last) if first == last => Ok(text.replacen(&old, &new, 1)),
            _ => Err(ToolError(format!("oldText occurs more than once in {}. Quote more around it.", self.path))),
        }
    }
}
