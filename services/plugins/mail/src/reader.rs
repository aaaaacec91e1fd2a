//! Reads each letter in a child process with limits.
//!
//! Anyone can send a letter, and the MIME parser's stack and memory grow without bound on letters nested in letters.

use std::{
    io::{self, BufRead, Read, Write},
    path::PathBuf,
    process::{ExitCode, Stdio},
    time::Duration,
};

use mail_parser::MessageParser;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use unicode_normalization::UnicodeNormalization;

use crate::{attachments, imap::Fetched, letter};

pub(crate) const FLAG: &str = "--read-letter";
/// In place of an attachment's name.
pub(crate) const EVERY_FILE: &str = "*";
/// As many as the core keeps of one result.
pub(crate) const MAX_FILES: usize = 10;
const MEMORY_BYTES: u64 = 128 << 20;
const TIMEOUT: Duration = Duration::from_secs(20);

/// The first line of the child's input. The letter follows.
#[derive(Serialize, Deserialize)]
struct Order {
    size: usize,
    /// Unset: the letter's text is wanted.
    attachment: Option<String>,
}

/// The first line of the child's answer about attachments. The bytes of each file follow.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Files {
    /// Of all the letter's files.
    pub(crate) listing: String,
    pub(crate) files: Vec<File>,
    pub(crate) left_out: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) mime: String,
    size: usize,
    #[serde(skip)]
    pub(crate) bytes: Vec<u8>,
}

/// A letter that breaks the limits still shows its headers.
pub(crate) async fn render(letter: &Fetched, account: Option<&str>) -> io::Result<String> {
    let content = match ask_child(letter, None).await? {
        Some(output) => String::from_utf8_lossy(&output).into_owned(),
        None => "Note: its text is too tangled to be read\n".into(),
    };
    Ok(letter::heading(letter, account) + &content)
}

/// The attachments of this name. None: the letter breaks the limits.
pub(crate) async fn files(letter: &Fetched, name: &str) -> io::Result<Option<Files>> {
    let Some(output) = ask_child(letter, Some(name.into())).await? else { return Ok(None) };
    let mut rest = &output[..];
    let mut answer: Files = first_line(&mut rest)?;
    for file in &mut answer.files {
        rest.by_ref().take(file.size as u64).read_to_end(&mut file.bytes)?;
    }
    Ok(Some(answer))
}

async fn ask_child(letter: &Fetched, attachment: Option<String>) -> io::Result<Option<Vec<u8>>> {
    let order = serde_json::to_string(&Order { size: letter.bytes.len(), attachment })? + "\n";
    // This name outlives an upgrade that replaces the file.
    let own = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
    let mut command = tokio::process::Command::new(own.map_or_else(std::env::current_exe, Ok)?);
    command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let reading = async {
        let mut input = child.stdin.take()?;
        input.write_all(order.as_bytes()).await.ok()?;
        input.write_all(&letter.bytes).await.ok()?;
        drop(input);
        child.wait_with_output().await.ok().filter(|output| output.status.success())
    };
    Ok(tokio::time::timeout(TIMEOUT, reading).await.ok().flatten().map(|output| output.stdout))
}

fn first_line<T: serde::de::DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The child.
pub(crate) fn main() -> ExitCode {
    for (resource, limit) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails only where a stricter limit is in force.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let answered = answer(&mut io::stdin().lock(), &mut io::stdout().lock());
    if answered.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn answer(input: &mut impl BufRead, output: &mut impl Write) -> io::Result<()> {
    let Order { size, attachment } = first_line(input)?;
    let mut bytes = Vec::with_capacity(size);
    input.read_to_end(&mut bytes)?;
    match attachment {
        Some(name) => write_files(&bytes, &name, output)?,
        None => output.write_all(letter::content(&bytes).as_bytes())?,
    }
    output.flush()
}

fn write_files(letter: &[u8], name: &str, output: &mut impl Write) -> io::Result<()> {
    let message = MessageParser::default().parse(letter).unwrap_or_default();
    let all = attachments::of(&message, letter::FORWARDS_READ);
    let plain = |name: &str| name.nfc().collect::<String>().to_lowercase();
    let wanted: Vec<_> = all.iter().filter(|file| name == EVERY_FILE || plain(&file.name) == plain(name)).collect();
    let contents: Vec<_> = wanted.iter().take(MAX_FILES).map(|file| file.bytes()).collect();
    let files = wanted.iter().zip(&contents).map(|(file, bytes)| File {
        name: file.name.clone(),
        mime: file.mime.clone(),
        size: bytes.len(),
        bytes: Vec::new(),
    });
    let answer =
        Files { listing: letter::listing(&all), files: files.collect(), left_out: wanted.len() - contents.len() };
    writeln!(output, "{}", serde_json::to_string(&answer)?)?;
    contents.iter().try_for_each(|bytes| output.write_all(bytes))
}
