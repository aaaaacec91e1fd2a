//! KeePassXC's browser protocol: bare JSON on a Unix socket, each message sealed in a NaCl box.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use crypto_box::{PublicKey, SalsaBox, SecretKey, aead::Aead};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

const SOCKET: &str = "org.keepassxc.KeePassXC.BrowserServer";
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// A reply may wait for the owner to answer a dialog.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

type Nonce = [u8; 24];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("KeePassXC is not running, or its browser integration is off; ask the owner to start and unlock it")]
    Unreachable,
    #[error("KeePassXC is locked; ask the owner to unlock it on their desktop")]
    Locked,
    #[error("KeePassXC does not know llmagent yet; at the first login it asks the owner to allow the connection")]
    NotAssociated,
    #[error("the request was declined in KeePassXC; ask the owner to allow it")]
    Declined,
    #[error("KeePassXC is waiting for an answer on the desktop; ask the owner to look at it, then try again")]
    Unanswered,
    #[error("KeePassXC has no such entry")]
    NoLogins,
    #[error("KeePassXC did not keep the new entry, or hides it; ask the owner to allow access to it")]
    NotKept,
    #[error("{0}")]
    BadRequest(&'static str),
    #[error("the exchange with KeePassXC failed: {0}")]
    Failed(String),
}

pub(crate) fn failed(cause: impl ToString) -> Error {
    Error::Failed(cause.to_string())
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

/// Where the packages, the Flatpak, the Snap and macOS put the socket.
pub(crate) fn usual_sockets() -> Vec<PathBuf> {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let flatpak = runtime.as_ref().map(|folder| folder.join("app/org.keepassxc.KeePassXC"));
    let snap = std::env::home_dir().map(|home| home.join("snap/keepassxc/common"));
    // Elsewhere the temporary folder is shared, and any user could listen there.
    let macos = cfg!(target_os = "macos").then(std::env::temp_dir);
    [runtime, flatpak, snap, macos].into_iter().flatten().map(|folder| folder.join(SOCKET)).collect()
}

/// One connection, with its own keys.
pub(crate) struct Connection {
    wire: Wire,
    cipher: SalsaBox,
    pub(crate) public_key: String,
}

impl Connection {
    pub(crate) async fn open(sockets: &[PathBuf]) -> Result<Self, Error> {
        for socket in sockets {
            if let Ok(stream) = UnixStream::connect(socket).await {
                let client = STANDARD.encode(random::<24>()?);
                return Self::exchange_keys(Wire { stream, client, unread: Vec::new() }).await;
            }
        }
        Err(Error::Unreachable)
    }

    async fn exchange_keys(mut wire: Wire) -> Result<Self, Error> {
        let secret = SecretKey::from(random::<32>()?);
        let public_key = STANDARD.encode(secret.public_key().as_bytes());
        let reply = wire.exchange("change-public-keys", random()?, json!({"publicKey": public_key})).await?;
        let theirs = PublicKey::from_slice(&decoded(&reply["publicKey"])?).map_err(failed)?;
        Ok(Self { wire, cipher: SalsaBox::new(&theirs, &secret), public_key })
    }

    pub(crate) async fn request(&mut self, action: &str, mut body: Value) -> Result<Value, Error> {
        body["action"] = action.into();
        let nonce = random()?;
        let sealed = self.cipher.encrypt(&nonce.into(), body.to_string().as_bytes()).map_err(failed)?;
        let reply = self.wire.exchange(action, nonce, json!({"message": STANDARD.encode(sealed)})).await?;
        // Opening it with the nonce that we expect proves that it answers this very request.
        let opened = self.cipher.decrypt(&successor(nonce).into(), decoded(&reply["message"])?.as_slice());
        serde_json::from_slice(&opened.map_err(|_| failed("its reply does not decrypt"))?).map_err(failed)
    }
}

struct Wire {
    stream: UnixStream,
    client: String,
    unread: Vec<u8>,
}

impl Wire {
    async fn exchange(&mut self, action: &str, nonce: Nonce, mut envelope: Value) -> Result<Value, Error> {
        envelope["action"] = action.into();
        envelope["nonce"] = STANDARD.encode(nonce).into();
        envelope["clientID"] = self.client.as_str().into();
        self.stream.write_all(envelope.to_string().as_bytes()).await.map_err(|_| Error::Unreachable)?;
        let reply =
            tokio::time::timeout(REPLY_TIMEOUT, self.reply_to(action)).await.map_err(|_| Error::Unanswered)??;
        let code = &reply["errorCode"];
        match code.as_u64().or_else(|| code.as_str()?.parse().ok()) {
            None => Ok(reply),
            Some(1) => Err(Error::Locked),
            Some(6) => Err(Error::Declined),
            Some(8) => Err(Error::NotAssociated),
            Some(15) => Err(Error::NoLogins),
            Some(code) => Err(failed(format!("error {code}, {}", reply["error"]))),
        }
    }

    /// Notices of locking and unlocking come between replies, and are skipped.
    async fn reply_to(&mut self, action: &str) -> Result<Value, Error> {
        loop {
            let mut messages = serde_json::Deserializer::from_slice(&self.unread).into_iter::<Value>();
            match messages.next() {
                Some(Ok(message)) => {
                    let used = messages.byte_offset();
                    self.unread.drain(..used);
                    if message["action"] == action {
                        return Ok(message);
                    }
                }
                Some(Err(error)) if !error.is_eof() => return Err(failed("its reply is not JSON")),
                _ if self.unread.len() > MAX_MESSAGE_BYTES => return Err(failed("its reply is larger than 4 MiB")),
                _ => {
                    if self.stream.read_buf(&mut self.unread).await.unwrap_or(0) == 0 {
                        return Err(Error::Unreachable);
                    }
                }
            }
        }
    }
}

fn decoded(field: &Value) -> Result<Vec<u8>, Error> {
    STANDARD.decode(field.as_str().unwrap_or_default()).map_err(failed)
}

/// The nonce plus one, as a little-endian number.
fn successor(mut nonce: Nonce) -> Nonce {
    for byte in &mut nonce {
        *byte = byte.wrapping_add(1);
        if *byte != 0 {
            break;
        }
    }
    nonce
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nonce_carries_towards_its_end() {
        let mut nonce = [7; 24];
        nonce[..2].fill(255);
        assert_eq!(successor(nonce)[..4], [0, 0, 8, 7]);
        assert_eq!(successor([255; 24]), [0; 24]);
    }

    #[tokio::test]
    async fn a_reply_is_found_among_notices_however_the_bytes_are_split() {
        let sent = r#"{"action":"database-locked"}{"action":"get-logins","error":"База"}{"action":"x"}"#.as_bytes();
        for cut in 0..sent.len() {
            let (stream, mut keepassxc) = UnixStream::pair().unwrap();
            let mut wire = Wire { stream, client: String::new(), unread: sent[..cut].to_vec() };
            keepassxc.write_all(&sent[cut..]).await.unwrap();
            assert_eq!(wire.reply_to("get-logins").await.unwrap()["error"], "База");
        }
    }
}
