//! `read`.

use std::{path::Path, sync::Arc};

use domain::{
    Settings,
    text::head,
    tool::{Arguments, Effect, Scope, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_ANSWER_BYTES, MAX_FILE_BYTES, disk, failed, text_of};
use crate::{
    Outcome, Toolkit,
    documents::{self, Job},
    paths::Access,
    skills,
};

const DEFAULT_LINES: usize = 2000;

/// Read a text file, image or PDF. Paths are relative to the workspace.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Read {
    #[serde(alias = "file_path")]
    path: String,
    /// First line or PDF page, from 1.
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Arguments for Read {
    const NAME: &'static str = "read";
    const EFFECT: Effect = Effect::ReadOnly;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("from", "use `offset`"), ("lines", "use `limit`"), ("pages", "use `offset` and `limit`")];
}

enum Content {
    Text(String),
    Document(Job, Vec<u8>),
}

impl Toolkit {
    pub(crate) async fn read(&self, settings: &Arc<Settings>, scope: &Scope, read: Read) -> Result<Outcome, ToolError> {
        let first = read.offset.unwrap_or(1).max(1);
        let limit = read.limit.filter(|limit| *limit > 0);
        let given = read.path.clone();
        let content = self.with_paths(settings, scope, move |paths| {
            let (path, remark) = match paths.locate(&given, Access::Read) {
                Ok(path) => (path, String::new()),
                Err(refusal) => {
                    let path = paths.meant_by(&given).ok_or(refusal)?;
                    let remark =
                        format!("[That path is out of reach. This is {} in the workspace.]\n", paths.show(&path));
                    (path, remark)
                }
            };
            let bytes = disk::read(&path, MAX_FILE_BYTES).map_err(|error| failed("read", &given, error))?;
            if let Some(job) = Job::for_file(&bytes, first, limit, MAX_ANSWER_BYTES) {
                if matches!(job, Job::Picture) && first > 1 {
                    return Err(ToolError(format!("{given} is a picture, which is read whole. Leave out `offset`.")));
                }
                return Ok((remark, Content::Document(job, bytes)));
            }
            let why = || ToolError(format!("Cannot read {given}: {}.", documents::why_unreadable(&bytes, "")));
            let text = with_base_dir(text_of(&bytes).ok_or_else(why)?, &path);
            lines(&text, first, limit.unwrap_or(DEFAULT_LINES), MAX_ANSWER_BYTES)
                .map(|text| (remark, Content::Text(text)))
        });
        let (remark, content) = content.await?;
        match content {
            Content::Text(text) => Ok(Outcome::text(remark + &text)),
            Content::Document(job, bytes) => match self.parse(&job, &bytes).await {
                Ok(parsed) => Ok(Outcome { pictures: parsed.pictures, ..Outcome::text(remark + &parsed.text) }),
                Err(why) => Err(ToolError(format!("Cannot read {}: {why}.", read.path))),
            },
        }
    }
}

fn with_base_dir(text: String, path: &Path) -> String {
    match path.parent() {
        Some(folder) if path.file_name().is_some_and(skills::is_skill_file) => skills::with_base_dir(&text, folder),
        _ => text,
    }
}

/// Whole lines from `first` on, and how to get the rest.
pub(super) fn lines(text: &str, first: usize, limit: usize, budget: usize) -> Result<String, ToolError> {
    let total = text.lines().count();
    if total == 0 {
        return Ok("(empty file)".into());
    }
    if first > total {
        return Err(ToolError(format!("The offset {first} is past the end: the file has {total} lines.")));
    }
    let mut shown = String::new();
    let mut last = first - 1;
    for line in text.split_inclusive('\n').skip(last).take(limit) {
        if shown.len() + line.len() <= budget {
            shown.push_str(line);
        } else if shown.is_empty() {
            shown = format!("{}\n[Line {first} is cut here: it has {} bytes.]\n", head(line, budget), line.len());
        } else {
            break;
        }
        last += 1;
    }
    if last < total {
        shown.push_str(&format!("[Lines {first}-{last} of {total}. Read on with offset {}.]", last + 1));
    }
    Ok(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_on_from_each_offset_gives_the_whole_file() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let text: String = (0..rng.usize(1..40)).map(|_| "ж".repeat(rng.usize(..20)) + "\n").collect();
            let mut seen = String::new();
            let mut next = Some(1);
            while let Some(first) = next {
                let page = lines(&text, first, rng.usize(1..9), rng.usize(41..200)).unwrap();
                let (body, note) = page.split_once('[').unwrap_or((&page, ""));
                seen.push_str(body);
                next = note.rsplit(' ').next().unwrap().trim_end_matches(".]").parse().ok();
            }
            assert_eq!(seen, text);
        }
    }
}
