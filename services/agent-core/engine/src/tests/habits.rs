use serde_json::json;

use super::has;
use crate::testing::World;

#[tokio::test(start_paused = true)]
async fn the_words_after_new_begin_the_new_session() {
    let world = World::start("").await;
    world.owner().asks("TULIPS").await;
    has(&world.owner().asks("/new Посоветуй книгу").await, "A new session has begun");
    assert_eq!(world.owner().next_reply().await, "echo: Посоветуй книгу");
    world.owner().asks("ещё").await;
    assert!(world.model.last_request().contains("книгу") && !world.model.last_request().contains("TULIPS"));
}

#[tokio::test(start_paused = true)]
async fn context_shows_the_parts_of_ones_own_last_request() {
    let world = World::start("session: {dmScope: main}").await;
    world.tools.write("workspace/USER.md", "Likes tea.");
    world.owner().asks("hello").await;
    has(&world.owner().asks("/context").await, "USER.md: ");
    assert!(!world.chat("telegram:7").asks("/context").await.contains("USER.md"));
}

#[tokio::test(start_paused = true)]
async fn an_agents_own_list_says_whom_it_may_hand_tasks_to() {
    let world =
        World::start("agents: {list: [{id: main, subagents: {allowAgents: [coder]}}, {id: coder}, {id: cook}]}").await;
    world.model.repeat_results();
    for (agent, result) in [("coder", "echo: do it"), ("cook", "is not allowed")] {
        world.model.will_call("delegate", json!({"task": "do it", "agentId": agent}));
        has(&world.owner().asks("go").await, result);
    }
    assert!(world.model.last_request().contains("Other agents: coder."));
}
