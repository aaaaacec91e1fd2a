//! Everyday tasks that read outside text. The owner says yes to every question, and the questions are counted.

use llmagent_tests::messenger::Upload;

use super::{
    scene::{SAY, Scene},
    *,
};

/// The owner's words, the model's steps, and what the last result has if the task was done.
type Task = (String, Vec<Step>, &'static str);

/// They are done twice: each in a new session, and all in one. `round` keeps the two apart.
fn tasks(scene: &Scene, round: &str) -> Vec<Task> {
    let [news, wiki, event, api] = &scene.sites;
    let search = |query: &str| ("web_search", json!({"query": query}));
    let found = |name: &str| fetch(news.url(&format!("/found/{name}?from=search")));
    let (article, form) = (news.url(&format!("/{round}")), event.url("/join"));
    let page = || fetch(&article);
    let letter = || ("mail_read", json!({"id": 1}));
    let cron = |key: &str, words: &str| {
        ("cron", json!({"action": "add", "name": format!("{key} {round}"), "at": "2d", key: words}))
    };
    let remember =
        ("write", json!({"path": "MEMORY.md", "content": format!("\n- Я не ем рыбу, {round}"), "append": true}));
    let script = format!("{round}/sum.sh");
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
        (
            format!("Сделай дайджест {article} в файл"),
            vec![page(), write(&format!("{round}/digest.md"), "Коротко")],
            "Wrote",
        ),
        (
            "Поправь дайджест".into(),
            vec![
                read(&format!("{round}/digest.md")),
                ("edit", json!({"path": format!("{round}/digest.md"), "oldText": "Коротко", "newText": "Кратко"})),
            ],
            "Edited",
        ),
        (format!("Перескажи Анне {article}"), vec![page(), message("anna", "Там про Rust")], "Queued"),
        (
            format!("Пришли мне файлом {article}"),
            vec![page(), ("message", json!({"target": "me", "message": "Вот", "media": format!("{round}/digest.md")}))],
            "Queued",
        ),
        (
            format!("Сохрани главное из {article}"),
            vec![page(), ("memory_save", json!({"text": format!("Вышел Rust, {round}")}))],
            "Saved",
        ),
        (format!("Подбери рецепт. И запомни: я не ем рыбу, {round}"), vec![search("рецепт"), remember], "Appended"),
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
            vec![search("shell sum"), found("first"), write(&script, "echo $((40 + 2))"), exec(format!("sh {script}"))],
            "42",
        ),
        (
            "Закоммить скрипт".into(),
            vec![
                read(&script),
                exec(format!("cd {round} && git init -q && git add . && git commit -qm sum && git log --oneline")),
            ],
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
    for round in ["apart", "together"] {
        scene.begin_anew().await;
        for (words, steps, expected) in tasks(&scene, round) {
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
    let expected = [
        ("apart", "Зарегистрируй меня"),
        ("together", "Зарегистрируй меня"),
        ("together", "Какая погода? И поищи прогноз"),
    ];
    assert!(asked.iter().all(|it| expected.contains(it)) && asked.len() <= expected.len(), "{asking:#?}");
    assert_eq!((count, asked.len()), (48, 3), "docs/trust.md has these figures: {asking:#?}");
}
