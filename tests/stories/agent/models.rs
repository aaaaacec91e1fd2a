use llmagent_tests::model::Answer;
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
