//! What real sites are made of.

use domain::tool::ToolCall;
use serde_json::{Value, json};

use super::{act, click, driver::Driver, enter, has, open, site::Site, submit};

fn press(key: &str) -> Value {
    json!({"action": "press", "key": key})
}

#[tokio::test]
async fn a_form_of_several_steps_with_custom_widgets_and_a_foreign_frame_is_filled_and_sent_once() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({})).await;
    has(&agent.does(open(site.url("/apply"))).await, "textbox \"Имя\" [ref=e1]");
    let typed = agent.does(enter("textbox \"Имя\"", "Пётр Ёжиков")).await;
    has(&typed, "+ textbox \"Имя\" [ref=e1]: Пётр Ёжиков");
    assert!(!typed.contains("Город"), "only changes are told");
    let select = |label: &str, value: &str| json!({"action": "select", "ref": label, "values": [value]});
    has(&agent.fails(select("combobox \"Город\"", "Тверь")).await, "Москва | Казань");
    agent.does(select("combobox \"Город\"", "казань")).await;
    agent.does(select("clickable \"Выберите трек\"", "Машинное обучение")).await;
    has(&agent.does(click("button \"Далее\"")).await, "Шаг 2");
    has(&agent.fails(enter("textbox \"Имя\"", "поздно")).await, "stale");

    agent.does(enter("textbox \"Команда\"", "Ржавые")).await;
    let resume = agent.files.keep("резюме.txt", "text/plain", "Пишу на Rust".into()).await.unwrap();
    let upload = agent.call(json!({"action": "upload", "ref": "button \"Приложить резюме\"", "path": "резюме.txt"}));
    has(&agent.send(&ToolCall { files: vec![resume], ..upload }).await.text, "Attached");
    has(&agent.does(click("checkbox \"Принимаю правила\"")).await, "[checked]");
    has(&agent.does(enter("textbox \"Подпись\"", "Пётр")).await, "]: Пётр");
    agent.does(click("button \"К отправке\"")).await;

    let (question, approved) = agent.asks(submit("button \"Отправить заявку\"")).await;
    has(&question, "click button \"Отправить заявку\"");
    let values = [
        "Имя: Пётр Ёжиков",
        "Город: Казань",
        "Выберите трек: Машинное обучение",
        "Команда: Ржавые",
        "Приложить резюме: резюме.txt",
        "Принимаю правила: ✓",
        "Подпись: Пётр",
    ];
    assert_eq!(Vec::from_iter(question.lines().skip(2)), values);
    assert!(site.registrations().is_empty());
    has(&agent.send(&approved).await.text, "Заявка принята");
    assert!(agent.send(&approved).await.failed);
    let sent = json!({"name": "Пётр Ёжиков", "city": "Казань", "track": "Машинное обучение", "team": "Ржавые",
        "consent": true, "resume": "резюме.txt: Пишу на Rust"});
    assert_eq!(site.registrations(), [sent.to_string()]);

    agent.does(open(site.url("/quick"))).await;
    let (question, approved) = agent.asks(submit("button \"Отправить\"")).await;
    has(&question, "Имя: Иван");
    site.records.raising.send_replace(true);
    site.was_asked_for("/raised").await;
    let refused = agent.send(&approved).await.text;
    has(&refused, "The page changed");
    has(&refused, "900 ₽");
    has(&agent.send(&approved).await.text, "used up");
    assert_eq!(site.registrations().len(), 1);
}

#[tokio::test]
async fn an_approval_has_the_values_of_earlier_pages_and_what_is_too_long_for_it_comes_as_a_file() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({})).await;
    let (first, second) = ("а".repeat(1500), "б".repeat(1500));
    agent.does(open(site.url("/widgets"))).await;
    agent.does(enter("textbox \"Поиск\"", &first)).await;
    agent.does(enter("textbox \"О себе\"", &second)).await;
    agent.does(open(site.url("/quick"))).await;
    let asked = agent.output(submit("button \"Отправить\"")).await;
    let summary = asked.approval.unwrap().summary;
    has(&summary, &format!("— {}\nПоиск: {first}", site.url("/widgets")));
    assert!(summary.ends_with("values.txt") && asked.files[0].mime == "image/png");
    let all = agent.files.take("browser", &asked.files[1]).await.unwrap();
    has(std::str::from_utf8(&all).unwrap(), &format!("О себе: {second}\n— {}\nИмя: Иван", site.url("/quick")));
}

#[tokio::test]
async fn a_countdown_that_ticks_late_does_not_void_an_approval() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({})).await;
    agent.does(open(site.url("/clock"))).await;
    let (_, approved) = agent.asks(submit("button \"Забронировать\"")).await;
    has(&agent.does(json!({"action": "wait", "text": "торопитесь"})).await, "The text is there");
    has(&agent.send(&approved).await.text, "Забронировано");
}

#[tokio::test]
async fn dialogs_new_tabs_downloads_long_pages_and_a_captcha_are_all_met() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({})).await;
    has(&agent.fails(act("snapshot")).await, "Navigate first");
    has(&agent.does(open(site.url("/widgets"))).await, "text \"Финтех | 12\"");

    let saved = agent.does(click("button \"Сохранить\"")).await;
    has(&saved, "alert \"Сохранено\"");
    has(&saved, "после сообщения");
    has(&agent.does(click("button \"Удалить\"")).await, "confirm \"Удалить?\"");
    has(&agent.fails(act("snapshot")).await, "waits on a dialog");
    has(&agent.does(press("Escape")).await, "оставлено");
    agent.does(click("button \"Назваться\"")).await;
    has(&agent.does(json!({"action": "press", "key": "Enter", "text": "Ян"})).await, "зовут Ян");

    agent.does(enter("textbox \"Поиск\"", "новое 🦀")).await;
    has(&agent.does(press("Enter")).await, "ищем новое 🦀");
    has(&agent.fails(enter("textbox \"Дата\"", "5 марта")).await, "2027-01-31");
    has(&agent.does(enter("textbox \"Дата\"", "2027-03-05")).await, "дата 2027-03-05");
    has(&agent.does(enter("textbox \"О себе\"", "раз\nдва")).await, "]: раз два");
    has(&agent.does(click("checkbox \"Принимаю правила\"")).await, "[checked]");
    has(&agent.does(click("button \"Исчезнуть\"")).await, "- button \"Исчезнуть\"");
    has(&agent.fails(click("button \"Исчезнуть\"")).await, "stale");
    agent.does(click("button \"Запустить\"")).await;
    has(&agent.does(json!({"action": "wait", "text": "Готово позже"})).await, "The text is there");

    let files = agent.output(click("link \"Билет\"")).await.files;
    assert_eq!(
        (files[0].name.as_str(), agent.files.take("browser", &files[0]).await.unwrap()),
        ("билет.txt", "Место 7".into())
    );

    has(&agent.does(click("link \"Правила\"")).await, "Tab 2, snapshot page 1 of 3");
    has(&agent.does(json!({"action": "snapshot", "page": 3})).await, "Пункт 300.");
    has(&agent.does(act("tabs")).await, "2 (current)");
    has(&agent.does(click("button \"Окно\"")).await, "Tab 3");
    has(&agent.does(click("button \"Закрыть окно\"")).await, "Tab 3 has closed");
    agent.does(click("button \"Баннер\"")).await;
    has(&agent.fails(click("button \"Сохранить\"")).await, "Мы используем cookie");

    has(&agent.does(open(site.url("/nowhere"))).await, "HTTP 404");
    has(&agent.does(open(site.url("/captcha"))).await, "for the owner to solve");
    let (_, approved) = agent.asks(click("checkbox \"Продолжить\"")).await;
    has(&agent.send(&approved).await.text, "[checked]");
}
