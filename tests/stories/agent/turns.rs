use llmagent_tests::model::Answer;
use serde_json::json;

use super::start;

#[tokio::test]
async fn the_prompt_holds_the_workspace_and_only_grows_at_its_end() {
    let (stack, chat) = start("").await;
    stack.write("workspace/SOUL.md", "\u{feff}Говори как пират.\r\n");
    stack.write("workspace/notes.txt", "ключ под ковриком");
    stack.model.will_call("read", json!({"path": "notes.txt"})).will_say("Под ковриком.");
    assert_eq!(chat.asks("Где ключ?").await, "Под ковриком.");
    chat.asks("Спасибо").await;

    let requests = stack.model.requests();
    assert!(requests[0].system().contains("## SOUL.md\nГовори как пират."));
    assert!(requests[1].last_tool_result().contains("ключ под ковриком"));
    for pair in requests.windows(2) {
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
        assert!(pair[1].messages().starts_with(pair[0].messages()));
    }
    assert!(!stack.log().contains("ковриком"));
}

#[tokio::test]
async fn stop_ends_the_model_call_of_a_delegate_and_drops_what_waits() {
    let (stack, chat) = start("").await;
    stack.model.will_call("delegate", json!({"task": "think for ever"}));
    let held = stack.model.will_hold(Answer::say("too late"));
    chat.writes("think");
    held.reached().await;
    chat.writes("and then some");
    assert_eq!(chat.asks("/stop").await, "Stopped.");
    held.abandoned().await;

    stack.model.will_say("Here.");
    assert_eq!(chat.asks("still there?").await, "Here.");
    let request = stack.model.last_request();
    assert!(request.contains("stopped that turn") && !request.contains("and then some"));
    stack.outbox_is_empty().await;
    assert_eq!(chat.asks("стоп").await, "Nothing of yours is running.");
}

#[tokio::test]
async fn the_products_own_words_are_in_the_owners_language() {
    let (stack, chat) = start("language: ru").await;
    assert!(chat.asks("/start").await.contains("Начать новую сессию"));
    assert!(chat.asks("/nonsense").await.contains("Команды /nonsense нет"));
    stack.model.will_fail(401, json!({"error": {"message": "bad key"}}));
    assert!(chat.asks("привет").await.contains("ключ не задан или отклонён"));
}
