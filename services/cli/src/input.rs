//! Reading files and stdin, never past a limit.

use std::io::{self, BufRead, Read};

use anyhow::{Context, ensure};
use domain::{inbound::MAX_TEXT_BYTES, text::tidy};

/// All of `source`, or `None` if it has more than `limit` bytes.
pub(crate) fn up_to(limit: usize, source: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let size = source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok((size <= limit).then_some(bytes))
}

/// The next line of stdin without its ending, or `None` after the last. It may be as long as a message.
pub(crate) fn line() -> anyhow::Result<Option<String>> {
    let mut bytes = Vec::new();
    let mut stdin = io::stdin().lock().take((MAX_TEXT_BYTES + "\r\n".len()) as u64);
    let size = stdin.read_until(b'\n', &mut bytes).context("cannot read stdin")?;
    let is_whole = stdin.limit() > 0 || bytes.ends_with(b"\n");
    ensure!(is_whole, "a line of stdin is over {} KiB; shorten it, or send it as a file", MAX_TEXT_BYTES >> 10);
    let text = domain::text::decode(&bytes).context("stdin is not text; convert it to UTF-8")?;
    Ok((size > 0).then(|| tidy(&text).trim_end_matches('\n').into()))
}
