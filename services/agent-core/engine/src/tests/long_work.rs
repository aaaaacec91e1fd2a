use std::{collections::BTreeSet, time::Duration};

use domain::chat::Fault;
use serde_json::json;

use super::has;
use crate::testing::{Answer, Request, World};

const SMALL: &str = "{agents: {defaults: {maxSteps: 300}},
    models: {providers: {fake: {models: [{id: model, contextWindow: 16000}, {id: other, contextWindow: 16000}]}}}}";

fn facts(request: &Request) -> BTreeSet<&str> {
    let words = request.prompt.messages.iter().flat_map(|message| message.text().split_whitespace());
    words.filter(|word| word.starts_with("FACT")).collect()
}

/// It knows only what a request holds, reads the first page whose fact it lacks, and then tells all.
fn collector(pages: usize) -> impl Fn(&Request) -> Answer {
    move |request| {
        let known = facts(request);
        let next = (0..pages).find(|page| !known.contains(format!("FACT{page}").as_str()));
        match next.filter(|_| !request.prompt.tools.is_empty()) {
            Some(page) => Answer::call("read", json!({"path": format!("{page}.txt")})).taking(Duration::from_secs(1)),
            None => Answer::say(Vec::from_iter(known).join(" ")),
        }
    }
}

async fn with_pages(pages: usize) -> World {
    let world = World::start(SMALL).await;
    for page in 0..pages {
        let text = format!("{} FACT{page} {}", "слово ".repeat(page * 7 % 400), "слово ".repeat(300));
        world.tools.write(&format!("workspace/{page}.txt"), &text);
    }
    world.model.set_window(16_000).set_brain(collector(pages));
    world
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_200_steps_on_a_small_window_ends_knowing_what_each_found_even_after_a_crash() {
    let world = with_pages(200).await;
    world.owner().writes("Собери ВСЕ факты").await;
    world.pass(Duration::from_secs(100)).await;
    world.crash().await;
    world.pass(Duration::from_secs(200)).await;
    assert_eq!(world.owner().next_reply().await.split(' ').count(), 200);
    assert_eq!(world.tools.begun().len(), 200, "no page is read twice");
    let requests = world.model.requests();
    assert!(requests.iter().all(|request| request.tokens() <= 16_000 && request.contains("Собери ВСЕ факты")));
    assert!(requests.len() < 260, "{} requests", requests.len());
}

#[tokio::test(start_paused = true)]
async fn a_summary_is_tried_again_and_then_left_to_the_fallback() {
    let world = with_pages(30).await;
    world.edit_config("agents: {defaults: {model: {primary: fake/model, fallbacks: [fake/other]}}}");
    let collect = collector(30);
    world.model.set_brain(move |request| match request.prompt.tools.is_empty() && request.model == "model" {
        true => Answer::fail(Fault::Unavailable),
        false => collect(request),
    });
    world.owner().writes("collect").await;
    world.owner().sees("FACT0 FACT1 FACT10").await;
    assert_eq!(world.tools.begun().len(), 30);

    let world = World::start("").await;
    world.owner().asks("remember MILK").await;
    world.model.will_fail(Fault::RateLimited).will_fail(Fault::Unavailable).will_say("MILK");
    has(&world.owner().asks("/compact").await, "Compacted");
}

#[tokio::test(start_paused = true)]
async fn a_person_is_told_once_that_their_message_was_cut() {
    let world = World::start(SMALL).await;
    world.model.will_call("ls", json!({}));
    world.model.set_brain(|_| Answer::say("ok"));
    world.owner().writes(&"слово ".repeat(5000)).await;
    world.owner().sees("without its middle").await;
    world.owner().sees("ok").await;
    world.owner().asks("and a short one").await;
    assert_eq!(world.owner().texts().iter().filter(|text| text.contains("its middle")).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn reads_of_one_reply_run_together_in_their_order_and_overtake_no_write() {
    let world = World::start("").await;
    let fetch = |seconds| json!({"command": "slowly", "seconds": seconds});
    let reads = Answer::call("web_fetch", fetch(30)).and_call("web_fetch", fetch(10)).and_call("web_fetch", fetch(20));
    let note = json!({"path": "note", "content": "WRITTEN"});
    world.model.will(reads.and_call("write", note.clone()).and_call("read", note)).will_say("ok");
    world.owner().asks("go").await;
    let [first, second] = &world.model.requests()[..] else { panic!() };
    assert_eq!(second.tool_results(), ["30", "10", "20", "done", "WRITTEN"]);
    assert_eq!((second.at - first.at).as_secs(), 30);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_needs_an_owners_yes_still_waits_for_it() {
    let world = World::start("tools: {ask: [web_fetch]}").await;
    world.model.will(Answer::call("ls", json!({})).and_call("web_fetch", json!({})).and_call("web_fetch", json!({})));
    world.owner().asks("go").await;
    assert_eq!(world.tools.begun(), ["ls"]);
}

#[tokio::test(start_paused = true)]
async fn a_summary_that_is_cut_off_replaces_nothing() {
    let world = World::start("").await;
    world.owner().asks("remember MILK").await;
    world.model.will(Answer::say("The person asked to").cut_short());
    has(&world.owner().asks("/compact").await, "nothing has changed");
}
