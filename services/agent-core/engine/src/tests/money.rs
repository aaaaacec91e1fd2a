use std::time::Duration;

use serde_json::json;

use super::has;
use crate::testing::{Answer, World};

async fn priced(config: &str) -> World {
    let price = "models: {providers: {fake: {models: [{id: model, maxTokens: 200, cost: {input: 2, output: 10}}]}}}";
    let world = World::start(price).await;
    world.edit_config(config);
    world
}

fn used(world: &World) -> f64 {
    world.engine().admin().quotas()[0].used
}

#[tokio::test(start_paused = true)]
async fn fifty_chats_at_once_stop_within_their_quota_and_another_channel_goes_on() {
    let world = priced("channels: {telegram: {quota: {dailyTokens: 10000}, dmPolicy: open}}").await;
    let slowly = Duration::from_secs(1);
    world.model.set_brain(move |request| Answer::say("answered").with_usage(request.tokens(), 200).taking(slowly));
    let chats: Vec<_> = (1..=50).map(|id| world.chat(&format!("telegram:{id}"))).collect();
    let replies = futures::future::join_all(chats.iter().map(|chat| chat.asks("hello"))).await;

    let spent: u64 = world.model.requests().iter().map(|request| request.tokens() + 200).sum();
    assert!((8_000..=10_000).contains(&spent), "{spent}");
    assert_eq!(replies.iter().filter(|reply| *reply == "answered").count(), world.model.requests().len());
    assert!(replies.iter().all(|reply| reply == "answered" || reply.contains("It resets on")));
    assert_eq!(world.chat("vk:2002").asks("hello").await, "answered");

    world.restart().await;
    has(&chats[0].asks("and now?").await, "quota is spent");
    let warnings = world.messengers.delivered().into_iter().filter(|message| message.text.contains("running out"));
    assert_eq!(warnings.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_daily_quota_resets_at_midnight_in_the_owners_zone() {
    let world = priced("{timezone: Asia/Tokyo, agents: {defaults: {quota: {dailyTokens: 5000}}}}").await;
    let guest = world.chat("telegram:7");
    world.model.will(Answer::say("Dear.").with_usage(5000, 0));
    guest.asks("at 21:00").await;
    world.pass(Duration::from_secs(3 * 3600 - 60)).await;
    has(&guest.asks("at 23:59").await, "resets on 2027-03-11 at 00:00, Asia/Tokyo");
    world.pass(Duration::from_secs(120)).await;
    assert_eq!(guest.asks("at 00:01").await, "echo: at 00:01");
}

#[tokio::test(start_paused = true)]
async fn a_monthly_quota_holds_from_day_to_day() {
    let world = priced("agents: {defaults: {quota: {monthlyCost: 1}}}").await;
    let guest = world.chat("telegram:7");
    world.model.will(Answer::say("Dear.").with_usage(500_000, 0));
    guest.asks("on the 10th").await;
    world.clock.skip_days(21);
    world.restart().await;
    has(&guest.asks("on the 31st").await, "quota is spent");
    world.clock.skip_days(1);
    assert_eq!(guest.asks("on the 1st").await, "echo: on the 1st");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_stopped_or_killed_still_costs_its_input() {
    let world = priced("agents: {defaults: {quota: {dailyTokens: 100000}}}").await;
    let _held = [world.model.will_hold(Answer::say("stopped")), world.model.will_hold(Answer::say("killed"))];
    world.owner().writes("think").await;
    world.owner().asks("/stop").await;
    let after_the_stop = used(&world);
    assert!(after_the_stop >= world.model.last_request().tokens() as f64);

    world.owner().writes("think again").await;
    let _resumed = world.model.will_hold(Answer::say("resumed"));
    world.crash().await;
    assert!(used(&world) >= after_the_stop + world.model.last_request().tokens() as f64);
}

#[tokio::test(start_paused = true)]
async fn a_reply_gets_only_the_room_that_its_quota_has_left() {
    let world = World::start("agents: {defaults: {quota: {dailyTokens: 3000}}}").await;
    world.chat("telegram:7").asks("hello").await;
    let request = world.model.last_request();
    assert!(request.prompt.max_tokens.is_some_and(|most| most + request.tokens() <= 3000));
}

#[tokio::test(start_paused = true)]
async fn a_guest_sees_only_their_own_spending_and_the_owners_model_all_of_it() {
    let world = priced("").await;
    world.model.repeat_results().will(Answer::say("done").with_usage(1_000_000, 100_000));
    world.owner().asks("hello").await;
    let told = world.chat("telegram:7").asks("/usage").await;
    assert!(told.contains("0 tokens") && !told.contains("1 100 000"), "{told}");
    world.owner().asks("/new").await;
    world.model.will(Answer::call("budget", json!({})).with_usage(0, 0));
    has(&world.owner().asks("how much?").await, "$3.00");
}

#[tokio::test(start_paused = true)]
async fn a_delegate_spends_from_the_binding_and_the_agent_that_caused_it() {
    let world = priced(
        "
        agents: {list: [{id: main, default: true}, {id: coder}]}
        tools: {agentToAgent: {enabled: true}}
        bindings: [{agentId: main, match: {channel: telegram}, quota: {monthlyCost: 1}}]
        ",
    )
    .await;
    let owner = world.owner();
    world.model.will(Answer::say("Done.").with_usage(500_000, 0));
    owner.writes("/delegate coder work hard").await;
    owner.sees("Done.").await;
    has(&owner.asks("more").await, "monthlyCost of `binding:telegram`");
    let usage = owner.asks("/usage").await;
    has(&usage, "main: 500 000 tokens");
    has(&usage, "coder: 500 000 tokens");
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_breaks_off_or_is_stopped_is_counted() {
    let world = priced("agents: {defaults: {quota: {dailyTokens: 1000000}}}").await;
    world.model.will(Answer::say("word ".repeat(7000)).breaking_off()).will(Answer::say("ok").with_usage(0, 0));
    world.owner().asks("hello").await;
    let broken = used(&world);
    assert!((10_000.0..12_000.0).contains(&broken), "{broken}");

    world.edit_config("models: {providers: {fake: {models: [{id: model}]}}}");
    world.model.will(Answer::say("").thinking_for(Duration::from_secs(600)));
    world.owner().writes("think hard").await;
    world.pass(Duration::from_secs(50)).await;
    world.owner().asks("/stop").await;
    world.restart().await;
    assert!((4000.0..6000.0).contains(&(used(&world) - broken)), "{}", used(&world));
}

#[tokio::test(start_paused = true)]
async fn under_a_cost_quota_a_hosted_model_needs_a_price_and_a_local_one_is_free() {
    let world = World::start("channels: {telegram: {quota: {dailyCost: 1}}}").await;
    has(&world.owner().asks("hello").await, r#"{id: "model", cost: {input: PRICE, output: PRICE}}"#);
    assert!(world.model.requests().is_empty());
    assert_eq!(world.chat("vk:2002").asks("no quota here").await, "echo: no quota here");

    world.edit_config("agents: {defaults: {model: {primary: fake/model, fallbacks: [ollama/tiny]}}}");
    world.chat("telegram:7").writes("hello").await;
    world.chat("telegram:7").sees("echo: hello").await;
    assert_eq!((world.model.last_request().model.as_str(), used(&world)), ("tiny", 0.0));
}
