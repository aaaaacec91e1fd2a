use futures::future::join_all;
use llmagent_tests::{OWNER, model::Answer};
use serde_json::json;

use super::start;

const PRICED: &str = "models: {providers: {fake: {models: [{id: model, maxTokens: 200, cost: {input: 2, output: 10, cacheRead: 0.5}}]}}}";

#[tokio::test]
async fn fifty_chats_at_once_stop_within_their_quota_and_another_channel_goes_on() {
    const QUOTA: u64 = 10_000;
    let guests: Vec<i64> = (1..=50).collect();
    let (stack, owner) = start(PRICED).await;
    let account = json!({"allowFrom": guests.iter().chain([&OWNER]).collect::<Vec<_>>()});
    stack
        .edit_config(
            json!({"channels": {"telegram": {"quota": {"dailyTokens": QUOTA}, "accounts": {"default": account}}}}),
        )
        .await;
    stack.model.set_brain(|request| Answer::say("answered").with_usage(request.tokens(), 200));

    let chats: Vec<_> = guests.iter().map(|&id| stack.telegram.user(id)).collect();
    let replies = join_all(chats.iter().map(|chat| chat.asks("hello"))).await;
    let spent: u64 = stack.model.requests().iter().map(|request| request.tokens() + 200).sum();
    assert!((QUOTA * 8 / 10..=QUOTA).contains(&spent), "{spent}");
    assert_eq!(replies.iter().filter(|reply| *reply == "answered").count(), stack.model.requests().len());
    assert!(replies.iter().all(|reply| reply == "answered" || reply.contains("It resets on")));
    assert_eq!(stack.ask("hello").await, "answered");

    assert!(owner.next_reply().await.contains("dailyTokens of channel:telegram is running out"));
    stack.restart().await;
    assert!(chats[0].asks("and now?").await.contains("quota is spent"));
    assert!(owner.asks("/usage").await.contains("10 000"));
    assert_eq!(owner.texts().iter().filter(|text| text.contains("running out")).count(), 1);
}

#[tokio::test]
async fn cached_tokens_are_priced_apart_and_a_guest_sees_only_their_own_spending() {
    let (stack, owner) =
        start(format!("{PRICED}\nchannels: {{telegram: {{accounts: {{default: {{allowFrom: [{OWNER}, 7]}}}}}}}}"))
            .await;
    stack.model.will(Answer::say("done").with_cached_usage(1_000_000, 100_000, 600_000));
    owner.asks("hello").await;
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

#[tokio::test]
async fn a_delegate_spends_from_the_binding_and_the_agent_that_caused_it() {
    let (stack, owner) = start(format!(
        "{PRICED}
agents: {{list: [{{id: main, default: true}}, {{id: coder}}]}}
tools: {{agentToAgent: {{enabled: true}}}}
bindings: [{{agentId: main, match: {{channel: telegram}}, quota: {{monthlyCost: 1}}}}]"
    ))
    .await;
    stack.model.will(Answer::say("Done.").with_usage(500_000, 0));
    owner.writes("/delegate coder work hard");
    owner.sees("Done.").await;
    owner.writes("more");
    owner.sees("monthlyCost of binding:telegram)").await;
    let accounts = stack.cli_json(&["usage"]).await["accounts"].clone();
    for agent in ["agent:main", "agent:coder"] {
        assert!(
            accounts.as_array().unwrap().iter().any(|it| it["account"] == agent && it["today"]["tokens"] == 500_000)
        );
    }
}
