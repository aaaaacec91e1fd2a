use llmagent_tests::{OWNER, model::Answer};
use serde_json::json;

use super::start;

const PRICED: &str = "models: {providers: {fake: {models: [{id: model, maxTokens: 200, cost: {input: 2, output: 10, cacheRead: 0.5}}]}}}";

#[tokio::test]
async fn cached_tokens_are_priced_apart_and_a_guest_sees_only_their_own_spending() {
    let (stack, owner) =
        start(format!("{PRICED}\nchannels: {{telegram: {{accounts: {{default: {{allowFrom: [{OWNER}, 7]}}}}}}}}"))
            .await;
    stack.model.will(Answer::say("done").with_cached_usage(1_000_000, 100_000, 600_000));
    owner.asks("hello").await;
    stack.restart().await;
    let usage = stack.cli_json(&["usage"]).await;
    assert_eq!(usage["today"]["tokens"], 1_100_000);
    assert!((usage["month"]["cost"].as_f64().unwrap() - (0.8 + 0.3 + 1.0)).abs() < 1e-9);
    stack.logs("cached_tokens=600000").await;

    let told = stack.telegram.user(7).asks("/usage").await;
    assert!(told.contains("0 tokens") && !told.contains("1 100 000"), "{told}");
    owner.asks("/new").await;
    stack.model.will_call("budget", json!({})).will_say("A lot.");
    owner.asks("how much?").await;
    assert!(stack.model.last_request().last_tool_result().contains("$2.1"));
}
