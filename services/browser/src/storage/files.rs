//! A profile's folder of sites' storage, with a file for each origin.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use crate::{secrets::Secrets, stored};

const FOLDER: &str = "storage";
const MAX_SITES: usize = 200;

/// What `storage.js` reads and writes. Each item and record is a text of JSON, so that none nests too deep to parse.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    local: Vec<String>,
    databases: Vec<Database>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Database {
    /// Its name, version, stores and indexes.
    schema: Value,
    records: Vec<String>,
}

impl Contents {
    /// Returns how many items held a value from the vault.
    pub(super) fn remove_secrets(&mut self, secrets: &Secrets) -> usize {
        // An item that is JSON itself has been escaped twice.
        let has_secret =
            |item: &mut String| [&*item, &item.replace(r"\\\", r"\")].iter().any(|text| !secrets.find(text).is_empty());
        let lists = self.databases.iter_mut().map(|database| &mut database.records).chain([&mut self.local]);
        lists.map(|items| items.extract_if(.., has_secret).count()).sum()
    }
}

pub(crate) struct Files(PathBuf);

pub(crate) fn stored_files(profile: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    in_folder(&profile.join(FOLDER))
}

fn in_folder(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "json"))
}

impl Files {
    pub(crate) fn open(profile: &Path) -> anyhow::Result<Self> {
        let folder = profile.join(FOLDER);
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub(crate) fn origins(&self) -> Vec<String> {
        let origin =
            |path: PathBuf| Some(form_urlencoded::parse(path.file_stem()?.as_encoded_bytes()).next()?.0.into());
        in_folder(&self.0).filter_map(origin).collect()
    }

    fn path(&self, origin: &str) -> PathBuf {
        self.0.join(form_urlencoded::byte_serialize(origin.as_bytes()).chain([".json"]).collect::<String>())
    }

    pub(super) fn read(&self, origin: &str) -> anyhow::Result<Contents> {
        stored::read(&self.path(origin))
    }

    /// Past the limit, the site that was written longest ago goes.
    pub(super) fn write(&self, origin: &str, contents: &Contents) -> std::io::Result<()> {
        let path = self.path(origin);
        if *contents == Contents::default() {
            return if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
        }
        stored::write(&path, contents)?;
        let mut others: Vec<_> = in_folder(&self.0).filter(|other| *other != path).collect();
        others.sort_by_cached_key(|other| other.metadata().and_then(|about| about.modified()).ok());
        for oldest in &others[..(others.len() + 1).saturating_sub(MAX_SITES)] {
            tracing::info!("the storage of the site unused longest is dropped, as {MAX_SITES} are kept");
            std::fs::remove_file(oldest)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use domain::Secret;
    use serde_json::json;

    use super::*;

    fn local(items: &[&str]) -> Contents {
        Contents { local: items.iter().map(|item| json!(["key", item]).to_string()).collect(), databases: Vec::new() }
    }

    #[test]
    fn a_site_is_found_by_its_origin_until_it_is_empty_or_one_of_too_many() {
        let profile = tempfile::tempdir().unwrap();
        let files = Files::open(profile.path()).unwrap();
        let origin = "http://[::1]:8080";
        files.write(origin, &local(&["token"])).unwrap();
        assert_eq!((files.origins(), files.read(origin).unwrap()), (vec![origin.into()], local(&["token"])));
        files.write(origin, &local(&[])).unwrap();
        assert!(files.origins().is_empty());
        (0..MAX_SITES).for_each(|n| std::fs::write(files.path(&format!("https://{n}.org")), "").unwrap());
        files.write(origin, &local(&["token"])).unwrap();
        assert!(files.origins().len() == MAX_SITES && files.origins().contains(&origin.into()));
    }

    #[test]
    fn an_item_with_a_password_is_left_out_even_as_json_within_json() {
        let (secrets, password) = (Secrets::default(), r#"pa"ss\word"#);
        secrets.learn(&Secret::new(password), false).unwrap();
        let mut contents = local(&["token", password, &json!({"password": password}).to_string()]);
        assert_eq!((contents.remove_secrets(&secrets), contents), (2, local(&["token"])));
    }
}
