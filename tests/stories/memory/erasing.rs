//! Forgetting a note, and deleting a session.

use llmagent_tests::{Stack, model::Answer};
use serde_json::json;

use super::found;

#[tokio::test]
async fn a_forgotten_note_is_in_no_later_request_of_any_session_and_all_else_still_is() {
    let stack = Stack::prepare("").await;
    let ask = async |session: &str, text: &str| stack.cli(&["ask", "--session", session, text]).await.ok();
    stack.write("workspace/MEMORY.md", "- Пароль от роутера: zanzibar77\n- Роутер стоит в прихожей\n");
    stack.up().await;
    stack.model.will_call("memory_save", json!({"text": "Код от сейфа: 48213"})).will_say("Записал: 48213.");
    ask("told", "Запомни, сейф открывается на 48213. В пятницу лечу в Сочи.").await;
    stack.model.will_say("Наберите 48213. Он в кладовке.");
    ask("recalled", "Какой код у сейфа?").await;
    assert!(stack.model.last_request().contains("Код от сейфа: 48213"));
    stack.model.will_call("memory_search", json!({"query": "сейф"})).will_call("read", json!({"path": "MEMORY.md"}));
    stack.model.will_say("Нашёл.").will_say("Понял.");
    ask("found", "Поищи").await;
    ask("unrelated", "Код моего заказа 48213").await;
    stack.stop().await;

    for note in stack.cli_json(&["memory", "list"]).await.as_array().unwrap() {
        if note["text"].as_str().unwrap().contains(':') {
            stack.cli(&["memory", "forget", note["id"].as_str().unwrap()]).await.ok();
        }
    }
    assert_eq!(stack.read("workspace/MEMORY.md"), "- Роутер стоит в прихожей\n");
    assert_eq!(found(&stack, &["search", "48213 zanzibar77"]).await[0], "Код моего заказа 48213");
    stack.up().await;
    stack.model.set_brain(|_| Answer::say("Так."));
    for (session, kept) in [("told", "лечу в Сочи"), ("recalled", "Он в кладовке"), ("found", "Нашёл")]
    {
        ask(session, "Дальше").await;
        let request = stack.model.last_request();
        let others = request.raw.replace("Код моего заказа 48213", "");
        assert!(request.contains(kept) && !others.contains("48213") && !others.contains("zanzibar"), "{}", request.raw);
    }
    ask("unrelated", "Дальше").await;
    assert!(stack.model.last_request().contains("Код моего заказа 48213"));
}

#[tokio::test]
async fn a_deleted_session_is_in_no_file_and_no_later_backup_and_the_others_are_whole() {
    let stack = Stack::start("").await;
    stack.model.will_call("delegate", json!({"task": "Think of QUOKKA"})).will_say("QUOKKA it is.").will_say("QUOKKA.");
    stack.cli(&["ask", "--session", "old", "About QUOKKA"]).await.ok();
    stack.cli(&["ask", "--session", "old", "/why"]).await.ok();
    stack.cli(&["ask", "--session", "other", "Hello"]).await.ok();
    let spent = stack.cli_json(&["usage"]).await["today"].clone();
    stack.outbox_is_empty().await;

    assert!(stack.cli_with_input(&["sessions", "delete", "old"], "n\n").await.fails(1).contains("nothing was deleted"));
    stack.cli_with_input(&["sessions", "delete", "old"], "y\n").await.ok();
    assert!(stack.cli(&["sessions", "delete", "old", "--yes"]).await.fails(1).contains("no such session"));
    assert_eq!(stack.cli_json(&["why"]).await["request"], stack.model.last_request().sent());
    assert_eq!(stack.cli_json(&["usage"]).await["today"], spent);
    stack.cli(&["backup", "after.tar.gz"]).await.ok();
    let mut search = stack.program("sh");
    search.args(["-c", r#"tar xzf after.tar.gz && grep -rli quokka . "$LLMAGENT_HOME"; echo searched"#]);
    assert_eq!(String::from_utf8(search.output().await.unwrap().stdout).unwrap(), "searched\n");

    stack.cli(&["ask", "--session", "old", "Anew"]).await.ok();
    assert_eq!(stack.model.last_request().user_texts().len(), 1);
    assert_eq!(stack.cli_json(&["sessions", "show", "old"]).await["entries"].as_array().unwrap().len(), 2);
}
