use llmagent_tests::{eventually, model::Answer};
use serde_json::json;

use super::start;

#[tokio::test]
async fn a_passing_fault_is_retried_and_a_lasting_one_is_explained() {
    let (stack, chat) = start("").await;
    let error = |message| json!({"error": {"message": message}});
    stack.model.will_fail(503, error("overloaded")).will(Answer::say("half").breaking_off()).will_say("Whole.");
    assert_eq!(chat.asks("hello").await, "Whole.");

    stack.model.will_fail(401, error("Incorrect API key: test-key"));
    let told = chat.asks("again").await;
    assert!(told.contains("key is missing or refused") && !told.contains("test-key"), "{told}");
    stack.model.will_say("");
    assert!(chat.asks("once more").await.contains("empty answer"));
    assert!(chat.asks("and now?").await.ends_with("and now?"));
}

#[tokio::test]
async fn a_fallback_announces_itself_repeats_no_tool_and_gives_way_again() {
    let (stack, chat) = start("agents: {defaults: {model: {primary: fake/model, fallbacks: [fake/spare]}}}").await;
    stack.model.will_call("write", json!({"path": "a", "content": "a"}));
    stack.model.will(Answer::fail(429, json!({"error": {"message": "slow down"}})).retry_after(1)).will_say("Written.");
    assert!(chat.asks("write a").await.contains("fallback fake/spare"));
    assert_eq!(chat.next_reply().await, "Written.");
    let request = stack.model.last_request();
    assert_eq!((request.model(), request.tool_results().len()), ("spare", 1));

    eventually("the primary is back", async || chat.asks("hello").await == "fake/model is back.").await;
    assert_eq!(stack.model.last_request().model(), "model");
}

#[tokio::test]
async fn the_model_changes_in_mid_conversation_across_providers_and_restarts() {
    let (stack, chat) = start("").await;
    let claude = json!({"baseUrl": stack.model.url(), "apiKey": "shared-key", "api": "anthropic-messages",
        "models": [{"id": "opus", "alias": "smart"}]});
    stack.write(
        "agents/main/agent/auth-profiles.json",
        json!({"version": 1, "profiles": {"claude:own": {"type": "api_key", "provider": "claude", "key": "own-key"}}})
            .to_string(),
    );
    stack.edit_config(json!({"models": {"providers": {"claude": claude}}})).await;
    stack.model.will(Answer::call("ls", json!({})).with_reasoning("PONDERING")).will_say("Listed.");
    chat.asks("list").await;
    stack.restart().await;
    chat.asks("go on").await;
    assert!(stack.model.last_request().contains("PONDERING"));

    assert!(chat.asks("/model nonsense").await.contains("claude/opus (smart)"));
    assert!(chat.asks("/model smart").await.contains("claude/opus"));
    stack.restart().await;
    chat.asks("and now?").await;
    let request = stack.model.last_request();
    assert!(request.anthropic && request.contains("Listed.") && !request.contains("PONDERING"));
    assert_eq!((request.model(), request.key()), ("opus", Some("own-key")));
}

#[tokio::test]
async fn a_window_too_small_for_the_instructions_is_named_as_the_cause() {
    let (stack, chat) = start("models: {providers: {fake: {models: [{id: model, contextWindow: 1024}]}}}").await;
    assert!(chat.asks("hello").await.contains("contextWindow"));
    assert!(stack.model.requests().is_empty());
}

#[tokio::test]
async fn a_picture_that_the_server_refuses_does_not_harm_the_session() {
    let (stack, chat) = start("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    stack.model.set_brain(|request| match request.images().is_empty() {
        true => Answer::say("Words only."),
        false => Answer::fail(400, json!({"error": {"message": "this model takes no pictures"}})),
    });
    chat.sends_files("look", [super::photo()]);
    assert_eq!(chat.next_reply().await, "Words only.");
    assert!(stack.model.last_request().contains("A picture is not shown here"));
    assert_eq!(chat.asks("never mind").await, "Words only.");
}
