//! Tools within their boundaries: programs, approvals, the web, skills, media, and a config that reloads itself.

mod approvals;
mod installing;
mod media;
mod programs;
mod reload;
mod skills;
mod speech;
mod web;

use llmagent_tests::{OWNER, Stack, eventually, model::Answer};
use serde_json::{Value, json};

/// From now on the model answers a tool's result by repeating it, so a reply shows what the tool said.
fn repeat_results(stack: &Stack) {
    stack.model.set_brain(|request| match request.follows_tool() {
        true => Answer::say(format!("result: {}", request.last_tool_result())),
        false => Answer::say(format!("echo: {}", request.last_user_text())),
    });
}

/// What a tool tells the model when the owner has it called from the terminal.
async fn result_of(stack: &Stack, tool: &str, arguments: Value) -> String {
    stack.model.will_call(tool, arguments).will_say("Done.");
    assert_eq!(stack.ask("Go on.").await, "Done.");
    stack.model.last_request().last_tool_result()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
