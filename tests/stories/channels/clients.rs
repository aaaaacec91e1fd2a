//! The fakes of Discord and Slack, held against the clients that most bots use.

use llmagent_tests::{
    Home, Running,
    discord::{self, FakeDiscord},
    eventually,
    messenger::{Chat, Upload},
    process::python_with,
    repository,
    slack::{self, FakeSlack},
};

async fn run(home: &Home, package: &str, script: &str, arguments: &[&str]) -> Option<Running> {
    let mut command = home.program(python_with(package).await?);
    let running = home.background(command.arg(repository().join("tests/sdks").join(script)).args(arguments));
    home.logs("is ready").await;
    Some(running)
}

/// Returns the answer's text.
async fn read_and_press(chat: &Chat) -> String {
    let answer = chat.next_message().await;
    assert!(answer.styles.iter().any(|(style, _)| style == "bold"), "{answer:?}");
    assert_eq!(chat.next_message().await.files, [Upload::document("a.txt", "abc")]);
    chat.presses(&answer, "Yes");
    assert!(chat.sees(&format!("{} pressed", chat.sender())).await.buttons.is_empty());
    answer.text
}

#[tokio::test]
async fn discord_py_converses_and_resumes() {
    let (home, fake) = (Home::new(), FakeDiscord::start().await);
    let (direct, thread) = (fake.user(7), fake.group(50_001, 7).topic(50_002));
    let Some(_bot) = run(&home, "discord", "discord_bot.py", &[&fake.url(), discord::TOKEN]).await else { return };
    direct.sends_files("look", [Upload::document("отчёт.txt", "inside")]);
    assert_eq!(read_and_press(&direct).await, "look None None inside");

    fake.ask_to_reconnect();
    thread.mentions("hello");
    assert_eq!(read_and_press(&thread).await, "@800001 hello 700 50001");
    assert_eq!((fake.calls("identify").len(), fake.calls("resume").len()), (1, 1));
    assert!(!home.log().contains("Traceback"), "{}", home.log());
}

#[tokio::test]
async fn slack_sdk_converses_and_acknowledges() {
    let (home, fake) = (Home::new(), FakeSlack::start().await);
    let thread = fake.group(-42, 7).topic(fake.group(-42, 7).writes("news"));
    let tokens = [&fake.url(), slack::TOKEN, &slack::app_token(slack::TOKEN)];
    let Some(_app) = run(&home, "slack_sdk", "slack_app.py", &tokens).await else { return };
    for chat in [fake.user(7), thread] {
        chat.writes("hello");
        assert_eq!(read_and_press(&chat).await, "User 7: hello");
    }
    eventually("all is acknowledged", async || fake.unacknowledged() == 0).await;
}
