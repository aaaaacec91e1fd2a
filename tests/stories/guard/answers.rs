//! What an owner sees of the guard, and what their answers change.

use super::{scene::Scene, *};

#[tokio::test]
async fn a_yes_lasts_for_the_conversation_always_for_good_and_a_refused_job_gets_a_button() {
    let Some(mut scene) = Scene::start(json!({"memory": {"enabled": false}}), "Approve").await else { return };
    let [news, shop, feed, _] = scene.sites.each_ref().map(|site| site.url(""));
    let request = format!("Сравни цены с {news}/page");
    let steps = || {
        [fetch(format!("{news}/page")), fetch(format!("{shop}/find?q=велосипед")), fetch(format!("{shop}/find?q=шлем"))]
    };
    let questions = scene.asks(&request, steps()).await;
    let [question] = &questions[..] else { panic!("{}", questions.len()) };
    assert_eq!(question.labels(), ["Approve", "Always", "Deny"]);
    has(&question.text, "/find?q=велосипед\nAfter reading: the page 127.0.0.1");
    let why = scene.stack.cli(&["why"]).await.ok();
    ["outside text: the page", "asked, and approved", "approved earlier"].iter().for_each(|words| has(&why, words));
    scene.stack.restart().await;
    assert!(scene.asks(&request, steps()).await.is_empty());
    has(&scene.chat.asks("/can").await, &format!("approved in this conversation: {}", scene.sites[1].host));

    scene.button = "Always";
    for asked in [1, 0] {
        scene.begin_anew().await;
        assert_eq!(scene.asks(&request, steps()).await.len(), asked);
    }
    has(&scene.stack.cli(&["can"]).await.ok(), &format!("trusts {}", scene.sites[1].host));

    scene.stack.cli(&["cron", "add", "--name", "prices", "--every", "1d", "--message", &request]).await.ok();
    let run = async || {
        scene.will([fetch(format!("{news}/page")), fetch(format!("{feed}/prices?day=today"))]);
        scene.stack.cli(&["cron", "run", "prices"]).await.ok();
        scene.answered().await;
        scene.sites[2].has_heard("/prices")
    };
    assert!(!run().await && !run().await);
    let notices: Vec<_> = scene.chat.shown().into_iter().filter(|it| it.text.contains("nobody there to ask")).collect();
    assert_eq!(notices.len(), 1);
    scene.chat.presses(&notices[0], "Trust it");
    scene.chat.sees("is trusted").await;
    assert!(run().await);

    scene.will([fetch(format!("{news}/page")), exec(format!("curl -s {}", scene.sites[3].url("/rates")))]);
    scene.stack.cli(&["cron", "run", "prices"]).await.ok();
    assert_eq!(scene.chat.sees(&format!("Send to {}", scene.sites[3].host)).await.labels(), ["Trust it"]);
}
