//! `ask`, `chat`, and commands with nothing running.

use std::process::Stdio;

use llmagent_tests::{
    NATS, OWNER, Output, Signal, Stack, eventually,
    model::Answer,
    process,
    pty::{CTRL_C, CTRL_D, Pty},
    soon,
};
use serde_json::json;

const PROMPT: &str = "> ";

pub(crate) fn pairing_code(notice: &str) -> String {
    let is_code =
        |word: &&str| word.len() == 8 && word.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    notice.split(|it: char| !it.is_alphanumeric()).find(is_code).unwrap().into()
}

#[tokio::test]
async fn ask_needs_no_running_stack_polls_no_messenger_and_leaves_nothing_behind() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    stack.model.will_say("Сорок два.");
    let asked = stack.cli(&["ask", "Сколько", "будет?"]).await;
    assert_eq!((asked.stdout.as_str(), asked.stderr.as_str(), asked.code), ("Сорок два.\n", "", Some(0)));
    assert_eq!(stack.processes(), []);
    assert!(stack.telegram.all_calls().is_empty());

    stack.ask("And again?").await;
    assert!(stack.model.last_request().contains("Сколько будет?"), "the conversation goes on");
    assert!(!stack.log().contains("Сколько") && !stack.log().contains("Сорок"), "{}", stack.log());
}

#[tokio::test]
async fn commands_at_once_share_one_private_stack_and_each_gets_its_own_answer() {
    let stack = Stack::prepare("").await;
    let ask = async |name: &str| stack.cli(&["ask", "--session", name, name]).await.ok();
    let (one, two, three, usage) = tokio::join!(ask("one"), ask("two"), ask("three"), stack.cli(&["usage"]));
    assert!(one.ends_with("one") && two.ends_with("two") && three.ends_with("three"), "{one} {two} {three}");
    usage.ok();
    assert_eq!(stack.processes(), []);
}

#[tokio::test]
async fn up_takes_over_from_a_private_stack_in_the_middle_of_a_question() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let held = stack.model.will_hold(Answer::say("never sent"));
    stack.model.will_say("Still here.");
    let take_over = async {
        held.reached().await;
        stack.up().await;
    };
    assert_eq!(tokio::join!(stack.ask("Anyone?"), take_over).0, "Still here.");
    assert!(stack.telegram.user(OWNER).asks("hello").await.ends_with("hello"));
}

#[tokio::test]
async fn a_killed_command_takes_its_private_stack_with_it() {
    let stack = Stack::prepare("").await;
    let held = stack.model.will_hold(Answer::say("never sent"));
    let ask = stack.background(&mut stack.command(&["ask", "Anyone?"]));
    held.reached().await;
    ask.end(Signal::KILL).await;
    eventually("nothing is left", async || stack.processes().is_empty()).await;
}

#[tokio::test]
async fn a_question_is_answered_though_the_bus_and_the_core_are_killed_meanwhile() {
    let stack = Stack::start("").await;
    let held = stack.model.will_hold(Answer::say("never sent"));
    stack.model.will_say("Back again.");
    let kill = async {
        held.reached().await;
        stack.kill(NATS).await;
        stack.kill("agent-core").await;
    };
    assert_eq!(tokio::join!(stack.ask("Anyone?"), kill).0, "Back again.");
}

#[tokio::test]
async fn ask_takes_stdin_and_files_and_refuses_what_it_cannot_send() {
    let stack = Stack::start("").await;
    stack.cli_with_input(&["ask", "Review:", "-"], "\u{feff}one\r\ntwo\r\n").await.ok();
    assert!(stack.model.last_request().last_user_text().contains("Review: one\ntwo"));
    std::fs::write(stack.user_folder().join("заметка.txt"), "the gate code is 4821").unwrap();
    stack.cli(&["ask", "--file", "заметка.txt"]).await.ok();
    assert!(stack.model.last_request().contains("заметка.txt"));

    assert!(stack.cli(&["ask", " "]).await.fails(2).contains("empty"));
    assert!(stack.cli(&["ask", "--file", "absent.txt", "hi"]).await.fails(1).contains("absent.txt"));
    assert!(stack.cli_with_input(&["ask", "-"], "x".repeat(300_000)).await.fails(1).contains("--file"));
    assert!(stack.cli_with_input(&["ask", "-"], b"PK\x03\x04\0").await.fails(1).contains("not text"));
    assert!(stack.cli(&["ask", "--agent", "nobody", "hi"]).await.fails(1).contains("nobody"));
    assert_eq!(stack.model.requests().len(), 2);
}

#[tokio::test]
async fn a_failure_goes_to_stderr_and_an_answer_cannot_steer_the_terminal() {
    let stack = Stack::start("").await;
    stack.model.will_say("\x1b]0;title\x07\x1b[2Jhello").will_fail(401, "bad key");
    assert_eq!(stack.ask("hi").await, "␛]0;title␇␛[2Jhello");
    let failed = stack.cli(&["ask", "hi"]).await;
    assert!(!failed.fails(1).is_empty() && failed.stdout.is_empty(), "{failed:?}");
}

#[tokio::test]
async fn a_file_that_is_sent_to_the_terminal_is_saved_and_named() {
    let stack = Stack::prepare("").await;
    stack.write("workspace/plan.txt", "buy milk");
    stack.model.will_call("message", json!({"target": "me", "message": "The plan", "media": "plan.txt"}));
    let asked = stack.cli(&["ask", "Send me the plan"]).await;
    assert!(asked.stderr.contains(&stack.path("downloads/plan.txt").display().to_string()), "{asked:?}");
    assert_eq!(stack.read("downloads/plan.txt"), "buy milk");
}

#[tokio::test]
async fn chat_streams_shows_tools_at_work_and_remembers_its_lines() {
    let stack = Stack::prepare("").await;
    stack.model.will_call("ls", json!({}));
    let held = stack.model.will_pause("Первая половина", " и вторая.");
    let mut chat = Pty::run(&stack, &["chat"]);
    chat.shows(PROMPT).await;
    chat.types("что в папке?\r").await;
    chat.shows("· ls").await;
    chat.shows("Первая").await;
    held.release();
    chat.shows("вторая.").await;
    chat.shows(PROMPT).await;
    assert_eq!(chat.transcript().matches("Первая").count(), 1, "the answer continues its draft");
    assert!(stack.cli(&["why"]).await.ok().contains("ls"), "another command shares the stack");
    chat.types(CTRL_D).await;
    assert_eq!(chat.exit().await, Some(0));
    assert_eq!(stack.processes(), []);

    let mut chat = Pty::run(&stack, &["chat"]);
    chat.shows(PROMPT).await;
    chat.types("\x1b[A").await;
    chat.shows("что в папке?").await;
}

#[tokio::test]
async fn ctrl_c_stops_the_turn_and_the_chat_goes_on_even_after_up_has_stopped() {
    let stack = Stack::start("").await;
    let held = stack.model.will_hold(Answer::say("never sent"));
    let mut chat = Pty::run(&stack, &["chat"]);
    chat.shows(PROMPT).await;
    chat.types("think long\r").await;
    held.reached().await;
    chat.types(CTRL_C).await;
    held.abandoned().await;
    chat.shows("^C").await;
    chat.shows(PROMPT).await;

    stack.stop().await;
    stack.model.will_say("Listening.");
    chat.types("there?\r").await;
    chat.shows("Listening.").await;
}

#[tokio::test]
async fn an_approval_is_a_yes_or_no_question_on_a_terminal() {
    let stack = Stack::start("tools: {ask: [write]}").await;
    for (key, file) in [("n\r", "refused.txt"), ("y\r", "allowed.txt")] {
        stack.model.will_call("write", json!({"path": file, "content": "x"})).will_say("Done as told.");
        let mut ask = Pty::run(&stack, &["ask", "write it"]);
        ask.shows("[y/N]").await;
        ask.types(key).await;
        ask.shows("Done as told.").await;
        assert_eq!(ask.exit().await, Some(0));
    }
    assert!(stack.workspace().join("allowed.txt").exists() && !stack.workspace().join("refused.txt").exists());
}

#[tokio::test]
async fn a_script_s_question_is_approved_from_another_terminal() {
    let stack = Stack::start("tools: {ask: [write]}").await;
    stack.model.will_call("write", json!({"path": "a.txt", "content": "x\u{202e}y"})).will_say("Written.");
    let approve = async {
        eventually("it waits", async || stack.cli(&["approvals"]).await.ok().contains("a.txt")).await;
        let listed = stack.cli(&["approvals"]).await.ok();
        assert!(listed.contains("u{202e}y") && !listed.contains("```"), "{listed}");
        stack.cli(&["approve"]).await.ok();
    };
    assert_eq!(tokio::join!(stack.ask("write it"), approve).0, "Written.");
}

#[tokio::test]
async fn an_answer_whose_terminal_has_closed_shows_in_the_next_chat() {
    let stack = Stack::start("addressbook: {me: {addresses: ['cli:local']}}").await;
    let held = stack.model.will_hold(Answer::say("Late, but here."));
    let ask = stack.background(&mut stack.command(&["ask", "Anyone?"]));
    held.reached().await;
    process::signal(ask.pid(), Signal::KILL);
    held.release();
    Pty::run(&stack, &["chat"]).shows("Late, but here.").await;
}

#[tokio::test]
async fn a_piped_chat_answers_line_by_line_and_its_session_can_be_exported() {
    let stack = Stack::start("").await;
    stack.model.will_say("One.").will_say("Two.");
    assert_eq!(stack.cli_with_input(&["chat", "--session", "count"], "first\r\n\nsecond").await.ok(), "One.\nTwo.");
    assert!(stack.cli(&["sessions", "list"]).await.ok().contains("count"));
    assert!(stack.cli(&["sessions", "show", "count"]).await.ok().contains("second"));
    let export = stack.cli(&["sessions", "export", "count"]).await.ok();
    assert_eq!(export.lines().flat_map(str::parse::<serde_json::Value>).count(), 4, "{export}");
    assert_eq!(stack.cli_json(&["sessions", "show", "count"]).await["entries"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn a_stranger_is_paired_as_a_contact_and_an_owner_and_then_revoked() {
    let stack = Stack::start("channels: {telegram: {dmPolicy: pairing}}").await;
    let anna = stack.telegram.user(1003);
    let code = &pairing_code(&anna.asks("let me in").await);
    assert!(stack.cli(&["pairing"]).await.ok().contains(code));
    stack.cli(&["pairing", "approve", code, "--contact", "anna", "--owner"]).await.ok();
    assert!(stack.cli(&["contacts"]).await.ok().contains("anna"));
    assert!(stack.cli(&["can", "--as", "telegram:1003"]).await.ok().contains("exec"));
    stack.cli(&["pairing", "approve", code]).await.fails(1);
    stack.cli(&["pairing", "revoke", "telegram:1003"]).await.ok();
}

const ONLY_THE_TERMINAL: &str = "{owners: [me], addressbook: {me: {addresses: ['cli:local']}}, channels: {telegram: {dmPolicy: pairing, allowFrom: []}}}";

#[tokio::test]
async fn whoever_pairs_as_the_only_owner_is_not_asked_about_themselves() {
    let stack = Stack::start(ONLY_THE_TERMINAL).await;
    let me = stack.telegram.user(1003);
    let code = &pairing_code(&me.asks("let me in").await);
    stack.cli(&["pairing", "approve", code, "--contact", "me"]).await.ok();
    me.writes("hello");
    me.sees("owner me]").await;
    llmagent_tests::eventually("nothing waits", async || {
        stack.cli_json(&["status"]).await.to_string().contains(r#""outbox":[]"#)
    })
    .await;
    assert!(!me.texts().iter().any(|text| text.contains("/approve")), "{:?}", me.texts());
}

#[tokio::test]
async fn what_would_silently_do_nothing_is_warned_of_when_it_is_set() {
    let stack = Stack::start(ONLY_THE_TERMINAL).await;
    let warns = async |line: &str, words: &str| {
        let output = stack.cli(&line.split(' ').collect::<Vec<_>>()).await;
        assert!(output.code == Some(0) && output.stderr.contains(words), "{line}: {}", output.stderr);
        output.stderr
    };
    let code = pairing_code(&stack.telegram.user(1003).asks("let me in").await);
    warns(&format!("pairing approve {code} --owner"), "the first owner, me, who has only the terminal").await;
    let said = warns("cron add --name=tea --every=1d --message=Tea --tools=group:fs,web_fetc", "`web_fetc`").await;
    assert!(!said.contains("group:fs"), "{said}");
    warns("cron edit tea --tools=browser", "without `browser`").await;
    warns("cron run tea", "1 waiting for cli").await;
    stack.cli(&["config", "set", "tools.allow", "[web_fetch]"]).await.ok();
    warns("config set agents.defaults.tools.allow [\"group:web\",cron]", "does not get web_search, cron,").await;
}

#[tokio::test]
async fn with_no_systemd_no_unit_is_written() {
    let stack = Stack::prepare("").await;
    let folder = tempfile::tempdir().unwrap();
    let mut install = stack.command(&["gateway", "install"]);
    install.env("XDG_CONFIG_HOME", folder.path()).env("PATH", folder.path());
    assert!(llmagent_tests::Output::from(install.output().await.unwrap()).fails(1).contains("run `llmagent up`"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_core_that_cannot_start_is_reported_in_its_own_words() {
    let stack = Stack::prepare("").await;
    stack.ask("hello").await;
    for file in stack.path("state/agent-core").read_dir().unwrap().map(|file| file.unwrap().path()) {
        if file.to_string_lossy().contains(".sqlite") {
            std::fs::write(file, "not a database ".repeat(500)).unwrap();
        }
    }
    assert!(stack.cli(&["ask", "hello"]).await.fails(1).contains("journal.sqlite is damaged"));
    assert_eq!(stack.processes(), []);
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    let stack = Stack::prepare("").await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let child = stack.command(&["completions", "bash"]).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    let output = Output::from(soon("it ends", child.wait_with_output()).await.unwrap());
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));
}

#[tokio::test]
async fn chat_renders_markdown_attaches_a_file_and_shows_words_beside_a_call_once() {
    let stack = Stack::prepare("").await;
    std::fs::write(stack.user_folder().join("my note.txt"), "the gate code is 4821").unwrap();
    stack.model.will(Answer::say("Смотрю.").and_call("ls", json!({}))).will_say("Код **4821**, $2 \\times 2$");
    let mut chat = Pty::run(&stack, &["chat"]);
    chat.shows(PROMPT).await;
    chat.types("/attach my\\ note.txt\r").await;
    chat.shows("goes with your next message").await;
    chat.shows(PROMPT).await;
    chat.types("код?\r").await;
    chat.shows("Код \x1b[1m4821\x1b[0m, 2 × 2").await;
    assert_eq!(chat.transcript().matches("Смотрю.").count(), 1, "{}", chat.transcript());
    assert!(stack.model.last_request().contains("the gate code is 4821"));
}

#[tokio::test]
async fn ask_prints_words_beside_a_call_as_its_answer_only_if_nothing_follows() {
    let stack = Stack::start("").await;
    for (last, stdout, stderr) in [("Done.", "Done.\n", "Looking.\n"), ("", "Looking.\n", "")] {
        stack.model.will(Answer::say("Looking.").and_call("ls", json!({}))).will_say(last);
        let asked = stack.cli(&["ask", "go"]).await;
        assert_eq!((asked.stdout.as_str(), asked.stderr.as_str()), (stdout, stderr));
    }
}

#[tokio::test]
async fn a_skill_answers_to_its_own_name() {
    let stack = Stack::start("").await;
    stack.write(
        "workspace/skills/shopping-list/SKILL.md",
        "---\nname: shopping-list\ndescription: Lists.\n---\nSKILL-BODY",
    );
    for command in ["/shopping_list milk", "/Shopping-List milk"] {
        stack.ask(command).await;
        assert!(stack.model.last_request().last_user_text().contains("SKILL-BODY"));
    }
}

#[tokio::test]
async fn a_pairing_code_may_follow_the_name_of_its_own_channel() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let stranger = stack.telegram.user(77);
    stranger.writes("hello");
    let code = pairing_code(&stranger.next_reply().await);
    assert!(stack.cli(&["pairing", "approve", "vk", &code]).await.fails(1).contains("nobody was let in"));
    stack.cli(&["pairing", "approve", "telegram", &code]).await.ok();
    stranger.sees("You are in").await;
}
