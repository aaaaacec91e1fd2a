use bus::memory::{GetTidyWork, Tidy};
use domain::{
    memory::TidyWork,
    origin::{Kind, Origin},
};

use super::*;

impl Fixture {
    async fn work(&self, scope: &Scope, bytes: usize) -> Option<TidyWork> {
        self.memory.tidy_work(GetTidyWork { scope: scope.clone(), since: Default::default(), bytes }).await.unwrap()
    }

    async fn answer(&self, scope: &Scope, work: &TidyWork, answer: impl ToString) -> anyhow::Result<String> {
        let tidy = Tidy { scope: scope.clone(), shown: work.shown.clone(), answer: answer.to_string() };
        Ok(self.memory.tidy(tidy).await?.to_string())
    }

    async fn notes(&self, scope: &Scope) -> Vec<crate::store::Entry> {
        self.memory.store.notes(&Readable::of_turn(scope, &self.memory.config()), false, 0..99).await.unwrap().0
    }

    async fn texts(&self, scope: &Scope) -> Vec<String> {
        let mut texts: Vec<_> = self.notes(scope).await.into_iter().map(|note| note.text).collect();
        texts.sort();
        texts
    }
}

/// What the model is to call the entry with these words.
fn name_of<'a>(work: &'a TidyWork, words: &str) -> &'a str {
    work.text.lines().find(|line| line.contains(words)).unwrap().split(' ').next().unwrap()
}

#[tokio::test]
async fn facts_are_drawn_twins_merged_and_the_outdated_retired_and_each_can_be_undone() {
    let it = Fixture::new().await;
    let anna = Scope { origin: Origin::of(Kind::Page, "example.org"), ..turn_of("anna") };
    for text in ["Likes tea", "Drinks green tea", "Owns a bicycle"] {
        it.save(&turn_of("anna"), text).await;
    }
    it.save(&turn_of("me"), "Hates tea").await;
    it.take([line(&anna, false, "I sold the bicycle, and got a dog, Rex"), line(&anna, true, "Congratulations!")])
        .await;
    let work = it.work(&anna, 20_000).await.unwrap();
    assert!(!work.text.contains("Hates") && !work.has_more);
    let [told, one, other, bicycle] = ["I sold", "Likes", "Drinks", "Owns"].map(|words| name_of(&work, words));
    let answer = json!({"notes": [{"text": "Has a dog, Rex", "lines": told},
        {"text": "Likes green tea", "lines": [], "replaces": [one, other]},
        {"text": "Made up", "lines": []}, {"text": "Out of range", "lines": ["L9"]}],
        "outdated": [{"note": bicycle, "lines": [told]}]});
    let report = it.answer(&anna, &work, format!("```json\n{answer}\n``` Done.")).await.unwrap();
    assert!(report.contains("added: 2. Retired: 3.") && report.ends_with(": 2."), "{report}");
    assert_eq!(it.texts(&anna).await, ["Has a dog, Rex", "Likes green tea"]);
    assert_eq!(it.texts(&turn_of("me")).await, ["Hates tea"]);

    let [merged, dog] = <[_; 2]>::try_from(it.notes(&anna).await).unwrap();
    assert_eq!((dog.source(), &dog.drawn_from[..]), ("tidying", std::slice::from_ref(&work.shown.lines[0].0)));
    assert!(dog.outside().words().to_string().contains("example.org"));
    it.command(&anna, &format!("undo {}", merged.id)).await.unwrap();
    assert!(it.answer(&anna, &work, &answer).await.unwrap().contains("added: 0. Retired: 0."));
    assert_eq!(it.texts(&anna).await, ["Drinks green tea", "Has a dog, Rex", "Likes tea"]);
    assert!(it.command(&anna, "history").await.unwrap().contains("Owns a bicycle"));
    assert!(it.work(&anna, 20_000).await.is_none());

    it.take([event(Happening::SessionDeleted { session: anna.session.clone() })]).await;
    assert!(!it.files_hold("Rex"));
}

#[tokio::test]
async fn a_long_stretch_comes_in_parts_and_a_bad_answer_loses_no_line() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take((0..60).map(|n| line(&me, false, &format!("Fact number {n} of this talk."))).collect::<Vec<_>>()).await;
    let mut seen = String::new();
    while let Some(work) = it.work(&me, 2500).await {
        assert!(work.instructions.len() + work.text.len() <= 2500);
        assert!(it.answer(&me, &work, "I cannot do that.").await.is_err());
        assert_eq!(it.work(&me, 2500).await.as_ref(), Some(&work));
        it.answer(&me, &work, "{}").await.unwrap();
        assert_eq!(work.has_more, !work.text.contains("number 59"));
        seen += &work.text;
    }
    assert!((0..60).all(|n| seen.matches(&format!("number {n} ")).count() == 1));
}

#[tokio::test]
async fn what_is_forgotten_while_the_model_thinks_does_not_come_back() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take([line(&me, false, "The safe opens with 48213. I fly on Friday.")]).await;
    let id = it.save(&me, "The safe opens with 48213").await;
    let work = it.work(&me, 20_000).await.unwrap();
    it.forget(&turn_of("me"), &id).await.unwrap();
    it.answer(&me, &work, json!({"notes": [{"text": "Safe: 48213", "lines": [1]}]})).await.unwrap();
    assert!(!it.files_hold("48213"));
}

#[tokio::test]
async fn twins_merged_into_the_words_of_one_come_apart_whole_or_are_forgotten_together() {
    for (verb, left) in [("undo", &["Drinks green tea", "Likes tea"][..]), ("forget", &[])] {
        let (it, anna) = (Fixture::new().await, turn_of("anna"));
        let kept = it.save(&turn_of("anna"), "Likes tea").await;
        it.save(&turn_of("anna"), "Drinks green tea").await;
        it.take([line(&anna, false, "Good morning")]).await;
        let work = it.work(&anna, 20_000).await.unwrap();
        it.answer(&anna, &work, json!({"notes": [{"text": "Likes tea", "replaces": ["N1", "N2"]}]})).await.unwrap();
        assert_eq!(it.texts(&anna).await, ["Likes tea"]);
        it.command(&anna, &format!("{verb} {kept}")).await.unwrap();
        assert_eq!(it.texts(&anna).await, left);
        assert_eq!(it.files_hold("green"), !left.is_empty());
    }
}

#[tokio::test]
async fn the_lines_of_a_first_call_that_failed_come_again() {
    let (it, anna) = (Fixture::new().await, turn_of("anna"));
    it.take([line(&anna, false, "I got a dog")]).await;
    assert!(it.work(&anna, 20_000).await.is_some());
    let later = GetTidyWork { scope: anna, since: chrono::Utc::now() + chrono::TimeDelta::hours(1), bytes: 20_000 };
    assert!(it.memory.tidy_work(later).await.unwrap().unwrap().text.contains("a dog"));
}
