use super::*;

#[tokio::test]
async fn each_reader_finds_only_what_is_theirs_or_shared() {
    let it = Fixture::new().await;
    it.save(&turn_of("me"), "party mine").await;
    it.save(&turn_of("anna"), "party hers").await;
    it.save(&in_group("family", "anna"), "party group").await;
    it.call::<tools::Save>(&turn_of("me"), json!({"text": "party shared", "shared": true})).await.unwrap();
    let told = [line(&turn_of("anna"), false, "party told"), line(&in_group("family", "me"), false, "party aloud")];
    it.take(told).await;
    it.take([note_file("MEMORY.md", Some("- party file"))]).await;
    let readers = [
        (turn_of("me"), "file mine shared"),
        (Scope { unattended: true, ..turn_of("me") }, "file mine shared"),
        (turn_of("anna"), "hers shared told"),
        (turn_of("boris"), "shared"),
        (turn_of(""), "shared"),
        (in_group("family", "me"), "aloud group shared"),
        (in_group("office", "anna"), "shared"),
        (Scope { space: "work".into(), ..turn_of("me") }, ""),
    ];
    for (scope, expected) in readers {
        for mut found in [it.search(&scope, "party").await, it.recall(&scope, "party").await] {
            found.sort();
            assert_eq!(found.join(" ").replace("party ", ""), expected, "{scope:?}");
        }
    }
}

#[tokio::test]
async fn a_guest_can_neither_share_nor_forget_what_is_not_theirs() {
    let it = Fixture::new().await;
    let sharing = json!({"text": "The gate code is 7001", "shared": true});
    assert!(it.call::<tools::Save>(&turn_of("anna"), sharing.clone()).await.unwrap_err().contains("Only an owner"));
    let shared = it.call::<tools::Save>(&turn_of("me"), sharing).await.unwrap()[9..21].to_owned();
    assert!(it.forget(&turn_of("anna"), &shared).await.unwrap_err().contains("Only an owner"));
    let private = it.save(&turn_of("me"), "A surprise").await;
    assert!(it.forget(&turn_of("anna"), &private).await.unwrap_err().contains("No memory"));
    let of_group = it.save(&in_group("family", "anna"), "Dinner at six").await;
    assert!(it.forget(&in_group("family", "boris"), &of_group).await.is_err());
    assert!(it.forget(&in_group("family", "anna"), &of_group).await.is_ok());
}

#[tokio::test]
async fn notes_follow_a_person_into_the_addressbook() {
    let it = Fixture::new().await;
    it.save(&turn_of("telegram:1003"), "Люблю зелёный чай").await;
    assert!(it.recall(&turn_of("anna"), "чай").await.is_empty());
    it.config.send_modify(|config| drop(Arc::make_mut(config).contacts.insert("telegram:1003".into(), "anna".into())));
    assert_eq!(it.recall(&turn_of("anna"), "чай").await, ["Люблю зелёный чай"]);
}

#[tokio::test]
async fn saves_at_once_are_all_kept_and_a_repeat_adds_nothing() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    let ids = tokio::join!(it.save(&me, "plan one"), it.save(&me, "plan two"), it.save(&me, " plan  one\r\n"));
    assert_eq!(ids.0, ids.2);
    assert_eq!(it.search(&me, "plan").await.len(), 2);
}

#[tokio::test]
async fn an_import_keeps_ids_and_never_overwrites() {
    let it = Fixture::new().await;
    let record = |id: &str, text: &str| Record { id: Some(id.into()), text: text.into(), ..Record::default() };
    it.import(vec![record("a", "first"), record("b", "second")]).await;
    let again = it.import(vec![record("a", "first"), record("b", "changed"), record("c", "third")]).await;
    assert_eq!((again.added, again.present, again.conflicts), (1, 1, vec!["b".to_owned()]));
    assert_eq!(it.search(&turn_of("me"), "second changed").await, ["second"]);
}

#[tokio::test]
async fn the_index_follows_a_note_file() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take([note_file("memory/2026-03-08.md", Some("\u{feff}# Кот\r\n- Зовут Барсик\r\n- Ест рыбу\r\n"))]).await;
    let notes = it.memory.recall(&me, "как зовут кота?").await.unwrap();
    assert_eq!((notes[0].text.as_str(), notes[0].source.as_str()), ("Зовут Барсик", "memory/2026-03-08.md, Кот"));
    assert_eq!(notes[0].at.unwrap().to_string(), "2026-03-08 09:00:00 UTC");
    it.take([note_file("memory/2026-03-08.md", Some("# Кот\n- Зовут Мурзик\n- Ест рыбу\n"))]).await;
    assert_eq!(it.search(&me, "барсик мурзик").await, ["Зовут Мурзик"]);
    it.take([note_file("memory/2026-03-08.md", None)]).await;
    assert!(it.search(&me, "кот").await.is_empty());
}

#[tokio::test]
async fn a_search_does_not_wait_for_indexing() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.save(&me, "Tea at five").await;
    let _indexing = it.memory.store.writer().await.unwrap();
    assert_eq!(it.recall(&me, "tea").await, ["Tea at five"]);
}

#[test]
fn the_tools_cost_the_prompt_little() {
    use service::Arguments;
    let specs = [tools::Save::spec(), tools::Search::spec(), tools::Forget::spec()];
    assert!(specs.iter().all(|spec| spec.description.len() + spec.parameters.to_string().len() < 420));
}
