//! A server that is a child process.

use std::{collections::BTreeMap, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use domain::Secret;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead},
    task::AbortOnDropHandle,
};

use super::{Duplex, MAX_MESSAGE_BYTES, Overflow};

const INHERITED: &[&str] = &["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// Leads the server's process group, and kills it when its own stdin closes, as that does however this service ends.
const GUARD: &str = "trap '' TERM; read -r _; kill -s KILL 0";
const GRACE: Duration = Duration::from_secs(1);
/// A flood of noise is read at a pace that leaves this process free for the other servers.
const NOISE_BURST_BYTES: usize = 8192;
const NOISE_PAUSE: Duration = Duration::from_millis(5);
const LAST_WORDS_BYTES: usize = 2048;

/// Dropping it kills the whole group.
pub(crate) struct Process {
    server: Child,
    guard: Child,
    /// The end of its stderr, which may quote the dialogue.
    last_words: Arc<Mutex<Vec<u8>>>,
    listener: AbortOnDropHandle<()>,
    writer: AbortOnDropHandle<()>,
}

type Letter = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// Where a server runs.
pub(crate) fn folder(cwd: Option<&str>) -> anyhow::Result<PathBuf> {
    let Some(cwd) = cwd else {
        return Ok(std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into()));
    };
    Some(PathBuf::from(cwd)).filter(|cwd| cwd.is_dir()).with_context(|| format!("its cwd {cwd} is not a folder"))
}

pub(crate) fn start(
    command: &str,
    args: &[Secret],
    env: &BTreeMap<String, Secret>,
    cwd: Option<&str>,
    overflow: Overflow,
) -> anyhow::Result<(Process, Duplex)> {
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", GUARD]).env_clear().process_group(0);
    let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().context("/bin/sh")?;
    let group = guard.id().context("/bin/sh ended at once")?.cast_signed();

    let mut server = Command::new(command);
    server.args(args.iter().map(Secret::expose)).env_clear().process_group(group).kill_on_drop(true);
    server.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    server.envs(env.iter().map(|(name, value)| (name, value.expose())));
    server.current_dir(folder(cwd)?);
    let spawned = server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut server = spawned.map_err(|error| anyhow!("cannot run {command}: {error}; check its command"))?;

    let pipes = server.stdin.take().zip(server.stdout.take()).zip(server.stderr.take());
    let ((stdin, stdout), stderr) = pipes.context("the server has no pipes")?;
    let last_words = Arc::<Mutex<Vec<u8>>>::default();
    let (letters, queue) = mpsc::unbounded_channel();
    let send = move |message| {
        let (done, outcome) = oneshot::channel();
        // With the writer gone, `done` is dropped, and that is the error.
        let _ = letters.send((message, done));
        outcome.map(|outcome| outcome.unwrap_or_else(|_| Err(io::ErrorKind::BrokenPipe.into()))).boxed()
    };
    let duplex = Duplex { send: Box::new(send), incoming: messages(stdout, overflow) };
    let listener = AbortOnDropHandle::new(tokio::spawn(listen(stderr, last_words.clone())));
    let writer = AbortOnDropHandle::new(tokio::spawn(write(stdin, queue)));
    Ok((Process { server, guard, last_words, listener, writer }, duplex))
}

impl Process {
    pub(crate) fn pid(&self) -> Option<u32> {
        self.server.id()
    }

    pub(crate) async fn exited(&mut self) {
        let _ = self.server.wait().await;
    }

    /// Closes its stdin, then sends SIGTERM, then SIGKILL. Returns how it ended, if by itself, and its last words.
    pub(crate) async fn stop(mut self) -> (Option<String>, String) {
        self.writer.abort();
        let exit = timeout(GRACE, self.server.wait()).await.ok().and_then(Result::ok);
        if exit.is_none() {
            self.signal(Signal::TERM);
            let _ = timeout(GRACE, self.server.wait()).await;
        }
        self.signal(Signal::KILL);
        let _ = tokio::join!(self.server.kill(), self.guard.wait());
        let _ = timeout(GRACE, &mut self.listener).await;
        let last_words = String::from_utf8_lossy(&self.last_words.lock()).into_owned();
        (exit.filter(|exit| !exit.success()).map(|exit| exit.to_string()), last_words)
    }

    /// The guard is reaped last, so the group's id cannot have passed to another.
    fn signal(&self, signal: Signal) {
        if let Some(group) = self.guard.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            // An error means that nothing is left of the group.
            let _ = kill_process_group(group, signal);
        }
    }
}

/// One writer, so that a cancelled call cannot leave half a line in the pipe.
async fn write(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Letter>) {
    while let Some((mut message, done)) = queue.recv().await {
        message.push(b'\n');
        let _ = done.send(stdin.write_all(&message).await);
    }
}

/// Whatever is not JSON-RPC, such as a banner or a stray `print`, is skipped.
fn messages(
    stdout: ChildStdout,
    overflow: Overflow,
) -> futures::stream::BoxStream<'static, rmcp::model::ServerJsonRpcMessage> {
    let lines =
        FramedRead::new(stdout, AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES));
    let next = async |(mut lines, overflow): (FramedRead<_, AnyDelimiterCodec>, Overflow)| {
        let mut noise = 0;
        loop {
            let line = match lines.next().await? {
                Ok(line) => line,
                Err(AnyDelimiterCodecError::Io(_)) => return None,
                Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                    overflow.set(true);
                    return None;
                }
            };
            let json = line.iter().position(|byte| *byte == b'{').map(|start| &line[start..]);
            if let Some(message) = json.and_then(|json| serde_json::from_slice(json).ok()) {
                return Some((message, (lines, overflow)));
            }
            noise += line.len() + 16;
            if noise > NOISE_BURST_BYTES {
                noise = 0;
                sleep(NOISE_PAUSE).await;
            }
        }
    };
    futures::stream::unfold((lines, overflow), next).fuse().boxed()
}

async fn listen(mut stderr: ChildStderr, last_words: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; NOISE_BURST_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        {
            let mut words = last_words.lock();
            words.extend_from_slice(&chunk[..length]);
            let excess = words.len().saturating_sub(LAST_WORDS_BYTES);
            words.drain(..excess);
        }
        sleep(NOISE_PAUSE).await;
    }
}
