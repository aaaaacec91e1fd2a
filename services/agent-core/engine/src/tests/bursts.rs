use std::time::Duration;

use chrono::TimeDelta;
use domain::inbound::{Inbound, Quote};

use super::has;
use crate::{
    ports::Clock,
    testing::{Answer, Chat, World, minutes},
};

const GROUP: &str = "channels: {telegram: {groups: {'-100': {}}}}";

fn forward(chat: &Chat<'_>, text: &str) -> Inbound {
    Inbound { forwards: vec![Quote { text: text.into(), ..Quote::default() }], ..chat.message("") }
}

fn aside(message: Inbound) -> Inbound {
    Inbound { mentioned: false, ..message }
}

/// The chat has had one answer, from a request with all these words.
async fn one_answer_to(world: &World, chat: &Chat<'_>, words: &[&str]) {
    world.pass(minutes(1)).await;
    assert_eq!(chat.texts().len(), 1, "{:?}", chat.texts());
    assert!(words.iter().all(|word| world.model.last_request().contains(word)));
}

#[tokio::test(start_paused = true)]
async fn an_album_is_one_request_though_its_photos_come_one_by_one() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    for _ in 0..3 {
        world.owner().sends(Inbound { album: Some("1".into()), ..world.owner().photo("") }).await;
        world.pass(Duration::from_millis(800)).await;
    }
    world.owner().next_reply().await;
    assert_eq!((world.model.requests().len(), world.model.last_request().pictures()), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn forwards_and_their_comment_are_one_request_also_across_a_crash() {
    let world = World::start("").await;
    let owner = world.owner();
    owner.sends(forward(&owner, "FIRST")).await;
    owner.sends(forward(&owner, "SECOND")).await;
    world.crash().await;
    owner.writes("COMMENT").await;
    one_answer_to(&world, &owner, &["FIRST", "SECOND", "COMMENT"]).await;
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_comment_waits_for_nothing_and_is_asked_again_with_the_forward_that_follows_it() {
    let world = World::start("").await;
    let owner = world.owner();
    world.model.will(Answer::say("Translate what?").taking(Duration::from_secs(2)));
    owner.writes("translate").await;
    assert_eq!(world.model.requests().len(), 1);
    world.pass(Duration::from_millis(300)).await;
    owner.sends(forward(&owner, "BONJOUR")).await;
    one_answer_to(&world, &owner, &["translate", "BONJOUR"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_split_paste_is_one_request() {
    let world = World::start("").await;
    world.owner().writes(&"слово ".repeat(680)).await;
    world.pass(Duration::from_millis(500)).await;
    world.owner().writes("TAIL").await;
    one_answer_to(&world, &world.owner(), &["слово", "TAIL"]).await;
}

#[tokio::test(start_paused = true)]
async fn what_an_outage_held_up_is_told_apart_by_its_dates() {
    let world = World::start("").await;
    let owner = world.owner();
    let ago = |hours| Some(world.clock.now() - TimeDelta::hours(hours));
    owner.sends(Inbound { written: ago(5), ..forward(&owner, "NEWS") }).await;
    owner.sends(Inbound { written: ago(2), ..owner.message("remind me in ten minutes") }).await;
    world.pass(minutes(1)).await;
    assert_eq!(owner.texts().len(), 2);
    has(world.model.last_request().last_text(), "They wrote it on Wed 2027-03-10 10:00 UTC");
}

#[tokio::test(start_paused = true)]
async fn in_a_group_a_mention_anywhere_in_an_album_brings_all_of_it_and_nobody_elses() {
    let world = World::start(GROUP).await;
    world.edit_config("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}");
    let [owner, guest] = ["1001", "7"].map(|id| world.chat("telegram:-100").member(id));
    let piece = |caption| Inbound { album: Some("1".into()), ..owner.photo(caption) };
    owner.sends(aside(piece(""))).await;
    guest.sends(aside(forward(&guest, "GOSSIP"))).await;
    world.crash().await;
    owner.sends(piece("compare")).await;
    owner.sends(aside(piece(""))).await;
    one_answer_to(&world, &owner, &["compare"]).await;
    let request = world.model.last_request();
    assert!(request.pictures() == 3 && !request.contains("GOSSIP"));
}

#[tokio::test(start_paused = true)]
async fn a_mention_comes_with_the_last_lines_of_admitted_members_once() {
    let world = World::start("channels: {telegram: {historyLimit: 2, groups: {'-100': {}}}}").await;
    let member = |id| world.chat("telegram:-100").member(id);
    for (id, text) in [("7", "OLDEST"), ("8", "PIER"), ("99", "STRANGER"), ("7", "NOON")] {
        member(id).sends(aside(member(id).message(text))).await;
    }
    world.restart().await;
    assert!(world.model.requests().is_empty());
    member("1001").asks("how do I get there?").await;
    let told = world.model.last_request().last_text().to_owned();
    assert_eq!(["OLDEST", "PIER", "STRANGER", "NOON"].map(|word| told.contains(word)), [false, true, false, true]);
    member("1001").asks("and back?").await;
    assert!(!world.model.last_request().last_text().contains("NOON"));
}

#[tokio::test(start_paused = true)]
async fn in_any_group_a_command_of_another_bot_is_left_alone() {
    for rules in ["{}", "{requireMention: false}"] {
        let world = World::start(&format!("channels: {{telegram: {{groups: {{'-100': {rules}}}}}}}")).await;
        let owner = world.chat("telegram:-100").member("1001");
        for text in ["/weather Berlin", "/status@other_bot", "/whoami"] {
            owner.sends(aside(owner.message(text))).await;
        }
        assert!(owner.texts().len() == 1 && world.model.requests().is_empty(), "{:?}", owner.texts());
        has(&owner.texts()[0], "telegram:1001");
    }
}

#[tokio::test(start_paused = true)]
async fn a_binding_on_the_first_topic_takes_what_names_no_topic() {
    let world = World::start(GROUP).await;
    world.edit_config(
        "{agents: {list: [{id: main}, {id: lobby}]},
          bindings: [{agentId: lobby, match: {channel: telegram, peer: {kind: group, id: '-100:topic:1'}}}]}",
    );
    let owner = world.chat("telegram:-100").member("1001");
    has(&owner.asks("/whoami").await, "lobby");
    owner.sends(Inbound { topic: Some("5".into()), ..owner.message("/whoami") }).await;
    has(&world.messengers.delivered().pop().unwrap().text, "main");
}

#[tokio::test(start_paused = true)]
async fn a_crash_while_a_burst_is_read_leaves_it_one_request() {
    let world = World::start("agents: {defaults: {imageModel: fake/eye}}").await;
    world.model.will_say("A cat.").will(Answer::say("never").taking(minutes(9))).will_say("A dog.");
    for _ in 0..2 {
        world.owner().sends(Inbound { album: Some("1".into()), ..world.owner().photo("") }).await;
    }
    world.pass(minutes(1)).await;
    world.crash().await;
    one_answer_to(&world, &world.owner(), &["A cat.", "A dog."]).await;
}
