//! Uses an installation until it holds each kind of row, and leaves work of each kind unfinished.

use llmagent_tests::{
    OWNER, Stack, eventually,
    messenger::Writing,
    model::{Answer, Held},
};
use serde_json::json;

use super::{BLOCKING, DELEGATING, GROUP, GROUP_BEFORE, IN_MID_TURN, NAMED_LATER, OUT_OF_REACH, PAIRED};

/// Nothing that waits may expire while the fixture is in use, hence the longest wait that the config takes.
const CONFIG: &str = "
    models:
      providers:
        fake: {baseUrl: '${MODEL_URL}', models: [{id: model, input: [text, image]}, {id: second, input: [text, image]}]}
    agents: {defaults: {quota: {monthlyTokens: 100000000}}}
    memory: {embeddings: {model: fake/embed}}
    tools: {ask: [write], approvalTimeout: 87600h}
    delivery: {repeatAfter: 87600h}
    channels:
      telegram:
        apiRoot: '${TELEGRAM_URL}'
        accounts:
          default: {dmPolicy: pairing, allowFrom: [1001, 7, 8, 9, 10], groups: {'-100': {requireMention: true}}}
      vk: {apiRoot: '${VK_URL}', accounts: {default: {allowFrom: [2002, 3003]}}}
";

/// Returns the model's answers that are still held back.
pub(super) async fn with_every_kind_of_row(stack: &Stack) -> Vec<Held> {
    stack.edit_config(CONFIG).await;
    stack.write("workspace/MEMORY.md", "- Паспорт лежит в синей папке\n");
    stack.up().await;
    crate::mcp::reaches(stack, "demo", "needsLogin").await;
    crate::mcp::log_in(stack, false).await;
    crate::mcp::reaches(stack, "demo", "ready").await;
    conversation(stack).await;
    people(stack).await;
    notes_and_jobs(stack).await;
    undelivered(stack).await;
    unfinished(stack).await
}

async fn conversation(stack: &Stack) {
    let owner = stack.telegram.user(OWNER);
    owner.asks("/session use дом").await;
    owner.asks("Мою кошку зовут Мурка").await;
    stack.model.will_say("SUMMARY: the cat is Murka");
    assert!(owner.asks("/compact").await.starts_with("Compacted"));
    owner.asks("/model fake/second").await;
    stack.model.will(Answer::call("ls", json!({})).with_reasoning("PONDERING")).will_say("A black square.");
    owner.sends_files("What is this?", [crate::agent::photo()]);
    assert_eq!(owner.next_reply().await, "A black square.");
    stack.model.will_fail(401, "bad key").will_fail(401, "bad key");
    assert!(owner.asks("This one fails").await.contains("key is missing or refused"));
}

async fn people(stack: &Stack) {
    let paired = stack.telegram.user(PAIRED);
    let code = crate::terminal::pairing_code(&paired.asks("let me in").await);
    stack.cli(&["pairing", "approve", &code]).await.ok();
    stack.telegram.user(1004).asks("and me").await;

    stack.telegram.user(NAMED_LATER).asks("I like TULIPS").await;
    stack.edit_config(format!("addressbook: {{olga: {{addresses: ['telegram:{NAMED_LATER}']}}}}")).await;
    stack.telegram.user(NAMED_LATER).asks("and now I have a name").await;

    let group = stack.telegram.group(GROUP_BEFORE, OWNER);
    group.mentions("We meet on FRIDAY");
    group.sees("FRIDAY").await;
    stack.telegram.migrate(GROUP_BEFORE, GROUP);
    let moved = Writing { extra: json!({"migrate_from_chat_id": GROUP_BEFORE}), ..Writing::default() };
    stack.telegram.group(GROUP, OWNER).sends(moved);
}

async fn notes_and_jobs(stack: &Stack) {
    stack.cli(&["memory", "add", "Ключи у соседки"]).await.ok();
    let mistake = stack.cli_json(&["memory", "add", "Дверь открывается кодом 1111"]).await;
    stack.cli(&["memory", "forget", mistake["id"].as_str().unwrap()]).await.ok();

    let job = json!({"action": "add", "name": "plants", "cron": "0 4 29 2 *", "message": "Water the PLANTS"});
    stack.model.will_call("cron", job).will_say("Added.");
    assert_eq!(stack.ask("Every leap day, water the plants").await, "Added.");
    stack.cli(&["cron", "run", "plants"]).await.ok();
    stack.cli(&["cron", "add", "--name=tea", "--at=2099-01-01 17:00", "--text=TEA time"]).await.ok();
    stack.cli(&["cron", "add", "--name=pills", "--cron=0 5 29 2 *", "--text=Take the PILLS"]).await.ok();
}

async fn undelivered(stack: &Stack) {
    let blocking = stack.telegram.user(BLOCKING);
    let held = stack.model.will_hold(Answer::say("refused for good"));
    blocking.writes("goodbye");
    held.reached().await;
    blocking.blocks_the_bot();
    held.release();
    stack.logs("gave up on a message").await;

    let held = stack.model.will_hold(Answer::say("Это ждало в очереди"));
    stack.vk.user(OUT_OF_REACH).writes("hello");
    held.reached().await;
    stack.vk.go_dark().await;
    held.release();
    stack.logs("a delivery has to wait chat=vk").await;
}

async fn unfinished(stack: &Stack) -> Vec<Held> {
    stack.model.will_call("mcp_demo_wait", json!({}));
    stack.telegram.group(GROUP, OWNER).mentions("wait for it");
    eventually("the call has begun", async || stack.path("marks/waiting").exists()).await;

    let mut unanswered = Vec::new();
    for (person, text) in [(IN_MID_TURN, "in MID-TURN"), (DELEGATING, "/delegate a task in MID-FLIGHT")] {
        let held = stack.model.will_hold(Answer::say("lost"));
        stack.telegram.user(person).writes(text);
        held.reached().await;
        unanswered.push(held);
    }

    let owner = stack.telegram.user(OWNER);
    stack.model.will_call("write", json!({"path": "approved.txt", "content": "одобрено"}));
    owner.writes("write it down");
    owner.sees("asks to use").await;
    for waiting in ["a message that WAITED", "/delegate a task that WAITED", "/compact"] {
        owner.writes(waiting);
    }
    owner.writes("/status");
    owner.sees("waiting for an owner's approval").await;
    stack.cli(&["cron", "run", "pills"]).await.ok();
    owner.sees("Take the PILLS").await;
    let planned = "SELECT count(*) FROM facts WHERE kind = 'repeat'";
    eventually("its repeat is planned", async || super::carry_on::journal(stack, planned).await == ["1"]).await;
    unanswered
}
