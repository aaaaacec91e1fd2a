use llmagent_tests::model::Answer;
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

#[tokio::test]
async fn reasoning_goes_back_to_the_model_in_a_job_and_in_its_delegate() {
    let (stack, chat) = start("scheduler: {enabled: true}").await;
    stack.model.will(Answer::call("delegate", json!({"task": "look"})).with_reasoning("OUTER"));
    stack.model.will(Answer::call("ls", json!({})).with_reasoning("INNER")).will_say("Seen.").will_say("Done.");
    stack.cli(&["cron", "add", "--name=look", "--every=24h", "--message=Look"]).await.ok();
    stack.cli(&["cron", "run", "look"]).await.ok();
    assert_eq!(chat.next_reply().await, "Done.");
    let requests = stack.model.requests();
    assert!(requests[2].contains("INNER") && requests[3].contains("OUTER"));
}
