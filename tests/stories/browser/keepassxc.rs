//! A real KeePassXC on a database of its own, with no display unless a story gives it one.

use std::{fs, path::PathBuf, process::Stdio};

use bus::{Bus, names::VAULT, vault::ProbeVault};
use llmagent_tests::{Home, Output, Running, Signal, eventually};
use ring::hmac;
use serde_json::json;

const MASTER: &str = "master password\n";
const KEY: &str = "dGhlIGlkZW50aXR5IGtleSBvZiB0aGUgc3Rvcmllcy4=";
/// The same bytes, as they are and in Base32.
const TOTP_SEED: (&[u8], &str) = (b"12345678901234567890", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
const SETTINGS: &str = "[General]\nSingleInstance=false\nUpdateCheckMessageShown=true\n\
    [GUI]\nCheckForUpdates=false\nLanguage=en_US\n\
    [Browser]\nEnabled=true\nAlwaysAllowAccess=true\nUpdateBinaryPath=false\n\
    [Security]\nLockDatabaseIdle=false\nLockDatabaseScreenLock=false\n";

pub(super) struct Entry<'a> {
    pub(super) title: &'a str,
    pub(super) url: &'a str,
    pub(super) user: &'a str,
    pub(super) password: &'a str,
}

pub(super) struct KeePassXc {
    /// The desktop user's own folder, apart from the stack's home.
    desktop: Home,
    running: Option<Running>,
}

impl KeePassXc {
    /// Not started yet. Every entry has a one-time code, and the database knows the bridge of [`Self::introduce`].
    pub(super) async fn with(entries: &[Entry<'_>]) -> Self {
        let entry = |Entry { title, url, user, password }: &Entry| {
            let otp = format!("otpauth://totp/site?secret={}", TOTP_SEED.1);
            let fields = [("Title", *title), ("URL", url), ("UserName", user), ("Password", password), ("otp", &otp)];
            let fields = fields.map(|(key, value)| format!("<String><Key>{key}</Key><Value>{value}</Value></String>"));
            format!("<Entry>{}</Entry>", fields.concat())
        };
        let entries: String = entries.iter().map(entry).collect();
        let known =
            format!("<CustomData><Item><Key>KPXC_BROWSER_stories</Key><Value>{KEY}</Value></Item></CustomData>");
        let xml = format!(
            "<KeePassFile><Meta>{known}</Meta><Root><Group><Name>Root</Name>{entries}</Group></Root></KeePassFile>"
        );
        let desktop = Home::new();
        for (name, text) in [("vault.xml", xml.as_str()), ("settings.ini", SETTINGS), ("master", MASTER)] {
            fs::write(desktop.user_folder().join(name), text).unwrap();
        }
        fs::set_permissions(desktop.user_folder(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        desktop.set_env("XDG_RUNTIME_DIR", desktop.user_folder());
        desktop.set_env("QT_QPA_PLATFORM", "offscreen");
        let mut import = desktop.program("keepassxc-cli");
        import.args(["import", "-q", "-p", "-t", "100", "vault.xml", "vault.kdbx"]);
        Output::of(&mut import, MASTER.repeat(2).as_bytes()).await.ok();
        Self { desktop, running: None }
    }

    /// Gives a home's bridge the association that the database has.
    pub(super) fn introduce(home: &Home) {
        let associations = json!({"format": 1, "known": [{"id": "stories", "key": KEY}]});
        home.write(format!("state/{VAULT}/associations.json"), associations.to_string());
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.desktop.user_folder().join("org.keepassxc.KeePassXC.BrowserServer")
    }

    pub(super) fn show_on(&self, display: &str) {
        self.desktop.set_env("DISPLAY", display);
        self.desktop.set_env("QT_QPA_PLATFORM", "xcb");
    }

    /// As KeePassXC does by default. It needs a display.
    pub(super) fn ask_before_each_entry(&self) {
        let settings = SETTINGS.replace("AlwaysAllowAccess=true", "AlwaysAllowAccess=false");
        fs::write(self.desktop.user_folder().join("settings.ini"), settings).unwrap();
    }

    /// Starts it anew, and waits until the bridge on `bus` finds it so.
    pub(super) async fn start(&mut self, unlocked: bool, bus: &Bus) {
        if let Some(running) = self.running.take() {
            running.end(Signal::KILL).await;
        }
        let mut command = self.desktop.program("keepassxc");
        command.args(["--config", "settings.ini", "--localconfig", "local.ini"]).args(unlocked.then_some("--pw-stdin"));
        command
            .arg("vault.kdbx")
            .stdin(Stdio::from(fs::File::open(self.desktop.user_folder().join("master")).unwrap()));
        self.running = Some(self.desktop.background(&mut command));
        let found = async || match bus.request(VAULT, &ProbeVault {}).await {
            Ok(state) if state.unlocked == unlocked && (unlocked || format!("{state:?}").contains("is locked")) => {
                Ok(())
            }
            other => Err(other),
        };
        eventually("KeePassXC answers", found).await;
    }

    /// The password that the database file holds under a title.
    pub(super) async fn saved(&self, title: &str) -> String {
        let mut show = self.desktop.program("keepassxc-cli");
        show.args(["show", "-q", "-s", "-a", "Password", "vault.kdbx", title]);
        let shown = async || Some(Output::of(&mut show, MASTER.as_bytes()).await).filter(|shown| shown.code == Some(0));
        eventually("the entry is saved", shown).await.ok()
    }
}

/// RFC 6238, with leeway for a slow machine.
pub(super) fn is_current_code(code: &str) -> bool {
    let (key, now) =
        (hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, TOTP_SEED.0), chrono::Utc::now().timestamp() / 30);
    (now - 2..=now).any(|step| {
        let tag = hmac::sign(&key, &step.to_be_bytes());
        let at = usize::from(tag.as_ref()[19] & 15);
        let number = u32::from_be_bytes(tag.as_ref()[at..at + 4].try_into().unwrap()) & 0x7fff_ffff;
        format!("{:06}", number % 1_000_000) == code
    })
}
