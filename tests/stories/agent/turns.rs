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
async fn a_runaway_model_is_stopped_and_the_next_message_works() {
    let (stack, chat) = start("agents: {defaults: {maxSteps: 5}}").await;
    stack.model.set_brain(|_| Answer::call("ls", json!({})));
    assert!(chat.asks("go").await.contains("limit of 5 steps"));
    assert_eq!(stack.model.requests().len(), 5);

    stack.model.set_brain(|_| Answer::call("read", json!({"path": "missing"})));
    assert!(chat.asks("again").await.contains("kept failing"));
    assert_eq!(stack.model.requests().len(), 5 + 3);

    stack.model.will_call("teleport", json!({})).will_say("I cannot.");
    assert_eq!(chat.asks("teleport").await, "I cannot.");
    assert!(stack.model.last_request().last_tool_result().contains("no such tool"));
}

#[tokio::test]
async fn a_message_sent_during_a_turn_joins_it_at_the_next_step() {
    let (stack, chat) = start("").await;
    let held = stack.model.will_hold(Answer::call("ls", json!({})));
    stack.model.will_say("Both done.");
    chat.writes("list the files");
    held.reached().await;
    chat.writes("and count them");
    assert!(chat.asks("/status").await.contains("in line: 1"));
    held.release();
    assert_eq!(chat.next_reply().await, "Both done.");
    assert!(stack.model.last_request().last_user_text().ends_with("and count them"));
    assert_eq!(stack.model.requests().len(), 2);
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
    assert_eq!(chat.asks("стоп").await, "Nothing of yours is running.");
}

#[tokio::test]
async fn delegation_has_a_fresh_context_and_a_depth_limit() {
    let (stack, chat) = start("").await;
    chat.asks("my secret is 42").await;
    stack.model.will_say("It is sunny.");
    assert_eq!(chat.asks("/delegate check the weather").await, "It is sunny.");
    assert!(!stack.model.last_request().contains("42"));
    chat.asks("thanks").await;
    assert!(stack.model.last_request().contains("It is sunny."));

    stack.model.set_brain(|request| match request.follows_tool() {
        true => Answer::say(request.last_tool_result()),
        false => Answer::call("delegate", json!({"task": "deeper"})),
    });
    assert!(chat.asks("dig").await.contains("depth of 3"));
}

#[tokio::test]
async fn the_products_own_words_are_in_the_owners_language() {
    let (stack, chat) = start("language: ru").await;
    assert!(chat.asks("/start").await.contains("Начать новую сессию"));
    assert!(chat.asks("/nonsense").await.contains("Команды /nonsense нет"));
    stack.model.will_fail(401, json!({"error": {"message": "bad key"}}));
    assert!(chat.asks("привет").await.contains("ключ не задан или отклонён"));
}
