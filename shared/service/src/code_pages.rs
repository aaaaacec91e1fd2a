//! Gives back the parts of the program that the kernel read in to start it.
//!
//! A process comes to hold nearly all of its file while it starts, and then runs a fraction of it. After this it holds
//! only the parts that it goes on to use, each of which it reads from the disk once more.

use std::{fs::File, io, time::Duration};

use rustix::{fs, mm, param::page_size};

/// By then a service has opened its database and taken up its unfinished work, and a one-off command has usually ended.
const START_UP: Duration = Duration::from_secs(10);

/// Does it once, a little after it is called. [`run`](crate::run) calls it.
pub async fn release_start_up_code() {
    if std::env::var_os("LLMAGENT_KEEP_CODE").is_some_and(|value| !value.is_empty()) {
        return;
    }
    tokio::time::sleep(START_UP).await;
    if let Err(error) = release() {
        tracing::debug!(%error, "the start-up code stays in memory");
    }
}

#[expect(unsafe_code, reason = "there is no safe way to advise the kernel about the program's own mapping")]
fn release() -> io::Result<()> {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static etext: u8;
    }
    let program = File::open("/proc/self/exe")?;
    let (start, end) = (&raw const __ehdr_start, &raw const etext);
    let length = (end.addr() - start.addr()) / page_size() * page_size();
    // SAFETY: the linker puts these symbols at the start of the file's image and at the end of its code. Nothing
    // between them is ever written or relocated, so a page that is dropped comes back from the file unchanged.
    unsafe { mm::madvise(start.cast_mut().cast(), length, mm::Advice::LinuxDontNeed) }?;
    // Unmapped pages would otherwise stay in the page cache, and only the process's figures would shrink.
    Ok(fs::fadvise(program, 0, None, fs::Advice::DontNeed)?)
}
