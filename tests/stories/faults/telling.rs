//! The owner, `status`, the health check and a monitor outside all learn of a fault. These mostly wait.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bus::names::{CORE, SCHEDULER};
use llmagent_tests::{
    OWNER, Stack, VK_OWNER, eventually, eventually_within,
    messenger::{ALWAYS, Chat, Fault},
};
use serde_json::json;

use super::{status_fails, status_passes};

fn count(chat: &Chat, words: &str) -> usize {
    chat.texts().iter().map(|text| text.matches(words).count()).sum()
}

/// Its URL, and how often it has been fetched.
async fn outside_monitor() -> (String, Arc<AtomicUsize>) {
    let pings = Arc::new(AtomicUsize::default());
    let counted = pings.clone();
    let note = async move || _ = counted.fetch_add(1, Ordering::Relaxed);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/ping/a-secret", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/ping/a-secret", axum::routing::get(note))).into_future(),
    );
    (url, pings)
}

#[tokio::test]
async fn a_refused_token_and_a_dying_service_are_told_once_by_the_channel_that_works_and_so_is_their_end() {
    let (url, pings) = outside_monitor().await;
    let config = json!({"channels": {"telegram": {}, "vk": {}}, "monitor": {"pingUrl": url, "every": "1s"}});
    let stack = Stack::start(config).await;
    let (telegram, vk) = (stack.telegram.user(OWNER), stack.vk.user(VK_OWNER));
    telegram.asks("I am here").await;
    eventually("the monitor is pinged", async || pings.load(Ordering::Relaxed) > 1).await;

    for method in ["getUpdates", "sendMessage"] {
        stack.telegram.fail(method, Fault::Error(401, "Unauthorized"), ALWAYS);
    }
    telegram.writes("This waits");
    let away = stack.path("state/scheduler/join.json.away");
    std::fs::rename(stack.path("state/scheduler/join.json"), &away).unwrap();
    stack.kill(SCHEDULER).await;
    status_fails(&stack, "telegram is failing: telegram/default: ").await;
    let join = stack.path("state/telegram/join.json");
    assert!(stack.cli(&["probe", join.to_str().unwrap()]).await.fails(1).contains("token"));
    let pinged = pings.load(Ordering::Relaxed);

    assert!(vk.sees("⚠ telegram/default takes no messages").await.text.contains("token"));
    assert!(vk.sees("⚠ scheduler").await.text.contains("join file"));
    assert_eq!(pings.load(Ordering::Relaxed), pinged);

    stack.telegram.mend();
    std::fs::rename(away, stack.path("state/scheduler/join.json")).unwrap();
    stack.cli(&["gateway", "restart", "telegram"]).await.ok();
    stack.cli(&["gateway", "restart", SCHEDULER]).await.ok();
    telegram.sees("This waits").await;
    status_passes(&stack).await;
    telegram.sees("Over now: telegram/default takes no messages").await;
    let is_over = async || count(&telegram, "Over now: scheduler") == 1;
    eventually_within(llmagent_tests::DEADLINE * 2, "the scheduler's fault is called over", is_over).await;
    assert_eq!((count(&vk, "⚠"), count(&telegram, "⚠")), (2, 0));
    assert!(pings.load(Ordering::Relaxed) > pinged && !stack.log().contains("a-secret"));
}

#[tokio::test]
async fn a_full_disk_is_told_although_nothing_can_be_written_and_what_waited_is_answered() {
    let stack = Stack::prepare("{channels: {telegram: {}}, language: ru}").await;
    let Some(disk) = stack.put_state_on_a_small_disk(32).await else { return };
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    chat.asks("Привет").await;
    disk.fill_but(0);
    chat.writes(&format!("{} конец", "слово ".repeat(600)));
    status_fails(&stack, "cannot write the journal").await;
    chat.sees("⚠ Диск почти заполнен").await;
    chat.sees("⚠ Журнал недоступен").await;
    disk.make_room();
    chat.sees("конец").await;
    status_passes(&stack).await;
    chat.sees("Это прошло: Диск почти заполнен").await;
    assert_eq!(count(&chat, "⚠"), 2, "{:?}", chat.texts());
    chat.writes("Что это было?");
    chat.sees("Что это было?").await;
    assert!(stack.model.last_request().contains("Диск почти заполнен"), "the agent knows what was said in its name");
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn a_core_that_cannot_start_is_told_of_by_the_channel() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let journal = stack.write("state/agent-core/journal.sqlite", "not a database ".repeat(500));
    stack.launch().await;
    let alert = async || count(&chat, "⚠ The core does not answer") == 1;
    eventually_within(llmagent_tests::DEADLINE * 2, "the owner is told", alert).await;
    chat.writes("Anyone there?");
    std::fs::remove_file(journal).unwrap();
    stack.cli(&["gateway", "restart", CORE]).await.ok();
    chat.sees("Anyone there?").await;
    chat.sees("Over now: The core").await;
    assert_eq!(count(&chat, "⚠"), 1);
}

#[tokio::test]
async fn a_refused_model_key_fails_status_through_a_restart_until_the_model_answers_again() {
    let stack = Stack::start("").await;
    stack.model.require_key("another");
    stack.cli(&["ask", "Hello"]).await.fails(1);
    let cause = "got no reply from fake/model: its key is missing or refused";
    status_fails(&stack, cause).await;
    let is_noted =
        async || std::fs::read_to_string(stack.path("state/agent-core/monitor.json")).unwrap().contains(cause);
    eventually("the fault is on disk", is_noted).await;
    stack.restart().await;
    status_fails(&stack, cause).await;
    stack.edit_config("models: {providers: {fake: {apiKey: another}}}").await;
    status_passes(&stack).await;
    stack.stop().await;
    stack.edit_config("models: {providers: {fake: {apiKey: '${NO_SUCH_KEY}'}}}").await;
    stack.up().await;
    status_fails(&stack, "main cannot answer").await;
}

#[tokio::test]
async fn a_run_by_hand_fails_if_its_message_is_refused() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    stack.telegram.fail("sendMessage", Fault::Error(403, "Forbidden: bot was blocked by the user"), ALWAYS);
    stack.cli(&["cron", "add", "--name", "tea", "--at", "1d", "--text", "Tea", "--to", "telegram:5"]).await.ok();
    let run = stack.cli(&["cron", "run", "tea"]).await;
    assert!(run.code == Some(1) && run.stdout.contains("failed"), "{}", run.stdout);
}
