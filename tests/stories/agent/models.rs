use llmagent_tests::{Stack, model::Answer};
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

#[tokio::test]
async fn models_list_names_the_source_of_each_figure() {
    let own = json!({"id": "claude-opus-5-5", "contextWindow": 50000});
    let providers = json!({"anthropic": {"apiKey": "key", "models": [own]}, "deepseek": {"models": ["off"]}});
    let stack = Stack::prepare(json!({"models": {"providers": providers}})).await;
    let listed: serde_json::Value = serde_json::from_str(&stack.cli(&["models", "list", "--json"]).await.ok()).unwrap();
    let of = |id: &str| listed.as_array().unwrap().iter().find(|model| model["id"] == id);
    let claude = of("anthropic/claude-opus-5-5").unwrap();
    assert!(claude["contextWindow"] == 50000 && claude["cost"]["output"].as_f64() > Some(0.0), "{claude}");
    assert_eq!([&claude["sources"]["contextWindow"], &claude["sources"]["cost"]], ["config", "catalog"]);
    assert!(of("fake/model").is_some() && of("deepseek/off").is_none());
    assert!(stack.cli(&["models", "list", "--all"]).await.ok().contains("anthropic/claude-sonnet"));
}

#[tokio::test]
async fn a_weak_models_call_in_text_with_a_quoted_number_is_run_with_the_models_own_keys() {
    let model = json!({"id": "model", "extraBody": {"top_k": 20, "stream_options": null}});
    let stack = Stack::start(json!({"models": {"providers": {"fake": {"models": [model]}}}})).await;
    stack.write("workspace/rows.txt", "ONE\nTWO\nTHREE\n");
    let call = r#"<tool_call>{"name": "read", "arguments": {"path": "rows.txt", "limit": "2"}}</tool_call>"#;
    stack.model.will_say(call).will_say("Read.");
    assert_eq!(stack.ask("Read two rows").await.trim(), "Read.");
    let request = stack.model.last_request();
    assert!(request.last_tool_result().contains("TWO") && !request.last_tool_result().contains("THREE"));
    assert!(request.body["top_k"] == 20 && request.body.get("stream_options").is_none());
}

#[tokio::test]
async fn the_probe_sends_a_tool_as_a_turn_does() {
    let stack = Stack::prepare("").await;
    let refusing = |words: &'static str| {
        stack
            .model
            .set_brain(move |it| if it.tool_names().is_empty() { Answer::say("OK") } else { Answer::fail(400, words) });
    };
    refusing("Function calling is off for this key");
    assert!(stack.cli(&["doctor", "--probe"]).await.stdout.contains("fake/model does not answer (HTTP 400)"));
    refusing("model does not support tools");
    assert!(stack.cli(&["doctor", "--probe"]).await.stdout.contains("fake/model takes no tools"));
}
