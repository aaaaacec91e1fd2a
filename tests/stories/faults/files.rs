//! Files take room only while they are needed, and never the last of it.

use llmagent_tests::{OWNER, Stack, eventually, messenger::Upload};
use serde_json::json;

async fn only_on_their_way(stack: &Stack, count: usize) {
    let files = || stack.path("state/agent-core/files").read_dir().map_or(0, Iterator::count);
    eventually(&format!("{count} files are on their way"), async || files() == count).await;
}

#[tokio::test]
async fn a_file_is_kept_for_its_delivery_through_any_crash_and_for_no_longer() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let film: Vec<u8> = (0..1_200_000_u32).map(|number| (number % 251) as u8).collect();
    stack.write("workspace/film.bin", &film);
    let send = |media| json!({"target": "telegram:1001", "message": "The film", "media": media});
    stack.telegram.go_dark().await;
    stack.model.will_call("message", send(json!(["film.bin", "film.bin", "missing.bin"])));
    stack.model.will_call("message", send(json!("film.bin")));
    stack.ask("Send it").await;
    only_on_their_way(&stack, 1).await;

    stack.crash().await;
    eventually("every process has ended", async || stack.processes().is_empty()).await;
    std::fs::remove_dir_all(stack.path("state/nats-server/jetstream")).unwrap();
    stack.telegram.come_back();
    stack.up().await;
    let shown = chat.until("the file arrives", |shown| shown.iter().any(|it| !it.files.is_empty())).await;
    assert!(shown.iter().flat_map(|it| &it.files).map(|file| &file.bytes).eq([&film]));
    only_on_their_way(&stack, 0).await;

    chat.sends_files("Read it", [Upload::document("note.txt", "NOTE")]);
    chat.sees("Read it").await;
    only_on_their_way(&stack, 0).await;
}

#[tokio::test]
async fn a_file_that_the_disk_has_no_room_for_is_refused_and_stops_nothing() {
    let stack = Stack::prepare("{channels: {telegram: {}}, language: ru}").await;
    let Some(disk) = stack.put_state_on_a_small_disk(32).await else { return };
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    disk.fill_but(2 << 20);
    chat.sends_files("", [Upload::document("scan.txt", vec![b'a'; 3 << 20])]);
    chat.sees("на сервере для него нет места").await;
    chat.writes("Ты здесь?");
    chat.sees("Ты здесь?").await;
    only_on_their_way(&stack, 0).await;
    disk.make_room();
    chat.sends_files("", [Upload::document("scan.txt", "ТЕПЕРЬ")]);
    stack.model.request_where(|request| request.contains("ТЕПЕРЬ")).await;
}

#[tokio::test]
async fn each_guests_files_have_a_total_of_their_own() {
    let config = "{files: {guestTotal: 1MiB}, channels: {telegram: {accounts: {default: {allowFrom: [1001, 7, 8]}}}}}";
    let stack = Stack::start(config).await;
    let send = async |person: i64, letter: u8, answer: &str| {
        let chat = stack.telegram.user(person);
        let before = chat.texts().iter().filter(|text| text.contains(answer)).count();
        chat.sends_files("", [Upload::document("big.txt", [letter, b'\n'].repeat(300_000))]);
        let count =
            |shown: &[llmagent_tests::messenger::Shown]| shown.iter().filter(|it| it.text.contains(answer)).count();
        chat.until(answer, |shown| count(shown) > before).await;
    };
    stack.model.set_brain(|_| llmagent_tests::model::Answer::say("Saved."));
    send(7, b'a', "Saved.").await;
    send(7, b'b', "files.guestTotal").await;
    send(7, b'a', "Saved.").await;
    send(8, b'b', "Saved.").await;
    for letter in *b"abc" {
        send(OWNER, letter, "Saved.").await;
    }
}
