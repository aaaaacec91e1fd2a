//! A messenger that carries files. Each file in `in/` is a message from `ann`, and what she gets appears in `out/`.

use std::{fs, path::PathBuf, time::Duration};

use channel::{
    Address, Attachment, Batch, Failure, Inbound, Manners, Messenger, Outgoing, Peer, PeerKind, Upload, async_trait,
};

#[derive(Clone, serde::Deserialize)]
struct Tray {
    path: PathBuf,
}

#[async_trait]
impl Messenger for Tray {
    fn manners(&self) -> Manners {
        Manners { files: true, ..Manners::default() }
    }

    fn identity(&self) -> String {
        self.path.display().to_string()
    }

    /// The cursor is the last name taken, so names must come in order.
    async fn poll(&self, cursor: Option<&str>, _wait: Duration) -> Result<Batch, Failure> {
        let entries = fs::read_dir(self.path.join("in")).map_err(unreachable)?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let Some(name) = names.filter(|name| Some(name.as_str()) > cursor).min() else {
            return Ok(Batch { cursor: cursor.map(Into::into), ..Batch::default() });
        };
        let message = Inbound {
            id: name.clone(),
            chat: Peer { kind: PeerKind::Direct, id: "ann".into() },
            sender: "ann".into(),
            attachments: vec![Attachment { name: name.clone(), ..Attachment::default() }],
            ..Inbound::default()
        };
        Ok(Batch { messages: vec![message], cursor: Some(name), ..Batch::default() })
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        fs::read(self.path.join("in").join(&attachment.name)).map_err(unreachable)
    }

    async fn send(&self, _to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        fs::write(self.path.join("out/last message"), &message.text.text).map_err(unreachable)?;
        Ok(message.key.into())
    }

    async fn send_file(&self, _to: &Address, file: Upload<'_>, _key: &str) -> Result<(), Failure> {
        fs::write(self.path.join("out").join(file.name.replace('/', "_")), file.bytes).map_err(unreachable)
    }
}

fn unreachable(error: std::io::Error) -> Failure {
    Failure::Unreachable(format!("{error}; check path, and create the folders `in` and `out` there"))
}

fn main() -> std::process::ExitCode {
    service::run("tray", |service| channel::serve(service, |tray: &Tray| Ok(Box::new(tray.clone()))))
}
