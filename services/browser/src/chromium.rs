//! Starts and stops a Chromium of our own, or attaches to one that runs.

use std::{
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use bus::slices;
use chromiumoxide::{
    cdp::browser_protocol::browser::{CloseParams, GetVersionParams},
    detection::{DetectionOptions, default_executable},
};
use domain::Secret;
use http_body_util::{BodyExt, Limited};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    time::timeout,
};

use crate::cdp::{BROWSER, Cdp};

/// Without this, Chromium sends loopback traffic around its proxy.
pub(crate) const NO_BYPASS: &str = "<-loopback>";
const ATTACH_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_VERSION_BYTES: usize = 64 << 10;
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

const FLAGS: &[&str] = &[
    // Chromium exits when this pipe closes, so it ends with the service, however that ends.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--window-size=1280,1000",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--deny-permission-prompts",
    "--disk-cache-size=67108864",
    // UDP cannot pass the proxy.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // A tab that the agent comes back to must not have been put to sleep.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A crash dump would hold what was filled in.
    "--disable-breakpad",
    "--disable-crash-reporter",
    // Chromium's own traffic.
    "--allow-browser-signin=false",
    "--disable-background-networking",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--no-pings",
    // These have no switch, so they get an address that Chromium itself refuses to open.
    "--gaia-url=http://disabled.invalid:1",
    "--gcm-checkin-url=about:blank",
    "--component-updater=url-source=about:blank",
    "--disable-features=AimEnabled,AimServerEligibilityEnabled,AutofillServerCommunication,BackForwardCache,\
     HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate",
];

/// What Chromium needs to find its libraries, fonts and display. The rest may hold secrets.
const VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "FONTCONFIG_FILE",
    "CHROME_DEVEL_SANDBOX",
];

/// Dropping it kills Chromium with all its helpers.
pub(crate) struct Process {
    child: Child,
    group: Option<Pid>,
}

impl Process {
    /// Lets Chromium write its profile out.
    pub(crate) async fn stop(mut self, cdp: &Cdp) {
        cdp.tell(BROWSER, CloseParams {});
        timeout(EXIT_TIMEOUT, self.child.wait()).await.ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It fails when they have all gone already.
        self.group.map(|group| kill_process_group(group, Signal::KILL));
    }
}

pub(crate) fn executable(config: &slices::Browser) -> anyhow::Result<PathBuf> {
    match &config.executable {
        Some(executable) => Ok(executable.into()),
        None => default_executable(DetectionOptions::default())
            .map_err(|_| anyhow!("none is installed; install Chromium, or set browser.executable")),
    }
}

pub(crate) async fn launch(
    config: &slices::Browser,
    folder: &Path,
    proxy: &str,
    authorities: &[String],
) -> anyhow::Result<(Cdp, Process)> {
    let executable = executable(config)?;
    clear_stale_lock(folder)?;
    write_preferences(folder, authorities).context("its profile cannot be written")?;
    let mut command = Command::new("/bin/sh");
    // The protocol's pipe must be descriptors 3 and 4, and a shell can put it there with no unsafe code.
    command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#]).arg(&executable).args(FLAGS);
    command.arg(format!("--user-data-dir={}", folder.display()));
    command.args([format!("--proxy-server={proxy}"), format!("--proxy-bypass-list={NO_BYPASS}")]);
    command.args(config.headless.then_some("--headless"));
    // Chromium refuses to run as root with its sandbox.
    command.args(geteuid().is_root().then_some("--no-sandbox")).args(&config.args);
    command.env_clear().envs(VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command.spawn().context("no shell could be started")?;
    let (Some(input), Some(output), Some(log)) = (child.stdin.take(), child.stdout.take(), child.stderr.take()) else {
        bail!("it has no pipes");
    };
    let process = Process { group: child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())), child };
    let cdp = Cdp::over_pipe(input, output);
    let complaint = tokio::spawn(last_complaint(log));
    if cdp.call(BROWSER, GetVersionParams {}).await.is_err() {
        drop(process);
        let complaint = timeout(EXIT_TIMEOUT, complaint).await.ok().and_then(Result::ok).unwrap_or_default();
        bail!("{} did not come up ({complaint}); check browser.executable and browser.args", executable.display());
    }
    Ok((cdp, process))
}

/// `url` is the debugging port's `http://` root, or the browser's own `ws://` address.
pub(crate) async fn attach(url: &Secret) -> anyhow::Result<Cdp> {
    let silent = "nothing answers at browser.cdpUrl; start Chromium with --remote-debugging-port";
    let connecting = async {
        let mut socket = url.expose().trim().to_owned();
        if socket.starts_with("http") {
            let client = reqwest::Client::builder().no_proxy().build()?;
            let version = client.get(format!("{}/json/version", socket.trim_end_matches('/'))).send().await;
            socket = socket_named_in(version.ok().context(silent)?).await.with_context(|| {
                let limit = MAX_VERSION_BYTES >> 10;
                format!("the answer at browser.cdpUrl is not Chromium's, or is over {limit} KiB; check its port")
            })?;
        }
        Cdp::over_socket(&socket).await.ok().context(silent)
    };
    timeout(ATTACH_TIMEOUT, connecting).await.ok().context(silent)?
}

async fn socket_named_in(version: reqwest::Response) -> Option<String> {
    let body = Limited::new(reqwest::Body::from(version), MAX_VERSION_BYTES).collect().await.ok()?.to_bytes();
    serde_json::from_slice::<Value>(&body).ok()?["webSocketDebuggerUrl"].as_str().map(Into::into)
}

/// Chromium's log may quote pages, so it is read only to explain a start that failed.
async fn last_complaint(log: ChildStderr) -> String {
    let mut lines = BufReader::new(log).split(b'\n');
    let mut last = String::from("it said nothing");
    while let Ok(Some(line)) = lines.next_segment().await {
        if !line.is_empty() && !last.contains("FATAL") {
            last = domain::text::shorten(&String::from_utf8_lossy(&line), 300);
        }
    }
    last
}

/// Chromium itself refuses a lock from another host name, which is what a restarted container finds.
fn clear_stale_lock(folder: &Path) -> anyhow::Result<()> {
    let target = |name| std::fs::read_link(folder.join(name));
    if target("SingletonSocket").and_then(UnixStream::connect).is_ok() {
        bail!("another Chromium uses {}; close it", folder.display());
    }
    for name in ["SingletonLock", "SingletonSocket", "SingletonCookie"] {
        if target(name).is_ok() {
            std::fs::remove_file(folder.join(name)).context("its old lock cannot be removed")?;
        }
    }
    Ok(())
}

/// `certificates.ca_certificates` is where Chromium keeps its policy `CACertificates`: roots under which every check
/// still applies. `--ignore-certificate-errors-spki-list` would accept any chain that merely includes such a certificate.
fn write_preferences(folder: &Path, authorities: &[String]) -> std::io::Result<()> {
    let path = folder.join("Default/Preferences");
    let kept = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut preferences = kept.filter(Value::is_object).unwrap_or_else(first_preferences);
    preferences["certificates"] = json!({"ca_certificates": authorities});
    std::fs::create_dir_all(folder.join("Default"))?;
    std::fs::write(path, preferences.to_string())
}

/// Above all, Chromium must keep no copy of a password.
fn first_preferences() -> Value {
    json!({
        "credentials_enable_service": false,
        "profile": {"password_manager_leak_detection": false},
        "autofill": {"profile_enabled": false, "credit_card_enabled": false},
        "alternate_error_pages": {"enabled": false},
        "net": {"network_prediction_options": 2},
        "plugins": {"always_open_pdf_externally": true},
        "safebrowsing": {"enabled": false},
        "search": {"suggest_enabled": false},
        "signin": {"allowed": false, "allowed_on_next_startup": false},
        "translate": {"enabled": false},
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::{fs::symlink, net::UnixListener};

    use super::*;

    #[test]
    fn a_lock_is_cleared_only_when_its_owner_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let lock = folder.path().join("SingletonLock");
        let socket = folder.path().join("socket");
        let owner = UnixListener::bind(&socket).unwrap();
        symlink("another-host-4242", &lock).unwrap();
        symlink(&socket, folder.path().join("SingletonSocket")).unwrap();
        assert!(clear_stale_lock(folder.path()).is_err() && lock.is_symlink());
        drop(owner);
        assert!(clear_stale_lock(folder.path()).is_ok() && !lock.is_symlink());
    }
}
