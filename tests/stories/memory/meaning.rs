//! Embeddings and the reranker.

use std::sync::{Arc, Mutex};

use domain::terms;
use llmagent_tests::{Stack, eventually, memory};
use serde_json::json;

use super::found;

#[tokio::test]
async fn embeddings_find_by_meaning_and_search_survives_their_outage_and_a_new_model() {
    let stack = Stack::start("memory: {embeddings: {model: fake/small}}").await;
    let about_cars = |text: &str| f32::from(text.contains("car") || text.contains("vehicle"));
    // Like a server with a short context, it refuses a whole batch for one long text.
    stack.model.set_embedder(move |text| (text.len() < 500).then(|| vec![about_cars(text), 0.1]));
    let records = [json!({"text": "The car is blue"}), json!({"text": "Tea at five. ".repeat(99)})];
    memory::import(&stack, "main", &records).await;
    assert_eq!(found(&stack, &["search", "vehicle"]).await[0], "The car is blue");

    stack.model.set_embedder(|_| None);
    let added = stack.cli(&["memory", "add", "Lunch at noon"]).await;
    assert!(added.code == Some(0) && added.stderr.contains("search is by words"), "{added:?}");
    assert_eq!(found(&stack, &["search", "lunch"]).await, ["Lunch at noon"]);

    stack.model.set_embedder(move |text| Some(vec![0.1, -0.1, about_cars(text)]));
    stack.edit_config("memory: {embeddings: {model: fake/large}}").await;
    let by_meaning = async || found(&stack, &["search", "vehicle", "--limit", "1"]).await == ["The car is blue"];
    eventually("the new model's vectors are used", by_meaning).await;
}

#[tokio::test]
async fn nine_in_ten_russian_questions_find_their_note_among_the_first_five() {
    let stack = Stack::start("").await;
    let (notes, questions) = memory::russian_set("questions");
    memory::import(&stack, "main", &notes).await;
    let [at_five, _] = memory::mean(&memory::recalls(&stack, "main", &questions).await);
    assert!(questions.len() >= 100 && at_five >= 90.0, "recall@5 is {at_five}");
}

#[test]
fn the_hundred_russian_questions_in_other_words_share_none_with_their_notes() {
    let (notes, questions) = memory::russian_set("inOtherWords");
    for memory::Question { text, evidence } in &questions {
        let note = notes.iter().find(|note| note["id"] == evidence[0]).unwrap()["text"].as_str().unwrap();
        assert!(terms::subject(text).iter().all(|stem| !terms::subject(note).contains(stem)), "{text}");
    }
    assert_eq!(questions.len(), 100);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_message_recalls_by_meaning_and_by_words_alone_while_the_endpoint_is_slow() {
    let stack = Stack::start("memory: {embeddings: {model: fake/small}}").await;
    let gate = Arc::new(Mutex::new(()));
    let passing = gate.clone();
    stack.model.set_embedder(move |text| {
        tokio::task::block_in_place(|| drop(passing.lock()));
        Some(vec![f32::from(["орехи", "десерт", "Привет"].iter().any(|word| text.contains(word))), 0.1])
    });
    let notes = [json!({"text": "Аллергия на орехи"}), json!({"text": "Ключи у соседки"})];
    memory::import(&stack, "main", &notes).await;
    let recalled = async |message: &str| {
        stack.ask(&format!("/new {message}")).await;
        let asked = stack.model.last_request().last_user_text();
        ["Аллергия на орехи", "Ключи у соседки"].map(|note| asked.contains(note))
    };
    stack.model.set_brain(|_| llmagent_tests::model::Answer::say("Так."));
    eventually("it is recalled in time", async || recalled("Какой десерт?").await == [true, false]).await;
    assert_eq!(recalled("Привет!").await, [false, false]);
    assert_eq!(recalled("Сколько до Луны?").await, [false, false]);

    let (hold, held) = std::sync::mpsc::channel::<()>();
    let (locked, is_locked) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop((gate.lock(), locked.send(()), held.recv())));
    is_locked.await.unwrap();
    eventually("words alone recall", async || recalled("Где ключи и десерт?").await == [false, true]).await;
    drop(hold);
}

#[tokio::test]
async fn a_reranker_reorders_a_search_and_one_that_fails_is_named_and_changes_nothing() {
    let stack = Stack::start("memory: {rerank: {model: fake/judge}}").await;
    let notes = ["The key is under the mat", "A key chain", "Key lime pie"].map(|text| json!({"text": text}));
    memory::import(&stack, "main", &notes).await;
    assert_eq!(found(&stack, &["search", "key"]).await.len(), 3);
    assert!(stack.service("memory").await.to_string().contains("fake/judge does not rerank"));
    assert!(stack.cli(&["doctor", "--probe"]).await.stdout.contains("fake/judge does not answer"));
    for wanted in ["mat", "pie"] {
        stack.model.set_reranker(move |document| if document.contains(wanted) { 0.98 } else { 0.01 });
        assert!(found(&stack, &["search", "key"]).await[0].contains(wanted));
    }
    assert!(!stack.service("memory").await.to_string().contains("does not rerank"));
}
