use super::*;

/// What is left of a turn, in which the person speaks first and the agent answers.
fn left(fact: &str, tie: Tie, asked: &str, answered: &str) -> String {
    let fact = Fact::new(&Forgotten { id: "id".into(), text: fact.into(), ..Forgotten::default() });
    let lines = [Line { is_persons: true, text: asked }, Line { is_persons: false, text: answered }];
    let told = fact.told_in(&lines, tie);
    format!("{} | {}", without(asked, &told[0], "#"), without(answered, &told[1], "#"))
}

#[test]
fn only_the_sentences_that_tell_the_fact_go() {
    let safe = "Код от сейфа: 48213";
    for (fact, tie, asked, answered, expected) in [
        (
            safe,
            Tie::Noted,
            "Запомни код 48213. В пятницу лечу в Сочи.",
            "Записал 48213! Счастливо.",
            "# В пятницу лечу в Сочи. | # Счастливо.",
        ),
        (safe, Tie::Shown, "Какой код у сейфа?", "48213. Что-то ещё?", "Какой код у сейфа? | # Что-то ещё?"),
        (safe, Tie::SameSession, "Повтори код", "Он такой: 48213", "Повтори код | #"),
        (safe, Tie::None, "Да, код от сейфа 48213", "Сейф тяжёлый", "# | Сейф тяжёлый"),
        (
            "У владельца аллергия на орехи",
            Tie::Shown,
            "На что у меня аллергия?",
            "На орехи.",
            "На что у меня аллергия? | #",
        ),
        (
            "У владельца аллергия на орехи",
            Tie::SameSession,
            "",
            "Обсудили торт. Учли, что у пользователя аллергия на орехи.",
            " | Обсудили торт. #",
        ),
        ("The owner is vegan", Tie::Noted, "Я не ем ничего животного", "Ничего животного, понял.", "# | #"),
    ] {
        assert_eq!(left(fact, tie, asked, answered), expected, "{fact} / {asked}");
    }
}

#[test]
fn another_fact_with_some_of_its_words_stays() {
    for (fact, other) in [
        ("Код от сейфа 1204", "Код от чемодана 1204"),
        ("Квартира 1204, код домофона 77", "За квартиру заплатил 1204 рубля"),
        ("Код 1204", "Код 1204 подходит к калитке на даче"),
        ("Живу в Казани", "Сестра живёт в Казани"),
        ("Oleg likes tea", "Oleg likes coffee"),
        ("Oleg likes tea", "Oleg doesn't like tea"),
        ("The safe's password is zanzibar77", "What is the safe's password?"),
    ] {
        for tie in [Tie::None, Tie::SameSession, Tie::Shown] {
            assert_eq!(left(fact, tie, other, other), format!("{other} | {other}"), "{fact}, {tie:?}");
        }
    }
}

#[test]
fn what_a_person_says_of_themselves_stays_when_the_same_is_forgotten_of_another() {
    for (fact, own) in
        [("Сестра живёт в Казани", "Я живу в Казани"), ("У Маши аллергия на орехи", "У меня аллергия на орехи")]
    {
        for tie in [Tie::None, Tie::SameSession, Tie::Shown] {
            assert_eq!(left(fact, tie, own, ""), format!("{own} | "));
        }
    }
}

#[test]
fn any_note_is_recognised_in_its_own_words_and_nothing_else_is_changed() {
    let parts = ["сейф", "Код", "48213", "не", "tea", "Ёж", " ", " ", " ", ". ", "?", "\n", "…", "]", "😀"];
    let mut random = fastrand::Rng::with_seed(23);
    for _ in 0..2000 {
        let note: String = (0..random.usize(..20)).map(|_| parts[random.usize(..parts.len())]).collect();
        assert_eq!(without(&note, &[""; 0], MARK), note);
        let rest = left(&note, Tie::None, &format!("Unrelated words.\n{note}"), "");
        assert!(rest.starts_with("Unrelated words.\n"), "{note:?}");
        assert!(["сейф", "Код", "48213", "tea"].iter().all(|word| !rest.contains(word)), "{note:?} left {rest:?}");
    }
}
