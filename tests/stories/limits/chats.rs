//! What passes through a chat in Telegram or VK.

use llmagent_tests::{
    OWNER, VK_OWNER,
    model::Answer,
    telegram::{Upload, Writing},
};
use serde_json::json;

use super::{has, is_unharmed, running, sparse, tools::canvas};

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn messages_that_pile_up_in_a_chat() {
    let stack = running("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let held = stack.model.will_hold(Answer::say("At last."));
    chat.writes("first");
    held.reached().await;
    (1..=201).for_each(|number| _ = chat.writes(&format!("number {number};")));
    chat.sees("200 messages are waiting here already. Send this one again later").await;
    held.release();
    assert!(!stack.model.request_where(|request| request.contains("number 200;")).await.contains("number 201;"));
    is_unharmed(&stack).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn files_and_forwards_from_a_chat() {
    let stack = running("channels: {telegram: {}, vk: {}}").await;
    let telegram = stack.telegram.user(OWNER);
    let vk = stack.vk.user(VK_OWNER);
    stack.model.set_brain(|_| Answer::say("Taken. Still there?"));
    for (chat, bytes, words) in [(&telegram, 20 << 20, "Taken."), (&telegram, 21 << 20, "20 M"), (&vk, 51 << 20, "50")]
    {
        chat.sends_files("", [Upload::document("long.txt", vec![b'x'; bytes])]);
        has(&format!("{bytes} bytes"), &chat.next_reply().await, words);
    }
    let message = stack.model.last_request().last_user_text();
    assert!((15 << 10..18 << 10).contains(&message.len()), "{} bytes", message.len());

    let forward = json!({"conversation_message_id": 1, "date": 1, "from_id": 5, "text": "Gossip"});
    let mut bundle = forward.clone();
    bundle["fwd_messages"] = vec![forward; 100].into();
    vk.sends(Writing { extra: json!({"fwd_messages": vec![bundle; 9]}), ..Writing::default() });
    vk.next_reply().await;
    let message = stack.model.last_request().last_user_text();
    has("forwards", &message, "more messages left out");
    assert_eq!(message.matches("Gossip").count(), 200);
    is_unharmed(&stack).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn answers_and_files_to_a_chat() {
    let stack = running("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_say(format!("{} The end.", "😀".repeat(5000)));
    chat.writes("Smile.");
    chat.sees("The end.").await;
    assert_eq!(chat.texts().concat().matches('😀').count(), 5000);

    sparse(&stack, "workspace/most.bin", 50 << 20);
    stack.write("workspace/large.png", [&b"\x89PNG\r\n\x1a\n"[..], &vec![0; 11 << 20]].concat());
    stack.model.will_call("message", json!({"target": "here", "message": "Here", "media": ["most.bin", "large.png"]}));
    chat.writes("Send them.");
    let shown = chat.until("both arrive", |shown| shown.iter().flat_map(|message| &message.files).count() == 2).await;
    let files = shown.iter().flat_map(|message| &message.files).map(|file| (file.bytes.len() >> 20, file.photo));
    assert_eq!(files.collect::<Vec<_>>(), [(50, false), (11, false)]);
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn pictures_in_a_conversation() {
    let stack = running("").await;
    stack.edit_config("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    std::fs::write(stack.user_folder().join("a.gif"), canvas(9)).unwrap();
    for (sent, seen) in [(20, 20), (1, 20)] {
        stack.cli(&[vec!["ask", "Look"], ["--file", "a.gif"].repeat(sent)].concat()).await.ok();
        assert_eq!(stack.model.last_request().images().len(), seen);
    }
    is_unharmed(&stack).await;
}
