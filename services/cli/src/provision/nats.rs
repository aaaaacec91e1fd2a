//! Finds `nats-server` and writes its config.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use bus::{access, join::Join};
use serde::{Deserialize, Serialize};

use super::{tls::Certificates, write_derived};

pub(crate) const NAME: &str = "nats-server";
const OLDEST: (u32, u32) = (2, 9);
/// JetStream is on only so that the core can take over what format 1 left there. Unset, this would be less than those
/// streams reserve on a disk with little room, and the server would not load them.
const MAX_STORE_BYTES: u64 = 128 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Server {
    pub(super) path: PathBuf,
    /// The file's size and time of change, which tell whether the version must be asked again.
    stamp: (u64, i64),
    version: (u32, u32),
}

pub(super) struct Settings<'a> {
    pub(super) name: &'a str,
    pub(super) listen: &'a str,
    pub(super) certificates: Option<&'a Certificates>,
    pub(super) users: &'a [Join],
}

pub(crate) fn locate() -> anyhow::Result<PathBuf> {
    // Debian puts it in sbin, which is not on a user's PATH.
    which::which(NAME).or_else(|_| which::which_in(NAME, Some("/usr/local/sbin:/usr/sbin:/sbin"), "/")).ok().context(
        "nats-server is not installed; run `sudo apt install nats-server`, or put its binary (2.9 or newer) on the PATH",
    )
}

pub(super) fn find(known: Option<Server>) -> anyhow::Result<Server> {
    let path = locate()?;
    let stamp = path.metadata().map(|file| (file.size(), file.ctime()))?;
    if let Some(known) = known.filter(|known| known.path == path && known.stamp == stamp) {
        return Ok(known);
    }
    let output = std::process::Command::new(&path).arg("-v").output();
    let version = output.ok().and_then(|output| parse_version(&String::from_utf8_lossy(&output.stdout)));
    let version = version.with_context(|| format!("`{} -v` does not print a version; reinstall it", path.display()))?;
    ensure!(version >= OLDEST, "{} is version {}.{}; install 2.9 or newer", path.display(), version.0, version.1);
    Ok(Server { path, stamp, version })
}

fn parse_version(output: &str) -> Option<(u32, u32)> {
    let mut numbers = output.split_whitespace().last()?.trim_start_matches('v').split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Returns the path of the config.
pub(super) fn configure(folder: &Path, settings: &Settings) -> anyhow::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    if let Some(certificates) = settings.certificates {
        write_derived(
            &folder.join("server.pem"),
            &format!("{}{}", certificates.server, certificates.server_key.expose()),
        )?;
    }
    let file = folder.join("nats.conf");
    write_derived(&file, &render(&folder, settings))?;
    Ok(file)
}

fn render(folder: &Path, settings: &Settings) -> String {
    let mut lines = vec![
        "# Written by `llmagent provision`, which undoes any edit.".into(),
        format!("server_name: {}", quote(settings.name)),
        format!("listen: {}", quote(settings.listen)),
        format!("max_payload: {}", bus::MAX_PAYLOAD_BYTES),
        // A host that vanished keeps its share of the requests until the server has missed two answers.
        "ping_interval: \"20s\"".into(),
        "logtime: false".into(),
        format!(
            "jetstream {{ store_dir: {}, max_file_store: {MAX_STORE_BYTES}, max_memory_store: 1048576 }}",
            quote(&folder.to_string_lossy()),
        ),
    ];
    if let Some(certificates) = settings.certificates {
        // Makes the config change with the certificate, so that the server is told to reload.
        lines.push(format!("# The certificate is for {:?}.", certificates.hosts));
        let pem = quote(&folder.join("server.pem").to_string_lossy());
        lines.push(format!("tls {{ cert_file: {pem}, key_file: {pem}, timeout: 10 }}"));
    }
    lines.push("authorization {\n  timeout: 10\n  users: [".into());
    for user in settings.users {
        let rights = access::rights(&user.name);
        let list = |subjects: &[String]| subjects.iter().map(|it| quote(it)).collect::<Vec<_>>().join(", ");
        lines.push(format!(
            "    {{user: {}, password: {}, permissions: {{publish: [{}], subscribe: [{}]}}}}",
            quote(&user.name),
            quote(user.password.expose()),
            list(&rights.publish),
            list(&rights.subscribe),
        ));
    }
    lines.push("  ]\n}\n".into());
    lines.join("\n")
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_what_the_server_prints() {
        assert_eq!(parse_version("nats-server: v2.9.10\n"), Some((2, 9)));
        assert_eq!(parse_version("nats-server: v2.10.27-RC.1\n"), Some((2, 10)));
        assert_eq!(parse_version("Segmentation fault"), None);
    }
}
