//! Each limit on input, from just inside and from far past it, with every process under a cap on its memory.

mod browser;
mod chats;
mod commands;
mod flood;
mod mcp;
mod peers;
mod tools;

use llmagent_tests::{Output, Overlay, Stack};
use serde_json::Value;

/// A process that asks for more is refused, and as a rule aborts.
const MEMORY_CAP: u64 = 768 << 20;

/// Not yet started.
async fn capped(config: impl Overlay) -> Stack {
    let stack = Stack::prepare(config).await;
    stack.cap_memory(MEMORY_CAP);
    // So that no long input is shortened to fit the model, which would hide the limit that is being tried.
    stack.edit_config("models: {providers: {fake: {models: [{id: model, contextWindow: 9000000}]}}}").await;
    stack
}

async fn running(config: impl Overlay) -> Stack {
    let stack = capped(config).await;
    stack.up().await;
    stack
}

/// Defines `text N`, which prints N letters, and `endless`, which prints one line for ever.
const HELPERS: &str = r"endless() { tr '\0' x </dev/zero; }; text() { endless | head -c $(($1)); }";

/// Runs each line in a shell, and expects its exit status and those words on stdout or stderr.
async fn commands_say(stack: &Stack, cases: &[(&str, i32, &str)]) {
    for (line, code, words) in cases {
        let output = Output::of(stack.program("sh").args(["-c", &format!("{HELPERS}; {line}")]), b"").await;
        has(line, &format!("{}{}", output.stdout, output.stderr), words);
        assert_eq!(output.code, Some(*code), "{line}");
    }
}

/// Has the model make each call in a new session, and expects those words in the result.
async fn tools_say(stack: &Stack, cases: impl IntoIterator<Item = (&str, Value, &str)>) {
    for (tool, arguments, words) in cases {
        let case = format!("{tool} {}", domain::text::shorten(&arguments.to_string(), 200));
        stack.model.will_call(tool, arguments).will_say("Done.");
        let session = bus::join::random_id();
        assert_eq!(stack.cli(&["ask", "--session", &session, "Go on."]).await.ok(), "Done.", "{case}");
        let result = stack.model.last_request().last_tool_result();
        has(&case, &result, words);
        assert!(result.len() < 210_000, "{case} gave the model {} bytes", result.len());
    }
}

#[track_caller]
fn has(case: &str, text: &str, words: &str) {
    assert!(text.contains(words), "{case}: no {words:?} in:\n{}", domain::text::clip(text, 2000));
}

/// A file of zeros that takes no room on the disk.
fn sparse(stack: &Stack, relative: &str, bytes: u64) {
    std::fs::File::create(stack.write(relative, "")).unwrap().set_len(bytes).unwrap();
}

async fn is_unharmed(stack: &Stack) {
    for service in stack.status().await["services"].as_array().unwrap() {
        assert!(service["pid"].is_u64() && service["restarts"] == 0, "{service}");
    }
    has("afterwards", &stack.cli(&["ask", "--session", "afterwards", "Still there?"]).await.ok(), "Still there?");
}
