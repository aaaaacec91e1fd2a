//! The config's paths that would not lead into a restored home, and how a restore mends them.

use std::path::{Path, PathBuf};

use config::{Config, Home, edit::Draft, variables::Variables};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::contents::Named;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Moved {
    key: String,
    /// The key takes `{file: PATH}`.
    is_secret: bool,
    /// The config's path, with its variables filled in.
    written: String,
    /// Where that led, if it was outside the home.
    outside: Option<String>,
    /// In the archive.
    name: String,
}

pub(super) fn find(home: &Home, config: &Config, named: &[Named]) -> Vec<Moved> {
    let agents = &config.file.agents;
    let mut folders = vec![("agents.defaults.workspace".to_owned(), &agents.defaults.workspace)];
    for (index, agent) in agents.list.iter().enumerate() {
        folders.push((format!("agents.list.{index}.workspace"), &agent.traits.workspace));
        folders.push((format!("agents.list.{index}.agentDir"), &agent.agent_dir));
    }
    folders
        .extend(config.file.spaces.iter().map(|(name, space)| (format!("spaces.{name}.workspace"), &space.workspace)));
    folders.push(("network.caFile".into(), &config.file.network.ca_file));
    let folders = folders.into_iter().filter_map(|(key, written)| Some((key, written.clone()?, false)));

    let draft = Draft::new(&config::read_config(home).unwrap_or_default());
    let variables = Variables::of(home);
    let secrets = config.facts.references.iter().filter_map(|key| {
        let written = variables.expand(draft.expose(key).ok()??["file"].as_str()?).ok()?;
        Some((key.clone(), written, true))
    });
    let moved = folders.chain(secrets).filter_map(|(key, written, is_secret)| {
        let path = home.locate(&written);
        let name = &named.iter().find(|named| named.path == path)?.name;
        let outside = (!path.starts_with(home.root())).then(|| path.display().to_string());
        (name != Path::new(&written)).then(|| Moved {
            key,
            is_secret,
            outside,
            name: name.display().to_string(),
            written,
        })
    });
    moved.collect()
}

/// Points the config in `stage`, which is about to become `home`, at the restored copies. Returns what to tell the user.
pub(super) fn repoint(home: &Home, stage: &Path, moved: &[Moved]) -> Vec<String> {
    let file = stage.join("config.yaml");
    // An archive's link may lead anywhere.
    let text = (!file.is_symlink()).then(|| config::read_text(&file).ok().flatten()).flatten();
    let mut draft = text.as_deref().map(Draft::new);
    let mut notes = Vec::new();
    for Moved { key, is_secret, written, outside, name } in moved {
        let (now, copy) = (home.locate(written), home.locate(name));
        if now == copy || !stage.join(name).exists() {
            continue;
        }
        if outside.as_ref().map(PathBuf::from).as_ref() == Some(&now) && has_content(&now) {
            notes.push(format!("{key} stays {}, which still exists. Its copy is {}.", now.display(), copy.display()));
            continue;
        }
        let value = if *is_secret { json!({"file": name}) } else { json!(name) };
        let is_set = draft
            .as_mut()
            .is_some_and(|draft| draft.set(key, &value).is_ok() && config::write_private(&file, &draft.text()).is_ok());
        notes.push(if is_set {
            format!("{key} is now {}, in place of {written}.", copy.display())
        } else {
            format!("Set {key} to {} in config.yaml, in place of {written}.", copy.display())
        });
    }
    notes
}

fn has_content(path: &Path) -> bool {
    path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}
