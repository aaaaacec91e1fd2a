//! `ls` and `grep`.

use domain::{guard::Sends, tool::Brings};
use std::{
    io,
    path::Path,
    time::{Duration, Instant},
};

use domain::tool::{Arguments, Effect, ToolError};
use regex::{Regex, RegexBuilder};
use rustix::fs::FileType;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    MAX_ANSWER_BYTES, MAX_FILE_BYTES,
    disk::{self, Entry},
    failed,
};
use crate::paths::{Access, PathRules, real};
use crate::{
    Outcome,
    origins::{Mark, Origins},
};

const MAX_ENTRIES: usize = 500;
const MAX_MATCHES: usize = 200;
const SEARCH_TIME: Duration = Duration::from_secs(15);
/// How much of a long line is shown on each side of a match's start.
const CONTEXT_BYTES: usize = 200;
const NOT_SEARCHED: &[&str] = &[".git", "node_modules", "__pycache__", ".venv"];

/// List a folder.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Ls {
    path: Option<String>,
}

impl Arguments for Ls {
    const NAME: &'static str = "ls";
    const EFFECT: Effect = Effect::ReadOnly;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Ls {
    pub(crate) fn run(self, paths: &PathRules, origins: &Origins) -> Result<Outcome, ToolError> {
        let given = self.path.as_deref().unwrap_or(".");
        let folder = locate(paths, given)?;
        let entries = visible(paths, &folder).map_err(|error| failed("list", given, error))?;
        let describe = |entry: &Entry| match (entry.name.to_string_lossy(), entry.kind) {
            (name, FileType::Directory) => format!("{name}/"),
            (name, FileType::Symlink) => format!("{name} (link)"),
            (name, _) => format!("{name} ({})", disk::size(entry.size)),
        };
        let mut lines: Vec<_> = entries.iter().take(MAX_ENTRIES).map(describe).collect();
        if entries.len() > MAX_ENTRIES {
            lines.push(format!("[{} more entries are not shown.]", entries.len() - MAX_ENTRIES));
        }
        // A name is text too, but the inbox's own is not.
        let mut mark = Mark::default();
        let named = entries.iter().take(MAX_ENTRIES).map(|entry| folder.join(&entry.name));
        named.filter(|path| *path != paths.inbox).for_each(|path| mark.add(&origins.of(paths, &path)));
        Ok(Outcome::text(if lines.is_empty() { "(empty folder)".into() } else { lines.join("\n") }).with_mark(mark))
    }
}

/// Search files for a regular expression. All lowercase matches any case.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Grep {
    pattern: String,
    path: Option<String>,
}

impl Arguments for Grep {
    const NAME: &'static str = "grep";
    const EFFECT: Effect = Effect::ReadOnly;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Grep {
    pub(crate) fn run(self, paths: &PathRules, origins: &Origins) -> Result<Outcome, ToolError> {
        let any_case = !self.pattern.chars().any(char::is_uppercase);
        let pattern = RegexBuilder::new(&self.pattern).case_insensitive(any_case).build();
        let pattern = pattern.map_err(|error| ToolError(format!("The pattern is not valid: {error}")))?;
        let given = self.path.as_deref().unwrap_or(".");
        let start = locate(paths, given)?;
        let is_folder = start.metadata().map_err(|error| failed("search", given, error))?.is_dir();

        let mut pending = vec![(start, is_folder)];
        let mut found = Vec::new();
        let mut mark = Mark::default();
        let mut bytes = 0;
        let mut skipped = 0;
        let deadline = Instant::now() + SEARCH_TIME;
        'search: while let Some((path, is_folder)) = pending.pop() {
            if Instant::now() > deadline {
                found.push(format!("[Stopped after {} s. Search a smaller folder.]", SEARCH_TIME.as_secs()));
                break;
            }
            if is_folder {
                let entries = visible(paths, &path).inspect_err(|_| skipped += 1).unwrap_or_default();
                let wanted = entries.into_iter().rev().filter(|entry| match entry.kind {
                    FileType::Directory => !NOT_SEARCHED.iter().any(|name| entry.name == *name),
                    kind => kind == FileType::RegularFile,
                });
                pending.extend(wanted.map(|entry| (path.join(entry.name), entry.kind == FileType::Directory)));
                continue;
            }
            let Some(text) = disk::read(&path, MAX_FILE_BYTES).ok().and_then(|bytes| domain::text::read(&bytes)) else {
                skipped += 1;
                continue;
            };
            for (number, excerpt) in (1..).zip(text.lines()).filter_map(|(n, line)| Some((n, excerpt(&pattern, line)?)))
            {
                if found.len() == MAX_MATCHES || bytes > MAX_ANSWER_BYTES {
                    found.push("[There are more matches. Narrow the pattern or the path.]".into());
                    break 'search;
                }
                let line = format!("{}:{number}: {excerpt}", paths.show(&path));
                bytes += line.len();
                mark.add(&origins.of(paths, &path));
                found.push(line);
            }
        }
        if found.is_empty() {
            found.push("No matches.".into());
        }
        if skipped > 0 {
            found.push(format!("[Not searched: {skipped} binary, oversized or unreadable files.]"));
        }
        Ok(Outcome::text(found.join("\n")).with_mark(mark))
    }
}

fn excerpt(pattern: &Regex, line: &str) -> Option<String> {
    let at = pattern.find(line)?.start();
    let from = line.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
    let to = line.floor_char_boundary(from + 2 * CONTEXT_BYTES);
    let mark = |cut| if cut { "…" } else { "" };
    Some(format!("{}{}{}", mark(from > 0), &line[from..to], mark(to < line.len())))
}

/// A guest's `inbox` is their own folder in it.
fn locate(paths: &PathRules, given: &str) -> Result<std::path::PathBuf, ToolError> {
    paths.locate(given, Access::Read).or_else(|refusal| match real(&paths.workspace.join(given)) {
        Ok(path) if paths.inbox.parent() == Some(&path) => Ok(path),
        _ => Err(refusal),
    })
}

fn visible(paths: &PathRules, folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = disk::list(folder)?;
    entries.retain(|entry| {
        let path = folder.join(&entry.name);
        paths.access(&path) != Access::Hidden || paths.inboxes().any(|inbox| inbox.starts_with(&path) && inbox.exists())
    });
    Ok(entries)
}
