//! Who someone is follows their address, and nobody is an owner unless the config says so.

use llmagent_tests::{Stack, messenger::Upload};
use serde_json::json;

#[tokio::test]
async fn a_renamed_contact_keeps_everything_and_whoever_gets_the_old_name_gets_nothing() {
    let stack = Stack::start(
        "{addressbook: {anna: 'telegram:7'}, channels: {telegram: {accounts: {default: {allowFrom: [7, 8]}}}}}",
    )
    .await;
    let (first, second) = (stack.telegram.user(7), stack.telegram.user(8));
    let result = async |chat: &llmagent_tests::messenger::Chat, tool: &str, arguments| {
        stack.model.will_call(tool, arguments).will_say("Done.");
        chat.asks("Go on").await;
        stack.model.last_request().messages().last().unwrap()["content"].to_string()
    };
    first.asks("My cat is MURKA").await;
    result(&first, "memory_save", json!({"text": "The spare key is under the WALRUS."})).await;
    result(&first, "cron", json!({"action": "add", "name": "PILLS", "every": "1d", "text": "Pills"})).await;
    first.sends_files("A file", [Upload::document("a.txt", "A")]);
    first.next_reply().await;

    stack.edit_config("addressbook: {mum: 'telegram:7', anna: 'telegram:8'}").await;
    stack.restart().await;
    for (chat, is_theirs) in [(&first, true), (&second, false)] {
        assert_eq!(result(chat, "memory_search", json!({"query": "spare key"})).await.contains("WALRUS"), is_theirs);
        assert_eq!(result(chat, "cron", json!({"action": "list"})).await.contains("PILLS"), is_theirs);
        assert_eq!(stack.model.last_request().contains("My cat is MURKA"), is_theirs);
    }
    first.sends_files("Another", [Upload::document("b.txt", "B")]);
    first.next_reply().await;
    assert_eq!(stack.path("workspace/inbox").read_dir().unwrap().count(), 1, "her files stay in one folder");
    assert!(stack.cli(&["memory", "search", "--person", "mum", "spare key"]).await.ok().contains("WALRUS"));
    assert!(!stack.cli(&["memory", "search", "--person", "anna", "spare key"]).await.stdout.contains("WALRUS"));

    stack.edit_config("addressbook: {mum: null}").await;
    assert!(result(&first, "memory_search", json!({"query": "spare key"})).await.contains("WALRUS"));
    assert!(stack.model.last_request().contains("My cat is MURKA"));
}

#[tokio::test]
async fn with_no_owners_the_only_listed_person_is_a_guest_and_hears_once_what_to_add() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(llmagent_tests::OWNER);
    chat.asks("As an owner").await;
    assert!(stack.model.last_request().raw.contains("\"exec\""));
    stack.edit_config("owners: null").await;
    stack.restart().await;
    assert!(chat.next_reply().await.contains(r#"owners: ["me"]"#));
    stack.restart().await;
    assert!(chat.asks("As a guest").await.contains("As a guest"));
    assert!(!stack.model.last_request().raw.contains("\"exec\""));
    assert_eq!(chat.texts().len(), 3);
}

#[tokio::test]
async fn a_guest_who_gets_a_name_keeps_jobs_and_files_and_a_reminder_for_her_follows_her_through_a_swap() {
    let stack = Stack::start("channels: {telegram: {accounts: {default: {allowFrom: [7, 8]}}}}").await;
    let (first, second) = (stack.telegram.user(7), stack.telegram.user(8));
    let result = async |tool: &str, arguments| {
        stack.model.will_call(tool, arguments).will_say("Done.");
        first.asks("Go on").await;
        stack.model.last_request().messages().last().unwrap()["content"].to_string()
    };
    result("cron", json!({"action": "add", "name": "PILLS", "every": "1d", "text": "Pills"})).await;
    first.sends_files("A file", [Upload::document("a.txt", "HER FILE")]);
    first.next_reply().await;
    second.asks("Hello").await;
    let folder = stack.path("workspace/inbox").read_dir().unwrap().next().unwrap().unwrap().file_name();

    stack
        .edit_config("{addressbook: {anna: 'telegram:7'}, agents: {list: [{id: main, tools: {allow: [read, cron]}}]}}")
        .await;
    assert!(result("cron", json!({"action": "list"})).await.contains("PILLS"));
    assert!(result("read", json!({"path": format!("inbox/{}/a.txt", folder.display())})).await.contains("HER FILE"));

    stack.restart().await;
    stack.cli(&["cron", "add", "--name", "tea", "--at", "1d", "--text", "TEA", "--to", "anna"]).await.ok();
    stack.edit_config("addressbook: {mum: 'telegram:7', anna: 'telegram:8'}").await;
    llmagent_tests::eventually("the job has her new name", async || {
        stack.cli(&["cron", "list"]).await.ok().contains("to mum")
    })
    .await;
    stack.cli(&["cron", "run", "tea"]).await.ok();
    first.sees("TEA").await;
    assert_eq!(second.texts().len(), 1);

    stack.stop().await;
    stack.write("state/agent-core/people.json", "");
    stack.up().await;
    stack.telegram.user(llmagent_tests::OWNER).sees("record of who is who was damaged").await;
}
