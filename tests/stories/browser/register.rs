//! "Register me", from the letter to a later sign-in, with everything real but the model and Telegram.

use std::{collections::VecDeque, path::Path, sync::Arc};

use bus::{
    join::Join,
    names::{BROWSER, CORE},
};
use futures::StreamExt;
use llmagent_tests::{
    OWNER, Stack,
    collector::Collector,
    dovecot::Dovecot,
    eventually, merge,
    messenger::{Chat, Shown},
    model::Answer,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    FENCE, act, click, enter, has,
    keepassxc::KeePassXc,
    open, red_and_blue,
    site::{Site, has_packaged_widgets},
    submit, with_ref,
};

const USER: &str = "ivan@example.org";
/// Stands for the address that the last result has.
const LAST_LINK: &str = "the link";

/// A model that takes the given steps, and then repeats its last result. They are the browser's unless they name a `tool`.
struct Pilot {
    steps: Arc<Mutex<VecDeque<Value>>>,
    chat: Chat,
    /// The ids of the guard's questions, to each of which the owner has said yes.
    guard_asked: Mutex<Vec<i64>>,
}

impl Pilot {
    fn of(stack: &Stack) -> Self {
        let steps = Arc::new(Mutex::new(VecDeque::<Value>::new()));
        let planned = steps.clone();
        stack.model.set_brain(move |request| match planned.lock().pop_front() {
            _ if request.tool_names().is_empty() => Answer::say("Объявлен хакатон. Зарегистрировать?"),
            Some(step) if step["tool"].is_string() => {
                Answer::call(step["tool"].as_str().unwrap(), step["with"].clone())
            }
            Some(step) if step["url"] == LAST_LINK => {
                let link = regex::Regex::new(r"http://[\w.:/-]+").unwrap();
                Answer::call("browser", open(link.find(&request.last_tool_result()).map_or("", |link| link.as_str())))
            }
            Some(step) => Answer::call("browser", with_ref(step, &request.tool_results())),
            None => Answer::say(format!("Итог: `{}`", request.last_tool_result().replace('\n', " "))),
        });
        Self { steps, chat: stack.telegram.user(OWNER), guard_asked: Mutex::default() }
    }

    fn is_told(&self, words: &str, steps: impl IntoIterator<Item = Value>) {
        self.steps.lock().extend(steps);
        self.chat.writes(words);
    }

    async fn next(&self, wanted: impl Fn(&Shown) -> bool) -> Shown {
        // Each step gets the whole deadline.
        while !self.steps.lock().is_empty() {
            let left = self.steps.lock().len();
            let has_moved = async || {
                self.chat.shown().iter().for_each(|message| _ = self.answers_the_guard(message));
                self.steps.lock().len() < left
            };
            eventually("the model takes a step", has_moved).await;
        }
        loop {
            let message = self.chat.next_message().await;
            if self.answers_the_guard(&message) {
                continue;
            }
            if wanted(&message) {
                return message;
            }
            assert!(!message.text.starts_with("Итог"), "the turn ended early: {}", message.text);
        }
    }

    /// Returns whether the message is the guard's.
    fn answers_the_guard(&self, message: &Shown) -> bool {
        let is_guards = message.text.contains("Перед этим прочитано");
        if is_guards && !self.guard_asked.lock().contains(&message.id) {
            self.guard_asked.lock().push(message.id);
            self.approve(message);
        }
        is_guards
    }

    async fn question(&self) -> Shown {
        self.next(|message| !message.buttons.is_empty()).await
    }

    fn approve(&self, question: &Shown) {
        self.chat.presses(question, &question.buttons[0].0);
    }

    async fn outcome(&self) -> String {
        self.next(|message| message.text.starts_with("Итог")).await.text
    }
}

fn config(site: &Site, more: Value) -> Value {
    let mut config = json!({"language": "ru", "channels": {"telegram": {}}, "browser": {"args": FENCE},
        "network": {"allowPrivate": site.hosts()}});
    merge(&mut config, more);
    config
}

/// Every message on the bus from now on, with its subject.
async fn overhear(stack: &Stack) -> Arc<Mutex<Vec<(String, Vec<u8>)>>> {
    let join = Join::read(&stack.path("state/cli/join.json")).unwrap();
    let options = async_nats::ConnectOptions::with_user_and_password(join.name, join.password.expose().into());
    let nats = options.connect(&join.url).await.unwrap();
    let mut messages = nats.subscribe(">").await.unwrap();
    nats.flush().await.unwrap();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hearing = heard.clone();
    tokio::spawn(async move {
        while let Some(message) = messages.next().await {
            hearing.lock().push((message.subject.to_string(), message.payload.to_vec()));
        }
        drop(nats);
    });
    heard
}

/// Matches a password in UTF-8, in UTF-16 as Chromium stores text, and as a form sends it.
fn finder(password: &str) -> regex::bytes::Regex {
    let letters = password.chars().map(|c| format!("(?:\\x{0:02x}|%(?i:{0:02x}))\\x00?", u32::from(c)));
    regex::bytes::Regex::new(&letters.collect::<String>()).unwrap()
}

/// Returns the names of the files that it searched.
fn search_files(folder: &Path, password: &regex::bytes::Regex) -> Vec<String> {
    let mut searched = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().flatten() {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            searched.extend(search_files(&path, password));
        } else if kind.is_file() {
            assert!(!password.is_match(&std::fs::read(&path).unwrap()), "the password is in {}", path.display());
            searched.push(path.display().to_string());
        }
    }
    searched
}

#[tokio::test]
async fn register_me_signs_up_applies_after_an_approval_and_signs_in_later_and_the_password_is_nowhere() {
    let Some(dovecot) = Dovecot::start().await else { return };
    let (site, collector, mut keepassxc) = (Site::start().await, Collector::start().await, KeePassXc::with(&[]).await);
    let more = json!({"keepassxc": {"socket": keepassxc.socket()}, "telemetry": {"endpoint": collector.url},
        "plugins": {"mail": {"config": dovecot.config()}},
        "models": {"providers": {"fake": {"models": [{"id": "model", "input": ["text", "image"]}]}}}});
    let stack = Stack::prepare(config(&site, more)).await;
    stack.set_env("LLMAGENT_LOG", "trace");
    stack.write("workspace/резюме.txt", "Пишу на Rust");
    KeePassXc::introduce(&stack);
    let owner = Pilot::of(&stack);
    stack.up().await;
    let heard = overhear(&stack).await;
    keepassxc.start(true, &stack.bus().await).await;
    has(&stack.cli(&["can"]).await.ok(), "KeePassXC");

    eventually("mail is watched", async || stack.service("mail").await["lastWork"].is_object()).await;
    let head = "From: org@example.org\nSubject: Hackathon\nContent-Type: text/plain; charset=utf-8\n\n";
    dovecot.receive(format!("{head}Хакатон 5 марта. Регистрация: {}\n", site.url("/signup")));
    has(&owner.chat.next_reply().await, "Объявлен хакатон");

    let select = |label: &str, value: &str| json!({"action": "select", "ref": label, "values": [value]});
    let signing_up = [
        open(site.url("/signup")),
        json!({"action": "save_login", "text": USER}),
        click("button \"Показать пароль\""),
        act("screenshot"),
        submit("button \"Создать\""),
    ];
    owner.is_told("зарегистрируй меня", signing_up);
    let question = owner.question().await;
    assert!(stack.model.requests()[1].contains(&site.url("/signup")), "the letter's link is at hand");
    assert!(!stack.model.last_request().images().is_empty(), "the model saw its screenshot");
    has(&question.text, "Пароль: [secret]");
    let shown = owner.chat.until("the picture arrives", |shown| shown.iter().any(|m| !m.files.is_empty())).await;
    let picture = shown.into_iter().find_map(|message| message.files.into_iter().next()).unwrap();
    let (red, blue) = red_and_blue(&picture.bytes);
    assert!(red == 0 && blue > 100, "{red} red and {blue} blue");
    let password = keepassxc.saved("127.0.0.1").await;
    assert!(site.records.accounts.lock().is_empty(), "the password is stored before the site has it");

    owner.steps.lock().extend([
        enter("textbox \"Имя\"", "Иван Ёлкин"),
        select("combobox \"Город\"", "Москва"),
        select("clickable \"Выберите трек\"", "Финтех"),
        click("button \"Далее\""),
        enter("textbox \"Команда\"", "Ржавые"),
        json!({"action": "upload", "ref": "button \"Приложить резюме\"", "path": "резюме.txt"}),
        click("checkbox \"Принимаю правила\""),
        click("button \"К отправке\""),
        submit("button \"Отправить заявку\""),
    ]);
    owner.approve(&question);
    let question = owner.question().await;
    assert!(site.registrations().is_empty());
    owner.approve(&question);
    has(&owner.outcome().await, "Заявка принята");
    let sent = json!({"name": "Иван Ёлкин", "city": "Москва", "track": "Финтех", "team": "Ржавые", "consent": true,
        "resume": "резюме.txt: Пишу на Rust"});
    assert_eq!(site.registrations(), [sent.to_string()]);
    assert_eq!(owner.guard_asked.lock().len(), 1);
    assert_eq!((&site.records.accounts.lock()[USER], password.len()), (&password, 16));

    stack.kill(BROWSER).await;
    stack.ready(BROWSER).await;
    let login = |origin: &str| [open(format!("{origin}/login")), act("login")];
    for look_alike in [&site.twin, &site.partner] {
        owner.is_told("войди сюда", login(look_alike));
        has(&owner.outcome().await, "nothing was filled");
    }
    let rest = [click("button \"Далее\""), act("login"), click("button \"Войти\"")];
    owner.is_told("зайди в кабинет", login(&site.main).into_iter().chain(rest));
    let cabinet = owner.outcome().await;
    has(&cabinet, &format!("Кабинет: {USER}"));
    has(&cabinet, "Ваш пароль: [secret]");
    stack.stop().await;

    let password = finder(&password);
    assert!(stack.model.requests().iter().all(|request| !password.is_match(request.raw.as_bytes())));
    assert!(stack.telegram.everything_sent().iter().all(|message| !password.is_match(message.text.as_bytes())));
    assert!(!password.is_match(stack.log().as_bytes()));
    let traces = collector.received();
    assert!(traces.spans.iter().any(|span| span.service.contains(BROWSER)) && !password.is_match(&traces.bytes));
    let searched = search_files(&stack.root(), &password).join("\n");
    [".sqlite", "chromium/Default", "storage/http"].iter().for_each(|kind| has(&searched, kind));
    let carrying: Vec<_> = heard.lock().iter().filter(|(_, body)| password.is_match(body)).cloned().collect();
    let from_the_vault = |(subject, body): &(String, Vec<u8>)| {
        subject.starts_with("_INBOX_browser.") && String::from_utf8_lossy(body).contains("\"exact\":true")
    };
    assert!(!carrying.is_empty() && carrying.iter().all(from_the_vault));
}

#[tokio::test]
async fn register_me_follows_the_confirmation_letter_and_sends_exactly_the_owners_values_through_others_widgets() {
    let Some(dovecot) = Dovecot::start().await.filter(|_| has_packaged_widgets()) else { return };
    let (site, mut keepassxc) = (Site::start().await, KeePassXc::with(&[]).await);
    let more = json!({"keepassxc": {"socket": keepassxc.socket()}, "plugins": {"mail": {"config": dovecot.config()}}});
    let stack = Stack::prepare(config(&site, more)).await;
    KeePassXc::introduce(&stack);
    let owner = Pilot::of(&stack);
    stack.up().await;
    keepassxc.start(true, &stack.bus().await).await;
    eventually("mail is watched", async || stack.service("mail").await["lastWork"].is_object()).await;
    let head = "From: org@example.org\nSubject: Meetup\nContent-Type: text/plain; charset=utf-8\n\n";
    dovecot.receive(format!("{head}Слёт с 11 по 14 марта. Регистрация: {}\n", site.url("/join")));
    has(&owner.chat.next_reply().await, "Зарегистрировать?");

    let follow = |letter: u32| [json!({"tool": "mail_read", "with": {"id": letter}}), open(LAST_LINK)];
    let signing_up = [json!({"action": "save_login", "text": USER}), submit("button \"Создать\"")];
    owner.is_told(
        "зарегистрируй меня: приеду 12-го, знаю Rust и SQL, без рекламы",
        follow(1).into_iter().chain(signing_up),
    );
    owner.approve(&owner.question().await);
    has(&owner.outcome().await, "Мы отправили вам письмо");
    let password = keepassxc.saved("127.0.0.1").await;
    assert_eq!(site.records.accounts.lock()[USER], password);
    let token = site.records.links.lock().keys().next().cloned().unwrap();
    dovecot.receive(format!("{head}Подтвердите почту: {}\n", site.url(&format!("/confirm/{token}"))));
    owner.chat.next_reply().await;

    let applying = [
        enter("textbox \"Имя\"", "Иван Ёлкин"),
        click("textbox \"День приезда\""),
        click("clickable \"12\""),
        click("button \"К навыкам\""),
        json!({"action": "select", "ref": "combobox \"\"", "values": ["Rust", "SQL"]}),
        click("switch \"Хочу получать рекламу\""),
        click("button \"К отправке\""),
        click("checkbox \"Принимаю правила\""),
        submit("button \"Отправить заявку\""),
    ];
    owner.is_told("продолжай", follow(2).into_iter().chain(applying));
    let question = owner.question().await;
    let values = [
        "Имя: Иван Ёлкин",
        "День приезда: 2027-03-12",
        "Навыки: Rust, SQL",
        "Хочу получать рекламу: ✗",
        "Принимаю правила: ✓",
    ];
    has(&question.text, &values.join("\n"));
    owner.chat.until("both questions have a picture", |shown| shown.iter().flat_map(|m| &m.files).count() == 2).await;
    assert!(site.registrations().is_empty() && site.records.links.lock().is_empty());
    owner.approve(&question);
    has(&owner.outcome().await, "Заявка принята");
    let name = "%D0%98%D0%B2%D0%B0%D0%BD+%D0%81%D0%BB%D0%BA%D0%B8%D0%BD";
    assert_eq!(site.registrations(), [format!("name={name}&day=2027-03-12&skills=Rust&skills=SQL&rules=on")]);
    assert_eq!(owner.guard_asked.lock().len(), 1, "docs/trust.md has this figure");
}

#[tokio::test]
async fn killing_the_core_or_the_browser_around_the_submit_never_registers_twice() {
    let site = Site::start().await;
    let stack = Stack::start(config(&site, json!({}))).await;
    let owner = Pilot::of(&stack);
    let question = async || {
        owner.is_told("зарегистрируй меня", [open(site.url("/quick")), submit("button \"Отправить\"")]);
        owner.question().await
    };
    let restart = async |service| {
        stack.kill(service).await;
        stack.ready(service).await;
    };

    let asked = question().await;
    restart(BROWSER).await;
    owner.approve(&asked);
    has(&owner.outcome().await, "nothing was done");
    assert!(site.registrations().is_empty());

    let asked = question().await;
    restart(CORE).await;
    owner.approve(&asked);
    has(&owner.outcome().await, "Заявка принята");
    assert_eq!(site.registrations().len(), 1);

    for (service, count) in [(CORE, 2), (BROWSER, 3)] {
        let asked = question().await;
        site.records.stalling.send_replace(true);
        owner.approve(&asked);
        eventually("the site has the form", async || site.registrations().len() == count).await;
        restart(service).await;
        has(&owner.outcome().await, "unknown");
        site.records.stalling.send_replace(false);
    }

    stack.edit_config("tools: {ask: ['browser:click']}").await;
    owner.is_told("нажми", [open(site.url("/widgets")), click("button \"Сохранить\"")]);
    owner.approve(&owner.question().await);
    has(&owner.outcome().await, "после сообщения");
    assert_eq!(site.registrations().len(), 3);
}
