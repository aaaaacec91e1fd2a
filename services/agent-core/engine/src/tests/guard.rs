//! When the guard asks, and what it remembers.

use domain::{
    chat::{Call, Message, Reply},
    session::{About, Body, Entry},
};
use serde_json::json;

use super::has;
use crate::{
    history::complete_origins,
    testing::{Answer, World},
};

/// Has read a page.
async fn exposed() -> World {
    let world = World::start("").await;
    let page = |host: &str| json!({"url": format!("https://{host}/a?b=1")});
    // Neither call of one reply can have been shaped by the other's result.
    world.model.will(Answer::call("web_fetch", page("one.example")).and_call("web_fetch", page("two.example")));
    world.model.will_say("Read.");
    assert_eq!(world.owner().asks("Look it up.").await, "Read.");
    world.model.repeat_results();
    world
}

#[tokio::test(start_paused = true)]
async fn a_question_outlasts_a_crash_and_a_failed_always_still_covers_the_conversation() {
    let world = exposed().await;
    world.model.will_call("web_fetch", json!({"url": "https://shop.example/?q=1"}));
    world.owner().writes("Go on.").await;
    let question = world.owner().sees("After reading: the page two.example, the page one.example").await;
    world.crash().await;
    assert_eq!(world.tools.begun().len(), 2);
    world.owner().presses(&question, "Always").await;
    world.owner().sees("result: done").await;
    assert!(world.owner().texts().iter().any(|text| text.contains("could not be added")));
    world.model.will_call("web_fetch", json!({"url": "https://shop.example/?q=2"})).will_say("Again.");
    world.owner().writes("And again.").await;
    world.owner().sees("Again.").await;
    assert_eq!(world.tools.begun().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_no_is_not_asked_again_and_three_end_the_questions() {
    let world = exposed().await;
    for (number, host) in ["a", "a", "b", "c", "d"].iter().enumerate() {
        world.model.will_call("ls", json!({"path": number.to_string()}));
        world.model.will_call("web_fetch", json!({"url": format!("https://{host}.example/?n={number}")}));
    }
    world.owner().writes("Go on.").await;
    for host in ["a", "b", "c"] {
        let question = world.owner().sees(&format!("on {host}.example")).await;
        world.owner().presses(&question, "Deny").await;
    }
    has(&world.owner().sees("result:").await.text, "has said no");
    assert_eq!(world.owner().texts().iter().filter(|text| text.contains("After reading")).count(), 3);
    assert_eq!(world.tools.begun().iter().filter(|name| *name == "web_fetch").count(), 2);
}

#[test]
fn an_entry_of_the_released_format_gets_its_origin_from_its_tool() {
    let entry = |message| Entry {
        seq: 0,
        at: Default::default(),
        turn: String::new(),
        body: Body::Message { message, about: About::default() },
    };
    for (tool, is_outside) in [("web_fetch", true), ("mcp_a_b", true), ("read", true), ("write", false)] {
        let calls = vec![Call { id: "1".into(), name: tool.into(), ..Call::default() }];
        let result = Message::Tool { call_id: "1".into(), text: "x".into(), images: Vec::new(), failed: false };
        let mut log = [Message::user("Go"), Message::Assistant(Reply { calls, ..Reply::default() }), result].map(entry);
        complete_origins(&mut log);
        assert_eq!(log.map(|entry| !entry.origin().unwrap().is_empty()), [false, false, is_outside], "{tool}");
    }
}
