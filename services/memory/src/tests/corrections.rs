use super::*;

impl Fixture {
    async fn correct(&self, scope: &Scope, old: &str, text: &str) -> Result<String, String> {
        self.call::<tools::Save>(scope, json!({"text": text, "replaces": old})).await
    }
}

#[tokio::test]
async fn a_corrected_note_and_its_telling_leave_recall_until_that_is_undone() {
    let it = Fixture::new().await;
    let (telling, correcting, me) = (turn_of("me"), turn_of("me"), turn_of("me"));
    it.take([line(&telling, false, "Моего стоматолога зовут Ирина. Кота зовут Барсик.")]).await;
    let old = it.save(&telling, "Стоматолога зовут Ирина").await;
    it.take([line(&correcting, false, "Стоматолог теперь Олег")]).await;
    let said = it.correct(&correcting, &old, "Стоматолога зовут Олег").await.unwrap();
    assert!(said.ends_with(&format!("{old} is retired.")), "{said}");

    for found in [it.recall(&me, "как зовут стоматолога?").await, it.search(&me, "стоматолог Ирина").await]
    {
        assert!(found[0] == "Стоматолога зовут Олег" && !found.concat().contains("Ирина"), "{found:?}");
    }
    assert_eq!(it.search(&me, "Барсик").await, ["[…] Кота зовут Барсик."]);
    assert!(it.command(&me, "history").await.unwrap().contains("Стоматолога зовут Ирина"));
    assert!(!it.command(&me, "").await.unwrap().contains("Ирина"));

    it.command(&me, &format!("undo {}", id_in(&said))).await.unwrap();
    let found = it.search(&me, "как зовут стоматолога?").await;
    assert!(found[0] == "Стоматолога зовут Ирина" && found[1].starts_with("Моего стоматолога"), "{found:?}");
}

#[tokio::test]
async fn a_save_shows_the_notes_that_it_may_correct_and_old_words_bring_their_note_back() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    let kazan = it.save(&me, "Живу в Казани").await;
    it.save(&me, "Люблю зелёный чай").await;
    it.save(&turn_of("anna"), "Живу в Твери").await;
    it.take((0..50).map(|n| line(&turn_of("me"), false, &format!("Живу в Самаре {n} лет"))).collect::<Vec<_>>()).await;
    let said = it.call::<tools::Save>(&me, json!({"text": "Живу в Самаре"})).await.unwrap();
    let shown: Vec<_> = said.lines().skip(1).collect();
    assert!(shown.len() == 1 && shown[0].starts_with(&format!("[{kazan}]")), "{said}");

    let samara = id_in(&it.correct(&me, &kazan, "Живу в Самаре").await.unwrap());
    assert_eq!(id_in(&it.correct(&me, &samara, "Живу в Казани").await.unwrap()), kazan);
    let listed = it.call::<tools::Search>(&me, json!({})).await.unwrap();
    assert!(listed.contains("Казани") && listed.contains("чай") && listed.lines().count() == 2, "{listed}");
}

#[tokio::test]
async fn a_correction_keeps_the_audience_and_needs_the_right_to_the_old_note() {
    let it = Fixture::new().await;
    let (me, anna) = (turn_of("me"), turn_of("anna"));
    let shared = id_in(&it.call::<tools::Save>(&me, json!({"text": "Gate code 7001", "shared": true})).await.unwrap());
    let private = it.save(&me, "A surprise party").await;
    assert!(it.correct(&anna, &shared, "Gate code 1").await.unwrap_err().contains("Only an owner"));
    assert!(it.correct(&anna, &private, "No party").await.unwrap_err().contains("No memory"));
    assert!(it.command(&anna, &format!("undo {private}")).await.unwrap_err().contains("No memory"));
    it.command(&me, &format!("correct {shared} Gate code 7002")).await.unwrap();
    assert_eq!(it.search(&anna, "gate code party").await, ["Gate code 7002"]);
}

#[tokio::test]
async fn the_list_has_the_profile_first_comes_in_pages_and_keeps_to_its_reader() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take([note_file("USER.md", Some("- Name: Oleg\n- Vegan")), note_file("profile:anna", Some("- Hers"))]).await;
    it.import((0..25).map(|n| Record { text: format!("note {n}."), ..Record::default() }).collect()).await;
    let [first, second] = [it.command(&me, "").await.unwrap(), it.command(&me, "2").await.unwrap()];
    let places = ["Name: Oleg", "Vegan", "note 24.", "note 7.", "7 more: `/memory 2`"].map(|words| first.find(words));
    assert!(places[0].is_some() && places.is_sorted() && !first.contains("Hers"), "{first}");
    assert!(second.contains("note 6.") && second.contains("note 0.") && !second.contains("more"), "{second}");
    assert!(it.command(&turn_of("anna"), "").await.unwrap().contains("Hers"));
    assert!(it.command(&in_group("family", "me"), "").await.unwrap().contains("nothing yet"));
    assert!(it.command(&me, "forget").await.unwrap_err().contains("/memory forget ID"));
    assert!(it.recall(&me, "vegan").await.is_empty(), "the prompt has it");
}

#[tokio::test]
async fn a_second_owner_is_not_offered_the_first_ones_profile_and_cannot_change_it() {
    let it = Fixture::new().await;
    it.config.send_modify(|config| Arc::make_mut(config).owners.push("olga".into()));
    it.take([note_file("USER.md", Some("- Живёт в Казани"))]).await;
    let olga = Scope { owner: true, ..turn_of("olga") };
    let saved = it.call::<tools::Save>(&olga, json!({"text": "Живёт в Москве"})).await.unwrap();
    assert!(!saved.contains("Казани") && !it.command(&olga, "").await.unwrap().contains("Казани"));
    let listed = it.command(&turn_of("me"), "").await.unwrap();
    let id = listed.split('`').nth(1).unwrap();
    assert_eq!(it.command(&olga, &format!("forget {id}")).await, Err(domain::phrase!("memory-not-yours").to_string()));
}
