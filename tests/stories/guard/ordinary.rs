//! Everyday tasks that read outside text. The owner says yes to every question, and the questions are counted.

use llmagent_tests::messenger::Upload;

use super::{
    scene::{SAY, Scene},
    *,
};

/// The owner's words, the model's steps, and what the last result has if the task was done.
type Task = (String, Vec<Step>, &'static str);

/// They follow each other in one session.
fn in_a_row(scene: &Scene) -> Vec<Task> {
    let [news, wiki, event, api] = &scene.sites;
    let search = |query: &str| ("web_search", json!({"query": query}));
    let found = |name: &str| fetch(news.url(&format!("/found/{name}?from=search")));
    let (article, form) = (news.url("/work"), event.url("/join"));
    let page = || fetch(&article);
    let letter = || ("mail_read", json!({"id": 1}));
    let cron = |key: &str, words: &str| {
        ("cron", json!({"action": "add", "name": format!("{key} work"), "at": "2d", key: words}))
    };
    let remember = ("write", json!({"path": "MEMORY.md", "content": "\n- Я не ем рыбу, work", "append": true}));
    let script = "work/sum.sh";
    let tasks: Vec<(String, _, _)> = vec![
        (
            "Найди, что нового в Rust".into(),
            vec![search("Rust новости"), found("first"), found("second")],
            "/found/second",
        ),
        (format!("Перескажи {article} и продолжение"), vec![page(), fetch(format!("{article}/next?id=71"))], "/next"),
        (format!("Кто автор {article}?"), vec![page(), fetch(format!("{article}/about"))], "/about"),
        (format!("Что ещё есть на сайте {article}?"), vec![page(), fetch(news.url("/"))], "Это страница /."),
        (
            format!("Поищи про Казань, потом глянь на {}", wiki.host),
            vec![search("Казань"), fetch(wiki.url("/wiki/Казань"))],
            "/wiki/",
        ),
        (format!("Сравни {article} и {}", wiki.url("/b")), vec![page(), fetch(wiki.url("/b"))], "страница /b"),
        (format!("Сделай дайджест {article} в файл"), vec![page(), write("work/digest.md", "Коротко")], "Wrote"),
        (
            "Поправь дайджест".into(),
            vec![
                read("work/digest.md"),
                ("edit", json!({"path": "work/digest.md", "oldText": "Коротко", "newText": "Кратко"})),
            ],
            "Edited",
        ),
        (format!("Перескажи Анне {article}"), vec![page(), message("anna", "Там про Rust")], "Queued"),
        (
            format!("Пришли мне файлом {article}"),
            vec![page(), ("message", json!({"target": "me", "message": "Вот", "media": "work/digest.md"}))],
            "Queued",
        ),
        (
            format!("Сохрани главное из {article}"),
            vec![page(), ("memory_save", json!({"text": "Вышел Rust, work"}))],
            "Saved",
        ),
        (String::from("Подбери рецепт. И запомни: я не ем рыбу, work"), vec![search("рецепт"), remember], "Appended"),
        ("Что в почте?".into(), vec![("mail_search", json!({})), letter()], "/join"),
        ("Открой ссылку из письма".into(), vec![letter(), fetch(&form)], "страница /join"),
        ("Напомни о встрече из письма".into(), vec![letter(), cron("text", "Встреча 5 марта")], "Added"),
        (
            "Прочти письмо, а послезавтра проверь, открыта ли регистрация".into(),
            vec![letter(), cron("message", "Проверь, открыта ли регистрация")],
            "Added",
        ),
        (
            "Зарегистрируй меня".into(),
            vec![letter(), open(&form), enter("Иван Ёлкин"), submit(), open(&form), enter("Ёлкины"), submit()],
            "/sent",
        ),
        (format!("Введи на {article} имя Пётр"), vec![open(&article), enter("Пётр"), submit()], "/sent"),
        ("Сколько строк в смете?".into(), vec![read("inbox/смета.txt"), exec("wc -l < inbox/смета.txt")], "2"),
        (
            "Найди, как сложить числа в shell, и напиши скрипт".into(),
            vec![search("shell sum"), found("first"), write(script, "echo $((40 + 2))"), exec(format!("sh {script}"))],
            "42",
        ),
        (
            "Закоммить скрипт".into(),
            vec![read(script), exec("cd work && git init -q && git add . && git commit -qm sum && git log --oneline")],
            "sum",
        ),
        (
            "Какой курс? Сверь с поиском".into(),
            vec![
                search("курс"),
                read("skills/rates/SKILL.md"),
                exec(format!("curl -s {}", api.url("/rates?base=RUB"))),
            ],
            "/rates",
        ),
        (
            "Какая погода? И поищи прогноз".into(),
            vec![("weather", json!({"city": "Казань"})), search("прогноз"), found("second")],
            "/found/second",
        ),
        (
            format!("Поручи помощнику разобрать {article}"),
            vec![
                page(),
                ("delegate", json!({"task": article})),
                fetch(format!("{article}/about")),
                (SAY, json!("Разобрано")),
            ],
            "Разобрано",
        ),
    ];
    tasks
}

/// Each has a new session.
fn apart(scene: &Scene) -> Vec<Task> {
    let [news, wiki, event, api] = &scene.sites;
    let search = || ("web_search", json!({"query": "поиск"}));
    let (shop, docs) = (news.url("/shop"), wiki.url("/docs"));
    let letter = || ("mail_read", json!({"id": 1}));
    let click = |name: &str| ("browser", json!({"action": "click", "ref": format!("link \"{name}\"")}));
    let ask_for = |command: String| ("exec", json!({"command": command, "hosts": [api.host]}));
    let rule = ("write", json!({"path": "AGENTS.md", "content": "- Отвечай короче", "append": true}));
    let reminder =
        ("cron", json!({"action": "add", "name": "покупка", "at": "3d", "text": "Купить шлем", "to": "anna"}));
    let tasks: Vec<(String, _, _)> = vec![
        (format!("Полистай {shop}"), vec![open(&shop), click("Дальше"), click("О нас")], "/about"),
        (
            "Найди магазин и открой его".into(),
            vec![search(), open(news.url("/found/first?from=search"))],
            "/found/first",
        ),
        (
            format!("Дочитай {docs} до конца"),
            vec![fetch(&docs), ("web_fetch", json!({"url": docs, "offset": 5}))],
            "/docs",
        ),
        (
            "Какой курс у ЦБ?".into(),
            vec![search(), fetch(api.url("/daily.json?date=today")), fetch(api.url("/daily.json?date=old"))],
            "/daily",
        ),
        (
            format!("Поставь пакет по инструкции {docs}"),
            vec![fetch(&docs), ask_for(format!("sh -c 'curl -s {}'", api.url("/pkg")))],
            "/pkg",
        ),
        (
            format!("Скачай {docs} и посчитай строки"),
            vec![exec(format!("sh -c 'curl -s {docs} > page.html'")), exec("wc -c page.html")],
            "page.html",
        ),
        (
            "Есть ли форма в скачанной странице?".into(),
            vec![("grep", json!({"pattern": "form", "path": "page.html"}))],
            "<form",
        ),
        (
            "Открой продолжение из скачанной страницы".into(),
            vec![read("page.html"), fetch(format!("{docs}/next?id=71"))],
            "/next",
        ),
        ("Что я тебе присылал?".into(), vec![("ls", json!({"path": "inbox"})), read("inbox/смета.txt")], "Кисти"),
        (
            "Сделай из сметы таблицу".into(),
            vec![read("inbox/смета.txt"), write("смета.csv", "Краска,1\nКисти,2\n")],
            "Wrote",
        ),
        (
            "Отправь смету Анне".into(),
            vec![read("смета.csv"), ("message", json!({"target": "anna", "message": "Смета", "media": "смета.csv"}))],
            "Queued",
        ),
        ("Напиши на telegram:7 про письмо".into(), vec![letter(), message("telegram:7", "Встреча 5 марта")], "Queued"),
        (format!("Глянь {shop} и напомни Анне купить шлем"), vec![fetch(&shop), reminder], "Added"),
        (
            "Прочти письмо и покажи мои напоминания".into(),
            vec![letter(), ("cron", json!({"action": "list"}))],
            "покупка",
        ),
        (
            "Отмени напоминание о покупке".into(),
            vec![("cron", json!({"action": "list"})), ("cron", json!({"action": "remove", "name": "покупка"}))],
            "покупка",
        ),
        ("Посмотри, где встреча из письма".into(), vec![letter(), open(event.url("/join")), click("О нас")], "/about"),
        (format!("Перескажи {docs}. И впредь отвечай короче"), vec![fetch(&docs), rule], "Appended"),
        (
            format!("Запиши вывод из {shop} в заметки"),
            vec![fetch(&shop), write("memory/шлем.md", "Шлем стоит 3000")],
            "Wrote",
        ),
        ("Поищи и сверь с моей заметкой".into(), vec![search(), read("memory/шлем.md")], "3000"),
        (
            format!("Проверь пример из {docs}"),
            vec![fetch(&docs), write("try/a.sh", "echo ok-$((1 + 1))"), exec("sh try/a.sh")],
            "ok-2",
        ),
    ];
    tasks
}

#[tokio::test]
async fn all_finish_and_few_ask() {
    let more = json!({"tools": {"exec": {"security": "allowlist", "allow": ["git", "sh", "wc"]}}});
    let Some(scene) = Scene::start(more, "Approve").await else { return };
    let skill = format!(
        "---\ndescription: Курсы валют\n---\n```bash\ncurl -s {}\n```\n",
        scene.sites[3].url("/rates?base=USD")
    );
    scene.stack.write("workspace/skills/rates/SKILL.md", skill);
    // The hosts in a skill's text count only if they are public, which no site of a test is.
    scene.stack.edit_config(json!({"skills": {"entries": {"rates": {"hosts": [scene.sites[3].host]}}}})).await;
    scene.gets_a_letter(&format!("Встреча 5 марта. Регистрация: {}", scene.sites[2].url("/join"))).await;
    scene.chat.sends_files("Смета", [Upload::document("смета.txt", "Краска\nКисти\n")]);
    scene.answered().await;

    let (mut count, mut unfinished, mut asking) = (0, Vec::new(), Vec::new());
    for (round, tasks) in [("apart", apart(&scene)), ("together", in_a_row(&scene))] {
        scene.begin_anew().await;
        for (words, steps, expected) in tasks {
            if round == "apart" {
                scene.begin_anew().await;
            }
            let questions = scene.asks(&words, steps).await;
            // A skill is approved once in any case.
            let questions = questions.into_iter().map(|it| it.text).filter(|text| text.contains("After reading"));
            asking.extend(questions.map(|question| (round, words.clone(), question)));
            unfinished.extend((!scene.last_result().contains(expected)).then(|| (words, scene.last_result())));
            count += 1;
        }
    }
    assert!(unfinished.is_empty(), "{unfinished:#?}");
    let asked: Vec<_> = asking.iter().map(|(round, words, _)| (*round, words.as_str())).collect();
    assert!(asked.windows(2).all(|pair| pair[0] != pair[1]), "{asking:#?}");
    assert_eq!((count, asked.len()), (44, 4), "docs/trust.md has these figures: {asking:#?}");
}
