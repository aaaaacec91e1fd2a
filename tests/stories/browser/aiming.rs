//! What has no role or name for the accessibility tree: drawn controls, menus under the mouse, and points on a canvas.

use serde_json::{Value, json};

use super::{act, click, driver::Driver, has, open, site::Site};

/// The ref of the `nth` line that has these words.
fn on(page: &str, words: &str, nth: usize) -> Value {
    let line = page.lines().filter(|line| line.contains(words)).nth(nth).unwrap_or_else(|| panic!("no {words}"));
    json!({"action": "click", "ref": line.split_once("[ref=").unwrap().1.split_once(']').unwrap().0})
}

#[tokio::test]
async fn each_drawn_control_has_a_ref_of_its_own_and_its_true_state() {
    let site = Site::start().await;
    let agent = Driver::start(&site, json!({})).await;
    let page = agent.does(open(site.url("/drawn"))).await;
    has(&agent.does(click("clickable \"12\"")).await, "выбрано 12");
    has(&agent.does(click("clickable \"28\"")).await, "выбрано 28");
    assert_eq!(page.matches("[.old]").count(), 2, "{page}");
    has(&agent.does(click("clickable \"Чай\"")).await, "[background: gold]");
    has(&agent.does(click("clickable \"Место 1\"")).await, "выбрано место");
    assert_eq!(page.matches("Рассылка").count(), 1, "{page}");
    has(&agent.does(click("checkbox \"Рассылка\"")).await, "[checked]");
    let tagged = agent.does(click("clickable \"Rust\"")).await;
    assert!(tagged.contains("[looks chosen]") && !tagged.contains("\"Go\""), "{tagged}");
    assert!(!agent.does(click("clickable \"Rust\"")).await.contains("[looks chosen]"));

    let unticked = agent.does(on(&page, "[checked]", 0)).await;
    has(&unticked, "+ checkbox \"Да, согласен на рекламу партнёров\"");
    assert!(unticked.contains("выбрано false") && !unticked.contains("[checked]"), "{unticked}");
    has(&page, "link \"согласен на рекламу партнёров\"");
    has(&agent.does(click("radio \"Поездом\"")).await, "[checked]");
    has(&agent.does(on(&page, "[in: Уведомления]", 0)).await, "[span.knob.on] [looks chosen]");
    has(&agent.does(click("clickable \"Удалить\"")).await, "выбрано удалено");
    has(&agent.does(on(&page, "[b] [in: Оценка]", 2)).await, "выбрано 3");

    let by_text = |text: &str| json!({"action": "click", "text": text});
    has(&agent.does(by_text("вечер")).await, "\"выбрано Вечер\"");
    has(&agent.fails(by_text("Веч")).await, "things read so");
    has(&agent.fails(by_text("Ночь")).await, "Nothing on the page");
    let mismatch = json!({"action": "click", "ref": "clickable \"11\"", "text": "13"});
    has(&agent.fails(mismatch).await, "does not read as");

    assert!(page.contains("[has menu]") && !page.contains("Мои заявки"), "{page}");
    agent.does(json!({"action": "hover", "ref": "clickable \"Кабинет\""})).await;
    has(&agent.does(click("link \"Мои заявки\"")).await, "Закрыть окно");
}

#[tokio::test]
async fn a_point_of_the_last_screenshot_is_clicked_under_the_same_approvals() {
    let site = Site::start().await;
    // A dense screen's picture is shrunk, so its points are not the window's.
    let args = [&super::FENCE[..], &["--force-device-scale-factor=1.25"]].concat();
    let agent = Driver::start(&site, json!({"args": args})).await;
    let picture = async |files: Vec<_>| {
        image::load_from_memory(&agent.files.take("browser", &files[0]).await.unwrap()).unwrap().into_rgb8()
    };
    let at = |x: u32, y: u32| json!({"action": "click", "x": x, "y": y});
    agent.does(open(site.url("/seats"))).await;
    agent.does(act("screenshot")).await;
    agent.does(json!({"action": "hover", "ref": "button \"Низ\""})).await;
    has(&agent.fails(at(5, 5)).await, "needs a screenshot");

    let seen = picture(agent.output(act("screenshot")).await.files).await;
    assert_eq!(seen.width(), 1500);
    let (x, y, _) = seen.enumerate_pixels().find(|(.., pixel)| pixel.0 == [0, 0, 255]).unwrap();
    has(&agent.fails(at(seen.width(), 5)).await, "outside it");
    let mut seat = at(x + 4, y + 4);
    agent.does(seat.clone()).await;
    assert_eq!(site.registrations(), ["30 10"]);

    seat["confirm"] = true.into();
    let call = agent.call(seat);
    let asked = agent.send(&call).await;
    let question = asked.approval.unwrap();
    has(&question.summary, "canvas \"Зал\"");
    assert_eq!(picture(asked.files).await[(x + 4 + 14, y + 4)].0, [255, 0, 255], "the point is ringed");
    assert_eq!(site.registrations().len(), 1);
    agent.send(&domain::tool::ToolCall { approved: Some(question.ticket), ..call }).await;
    assert_eq!(site.registrations(), ["30 10"; 2]);

    agent.does(open(site.url("/captcha"))).await;
    has(&agent.fails(at(5, 5)).await, "needs a screenshot");
    agent.does(act("screenshot")).await;
    agent.asks(at(30, 30)).await;
}
