use std::time::Duration;

use domain::{
    admin::{ImportGrant, RevokePairing},
    event::{WakeFailure, WakeOutcome},
    inbound::{Arrival, Wake, WakeKind},
    tool::Scope,
};
use serde_json::json;

use super::{has, wake_ends, wakes::made_by};
use crate::testing::{Answer, World, minutes};

const STOPPED: (WakeOutcome, Option<WakeFailure>) = (WakeOutcome::Failed, Some(WakeFailure::Stopped));

fn run_of(job: &str) -> Wake {
    Wake { name: job.into(), job: Some(job.into()), text: job.into(), ..Wake::default() }
}

fn stop_of(job: &str) -> Wake {
    Wake { kind: WakeKind::Stop, ..run_of(job) }
}

async fn slow_world(config: &str) -> World {
    let world = World::start(config).await;
    world.model.set_brain(|_| Answer::say("slow").taking(minutes(1)));
    world
}

#[tokio::test(start_paused = true)]
async fn stop_cuts_off_an_answer_that_is_being_sent_and_spares_a_reminder() {
    let world = World::start("").await;
    let owner = world.owner();
    world.messengers.take_for("echo: long", minutes(2));
    owner.writes("long").await;
    world.wake("scheduler", Wake { kind: WakeKind::Reminder, ..run_of("pills") }).await;
    owner.writes("/stop").await;
    assert_eq!(owner.texts(), ["⏰ pills", "Stopped."]);
    assert!(world.messengers.delivered().iter().any(|delivery| delivery.stops.is_some()));
    world.crash().await;
    world.pass(minutes(5)).await;
    assert_eq!(owner.texts().len(), 2);
    assert!(world.engine().admin().status().await.unwrap().data.undelivered.is_empty());
}

#[tokio::test(start_paused = true)]
async fn stop_finds_an_answer_that_is_not_on_disk_yet() {
    let world = World::start("").await;
    world.disk.fill_up();
    world.owner().writes("hello").await;
    world.owner().writes("/stop").await;
    world.disk.make_room();
    world.pass(minutes(1)).await;
    assert_eq!(world.owner().texts(), ["Stopped."]);
}

#[tokio::test(start_paused = true)]
async fn stop_spares_what_an_earlier_turn_sent_to_somebody_else() {
    let world = World::start("").await;
    world.messengers.go_down("telegram/default:7");
    world.model.will_call("message", json!({"target": "telegram:7", "message": "Wanted"})).will_say("Queued.");
    world.owner().asks("tell them").await;
    assert_eq!(world.owner().asks("/stop").await, "Nothing of yours is running.");
    world.messengers.come_back("telegram/default:7");
    assert_eq!(world.chat("telegram:7").next_reply().await, "Wanted");
}

#[tokio::test(start_paused = true)]
async fn stop_reaches_the_jobs_that_answer_into_its_chat_if_they_are_the_senders_to_stop() {
    let world = slow_world("").await;
    world.wake("scheduler", run_of("mine")).await;
    world.wake("scheduler", Wake { to: Some("telegram:7".into()), ..run_of("for the guest") }).await;
    assert_eq!(world.chat("telegram:7").asks("/stop").await, "Nothing of yours is running.");
    assert_eq!(world.owner().asks("/stop").await, "Stopped.");
    world.pass(minutes(2)).await;
    assert_eq!(wake_ends(&world), [STOPPED, (WakeOutcome::Sent, None)]);
    assert_eq!(world.owner().texts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_removed_job_loses_its_turn_and_its_unsent_messages_and_no_other_does() {
    let world = slow_world("delivery: {failoverAfter: 1h}").await;
    world.messengers.go_down("telegram");
    world.wake("scheduler", Wake { kind: WakeKind::Reminder, ..run_of("gone") }).await;
    world.model.will_call("delegate", json!({"task": "think"}));
    world.wake("scheduler", run_of("gone")).await;
    world.wake("scheduler", run_of("kept")).await;
    world.wake("mail", stop_of("kept")).await;
    world.wake("scheduler", stop_of("gone")).await;
    world.messengers.come_back("telegram");
    world.pass(minutes(5)).await;
    assert_eq!(world.owner().texts(), ["slow"]);
    assert_eq!(wake_ends(&world)[1..], [STOPPED, STOPPED, (WakeOutcome::Sent, None)]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_removes_its_own_job_may_finish() {
    let world = slow_world("").await;
    world.model.will_call("ls", json!({}));
    world.wake("scheduler", run_of("watch")).await;
    let turn = world.disk.entries().remove(0).turn;
    world.wake("scheduler", Wake { creator: Some(Scope { turn, ..Scope::default() }), ..stop_of("watch") }).await;
    assert_eq!(world.owner().next_reply().await, "slow");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_comes_again_is_not_repeated_and_is_reported_only_once_it_is_over() {
    let world = slow_world("").await;
    let run = Arrival::Wake(Box::new(Wake { id: "run".into(), ..run_of("job") }));
    for wait in [Duration::ZERO, minutes(2), Duration::ZERO] {
        world.arrive("scheduler", run.clone()).await;
        world.pass(wait).await;
    }
    assert_eq!(wake_ends(&world), [(WakeOutcome::Sent, None), (WakeOutcome::Failed, Some(WakeFailure::Unknown))]);
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_guest_who_is_shut_out_loses_their_turn_their_queue_their_job_and_their_unsent_answers() {
    let world = slow_world("").await;
    let (guest, other) = (world.chat("telegram:7"), world.chat("telegram:8"));
    world.messengers.go_down("telegram");
    world.model.will_say("stuck");
    for text in ["one", "two", "three"] {
        guest.writes(text).await;
    }
    world.wake("scheduler", Wake { creator: made_by("7"), ..run_of("theirs") }).await;
    other.writes("hello").await;
    world.edit_config("channels: {telegram: {accounts: {default: {allowFrom: [1001, 8]}}}}");
    world.messengers.come_back("telegram");
    world.pass(minutes(5)).await;
    assert_eq!((guest.texts(), other.texts()), (vec![], vec!["slow".into()]));
    assert_eq!((world.model.requests().len(), wake_ends(&world)), (4, vec![STOPPED]));
}

#[tokio::test(start_paused = true)]
async fn so_does_one_whose_pairing_is_revoked_or_who_was_removed_while_nothing_ran() {
    let world = slow_world("").await;
    let address: domain::Address = "telegram/default:9".parse().unwrap();
    world.engine().admin().import_grant(ImportGrant { address: address.clone(), agent: "main".into() }).await.unwrap();
    for chat in ["telegram:9", "telegram:9", "telegram:7", "telegram:7"] {
        world.chat(chat).writes("hello").await;
    }
    world.engine().admin().revoke_pairing(RevokePairing { address, agent: None }).await.unwrap();
    world.settle().await;
    assert_eq!(world.engine().admin().load().turns, 1);
    world.kill();
    world.edit_config("channels: {telegram: {accounts: {default: {allowFrom: [1001]}}}}");
    world.boot().await;
    world.pass(minutes(5)).await;
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_removed_group_ends_even_an_owners_work_and_jobs_in_it() {
    let world = slow_world("channels: {telegram: {groups: {'-100': {}}}}").await;
    let group = world.chat("telegram:-100").member("1001");
    let chat = "telegram/default:-100".parse().ok();
    let job = Wake { creator: made_by("1001").map(|scope| Scope { chat, group: true, ..scope }), ..run_of("standup") };
    group.writes("hello").await;
    world.wake("scheduler", job.clone()).await;
    world.wake("scheduler", Wake { to: Some("telegram:8".into()), ..run_of("unrelated") }).await;
    world.edit_config("channels: {telegram: {groups: null}}");
    world.pass(minutes(5)).await;
    world.wake("scheduler", job).await;
    assert!(group.texts().is_empty());
    assert_eq!(wake_ends(&world), [STOPPED, (WakeOutcome::Sent, None), (WakeOutcome::Refused, None)]);
}

#[tokio::test(start_paused = true)]
async fn a_removed_agent_stops_in_the_middle_of_a_call_and_says_so() {
    let world = World::start("agents: {list: [{id: main, default: true}, {id: coder}]}").await;
    world.owner().asks("/agent coder").await;
    world.model.will_call("exec", json!({"command": "sleep"}));
    world.owner().writes("build").await;
    world.edit_config("agents: {list: [{id: main}]}");
    world.settle().await;
    has(&world.owner().texts()[1], "has been removed from the config");
}

#[tokio::test(start_paused = true)]
async fn turning_the_scheduler_off_ends_its_runs() {
    let world = slow_world("").await;
    world.wake("scheduler", run_of("digest")).await;
    world.edit_config("scheduler: {enabled: false}");
    world.pass(minutes(5)).await;
    assert!(world.owner().texts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_message_does_not_fail_over_to_whoever_has_got_its_readers_name() {
    let world = World::start("addressbook: {anna: 'telegram:7', boris: {addresses: ['telegram:8', 'vk:9']}}").await;
    world.messengers.go_down("telegram");
    world.wake("scheduler", Wake { kind: WakeKind::Reminder, to: Some("anna".into()), ..run_of("pills") }).await;
    world.edit_config("addressbook: {boris: 'telegram:7', anna: {addresses: ['telegram:8', 'vk:9']}}");
    world.pass(minutes(30)).await;
    world.messengers.come_back("telegram");
    world.chat("telegram:7").sees("pills").await;
    assert!(world.chat("vk:9").texts().is_empty());
}
