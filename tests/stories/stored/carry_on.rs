//! Goes on with everything that `fill` has left. What a release has written stays in its fixture for good, so a check
//! of a new kind of row must allow for the older fixtures.

use llmagent_tests::{OWNER, Output, Stack, eventually};
use serde_json::json;

use super::{DELEGATING, GROUP, IN_MID_TURN, NAMED_LATER, OUT_OF_REACH, PAIRED};

pub(super) async fn with_everything(stack: &Stack) {
    // The fakes are new, and must not hand out the ids of messages that the home has seen.
    stack.telegram.number_messages_from(1_000_000);
    stack.vk.number_messages_from(1_000_000);
    // Telegram takes a bot's message only for a chat that it knows.
    let _known = [OWNER, IN_MID_TURN, DELEGATING].map(|person| stack.telegram.user(person));
    let _known = (stack.telegram.group(GROUP, OWNER), stack.vk.user(OUT_OF_REACH));
    let server = super::mcp_server(stack).await;
    stack.up().await;
    unfinished_turns(stack).await;
    the_waiting_approval(stack).await;
    the_outbox(stack).await;
    people(stack).await;
    notes_and_jobs(stack).await;
    the_mcp_login(stack).await;
    past_turns(stack).await;
    assert_eq!(stack.service("agent-core").await["problems"], json!([]));
    stack.stop().await;
    server.unwrap().end(llmagent_tests::Signal::KILL).await;
}

pub(super) async fn journal(stack: &Stack, query: &str) -> Vec<String> {
    let mut sqlite = stack.program("sqlite3");
    sqlite.args(["-readonly", "-cmd", ".timeout 10000"]).arg(stack.path("state/agent-core/journal.sqlite")).arg(query);
    Output::of(&mut sqlite, b"").await.ok().lines().map(Into::into).collect()
}

async fn unfinished_turns(stack: &Stack) {
    stack.telegram.user(IN_MID_TURN).sees("in MID-TURN").await;
    stack.telegram.user(DELEGATING).sees("a task in MID-FLIGHT").await;
    let resumed = stack.model.request_where(|request| request.contains("restarted while this call ran")).await;
    assert!(resumed.contains("We meet on FRIDAY"));
    assert_eq!(stack.read("marks/waiting").lines().count(), 1, "a call that may have acted is not repeated");
}

async fn the_waiting_approval(stack: &Stack) {
    let owner = stack.telegram.user(OWNER);
    assert_eq!(stack.cli_json(&["approvals"]).await[0]["tool"], "write");
    assert!(!stack.path("workspace/approved.txt").exists());
    owner.writes("/approve");
    owner.sees("Compacted").await;
    assert_eq!(stack.read("workspace/approved.txt"), "одобрено");
    owner.sees("a task that WAITED").await;

    let request = stack.model.request_where(|request| request.contains("a message that WAITED")).await;
    assert_eq!((request.model(), request.images().len()), ("second", 1));
    for kept in ["SUMMARY: the cat is Murka", "PONDERING", "A black square.", "This one fails"] {
        assert!(request.contains(kept), "{kept}");
    }
    let reminded = async || stack.cli(&["sessions", "export", "дом"]).await.ok().contains("Take the PILLS");
    eventually("the reminder enters the conversation", reminded).await;
    assert!(stack.cli(&["sessions", "export", "дом"]).await.ok().contains("Мою кошку зовут Мурка"));
}

async fn the_outbox(stack: &Stack) {
    stack.vk.user(OUT_OF_REACH).sees("Это ждало в очереди").await;
    assert!(stack.status().await.to_string().contains("bot was blocked by the user"));
}

async fn people(stack: &Stack) {
    assert!(stack.telegram.user(PAIRED).asks("am I still in?").await.ends_with("am I still in?"));
    stack.telegram.user(NAMED_LATER).asks("what do I like?").await;
    assert!(stack.model.request_where(|request| request.contains("what do I like?")).await.contains("I like TULIPS"));
    let contacts = stack.cli_json(&["contacts"]).await;
    assert!(contacts.as_array().unwrap().iter().all(|contact| contact["lastWrote"].is_string()), "{contacts}");
}

async fn notes_and_jobs(stack: &Stack) {
    for (query, kept) in [("соседка", "Ключи у соседки"), ("паспорт", "в синей папке"), ("кошка", "Мурка")]
    {
        assert!(stack.cli(&["memory", "search", query]).await.ok().contains(kept), "{kept}");
    }
    assert!(!stack.cli(&["memory", "search", "дверь код"]).await.stdout.contains("1111"));

    let jobs = stack.cli_json(&["cron", "list"]).await;
    assert!(jobs.to_string().contains("2099-01-01") && jobs.as_array().unwrap().len() == 3, "{jobs}");
    assert_eq!(stack.cli_json(&["cron", "runs", "plants"]).await[0]["outcome"], "sent");
    stack.cli(&["cron", "run", "plants"]).await.ok();
    stack.telegram.user(OWNER).sees("Water the PLANTS").await;
}

async fn the_mcp_login(stack: &Stack) {
    crate::mcp::reaches(stack, "demo", "ready").await;
    // The old conversation has outside text in it, so the owner takes the step that the changelog names.
    stack.cli(&["config", "set", "mcp.servers.demo.trust", "true"]).await.ok();
    let is_trusted = async || stack.cli(&["can"]).await.ok().contains("trusts demo");
    llmagent_tests::eventually("the server is trusted", is_trusted).await;
    crate::mcp::reaches(stack, "demo", "ready").await;
    crate::mcp::adds(stack).await;
}

async fn past_turns(stack: &Stack) {
    let turns = journal(stack, "SELECT id FROM turns ORDER BY rowid").await;
    assert!(turns.len() >= 15, "{turns:?}");
    for turn in &turns {
        assert_eq!(stack.cli_json(&["why", turn]).await["turn"], json!(turn));
    }
    let first = stack.cli_json(&["why", &turns[0]]).await;
    assert!(first["request"].to_string().contains("Мурка") && first["tokens"]["input"].as_u64() > Some(0), "{first}");
}
