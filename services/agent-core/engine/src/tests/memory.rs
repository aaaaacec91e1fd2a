//! Profiles in the prompt, what is forgotten in later requests, when tidying runs, and deleting a session.

use domain::{
    admin::DeleteSession,
    memory::Forgotten,
    tool::{Announcement, Note, ToolSpec},
};
use serde_json::json;

use super::has;
use crate::testing::{Answer, World, minutes};

async fn with_memory(config: &str) -> World {
    let world = World::start(config).await;
    let tools = vec![ToolSpec { name: "memory_save".into(), ..ToolSpec::default() }];
    world.tools.offer("memory", Announcement { tools, notes: true, ..Announcement::default() });
    world.edit_config("memory: {enabled: true}");
    world.restart().await;
    world
}

/// The owner's session has recalled a note, and the agent has repeated it.
async fn after_a_recall() -> (World, Forgotten) {
    let world = with_memory("").await;
    let note =
        |id: &str, text: &str| Note { id: id.into(), text: text.into(), source: "note".into(), ..Note::default() };
    world.tools.set_notes(vec![note("a1", "The safe's code is 48213"), note("b2", "The safe is in the attic")]);
    world.model.will(Answer::call("write", json!({"path": "a", "content": "Code: 48213"})));
    world.model.will_say("It opens with 48213. Mind the ladder.").will_say("Flight 48213 is late.");
    world.owner().asks("How do I open the safe?").await;
    world.tools.set_notes(Vec::new());
    world.owner().asks("What about flight 48213?").await;
    let showings = world.engine().admin().erasing().showings("main", &["a1".into()]).await.unwrap();
    let shown_in: Vec<_> = showings.into_iter().map(|showing| showing.turn).collect();
    assert_eq!(shown_in.len(), 1);
    (world, Forgotten { id: "a1".into(), text: "The safe's code is 48213".into(), shown_in, ..Forgotten::default() })
}

#[track_caller]
fn assert_is_forgotten(world: &World) {
    let request = format!("{:?}", world.model.last_request().prompt.messages);
    assert_eq!(request.matches("48213").count(), request.to_lowercase().matches("flight 48213").count(), "{request}");
    ["in the attic", "Mind the ladder", "Flight 48213 is late", "How do I open"]
        .iter()
        .for_each(|it| has(&request, it));
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_note_leaves_later_requests_and_stays_out_after_a_crash_and_in_a_summary() {
    let (world, entry) = after_a_recall().await;
    world.engine().admin().erasing().withhold("main", entry, &[], false).await.unwrap();
    world.owner().asks("And now?").await;
    assert_is_forgotten(&world);
    let earlier = world.model.last_request().prompt.messages;
    world.crash().await;
    world.owner().asks("And then?").await;
    assert!(world.model.last_request().prompt.messages.starts_with(&earlier));
    world.owner().asks("/compact").await;
    assert_is_forgotten(&world);
    assert!(format!("{:?}", world.disk.entries()).contains("It opens with 48213"), "the transcript stays");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_running_drops_it_from_its_next_step_and_no_other_sessions_words_enter_the_log() {
    let (world, mut entry) = after_a_recall().await;
    entry.retellings.push("Said elsewhere: 48213.".into());
    let held = world.model.will_hold(Answer::call("ls", json!({})));
    world.owner().writes("Look around.").await;
    world.engine().admin().erasing().withhold("main", entry, &[], false).await.unwrap();
    drop(held);
    world.owner().next_reply().await;
    assert_is_forgotten(&world);
    world.owner().asks("And now?").await;
    assert_is_forgotten(&world);
    assert!(!format!("{:?}", world.disk.entries()).contains("Said elsewhere"));
}

#[tokio::test(start_paused = true)]
async fn each_person_has_their_own_profile_in_view_and_a_group_has_none() {
    let world =
        with_memory("{owners: [me, 'telegram:8'], channels: {telegram: {accounts: {default: {groups: {'-5': {}}}}}}}")
            .await;
    world.tools.write("workspace/USER.md", "- MINE");
    world.tools.write("profiles/telegram:7", "- GUESTS");
    world.tools.write("profiles/telegram:8", "- SECONDS");
    for (chat, expected) in [
        (world.owner(), &["MINE", "profile (USER.md)"][..]),
        (world.chat("telegram:7"), &["GUESTS", "profile: when"]),
        (world.chat("telegram:8"), &["MINE", "SECONDS", "profile: when"]),
        (world.chat("telegram:-5").member("7"), &[]),
    ] {
        chat.asks("Hello").await;
        let system = world.model.last_request().prompt.system;
        let all = ["MINE", "GUESTS", "SECONDS", "profile (USER.md)", "profile: when"];
        assert_eq!(all.into_iter().filter(|words| system.contains(words)).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn tidying_is_off_unless_configured() {
    let world = with_memory("").await;
    world.owner().asks("Hello").await;
    world.owner().asks("/compact").await;
    world.pass(minutes(120)).await;
    assert_eq!((world.model.requests().len(), world.memory.tidied().len()), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_session_is_tidied_once_when_it_goes_quiet_and_when_it_is_compacted_and_that_is_paid_for() {
    let world = with_memory("memory: {tidy: {after: 10m, model: fake/small}}").await;
    for text in ["One", "Two"] {
        world.owner().asks(text).await;
        world.pass(minutes(9)).await;
    }
    world.crash().await;
    assert_eq!(world.memory.tidied(), []);
    let before = world.engine().admin().usage().unwrap().data.today.tokens;
    world.model.will(Answer::say("{}").with_usage(700, 5));
    world.pass(minutes(60)).await;
    assert_eq!(world.memory.tidied(), [("main/main/me/main".into(), "{}".into())]);
    let request = world.model.last_request();
    assert_eq!((request.model.as_str(), request.last_text(), request.tool_names().len()), ("small", "lines of me", 0));
    assert_eq!(world.engine().admin().usage().unwrap().data.today.tokens - before, 705);
    assert_eq!(world.owner().texts().len(), 2);
    has(&world.owner().asks("/why").await, "Two");

    world.owner().asks("/compact").await;
    world.settle().await;
    assert_eq!(world.memory.tidied().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_session_is_deleted_only_when_it_is_idle_and_named_beyond_doubt_and_then_begins_anew() {
    let world = with_memory("memory: {tidy: {enabled: true}}").await;
    let delete = async |session: &str| {
        let request = DeleteSession { session: session.into(), confirmed: true };
        world.engine().admin().delete_session(request).await.map(drop).map_err(|refusal| refusal.to_string())
    };
    world.owner().asks("PRIVATE").await;
    let held = world.model.will_hold(Answer::say("Done."));
    world.owner().writes("Go on").await;
    has(&delete("main").await.unwrap_err(), "work in hand");
    drop(held);
    world.owner().next_reply().await;
    world.chat("telegram:7").asks("Hello").await;
    has(&delete("main").await.unwrap_err(), "several sessions");
    delete("me").await.unwrap();
    world.pass(minutes(60)).await;
    assert_eq!(world.memory.tidied().len(), 1, "only the guest's");
    world.owner().asks("Again").await;
    assert_eq!(world.model.last_request().prompt.messages.len(), 1);
}
