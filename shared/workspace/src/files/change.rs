//! `write` and `edit`.

use std::{io, ops::Range, path::Path};

use domain::{
    guard::{Action, Sends},
    text,
    tool::{Arguments, Brings, Effect, ToolCall, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CHANGING, MAX_FILE_BYTES, disk, failed};
use crate::{
    Outcome,
    keys::{Keys, MARK},
    origins::{Mark, Origins},
    paths::{Access, PathRules},
    undo::Undo,
};

/// Changes files for one call.
pub(crate) struct Writer<'a> {
    pub(crate) paths: &'a PathRules,
    pub(crate) call: &'a ToolCall,
    pub(crate) origins: &'a Origins,
    pub(crate) keys: &'a Keys,
    pub(crate) undo: &'a Undo,
}

impl Writer<'_> {
    /// Answers `done`, unless the guard must first see what would enter a prompt. Any other file inherits the origin.
    fn write(&self, path: &Path, bytes: &[u8], done: String) -> io::Result<Outcome> {
        let scope = &self.call.scope;
        let is_order = !scope.origin.is_empty() && self.paths.is_order(path);
        if is_order {
            let as_text = |bytes: &[u8]| text::read(bytes).unwrap_or_else(|| bytes.escape_ascii().to_string());
            let old = as_text(&disk::read(path, MAX_FILE_BYTES).unwrap_or_default());
            if let Some(first) =
                self.call.must_clear(vec![Action::change(&self.paths.show(path), &old, &as_text(bytes))])
            {
                return Ok(first.into());
            }
        }
        let mark = (!scope.origin.is_empty() && !is_order).then(|| Mark::new(scope.origin.clone(), true));
        let put_mark = || mark.iter().try_for_each(|mark| self.origins.mark(path, mark));
        put_mark()?;
        self.undo.around(self.paths, scope, path, || disk::write(path, bytes))?;
        // Now with the new file's inode.
        put_mark().map(|()| Outcome::text(done))
    }

    fn has_key(&self, path: &Path) -> bool {
        let text = disk::read(path, MAX_FILE_BYTES).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        text.is_ok_and(|text| self.keys.hide(text.clone()) != text)
    }
}

/// Create, overwrite or append to a file.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
    append: Option<bool>,
}

impl Arguments for Write {
    const NAME: &'static str = "write";
    /// An append that was run again would add its text twice.
    const EFFECT: Effect = Effect::Unknown;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("mode", "to add to the end, set `append`"), ("text", "use `content`"), ("encoding", "a new file is UTF-8")];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Write {
    pub(crate) fn run(self, writer: &Writer<'_>) -> Result<Outcome, ToolError> {
        let paths = writer.paths;
        let path = paths.locate(&self.path, Access::Write)?;
        let _alone = CHANGING.lock();
        let size = disk::size(self.content.len() as u64);
        let (bytes, done) = match self.append {
            Some(true) => (self.appended_to(&path)?, "Appended"),
            _ if self.content.contains(MARK) && writer.has_key(&path) => {
                return Err(ToolError(format!(
                    "This would put {MARK} in place of a key in the file. Use `edit` around it."
                )));
            }
            _ => (self.content.into_bytes(), "Wrote"),
        };
        let done = format!("{done} {size} to {}.", paths.show(&path));
        writer.write(&path, &bytes, done).map_err(|error| failed("write", &self.path, error))
    }

    /// The whole new file, so that a crash or a full disk leaves no half of the addition.
    fn appended_to(&self, path: &Path) -> Result<Vec<u8>, ToolError> {
        let old = match disk::read(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| failed("append to", &self.path, error))?,
        };
        let new = change(&old, &self.path, |text| Ok(format!("{text}{}", with_line_ends_of(&text, &self.content))))?;
        if new.len() > MAX_FILE_BYTES {
            let limit = disk::size(MAX_FILE_BYTES as u64);
            return Err(ToolError(format!("{} would be over {limit}, too large to read. Start another.", self.path)));
        }
        Ok(new)
    }
}

/// Replace text that occurs exactly once in a file.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["path", "oldText", "newText"]))]
pub(crate) struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old_text: Option<String>,
    #[serde(alias = "new_string")]
    new_text: Option<String>,
    /// OpenClaw's skills give a list of pairs.
    #[serde(default)]
    #[schemars(skip)]
    edits: Vec<Replacement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    #[serde(alias = "old_string")]
    old_text: String,
    #[serde(alias = "new_string")]
    new_text: String,
}

impl Arguments for Edit {
    const NAME: &'static str = "edit";
    const EFFECT: Effect = Effect::Unknown;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("replaceAll", "make one edit for each place, or write the whole file")];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Edit {
    pub(crate) fn run(self, writer: &Writer<'_>) -> Result<Outcome, ToolError> {
        let paths = writer.paths;
        let Self { path: given, old_text, new_text, mut edits } = self;
        let is_blank = |text: &Option<String>| text.as_ref().is_none_or(String::is_empty);
        if edits.is_empty() || !is_blank(&old_text) || !is_blank(&new_text) {
            let (old_text, new_text) = old_text.zip(new_text).ok_or(ToolError::new("Give oldText and newText."))?;
            edits.push(Replacement { old_text, new_text });
        }
        let path = paths.locate(&given, Access::Write)?;
        let _alone = CHANGING.lock();
        let bytes = disk::read(&path, MAX_FILE_BYTES).map_err(|error| failed("edit", &given, error))?;
        let edited = change(&bytes, &given, |text| apply(&edits, text, &given))?;
        let done = format!("Edited {}.", paths.show(&path));
        writer.write(&path, &edited, done).map_err(|error| failed("edit", &given, error))
    }
}

/// Each is looked for in the text as it was, so none can match what another has put in.
fn apply(edits: &[Replacement], mut text: String, path: &str) -> Result<String, ToolError> {
    let found = edits.iter().map(|edit| edit.find_in(&text, path));
    let mut found = found.collect::<Result<Vec<_>, _>>()?;
    found.sort_by_key(|(place, _)| place.start);
    if found.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err(ToolError::new("Two of the edits overlap. Make them one."));
    }
    found.into_iter().rev().for_each(|(place, new)| text.replace_range(place, &new));
    Ok(text)
}

impl Replacement {
    /// Its place, and what goes there.
    fn find_in(&self, text: &str, path: &str) -> Result<(Range<usize>, String), ToolError> {
        if self.old_text.is_empty() {
            return Err(ToolError::new("oldText is empty. Quote the text to replace, or use write."));
        }
        let [old, new] = [&self.old_text, &self.new_text];
        let [old, new] = match text.contains(&with_line_ends_of(text, old)) {
            true => [old, new].map(|part| with_line_ends_of(text, part)),
            false => [old, new].map(String::clone),
        };
        match text.find(&old) {
            None => Err(ToolError(format!("oldText is not in {path}. Read the file and quote it exactly."))),
            Some(start) if text.rfind(&old) == Some(start) => Ok((start..start + old.len(), new)),
            Some(_) => Err(ToolError(format!("oldText occurs more than once in {path}. Quote more around it."))),
        }
    }
}

/// The changed file, in the encoding that it had.
pub(super) fn change(
    old: &[u8],
    path: &str,
    how: impl FnOnce(String) -> Result<String, ToolError>,
) -> Result<Vec<u8>, ToolError> {
    let encoding = text::encoding_of(old);
    let whole = text::decode(old).filter(|text| text::encode(encoding, text).is_some_and(|again| again == old));
    let whole = whole.ok_or_else(|| ToolError(format!("{path} is not plain text, so a change would damage it.")))?;
    text::encode(encoding, &how(whole)?).ok_or_else(|| {
        ToolError(format!(
            "{path} is in {}, which lacks a character of the new text. Leave that out, or write a new file.",
            encoding.name()
        ))
    })
}

/// `read` shows plain line ends, so that is what the model writes; the file keeps its own.
pub(super) fn with_line_ends_of(file: &str, text: &str) -> String {
    match (file.contains("\r\n"), file.contains('\r') && !file.contains('\n')) {
        (true, _) => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        (_, true) => text.replace('\n', "\r"),
        _ => text.into(),
    }
}
