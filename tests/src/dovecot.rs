//! A real Dovecot on loopback, over TLS from a throwaway CA, with one mailbox.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::{Signal, eventually, process, skipped};

pub const PASSWORD: &str = "imap \"pass\" 7f3a";

pub struct Dovecot {
    pub starttls_port: u16,
    port: u16,
    program: PathBuf,
    server: Option<Child>,
    folder: tempfile::TempDir,
}

impl Dovecot {
    /// Says that the test is skipped where Dovecot is not installed.
    pub async fn start() -> Option<Self> {
        Self::with("").await
    }

    /// With one more line in its config.
    pub async fn with(setting: &str) -> Option<Self> {
        let Ok(program) = which::which("dovecot").or_else(|_| which::which("/usr/sbin/dovecot")) else {
            skipped("dovecot is not installed (Debian: dovecot-imapd)");
            return None;
        };
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, starttls_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let mut dovecot = Self { port, starttls_port, program, server: None, folder: tempfile::tempdir().unwrap() };
        dovecot.write_certificates();
        dovecot.write_config(setting);
        dovecot.resume().await;
        Some(dovecot)
    }

    /// The plugin's `config` block for this server.
    pub fn config(&self) -> Value {
        json!({"host": "127.0.0.1", "port": self.port, "user": "me", "password": PASSWORD, "caFile": self.path("ca.pem")})
    }

    /// Holds `ca.pem`, `server.pem` and `key.pem`.
    pub fn keys(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub fn receive(&self, letter: impl AsRef<[u8]>) {
        self.deliver(letter, 0o644);
    }

    /// The server lists it, and cannot open its file.
    pub fn receive_unreadable(&self, letter: impl AsRef<[u8]>) {
        self.deliver(letter, 0);
    }

    fn deliver(&self, letter: impl AsRef<[u8]>, mode: u32) {
        let name = format!("{}.story", chrono::Utc::now().format("%s.M%6f"));
        let draft = self.path("mail/tmp").join(&name);
        fs::write(&draft, letter).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(mode)).unwrap();
        fs::rename(draft, self.path("mail/new").join(name)).unwrap();
    }

    /// Maildir keeps flags in file names.
    pub fn letters_marked_read(&self) -> usize {
        let names = fs::read_dir(self.path("mail/cur")).unwrap().map(|entry| entry.unwrap().file_name());
        names
            .filter(|name| name.to_string_lossy().split_once(":2,").is_some_and(|(_, flags)| flags.contains('S')))
            .count()
    }

    /// Ends the server and its connections.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            process::signal(server.id(), Signal::TERM);
            server.wait().unwrap();
            // Its sessions would linger for half a minute.
            let group = rustix::process::Pid::from_child(&server);
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }

    pub async fn resume(&mut self) {
        let mut command = Command::new(&self.program);
        command.arg("-F").arg("-c").arg(self.path("dovecot.conf")).stdin(Stdio::null()).stdout(Stdio::null());
        self.server = Some(std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap());
        eventually("dovecot listens", async || TcpStream::connect(("127.0.0.1", self.port))).await;
    }

    /// Makes the stopped server number the letters anew, under another UIDVALIDITY.
    pub fn lose_its_index(&self) {
        for entry in fs::read_dir(self.path("mail")).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with("dovecot") && !name.contains("uidvalidity") {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write_certificates(&self) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "A throwaway CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let server = CertificateParams::new(["127.0.0.1".to_owned(), "mail.test".into(), "localhost".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        for (name, pem) in [("ca.pem", authority.pem()), ("server.pem", server.pem()), ("key.pem", key.serialize_pem())]
        {
            fs::write(self.path(name), pem).unwrap();
        }
    }

    fn write_config(&self, setting: &str) {
        let id =
            |flag| String::from_utf8(Command::new("id").arg(flag).output().unwrap().stdout).unwrap().trim().to_owned();
        // Dovecot will not serve mail as root, and as anyone else it cannot change user.
        let (user, group, accounts) = match (id("-un"), id("-gn")) {
            (user, _) if user == "root" => ("nobody".into(), "nogroup".into(), String::new()),
            (user, group) => {
                let accounts = format!(
                    "default_internal_user = {user}\ndefault_login_user = {user}\ndefault_internal_group = {group}"
                );
                (user, group, accounts)
            }
        };
        for name in ["", "mail", "mail/cur", "mail/new", "mail/tmp"] {
            fs::create_dir_all(self.path(name)).unwrap();
            fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o777)).unwrap();
        }
        fs::write(self.path("users"), format!("me:{{PLAIN}}{PASSWORD}\n")).unwrap();
        fs::set_permissions(self.path("users"), fs::Permissions::from_mode(0o644)).unwrap();
        let folder = self.folder.path().display();
        let port = self.port;
        let starttls_port = self.starttls_port;
        let config = format!(
            "{accounts}
            {setting}
            base_dir = {folder}/run
            state_dir = {folder}/state
            log_path = {folder}/log
            protocols = imap
            listen = 127.0.0.1
            ssl = required
            ssl_cert = <{folder}/server.pem
            ssl_key = <{folder}/key.pem
            first_valid_uid = 1
            auth_failure_delay = 0
            mail_location = maildir:{folder}/mail
            mailbox_idle_check_interval = 1s
            passdb {{
              driver = passwd-file
              args = {folder}/users
            }}
            userdb {{
              driver = static
              args = uid={user} gid={group} home={folder}/mail
            }}
            service anvil {{
              chroot =
            }}
            service imap-login {{
              chroot =
              inet_listener imap {{
                port = {starttls_port}
              }}
              inet_listener imaps {{
                port = {port}
              }}
            }}\n"
        );
        fs::write(self.path("dovecot.conf"), config).unwrap();
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        self.stop();
    }
}
