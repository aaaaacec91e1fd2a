//! `read`.

use std::{path::Path, sync::Arc};

use domain::{
    Settings,
    guard::Sends,
    tool::{Arguments, Brings, Effect, Scope, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_ANSWER_BYTES, MAX_FILE_BYTES, disk, failed};
use crate::{
    Outcome, Toolkit,
    documents::{self, Job, Window},
    paths::Access,
    skills,
};

/// Read a text file, image, PDF or Office file. Paths are relative to the workspace.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Read {
    #[serde(alias = "file_path")]
    path: String,
    /// First line or PDF page, from 1.
    offset: Option<usize>,
    limit: Option<usize>,
    column: Option<usize>,
}

impl Arguments for Read {
    const NAME: &'static str = "read";
    const EFFECT: Effect = Effect::ReadOnly;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("from", "use `offset`"), ("lines", "use `limit`"), ("pages", "use `offset` and `limit`")];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

enum Content {
    /// With the name of the skill whose instructions it is.
    Text(String, Option<String>),
    Document(Job, Vec<u8>),
}

impl Toolkit {
    pub(crate) async fn read(&self, settings: &Arc<Settings>, scope: &Scope, read: Read) -> Result<Outcome, ToolError> {
        let [first, column] = [read.offset, read.column].map(|place| place.unwrap_or(1).max(1));
        let window = Window { first, column, limit: read.limit.filter(|limit| *limit > 0), budget: MAX_ANSWER_BYTES };
        let given = read.path.clone();
        let skills = self.skills_of(settings, scope);
        let origins = self.origins.clone();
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
            let mark = origins.of(&paths, &path);
            if let Some(job) = Job::for_file(&bytes, window) {
                if matches!(job, Job::Picture) && first.max(column) > 1 {
                    return Err(ToolError(format!(
                        "{given} is a picture, which is read whole. Leave out `offset` and `column`."
                    )));
                }
                return Ok((remark, mark, Content::Document(job, bytes)));
            }
            let text = domain::text::read(&bytes).ok_or_else(|| documents::why_unreadable(&bytes, ""));
            let shown = text.and_then(|text| window.lines(&with_base_dir(text, &path)));
            let shown = shown.map_err(|why| ToolError(format!("Cannot read {given}: {why}.")))?;
            let skills = path.file_name().is_some_and(skills::is_skill_file).then(skills).unwrap_or_default();
            let skill = skills.into_iter().find(|skill| skill.file == path && skill.is_active());
            Ok((remark, mark, Content::Text(shown, skill.map(|skill| skill.listing.name))))
        });
        let (remark, mark, content) = content.await?;
        let shown = |text: String| {
            let text = if mark.origin.is_empty() { text } else { domain::text::outside(&read.path, &text) };
            Outcome::text(format!("{remark}{text}")).with_mark(mark.clone())
        };
        match content {
            Content::Text(text, skill) => Ok(Outcome { skill, ..shown(text) }),
            Content::Document(job, bytes) => match self.parse(&job, &bytes).await {
                Ok(parsed) => Ok(Outcome { pictures: parsed.pictures, ..shown(parsed.text) }),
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
