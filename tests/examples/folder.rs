//! The smallest messenger: lines such as `ann: hello` are read from the file `in`, and answered in `ann.out`.

use std::{fs::File, io::Write, path::PathBuf, time::Duration};

use channel::{Address, Batch, Failure, Inbound, Messenger, Outgoing, Peer, PeerKind, async_trait};

/// One entry of `accounts` in the plugin's config.
#[derive(Clone, serde::Deserialize)]
struct Folder {
    path: PathBuf,
}

#[async_trait]
impl Messenger for Folder {
    fn identity(&self) -> String {
        self.path.display().to_string()
    }

    async fn poll(&self, cursor: Option<&str>, _wait: Duration) -> Result<Batch, Failure> {
        let text = std::fs::read_to_string(self.path.join("in")).map_err(unreachable)?;
        let lines: Vec<_> = text.split_inclusive('\n').filter(|line| line.ends_with('\n')).collect();
        let seen = cursor.and_then(|count| count.parse().ok()).unwrap_or(0);
        let message = |(number, line): (usize, &&str)| {
            let (sender, text) = line.trim().split_once(": ")?;
            let chat = Peer { kind: PeerKind::Direct, id: sender.into() };
            let (id, sender, text) = (number.to_string(), sender.into(), text.into());
            Some(Inbound { id, chat, sender, text, ..Inbound::default() })
        };
        let messages = lines.iter().enumerate().skip(seen).filter_map(message).collect();
        Ok(Batch { messages, cursor: Some(lines.len().to_string()), ..Batch::default() })
    }

    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        let path = self.path.join(format!("{}.out", to.peer.replace('/', "_")));
        let mut file = File::options().create(true).append(true).open(path).map_err(unreachable)?;
        writeln!(file, "{}", message.text.text).map_err(|error| Failure::Unknown(error.to_string()))?;
        Ok(message.key.into())
    }
}

fn unreachable(error: std::io::Error) -> Failure {
    Failure::Unreachable(format!("{error}; check path, and create the file `in` there"))
}

fn main() -> std::process::ExitCode {
    service::run("folder", |service| channel::serve(service, |folder: &Folder| Ok(Box::new(folder.clone()))))
}
