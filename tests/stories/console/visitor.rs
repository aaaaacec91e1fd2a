//! Leads `visitor.py`. A step fails on any script error, and on anything that the page's policy had to block.

use std::process::Stdio;

use llmagent_tests::{process, repository};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::Console;

pub(super) struct Visitor {
    program: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Visitor {
    /// Signed in by the link that `llmagent dashboard` prints.
    pub(super) async fn of(console: &Console, locale: &str) -> Option<Self> {
        let mut command = process::command(process::python_with("playwright").await?);
        command.arg(repository().join("tests/stories/console/visitor.py")).arg(locale);
        let mut program = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let answers = BufReader::new(program.stdout.take().unwrap()).lines();
        let mut visitor = Self { program, answers };
        visitor.does(json!(["opens", console.link().await])).await;
        Some(visitor)
    }

    pub(super) async fn does(&mut self, step: Value) -> Value {
        self.program.stdin.as_mut().unwrap().write_all(format!("{step}\n").as_bytes()).await.unwrap();
        let line = self.answers.next_line().await.unwrap().unwrap_or_else(|| panic!("this step failed: {step}"));
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(answer["faults"], json!([]), "{step}");
        answer["result"].take()
    }

    pub(super) async fn sees(&mut self, words: &str) {
        self.does(json!(["sees", words])).await;
    }

    pub(super) async fn misses(&mut self, words: &str) {
        self.does(json!(["misses", words])).await;
    }

    pub(super) async fn pushes(&mut self, button: &str) {
        self.does(json!(["clicks", "button", button])).await;
    }

    pub(super) async fn follows(&mut self, link: &str) {
        self.does(json!(["clicks", "link", link])).await;
    }

    pub(super) async fn writes(&mut self, text: &str) {
        self.does(json!(["fills", "Message", text])).await;
        self.does(json!(["presses", "Enter"])).await;
    }

    pub(super) async fn reads(&mut self, script: &str) -> Value {
        self.does(json!(["reads", script])).await
    }
}
