//! Stored rows that cannot be read.

use domain::admin::ImportGrant;

use super::has;
use crate::testing::{Answer, World, minutes};

#[tokio::test(start_paused = true)]
async fn an_unreadable_grant_admits_nobody_and_the_rest_goes_on() {
    let world = World::start("").await;
    let grant = ImportGrant { address: "telegram/default:99".parse().unwrap(), agent: "main".into() };
    world.engine().admin().import_grant(grant).await.unwrap();
    assert_eq!(world.chat("telegram:99").asks("hello").await, "echo: hello");
    world.disk.damage("grant");
    world.restart().await;
    has(&world.chat("telegram:99").asks("again").await, "pairing code");
    assert_eq!(world.owner().asks("and me").await, "echo: and me");
    assert_eq!(world.disk.unreadable(), ["grant"]);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_stop_still_stops() {
    let world = World::start("").await;
    let _held = world.model.will_hold(Answer::say("too late"));
    world.owner().writes("a long task").await;
    // The stop is stored, and the process dies before the turn has heard of it.
    let stop = domain::inbound::Arrival::Message(Box::new(world.owner().message("/stop")));
    drop(world.engine().admit("telegram", stop).await);
    world.kill();
    world.disk.damage("stop");
    world.boot().await;
    world.pass(minutes(5)).await;
    assert_eq!(world.model.requests().len(), 1);
    assert_eq!(world.disk.unreadable(), ["stop"]);
    assert_eq!(world.engine().admin().load().turns, 0);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_choice_falls_back_to_the_route() {
    let world = World::start("agents: {list: [{id: main, default: true}, {id: coder}]}").await;
    world.owner().asks("/agent coder").await;
    world.disk.damage("choice");
    world.restart().await;
    has(&world.owner().asks("/agent").await, "`main`");
}
