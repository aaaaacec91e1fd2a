//! What of the machine every program may read: its software, and none of its secrets.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::paths::Rules;

const SOFTWARE: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/run/current-system/sw",
    "/sys/devices/system/cpu",
];

/// Named one by one, because root owns `/etc/shadow` and the host's keys even without capabilities.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf gitconfig group \
    host.conf hosts ld.so.cache ld.so.conf ld.so.conf.d locale.alias localtime magic mime.types nsswitch.conf \
    os-release passwd perl pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/cert.pem ssl/certs \
    ssl/openssl.cnf static/ssl terminfo timezone";
const VERSIONED_SETTINGS: &[&str] = &["python", "java", "ImageMagick"];

/// The folders of the core's `PATH`. A relative one would let the workspace supply `git`.
pub(crate) fn search_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

pub(crate) fn search_path() -> String {
    env::join_paths(search_folders()).unwrap_or_default().to_string_lossy().into()
}

pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    which::which_in_global(name, Some(search_path())).ok()?.next()
}

/// Where programs expect the system's files. Some are links.
pub(super) fn system_paths() -> impl Iterator<Item = PathBuf> {
    let etc = Path::new("/etc");
    let versioned =
        fs::read_dir(etc).into_iter().flatten().flatten().filter(|entry| {
            VERSIONED_SETTINGS.iter().any(|start| entry.file_name().to_string_lossy().starts_with(start))
        });
    let settings = SETTINGS.split_whitespace().map(|name| etc.join(name)).chain(versioned.map(|entry| entry.path()));
    SOFTWARE.iter().map(PathBuf::from).chain(settings)
}

/// rustup's `cargo` looks for its toolchains in the home, and a program's home is not the user's.
pub(crate) fn toolchain_variables() -> Option<(&'static str, PathBuf)> {
    const NAME: &str = "RUSTUP_HOME";
    let folder = env::var_os(NAME).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")))?;
    Some((NAME, folder.canonicalize().ok().filter(|folder| folder.join("toolchains").is_dir())?))
}

/// Adds the system, the folders of `PATH` and `programs`, wherever `rules` say nothing else.
pub(crate) fn offer_system(rules: &mut Rules, programs: &[PathBuf]) {
    let user_home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
    let programs = search_folders().into_iter().chain(programs.iter().cloned()).flat_map(|path| path.canonicalize());
    let installed = programs.flat_map(installation).chain(toolchain_variables().map(|(_, folder)| folder));
    for path in system_paths().flat_map(|path| path.canonicalize()).chain(installed) {
        if !user_home.starts_with(&path) {
            rules.offer(path);
        }
    }
}

/// A Go, Python, conda or Node installation in the user's home needs some of what is beside its `bin`.
/// Not all of it: the prefix may be `~/.local`, whose `share` holds key rings.
fn installation(path: PathBuf) -> Vec<PathBuf> {
    // pyenv and its kin put stand-ins on the `PATH`, which start one of the versions beside them.
    if let Some(manager) = path.parent().filter(|above| path.ends_with("shims") && above.join("versions").is_dir()) {
        return vec![manager.into()];
    }
    let marks = ["pkg/tool", "pyvenv.cfg", "conda-meta", "include/node"];
    let parts = ["bin", "lib", "lib64", "libexec", "include", "pkg", "src", "go.env", "VERSION", "pyvenv.cfg"];
    let prefix = path.ancestors().take(2).find(|folder| folder.ends_with("bin")).and_then(Path::parent);
    match prefix.filter(|prefix| marks.iter().any(|mark| prefix.join(mark).exists())) {
        Some(prefix) => parts.iter().map(|part| prefix.join(part)).filter(|part| !part.is_symlink()).collect(),
        None => vec![path],
    }
}
