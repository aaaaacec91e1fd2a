use bus::memory::When;

use super::*;

fn record(text: impl Into<String>) -> Record {
    Record { text: text.into(), ..Record::default() }
}

#[tokio::test]
async fn a_russian_note_is_found_by_other_forms_of_its_words() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.save(&me, "Отдал ключи соседке в пятницу").await;
    for question in ["соседка", "ПЯТНИЦА", "\"ключ\" AND (NEAR* -: ^"] {
        assert_eq!(it.search(&me, question).await, ["Отдал ключи соседке в пятницу"], "{question}");
    }
}

#[tokio::test]
async fn no_question_is_a_syntax_error() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.save(&me, "Пишите на a@example.org").await;
    let parts =
        ["\"", "'", "#", "(", "*", "-", " ", ":", "OR", "NOT", "ж", "ь", "\0", "😀", "31", "мая", "2026-02-28", "²"];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let noise: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
        it.search(&me, &noise).await;
        assert_eq!(it.search(&me, &format!("{noise} a@example.org")).await.len(), 1, "{noise}");
    }
    assert_eq!(it.search(&me, &format!("a{} example", "ж ".repeat(50_000))).await.len(), 1);
}

#[tokio::test]
async fn an_answer_is_found_by_its_question_its_speaker_and_its_date() {
    let it = Fixture::new().await;
    let said = |author: &str, at: &str, text| Record {
        author: author.into(),
        at: Some(When::Local(format!("{at}T23:30:00").parse().unwrap())),
        thread: Some("chat".into()),
        ..record(text)
    };
    it.import(vec![
        said("Анна", "2026-03-08", "Куда поедешь в отпуск?"),
        said("Борис", "2026-03-08", "В Сочи"),
        said("Анна", "2026-05-01", "Куда поедешь в отпуск осенью?"),
        said("Борис", "2026-05-01", "На Алтай"),
    ])
    .await;
    assert_eq!(it.search(&turn_of("me"), "Что Борис говорил про отпуск 8 марта?").await[0], "В Сочи");
    assert_eq!(it.search(&turn_of("me"), "отпуск Бориса, май 2026").await[0], "На Алтай");
    assert_eq!(it.search(&turn_of("me"), "Борис").await, ["На Алтай", "В Сочи"]);
}

#[tokio::test]
async fn an_old_entry_is_found_by_words_that_are_each_common() {
    let it = Fixture::new().await;
    it.import(vec![record("red kettle")]).await;
    it.import((0..6400).map(|n| record(format!("{} {n}", ["red", "kettle"][n % 2]))).collect()).await;
    assert_eq!(it.search(&turn_of("me"), "red kettle").await[0], "red kettle");
}

#[tokio::test]
async fn recall_leaves_out_what_is_beside_the_point() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.save(&me, "My cat's name is Barsik").await;
    it.save(&me, "Сестра живёт в Париже").await;
    it.take([line(&turn_of("me"), false, "What is my cat called?")]).await;
    assert_eq!(it.recall(&me, "What is my cat called?").await, ["My cat's name is Barsik"]);
    it.take([line(&turn_of("me"), false, "Доброе утро! Как дела.")]).await;
    for message in [
        "Привет! Как ты?",
        "Доброе утро",
        "как дела?",
        "what is it",
        "Напиши стихотворение про осень, дождь и Париж",
        "2+2",
    ] {
        assert_eq!(it.recall(&me, message).await, [""; 0], "{message}");
    }
}

#[tokio::test]
async fn recall_keeps_to_its_budget_and_takes_the_matching_part_of_a_long_note() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    for n in 0..20 {
        it.save(&me, &format!("{} Ключ {n} у сторожа. {0}", "Длинное вступление. ".repeat(100))).await;
    }
    let notes = it.recall(&me, "где ключи").await;
    assert!(!notes.is_empty() && notes.concat().len() <= 2000 && notes.iter().all(|note| note.contains("сторожа")));
}

#[tokio::test]
async fn a_line_of_this_session_is_recalled_only_once_it_may_be_out_of_view() {
    let it = Fixture::new().await;
    let me = turn_of("me");
    it.take([line(&me, false, "The train leaves at nine")]).await;
    assert!(it.recall(&me, "train").await.is_empty());
    assert_eq!(it.recall(&turn_of("me"), "train").await, ["The train leaves at nine"]);
    it.take((0..20).map(|n| line(&me, true, &format!("Line {n}"))).collect::<Vec<_>>()).await;
    assert_eq!(it.recall(&me, "train").await, ["The train leaves at nine"]);
}
