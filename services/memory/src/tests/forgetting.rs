use super::*;

#[tokio::test]
async fn a_forgotten_fact_leaves_no_trace_and_no_event_brings_it_back() {
    let it = Fixture::new().await;
    let telling = turn_of("me");
    let repeating = turn_of("me");
    it.memory.store.use_model("model").await.unwrap();
    let told = line(&telling, false, "Запомни: сейф открывается словом zanzibar77");
    let other = line(&Scope { turn: "other".into(), ..telling.clone() }, false, "Сейф стоит в кладовке");
    it.take([told.clone(), other]).await;
    let id = it.save(&telling, "The safe's password is zanzibar77").await;
    it.take([line(&repeating, true, "Your password is zanzibar77.")]).await;
    let vectors: Vec<_> = it.memory.store.unembedded(9).await.unwrap().iter().map(|(at, _)| (*at, vec![1.0])).collect();
    it.memory.store.put_vectors("model", &vectors).await.unwrap();
    assert!(it.files_hold("zanzibar77"));

    let asking = turn_of("me");
    it.take([line(&asking, false, "Забудь про zanzibar77")]).await;
    assert_eq!(it.forget(&asking, &id).await.unwrap(), format!("Forgot {id}. Lines of conversation that told it: 3."));
    it.take([told, line(&telling, true, "Запомнил: zanzibar77"), line(&asking, true, "Забыл zanzibar77")]).await;

    assert_eq!(it.search(&turn_of("me"), "сейф safe zanzibar77").await, ["Сейф стоит в кладовке"]);
    assert!(!it.files_hold("anzibar") && !it.files_hold("открыва"));
    let everything = Readable { space: "main".into(), audiences: None };
    assert_eq!(it.memory.store.nearest(&everything, "model", &[1.0]).await.unwrap().entries.len(), 1);
}

#[tokio::test]
async fn a_request_to_forget_that_arrives_after_the_search_for_tellings_is_not_indexed() {
    let it = Fixture::new().await;
    let id = it.save(&turn_of("me"), "The safe's password is zanzibar77").await;
    let asking = turn_of("me");
    let pause = it.core.pause.lock().await;
    let arrives = async {
        it.core.asked_to_withhold.notified().await;
        it.take([line(&asking, false, "Забудь про zanzibar77")]).await;
        drop(pause);
    };
    tokio::join!(it.forget(&asking, &id), arrives).0.unwrap();
    assert!(!it.files_hold("anzibar"));
}

#[tokio::test]
async fn forgetting_leaves_no_trace_in_a_large_index_either() {
    let it = Fixture::new().await;
    for batch in 0..12 {
        let record =
            |n| Record { id: Some(format!("{batch}-{n}")), text: format!("q{batch}x{n}secret"), ..Record::default() };
        it.import((0..100).map(record).collect()).await;
    }
    for batch in 0..12 {
        it.forget(&turn_of("me"), &format!("{batch}-42")).await.unwrap();
    }
    assert!(it.files_hold("x41secret") && !it.files_hold("42secret"));
}

#[tokio::test]
async fn a_repeated_event_is_indexed_once_and_a_new_journal_is_not_taken_for_one() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    let first = line(&me, false, "plan one");
    it.take([first.clone()]).await;
    it.take([first, Event { id: 0, ..line(&me, false, "plan two") }]).await;
    assert_eq!(it.search(&me, "plan").await.len(), 2);
}

#[tokio::test]
async fn an_entry_of_a_note_file_stays_forgotten_when_the_file_changes() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take([note_file("MEMORY.md", Some("- Old address"))]).await;
    let id = it.memory.recall(&me, "address").await.unwrap().remove(0).id;
    assert!(it.forget(&me, &id).await.unwrap().contains("still in `MEMORY.md`"));
    it.take([note_file("MEMORY.md", Some("- Old address\n- New address"))]).await;
    assert_eq!(it.search(&me, "address").await, ["New address"]);
}

#[tokio::test]
async fn forgetting_spares_other_people_and_other_facts() {
    let it = Fixture::new().await;
    it.take([line(&turn_of("anna"), false, "Oleg likes tea"), line(&turn_of("me"), false, "Oleg likes coffee")]).await;
    let id = it.save(&turn_of("me"), "Oleg likes tea").await;
    it.forget(&turn_of("me"), &id).await.unwrap();
    assert_eq!(it.search(&turn_of("anna"), "Oleg").await, ["Oleg likes tea"]);
    assert_eq!(it.search(&turn_of("me"), "Oleg").await, ["Oleg likes coffee"]);
}

#[tokio::test]
async fn only_the_sentences_that_tell_it_go_and_lines_that_share_a_number_and_a_word_stay() {
    let it = Fixture::new().await;
    let telling = turn_of("me");
    let others = ["Код от чемодана 1204", "Рейс 1204 задержали, код брони у Анны"];
    it.take(others.map(|text| line(&turn_of("me"), false, text))).await;
    it.take([line(&telling, false, "Запомни код сейфа: 1204. В пятницу лечу в Сочи.")]).await;
    let id = it.save(&telling, "Код от сейфа 1204").await;
    let asking = turn_of("me");
    it.take([line(&asking, false, "Чем открыть сейф?"), line(&asking, true, "Наберите 1204. Он в кладовке.")]).await;
    it.core.showings.lock().push(Showing { session: asking.session.clone(), turn: asking.turn.clone() });

    it.forget(&turn_of("me"), &id).await.unwrap();
    let mut left = it.search(&turn_of("me"), "1204").await;
    left.sort();
    assert_eq!(left, others);
    assert_eq!(it.search(&turn_of("me"), "Сочи").await, ["[…] В пятницу лечу в Сочи."]);
    assert_eq!(it.search(&turn_of("me"), "кладовка").await[0], "[…] Он в кладовке.");
    assert!(!it.files_hold("Наберите") && !it.files_hold("Запомни"));
}

#[tokio::test]
async fn a_deleted_session_leaves_the_index_and_its_saved_notes_stay() {
    let it = Fixture::new().await;
    let (gone, kept) = (turn_of("me"), turn_of("me"));
    it.take([line(&gone, false, "plan quokka"), line(&kept, false, "plan wombat")]).await;
    it.save(&gone, "plan saved").await;
    let deleted = event(Happening::SessionDeleted { session: gone.session.clone() });
    let late = Event { id: deleted.id, at: deleted.at, ..line(&gone, true, "plan quokka again") };
    it.take([late, event(deleted.what)]).await;
    assert_eq!(it.search(&turn_of("me"), "plan").await, ["plan saved", "plan wombat"]);
    assert!(!it.files_hold("quokka"));
}
