//! A command on a pseudo-terminal, as a person at a keyboard has it.

use std::process::Stdio;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, ChildStdout},
};

use crate::{DEADLINE, Home, Running, binary};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";

pub struct Pty {
    script: Running,
    keyboard: ChildStdin,
    screen: ChildStdout,
    shown: Vec<u8>,
    /// How much of what is shown has been looked at.
    read: usize,
}

impl Pty {
    /// Runs `llmagent` with these arguments, under util-linux's `script`.
    pub fn run(home: &Home, args: &[&str]) -> Self {
        let line =
            format!("exec {} {}", shell_words::quote(&binary("llmagent").to_string_lossy()), shell_words::join(args));
        let mut command = home.program("script");
        command.args(["--quiet", "--return", "--flush", "--command", &line, "/dev/null"]).env("TERM", "xterm");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let keyboard = child.stdin.take().unwrap();
        let screen = child.stdout.take().unwrap();
        Self { script: Running(child), keyboard, screen, shown: Vec::new(), read: 0 }
    }

    pub async fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Waits until `text` appears after whatever was last waited for.
    pub async fn shows(&mut self, text: &str) {
        loop {
            if let Some(at) = self.shown[self.read..].windows(text.len()).position(|it| it == text.as_bytes()) {
                self.read += at + text.len();
                return;
            }
            let more = tokio::time::timeout(DEADLINE, self.screen.read_buf(&mut self.shown)).await;
            assert!(matches!(more, Ok(Ok(1..))), "{text:?} never appeared in {:?}", self.transcript());
        }
    }

    /// Everything so far, with its escape sequences.
    pub fn transcript(&self) -> String {
        String::from_utf8_lossy(&self.shown).into()
    }

    pub async fn exit(&mut self) -> Option<i32> {
        self.script.exit().await
    }
}
