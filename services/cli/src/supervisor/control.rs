//! How a command talks to its home's supervisor: JSON lines over a Unix socket, which works with the bus down.

use std::{
    fs::{File, TryLockError},
    os::fd::AsRawFd,
    path::PathBuf,
};

use anyhow::{Context, anyhow};
use bus::names::CLI;
use config::Home;
use domain::Time;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
};

const SOCKET: &str = "supervisor.sock";

#[derive(Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "camelCase")]
pub(crate) enum Request {
    Look,
    /// A private stack starts these, and runs for as long as such a connection is open.
    Hold {
        services: Vec<String>,
    },
    /// A private stack stops, to make way for `up`.
    Yield,
    Reload,
    Restart {
        service: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overview {
    pub(crate) pid: u32,
    pub(crate) private: bool,
    pub(crate) services: Vec<Process>,
}

impl Overview {
    pub(crate) fn find(&self, name: &str) -> Option<&Process> {
        self.services.iter().find(|process| process.name == name)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Process {
    pub(crate) name: String,
    /// Unset while it waits to be started again.
    pub(crate) pid: Option<u32>,
    pub(crate) restarts: u32,
    /// How often in a row it has ended soon after its start.
    pub(crate) failures: u32,
    pub(crate) started_at: Option<Time>,
    pub(crate) last_exit: Option<String>,
    /// The last line of its log before that.
    pub(crate) last_words: Option<String>,
}

/// Whoever holds this lock supervises the home. `None`: somebody else does.
pub(crate) fn try_lock(home: &Home) -> anyhow::Result<Option<File>> {
    let lock = crate::provision::lock_file(home, "supervisor.lock")?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the home"),
    }
}

/// A socket's path has at most 107 bytes, and a home's may be longer. The path is good while the folder is open.
fn socket_path(home: &Home) -> std::io::Result<(File, PathBuf)> {
    let folder = File::open(home.state(CLI))?;
    let path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into();
    Ok((folder, path))
}

pub(crate) struct Client(BufReader<UnixStream>);

impl Client {
    /// `None`: no supervisor listens.
    pub(crate) async fn connect(home: &Home) -> Option<Self> {
        let (_folder, path) = socket_path(home).ok()?;
        UnixStream::connect(path).await.ok().map(Self::over)
    }

    pub(crate) fn over(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub(crate) async fn ask(&mut self, request: &Request) -> anyhow::Result<Overview> {
        let mut line = String::new();
        let exchange = async {
            self.0.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes()).await?;
            self.0.read_line(&mut line).await
        };
        tokio::time::timeout(super::STOP_TIMEOUT * 3, exchange).await.context("the supervisor does not answer")??;
        let answer: Answer = serde_json::from_str(&line).context("the supervisor has stopped")?;
        answer.map_err(|refusal| anyhow!(refusal))
    }

    /// Hangs up, and blocks until the supervisor does: a private one does that only once it has stopped everything.
    pub(crate) fn release(self) -> std::io::Result<()> {
        let mut stream = self.0.into_inner().into_std()?;
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(super::STOP_TIMEOUT * 3))?;
        stream.shutdown(std::net::Shutdown::Write)?;
        std::io::copy(&mut stream, &mut std::io::sink()).map(drop)
    }
}

pub(super) type Answer = Result<Overview, String>;

pub(super) enum Event {
    /// `first_hold` is set when this makes its connection a holder.
    Asked { request: Request, first_hold: bool, answer: oneshot::Sender<Answer> },
    /// The command waits until the stream is dropped.
    Left { held: bool, stream: UnixStream },
}

/// Only for the holder of the lock.
pub(super) fn listen(home: &Home) -> anyhow::Result<UnixListener> {
    let (_folder, path) = socket_path(home)?;
    // Left by a supervisor that was killed, if it is there at all.
    let _ = std::fs::remove_file(&path);
    UnixListener::bind(&path).with_context(|| format!("cannot create {}", home.state(CLI).join(SOCKET).display()))
}

pub(super) fn stop_listening(home: &Home, listener: UnixListener) {
    drop(listener);
    // A stale socket harms nothing; it only trips up tools that copy the home.
    let _ = std::fs::remove_file(home.state(CLI).join(SOCKET));
}

pub(super) async fn serve(stream: UnixStream, events: mpsc::UnboundedSender<Event>) {
    let mut lines = BufReader::with_capacity(512, stream).lines();
    let mut held = false;
    while let Ok(Some(line)) = lines.next_line().await {
        let (answer, answered) = oneshot::channel();
        if let Ok(request) = serde_json::from_str(&line) {
            let first_hold = matches!(request, Request::Hold { .. }) && !std::mem::replace(&mut held, true);
            let _ = events.send(Event::Asked { request, first_hold, answer });
        } else {
            let _ = answer.send(Err("the running `llmagent up` is from another release; start it again".into()));
        }
        let Ok(Ok(answer)) = answered.await.map(|answer| serde_json::to_string(&answer)) else { break };
        if lines.get_mut().write_all(format!("{answer}\n").as_bytes()).await.is_err() {
            break;
        }
    }
    // A supervisor that is stopping no longer listens.
    let _ = events.send(Event::Left { held, stream: lines.into_inner().into_inner() });
}
