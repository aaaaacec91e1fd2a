use domain::inbound::Inbound;

use super::has;
use crate::testing::{Chat, World};

async fn writes(chat: &Chat<'_>, id: &str, text: &str) {
    chat.sends(Inbound { message_id: Some(id.into()), ..chat.message(text) }).await;
}

async fn edits(chat: &Chat<'_>, id: &str, text: &str) {
    chat.sends(Inbound { message_id: Some(id.into()), edited: true, ..chat.message(text) }).await;
}

#[tokio::test(start_paused = true)]
async fn only_words_that_differ_from_the_latest_are_new_also_after_a_crash() {
    let world = World::start("").await;
    for chat in [world.owner(), world.chat("vk:2002")] {
        writes(&chat, "1", "taxi").await;
        for text in ["taxi", "bus", "bus ", "taxi", "taxi"] {
            edits(&chat, "1", text).await;
            world.crash().await;
        }
        assert_eq!(chat.texts(), ["echo: taxi", "echo: bus", "echo: taxi"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caption_is_judged_like_a_text_and_each_message_by_itself() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    let owner = world.owner();
    writes(&owner, "1", "a cat").await;
    for (edited, caption) in [(false, ""), (true, ""), (true, "a cat"), (true, "a cat")] {
        owner.sends(Inbound { message_id: Some("2".into()), edited, ..owner.photo(caption) }).await;
    }
    assert_eq!(owner.texts().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_edit_neither_repeats_a_command_nor_runs_one() {
    let world = World::start("").await;
    let owner = world.owner();
    writes(&owner, "1", "/new").await;
    has(&owner.next_reply().await, "2027-03-10-1");
    edits(&owner, "1", "/new").await;
    edits(&owner, "unknown", "/new").await;
    assert_eq!(owner.texts().len(), 1);
    edits(&owner, "1", "/reset").await;
    has(&owner.next_reply().await, "An edit runs no command");
    has(&owner.asks("/session").await, "The current session is `2027-03-10-1`");
}

#[tokio::test(start_paused = true)]
async fn with_no_wording_on_record_the_session_tells_what_is_new() {
    let world = World::start("").await;
    let owner = world.owner();
    owner.writes("taxi").await;
    edits(&owner, "1", "taxi").await;
    edits(&owner, "2", "bus").await;
    assert_eq!(owner.texts(), ["echo: taxi", "echo: bus"]);
}
