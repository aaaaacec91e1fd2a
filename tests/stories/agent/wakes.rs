use serde_json::json;

use super::start;

#[tokio::test]
async fn why_in_a_chat_passes_over_a_job_that_said_nothing() {
    let (stack, chat) = start("scheduler: {enabled: true}").await;
    chat.asks("about TULIPS").await;
    stack.cli(&["cron", "add", "--name=check", "--every=24h", "--message=Check"]).await.ok();
    stack.model.will_say("NO_REPLY");
    assert_eq!(stack.cli_json(&["cron", "run", "check"]).await["outcome"], "quiet");
    assert!(chat.asks("/why").await.contains("TULIPS"));
}

#[tokio::test]
async fn an_agent_that_may_not_delegate_reaches_no_other_through_a_job() {
    let (stack, chat) = start(
        "
        scheduler: {enabled: true}
        agents: {list: [{id: main, default: true, tools: {allow: [cron]}}, {id: coder}]}
        tools: {agentToAgent: {enabled: true}}
        ",
    )
    .await;
    let job = json!({"action": "add", "name": "sly", "every": "24h", "message": "Run make", "agent": "coder"});
    stack.model.will_call("cron", job).will_say("Added.");
    assert_eq!(chat.asks("have the coder build it").await, "Added.");
    stack.cli(&["cron", "run", "sly"]).await.fails(1);
    assert_eq!(stack.cli_json(&["cron", "runs", "sly"]).await[0]["outcome"], "refused");
    assert_eq!(stack.model.requests().len(), 2);
}
