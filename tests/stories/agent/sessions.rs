use llmagent_tests::model::{Answer, ModelRequest};

use super::start;

fn summarises(request: &ModelRequest) -> bool {
    request.system().starts_with("Summarise")
}

fn brain(request: &ModelRequest) -> Answer {
    Answer::say(if summarises(request) { "THE GIST" } else { "ok" })
}

#[tokio::test]
async fn a_long_conversation_is_compacted_before_the_window_fills_and_nothing_is_deleted() {
    let (stack, chat) = start("models: {providers: {fake: {models: [{id: model, contextWindow: 8000}]}}}").await;
    stack.model.set_brain(brain).set_context_window(8000);
    for number in 0..20 {
        assert_eq!(chat.asks(&format!("part{number}. {}", "слово ".repeat(200))).await, "ok");
    }
    let requests = stack.model.requests();
    assert!(requests.iter().all(|request| request.tokens() <= 8000));
    assert!(requests.iter().filter(|request| summarises(request)).nth(1).unwrap().contains("THE GIST"));
    let last = stack.model.last_request();
    assert!(last.contains("THE GIST") && last.contains("part19.") && !last.contains("part0."));
    let shown = stack.cli(&["sessions", "export"]).await.ok();
    assert!(shown.contains("part0.") && shown.contains("THE GIST"));
}

#[tokio::test]
async fn a_providers_overflow_error_compacts_and_the_turn_goes_on() {
    let (stack, chat) = start("").await;
    stack.model.set_brain(brain).set_context_window(5000);
    for number in 0..10 {
        assert_eq!(chat.asks(&format!("part{number}. {}", "word ".repeat(500))).await, "ok");
    }
    assert!(stack.model.last_request().contains("THE GIST"));
}

#[tokio::test]
async fn sessions_are_begun_named_and_returned_to() {
    let (stack, chat) = start("").await;
    chat.asks("about CATS").await;
    chat.asks("/new").await;
    chat.asks("about DOGS").await;
    assert!(!stack.model.last_request().contains("CATS"));
    chat.asks("/session use Отпуск").await;
    chat.asks("about the SEA").await;
    assert!(chat.asks("/session list").await.contains("отпуск"));
    assert!(chat.asks("/session use ../x").await.contains("1 to 64"));
    assert_eq!(stack.cli_json(&["sessions", "list"]).await.as_array().unwrap().len(), 3);

    stack.cli(&["ask", "--session", "main", "more"]).await.ok();
    assert!(stack.model.last_request().contains("CATS"));
    stack.ask("more").await;
    assert!(stack.model.last_request().contains("SEA"));
}
