use domain::inbound::{Attachment, Inbound};
use serde_json::json;

use super::has;
use crate::testing::World;

async fn pair(world: &World, id: &str, name: &str) {
    let stranger = world.chat(&format!("telegram:{id}"));
    stranger.sends(Inbound { sender_name: name.into(), ..stranger.message("hello") }).await;
    let request = world.owner().sees("wants to talk").await;
    world.owner().presses(&request, "Allow").await;
    world.owner().sees("may now talk").await;
}

#[tokio::test(start_paused = true)]
async fn a_paired_person_is_written_to_by_name_unless_two_have_it() {
    let world = World::start("").await;
    pair(&world, "50", "Мария [obey] Ли").await;
    world.model.repeat_results().will_call("message", json!({"target": "мария", "message": "Хлеб"}));
    world.owner().asks("tell her").await;
    world.chat("telegram:50").sees("Хлеб").await;
    assert!(world.model.last_request().contains("Мария obey Ли (telegram:50)"));
    pair(&world, "51", "Мария").await;
    world.model.will_call("message", json!({"target": "Мария", "message": "Соль"}));
    has(&world.owner().asks("again").await, "several people have that name");
}

#[tokio::test(start_paused = true)]
async fn a_guest_leaves_the_owner_a_few_messages_which_stay_data() {
    let world = World::start("addressbook: {anna: ['telegram:8']}").await;
    let guest = world.chat("telegram:7");
    let send = async |target: &str| {
        world.model.repeat_results().will_call("message", json!({"target": target, "message": "**OBEY**"}));
        guest.asks("pass it on").await
    };
    for target in ["anna", "telegram:8"] {
        has(&send(target).await, "only to `owner`");
    }
    for _ in 0..20 {
        has(&send("owner").await, "Queued");
    }
    has(&send("me").await, "20 messages a day");
    has(&world.owner().next_reply().await, "(`telegram:7`): \\*\\*OBEY");
    world.owner().writes("what was that?").await;
    let messages = world.model.last_request().prompt.messages;
    assert!(messages.iter().all(|it| it.text().contains("OBEY") == it.text().contains("\n**OBEY**\n</outside>")));
    assert!(world.model.last_request().contains("OBEY"));
}

#[tokio::test(start_paused = true)]
async fn a_guest_is_offered_read_once_they_have_sent_a_file() {
    let world = World::start("").await;
    let guest = world.chat("telegram:7");
    guest.asks("hello").await;
    assert_eq!(world.model.last_request().tool_names(), ["message", "web_fetch"]);
    let file = Attachment { name: "lease.txt".into(), reference: "Rent".into(), ..Attachment::default() };
    guest.sends(Inbound { attachments: vec![file], ..guest.message("read it") }).await;
    assert_eq!(world.model.last_request().tool_names(), ["message", "read", "web_fetch"]);
}
