use std::time::Duration;

use domain::{chat::Fault, outbound::Sign};
use serde_json::json;

use super::has;
use crate::testing::{Answer, World};

#[tokio::test(start_paused = true)]
async fn the_prompt_only_grows_at_its_end() {
    let world = World::start("").await;
    world.tools.write("workspace/SOUL.md", "Говори как пират.");
    world.model.will_call("ls", json!({}));
    world.owner().asks("Где ключ?").await;
    world.clock.skip_days(1);
    world.restart().await;
    world.owner().asks("Спасибо").await;
    for pair in world.model.requests().windows(2) {
        let [earlier, later] = [&pair[0].prompt, &pair[1].prompt];
        has(&later.system, "## SOUL.md\nГовори как пират.");
        assert_eq!((&earlier.system, &earlier.tools), (&later.system, &later.tools));
        assert!(later.messages.starts_with(&earlier.messages));
    }
}

#[tokio::test(start_paused = true)]
async fn a_runaway_model_is_stopped_and_the_next_message_works() {
    let world = World::start("agents: {defaults: {maxSteps: 5}}").await;
    world.model.set_brain(|_| Answer::call("ls", json!({})));
    has(&world.owner().asks("go").await, "limit of 5 steps");
    assert_eq!(world.model.requests().len(), 5);

    world.model.set_brain(|_| Answer::call("read", json!({"path": "missing"})));
    has(&world.owner().asks("again").await, "kept failing");
    assert_eq!(world.model.requests().len(), 5 + 3);

    world.model.will_say("Here.");
    assert_eq!(world.owner().asks("hello").await, "Here.");
}

#[tokio::test(start_paused = true)]
async fn a_message_sent_during_a_turn_joins_it_at_the_next_step() {
    let world = World::start("").await;
    let held = world.model.will_hold(Answer::call("ls", json!({})));
    world.owner().writes("list the files").await;
    world.owner().writes("and count them").await;
    drop(held);
    let answer = world.owner().next_message().await;
    assert_eq!((answer.text.as_str(), answer.answers.len()), ("echo: and count them", 2));
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn stop_ends_the_model_call_of_a_delegate_and_drops_what_waits() {
    let world = World::start("").await;
    let owner = world.owner();
    world.model.will_call("delegate", json!({"task": "think for ever"}));
    let _held = world.model.will_hold(Answer::say("too late"));
    owner.writes("think").await;
    owner.writes("and then some").await;
    assert_eq!(owner.asks("/stop").await, "Stopped.");

    assert_eq!(owner.asks("still there?").await, "echo: still there?");
    let request = world.model.last_request();
    assert!(request.contains("stopped that turn") && !request.contains("and then some"));
    assert_eq!(owner.asks("стоп").await, "Nothing of yours is running.");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_stopped_while_it_runs_is_logged_as_of_unknown_outcome() {
    let world = World::start("").await;
    world.model.will(Answer::call("exec", json!({"command": "sleep"})).and_call("write", json!({})));
    world.owner().writes("run it").await;
    world.owner().asks("/stop").await;
    world.owner().asks("well?").await;
    let request = world.model.last_request();
    assert_eq!(
        request.tool_results(),
        ["Interrupted while it ran; its outcome is unknown.", "Not run: the turn ended."]
    );
}

#[tokio::test(start_paused = true)]
async fn delegation_has_a_fresh_context_and_a_depth_limit() {
    let world = World::start("").await;
    let owner = world.owner();
    owner.asks("my secret is TULIPS").await;
    world.model.will_say("It is sunny.");
    assert_eq!(owner.asks("/delegate check the weather").await, "It is sunny.");
    assert!(!world.model.last_request().contains("TULIPS"));
    owner.asks("thanks").await;
    assert!(world.model.last_request().contains("It is sunny."));

    world.model.set_brain(|request| match request.follows_tool() {
        true => Answer::say(request.last_text()),
        false => Answer::call("delegate", json!({"task": "deeper"})),
    });
    has(&owner.asks("dig").await, "depth of 3");
}

#[tokio::test(start_paused = true)]
async fn a_quick_answer_shows_no_progress_and_a_slow_one_keeps_typing() {
    let world = World::start("").await;
    world.owner().asks("quick").await;
    assert!(world.messengers.progress().is_empty());
    world.model.will(Answer::say("Slow.").taking(Duration::from_secs(10)));
    world.owner().asks("slow").await;
    world.pass(Duration::from_secs(10)).await;
    let shown: Vec<_> = world.messengers.progress().into_iter().map(|live| live.sign).collect();
    assert_eq!(shown, [Sign::Typing, Sign::Text { text: "Slow.".into() }, Sign::Typing, Sign::Typing]);
}

#[tokio::test(start_paused = true)]
async fn no_reply_is_silence_in_a_group_and_a_tick_in_a_direct_chat() {
    let world = World::start("channels: {telegram: {groups: {'-100': {}}}}").await;
    let group = world.chat("telegram:-100").member("1001");
    world.model.set_brain(|_| Answer::say("NO_REPLY"));
    group.writes("just chatting").await;
    assert!(group.texts().is_empty());
    assert_eq!(world.owner().asks("thanks").await, "✓");
}

#[tokio::test(start_paused = true)]
async fn the_products_own_words_are_in_the_configured_language() {
    let world = World::start("language: ru").await;
    has(&world.owner().asks("/start").await, "Начать новую сессию");
    has(&world.owner().asks("/nonsense").await, "Команды /nonsense нет");
    world.model.will_fail(Fault::Auth);
    has(&world.owner().asks("привет").await, "ключ не задан или отклонён");
}
