//! Where a skill comes from, and getting its files from there.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use domain::network::{Network, Way};
use tokio::process::Command;
use url::Url;

use super::unpack;

const CLONE_TIME: Duration = Duration::from_secs(300);
const MAX_CLONE_BYTES: u64 = 1 << 30;

pub(super) struct Source {
    /// As it is shown and recorded: a path is absolute, and a URL has no login.
    origin: String,
    kind: Kind,
    subfolder: PathBuf,
}

enum Kind {
    Local,
    Git { url: String, branch: Option<String>, within: PathBuf },
}

impl Source {
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        let (origin, subfolder) = text.rsplit_once('#').filter(|_| !Path::new(text).exists()).unwrap_or((text, ""));
        let subfolder = PathBuf::from(subfolder.trim_matches('/'));
        let stays_inside =
            |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        ensure!(stays_inside(&subfolder), "the part after # must be a folder inside the source");
        let git = |url: &str| Kind::Git { url: url.into(), branch: None, within: PathBuf::new() };
        if let Ok(path) = Path::new(origin).canonicalize() {
            let origin = path.to_str().context("the path is not UTF-8; rename the folder")?;
            let is_bare = ["HEAD", "objects", "refs"].iter().all(|part| path.join(part).exists());
            return Ok(Self {
                origin: origin.into(),
                kind: if is_bare { git(origin) } else { Kind::Local },
                subfolder,
            });
        }
        let mut url = match Url::parse(origin) {
            Ok(url) if ["https", "http"].contains(&url.scheme()) => url,
            Ok(url) if ["ssh", "git", "file"].contains(&url.scheme()) => {
                return Ok(Self { origin: origin.into(), kind: git(origin), subfolder });
            }
            Err(_) if origin.split_once(':').is_some_and(|(host, _)| host.contains('@')) => {
                return Ok(Self { origin: origin.into(), kind: git(origin), subfolder });
            }
            _ => bail!("{origin} is no folder, zip or git URL; check its spelling"),
        };
        ensure!(!url.path().ends_with(".zip"), "download the zip first, and then install the file");
        // What a browser's address bar shows for a folder on GitHub.
        let kind = match url.as_str().split_once("/tree/").filter(|_| url.host_str() == Some("github.com")) {
            Some((repository, rest)) => {
                let (branch, within) = rest.split_once('/').unwrap_or((rest, ""));
                Kind::Git {
                    url: repository.into(),
                    branch: Some(branch.into()),
                    within: within.trim_matches('/').into(),
                }
            }
            None => git(origin),
        };
        // Every agent can read the record.
        url.set_username("").and(url.set_password(None)).ok();
        Ok(Self { origin: url.into(), kind, subfolder })
    }

    pub(super) fn with_subfolder(&self, inner: &Path) -> String {
        format!("{}#{}", self.origin, self.subfolder.join(inner).display())
    }

    /// Returns the folder in `scratch` that has the files, and the commit that they are of.
    pub(super) async fn fetch(&self, scratch: &Path, network: &Network) -> anyhow::Result<(PathBuf, Option<String>)> {
        let origin = Path::new(&self.origin);
        // A skill with no `name` takes its folder's.
        let name = self.subfolder.file_name().or(origin.file_stem()).filter(|_| self.subfolder != Path::new("."));
        let into = scratch.join("files").join(name.unwrap_or("skill".as_ref()));
        let Kind::Git { url, branch, within } = &self.kind else {
            match origin.is_dir() {
                true => unpack::folder(&origin.join(&self.subfolder), &into)?,
                false => unpack::zip(origin, &self.subfolder, &into)?,
            }
            return Ok((into, None));
        };
        let git = Git { scratch, url, network };
        let branch = branch.iter().flat_map(|branch| ["--branch", branch]);
        let clone: Vec<_> = ["clone", "--bare", "--quiet"].into_iter().chain(branch).collect();
        let cloned = match git.run(&[&clone[..], &["--depth=1", "--", url, "clone"]].concat()).await {
            // A repository that is served as plain files can only be had whole.
            Err(error) if error.to_string().contains("dumb http") => {
                git.run(&[&clone[..], &["--", url, "clone"]].concat()).await
            }
            cloned => cloned,
        };
        cloned.with_context(|| format!("cannot clone {}", self.origin))?;
        let commit = git.run(&["--git-dir=clone", "rev-parse", "HEAD"]).await?;
        let inside: PathBuf = within.join(&self.subfolder).components().filter(|it| *it != Component::CurDir).collect();
        let tree = format!("HEAD:{}", inside.display());
        let archived = git.run(&["--git-dir=clone", "archive", "--format=zip", "--output=files.zip", &tree]).await;
        archived.with_context(|| format!("{} has no folder {}", self.origin, inside.display()))?;
        unpack::zip(&scratch.join("files.zip"), Path::new(""), &into)?;
        Ok((into, Some(commit)))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subfolder.as_os_str().is_empty() {
            true => f.write_str(&self.origin),
            false => write!(f, "{}#{}", self.origin, self.subfolder.display()),
        }
    }
}

/// Nothing is checked out, so no hook and no submodule comes into play.
struct Git<'a> {
    scratch: &'a Path,
    url: &'a str,
    network: &'a Network,
}

impl Git<'_> {
    async fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(self.scratch).stdin(Stdio::null()).kill_on_drop(true);
        git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file").env("LC_ALL", "C");
        let url = Url::parse(self.url).ok();
        match url.as_ref().map(|url| self.network.way_to(None, url)) {
            Some(Way::Through(proxy)) => git.env("https_proxy", proxy.expose()).env("http_proxy", proxy.expose()),
            Some(Way::Direct) => git.env("no_proxy", "*"),
            Some(Way::Unstated) | None => &mut git,
        };
        if !self.network.authorities.is_empty() {
            let trusted = self.scratch.join("trusted.pem");
            std::fs::write(&trusted, netguard::trust::bundle(self.network))?;
            git.env("GIT_SSL_CAINFO", trusted);
        }
        let output = tokio::select! {
            output = git.output() => output.context("cannot run git; install it")?,
            () = tokio::time::sleep(CLONE_TIME) => bail!("git took more than {CLONE_TIME:?}; clone it yourself, and install the folder"),
            () = self.grows_too_large() => bail!("the repository has more than {} GiB; install the skill from a folder", MAX_CLONE_BYTES >> 30),
        };
        let said = String::from_utf8_lossy(&output.stderr);
        let login =
            url.iter().flat_map(|url| [url.username(), url.password().unwrap_or_default()]).filter(|it| it.len() > 4);
        ensure!(output.status.success(), "{}", login.fold(said.trim().to_owned(), |said, it| said.replace(it, "…")));
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    async fn grows_too_large(&self) {
        let size = || {
            walkdir::WalkDir::new(self.scratch)
                .into_iter()
                .flatten()
                .flat_map(|it| it.metadata())
                .map(|it| it.len())
                .sum::<u64>()
        };
        while size() <= MAX_CLONE_BYTES {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_recorded_without_its_login_and_a_pasted_page_is_a_folder_of_its_repository() {
        let source = Source::parse(" https://me:token@example.org/a/b.git#skills/x/ ").unwrap();
        assert_eq!(source.to_string(), "https://example.org/a/b.git#skills/x");
        let page = Source::parse("https://github.com/a/b/tree/main/skills/x").unwrap();
        let Kind::Git { url, branch, within } = page.kind else { panic!() };
        assert_eq!(
            (&*url, branch.as_deref(), within.to_str()),
            ("https://github.com/a/b", Some("main"), Some("skills/x"))
        );
        assert!(Source::parse("git@example.org:a/b.git").is_ok());
        for wrong in ["ext::sh -c x", "--upload-pack=x", "no/such/folder", "https://example.org/a.git#../x"] {
            assert!(Source::parse(wrong).is_err(), "{wrong}");
        }
    }
}
