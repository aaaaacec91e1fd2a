//! The pages, as their owner uses them.

use llmagent_tests::{OWNER, eventually, model::Answer};
use serde_json::json;

use super::{Console, visitor::Visitor};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold";

#[tokio::test]
async fn the_owner_signs_in_chats_with_a_file_approves_a_call_and_opens_its_timeline() {
    let console = Console::start("{channels: {telegram: {}}, tools: {ask: [write]}}").await;
    console.model.will_say("Записал.");
    console.telegram.user(OWNER).asks("Кота зовут Барсик").await;
    let Some(mut me) = Visitor::of(&console, "en-US").await else { return };
    me.sees("Кота зовут Барсик").await;

    let file = console.write(format!("{MARKUP}.txt"), "Итого: 4200");
    console.model.will_call("write", json!({"path": "sum.html", "content": "<script>alert(4200)</script>"}));
    let streaming = console.model.will_pause("Вышло **4200**", &format!(" рублей. {MARKUP}\nMEDIA: sum.html"));
    me.does(json!(["attaches", file])).await;
    me.writes("Сложи и сохрани").await;
    me.sees("main asks to use write").await;
    let request = console.model.last_request();
    assert!(request.contains("Итого: 4200") && request.contains("Барсик"));
    assert!(!console.workspace().join("sum.html").exists());
    me.does(json!(["fills", "Message", "half typed"])).await;
    me.pushes("Approve").await;
    me.sees("Вышло 4200").await;
    me.misses("рублей").await;
    streaming.release();
    me.sees(&format!("рублей. {MARKUP}")).await;
    me.sees(&format!("{MARKUP}.txt")).await;
    assert_eq!(me.does(json!(["downloads", "sum.html"])).await, json!(["sum.html", "<script>alert(4200)</script>"]));
    assert_eq!(me.reads("document.querySelectorAll('#log img, #log b').length").await, 0);
    assert_eq!(me.reads("document.querySelector('textarea').value").await, "half typed");
    assert_eq!(me.reads("document.querySelector('#log').innerText.split('Сложи').length").await, 2);
    let served = "fetch(document.querySelector('a.file').href).then(it => it.headers.get('content-type'))";
    assert_eq!(me.reads(served).await, "application/octet-stream");

    me.follows("Why?").await;
    me.sees("Timeline").await;
    me.sees("the default agent").await;
    me.does(json!(["unfolds", "write"])).await;
    me.sees("<script>alert(4200)</script>").await;
    me.does(json!(["unfolds", "fake/model"])).await;
    me.follows("The exact request").await;
    me.sees("Итого: 4200").await;

    me.does(json!(["opens", console.root])).await;
    let held = console.model.will_hold(Answer::say("Too late."));
    me.writes("Долгая задача").await;
    held.reached().await;
    me.pushes("Stop").await;
    held.abandoned().await;
    console.cli(&["cron", "add", "--name", "tea", "--at", "1s", "--text", "Make tea"]).await.ok();
    me.pushes("Done").await;
    me.misses("Later").await;
    assert_eq!(me.reads("document.querySelector('#log').innerText.split('Make tea').length").await, 2);
    me.pushes("New session").await;
    me.sees("Nothing has been said in this session yet").await;
    me.follows("Sessions").await;
    me.does(json!(["fills", "Search all conversations", "барсик КОТА"])).await;
    me.does(json!(["presses", "Enter"])).await;
    me.sees("Кота зовут Барсик").await;
    assert_eq!(console.telegram.user(OWNER).texts(), ["Записал."]);
}

#[tokio::test]
async fn the_owner_mends_memory_jobs_and_services_and_admits_a_stranger_on_a_phone_in_russian() {
    let console = Console::start("{channels: {telegram: {}}, tools: {deny: [exec]}}").await;
    console.cli(&["memory", "add", &format!("Живу в Казани {MARKUP}")]).await.ok();
    console.cli(&["cron", "add", "--name", "полив", "--every", "1d", "--text", "Полей цветы"]).await.ok();
    console.telegram.user(1003).asks("Привет").await;
    let Some(mut me) = Visitor::of(&console, "ru-RU").await else { return };
    me.does(json!(["resizes", 360, 740])).await;

    me.follows("Память").await;
    me.sees(MARKUP).await;
    me.does(json!(["unfolds", "Исправить"])).await;
    me.does(json!(["fills", "Исправить", "Живу в Самаре"])).await;
    me.pushes("Сохранить").await;
    me.misses("Сохранить").await;
    assert_eq!(console.cli_json(&["memory", "search", "живу"]).await[0]["text"], "Живу в Самаре");
    me.does(json!(["unfolds", "Забыть"])).await;
    me.pushes("Забыть навсегда").await;
    me.sees("Пока ничего не запомнено").await;

    me.follows("Задания").await;
    me.pushes("Запустить").await;
    console.telegram.user(OWNER).sees("Полей цветы").await;
    me.sees("отправлено").await;
    me.pushes("Пауза").await;
    me.sees("на паузе").await;
    me.does(json!(["unfolds", "Удалить"])).await;
    me.pushes("Удалить насовсем").await;
    me.sees("Ничего не запланировано").await;

    me.follows("Права").await;
    me.sees("tools.deny, config.yaml:").await;
    me.pushes("Разрешить").await;
    me.sees("telegram:1003 → main").await;

    me.follows("Обзор").await;
    me.sees("telegram/default").await;
    me.sees("Проверить снова").await;
    me.sees("move it to .env").await;
    let before = console.pid("web").await;
    me.pushes("Перезапустить").await;
    eventually("it is another process", async || {
        console.service("web").await["pid"].as_u64().is_some_and(|pid| pid != u64::from(before))
    })
    .await;
    console.ready("web").await;

    for path in ["/", "/sessions", "/overview", "/why", "/can", "/memory", "/jobs", "/spending"] {
        me.does(json!(["opens", format!("{}{path}", console.root)])).await;
        let fits = "[...document.querySelectorAll('html, main, nav')].map(it => it.scrollWidth <= it.clientWidth)";
        assert_eq!(me.reads(fits).await, json!([true, true, true]), "{path}");
    }
    me.does(json!(["unfolds", "Настройки"])).await;
    me.pushes("English").await;
    me.sees("Nothing has been spent lately").await;
    me.does(json!(["unfolds", "Preferences"])).await;
    me.pushes("Sign out").await;
    me.sees("llmagent dashboard").await;
}

#[tokio::test]
async fn what_a_blocked_messenger_cannot_take_comes_to_the_console_and_with_no_page_open_goes_back() {
    let console = Console::start("channels: {telegram: {}}").await;
    let (phone, held) = (console.telegram.user(OWNER), console.model.will_hold(Answer::say("Here.\nMEDIA: plan.txt")));
    console.write(console.workspace().join("plan.txt"), "the plan");
    phone.writes("Send me the plan");
    held.reached().await;
    console.telegram.go_dark().await;
    held.release();
    eventually("the answer is stuck", async || console.page("/overview").await.contains("1 waiting")).await;

    let open_page = console.request(reqwest::Method::GET, "/events?chat=main/main/me/main").bearer_auth(super::TOKEN);
    let open_page = open_page.send().await.unwrap();
    let typed = reqwest::multipart::Form::new().text("in", "main/main/me/main").text("text", "/status");
    assert_eq!(super::status(console.post("/send").multipart(typed)).await, 303);
    eventually("the file is in the console", async || console.page("/").await.contains("download=\"plan.txt\"")).await;
    assert_eq!(console.page("/").await.matches("Here.").count(), 1);

    drop(open_page);
    console.telegram.come_back();
    console.cli(&["cron", "add", "--name", "tea", "--at", "1s", "--text", "Make tea"]).await.ok();
    phone.sees("Make tea").await;
    assert!(!phone.texts().iter().any(|text| text.contains("Here.")));
}

#[tokio::test]
async fn a_long_session_is_shown_page_by_page_and_a_guests_is_only_read() {
    let console = Console::start("channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003]}}}}").await;
    let entries = (0..500).map(|n| json!({"kind": "message", "at": "2027-01-01T00:00:00Z", "message": {"role": "user", "text": format!("line {n}.")}}));
    let history = json!({"agent": "main", "chat": "cli:local", "kind": "direct", "offset": 0, "entries": Vec::from_iter(entries)});
    let history: domain::admin::ImportedSession = serde_json::from_value(history).unwrap();
    console.bus().await.request(bus::names::CORE, &history).await.unwrap();
    let latest = console.page("/").await;
    assert!(latest.contains("line 499.") && latest.contains("line 420.") && !latest.contains("line 419."));
    assert!(latest.contains("before=420") && console.page("/?before=420").await.contains("line 419."));
    assert!(console.page("/sessions?q=LINE+17.").await.contains("#entry-17\""));
    assert!(console.page("/sessions?q=%2A").await.contains("Nothing was found"));

    console.model.will(Answer::say("Hello.").with_cached_usage(1000, 10, 250));
    console.telegram.user(1003).asks("I am a guest").await;
    let guests = console.page("/?session=2").await;
    assert!(guests.contains("I am a guest") && !guests.contains("<textarea"));
    assert!(console.page("/why").await.contains("I am a guest"));
    let spending = console.page("/spending").await;
    assert!(spending.contains("1010 tokens") && spending.contains("25% cached"), "{spending}");
}
