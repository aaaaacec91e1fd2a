//! PDFs, Office files, images and HTML. Their parsers meet strangers' bytes, so they run in a limited child process.

mod duckduckgo;
mod html;
mod marks;
mod office;
mod pdf;
mod picture;
mod window;

use std::{
    io::{self, Read},
    process::Stdio,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::{Phrase, phrase};
use rustix::process::{Resource, Signal};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(crate) use self::window::Window;
use crate::{Picture, Toolkit, child, sandbox};

/// How many parsers may run at once.
pub(crate) const AT_ONCE: usize = 2;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT: u64 = 1 << 30;
const MAX_REPLY_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    Picture,
    Pdf(Window),
    Office(Window),
    DuckDuckGo,
    Html { url: String, charset: Option<String> },
}

impl Job {
    /// Goes by content, since names and declared types are often wrong.
    pub(crate) fn for_file(bytes: &[u8], window: Window) -> Option<Self> {
        if bytes.trim_ascii_start().starts_with(b"%PDF-") {
            return Some(Self::Pdf(window));
        }
        if office::may_be(bytes) {
            return Some(Self::Office(window));
        }
        image::guess_format(bytes).is_ok_and(|format| format.reading_enabled()).then_some(Self::Picture)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Parsed {
    pub(crate) text: String,
    pub(crate) pictures: Vec<Picture>,
}

impl From<String> for Parsed {
    fn from(text: String) -> Self {
        Self { text, pictures: Vec::new() }
    }
}

/// The text, then each picture's type and base64; or why there is none.
type Reply = Result<(String, Vec<(String, String)>), Phrase>;

impl Toolkit {
    /// An error completes the sentence "It cannot be read: …".
    pub(crate) async fn parse(&self, job: &Job, bytes: &[u8]) -> Result<Parsed, Phrase> {
        let _turn = self.parsers.acquire().await;
        let late = |_| phrase!("file-too-slow", seconds = TIME_LIMIT.as_secs());
        let reply = tokio::time::timeout(TIME_LIMIT, self.ask_parser(job, bytes)).await.map_err(late)?;
        let reply = reply.map_err(|error| phrase!("file-no-parser", cause = error.to_string()))?;
        let crashed = |_| phrase!("file-crashes-parser", mib = MEMORY_LIMIT >> 20);
        let (text, pictures) = serde_json::from_slice::<Reply>(&reply).map_err(crashed)??;
        let decode = |(mime, data): (String, String)| Some(Picture { mime, bytes: BASE64_STANDARD.decode(data).ok()? });
        Ok(Parsed { text, pictures: pictures.into_iter().filter_map(decode).collect() })
    }

    async fn ask_parser(&self, job: &Job, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut command = tokio::process::Command::from(child::command(&self.child, child::PARSE));
        command.env("PATH", sandbox::search_path()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut parser = command.spawn()?;
        let (mut input, output) = parser.stdin.take().zip(parser.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&child::encode_job(job)?).await?;
        input.write_all(bytes).await?;
        drop(input);
        let mut reply = Vec::new();
        output.take(MAX_REPLY_BYTES).read_to_end(&mut reply).await?;
        parser.kill().await?;
        Ok(reply)
    }
}

/// The child's side.
pub(crate) fn serve() -> io::Result<i32> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    child::limit([(Resource::Data, MEMORY_LIMIT), (Resource::Cpu, TIME_LIMIT.as_secs())])?;
    sandbox::confine_parser();
    let job = child::read_job()?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let parsed = match job {
        Job::Picture => picture::read(&bytes),
        Job::Pdf(window) => pdf::read(&bytes, window),
        Job::Office(window) => office::read(&bytes).and_then(|text| window.lines(&text)).map(Parsed::from),
        Job::DuckDuckGo => duckduckgo::read(&bytes).map(Parsed::from),
        Job::Html { url, charset } => html::read(&bytes, &url, charset.as_deref()).map_err(Phrase::from),
    };
    let encode = |picture: Picture| (picture.mime, BASE64_STANDARD.encode(picture.bytes));
    let reply: Reply = parsed.map(|parsed| (parsed.text, parsed.pictures.into_iter().map(encode).collect()));
    io::Write::write_all(&mut io::stdout(), &serde_json::to_vec(&reply)?)?;
    Ok(0)
}

pub(crate) fn is_recording(mime: &str) -> bool {
    mime.starts_with("audio/") || mime.starts_with("video/")
}

/// For bytes that are no text, image or document.
pub(crate) fn why_unreadable(bytes: &[u8], declared: &str) -> Phrase {
    match infer::get(bytes).map_or(declared, |kind| kind.mime_type()) {
        mime if is_recording(mime) => phrase!("file-is-recording"),
        mime if mime.starts_with("image/") => phrase!("file-odd-image", mime = mime),
        mime if matches!(mime, "" | "application/octet-stream") || mime.starts_with("text/") => {
            phrase!("file-not-text")
        }
        mime => phrase!("file-odd-type", mime = mime),
    }
}
