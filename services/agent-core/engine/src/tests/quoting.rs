use domain::inbound::{Inbound, Wake, WakeKind};

use super::has;
use crate::testing::World;

const MARKED: &str = r"__x9__ *k* \\nas";
const ESCAPED: &str = r"\_\_x9\_\_ \*k\* \\\\nas";

#[tokio::test(start_paused = true)]
async fn a_reminder_is_escaped_for_a_chat_and_not_for_a_terminal_or_the_model() {
    let world = World::start("").await;
    let (owner, terminal) = (world.owner(), world.chat("cli/script:local"));
    world.wake("scheduler", Wake { kind: WakeKind::Reminder, text: MARKED.into(), ..Wake::default() }).await;
    assert_eq!(owner.next_reply().await, format!("⏰ {ESCAPED}"));
    has(&terminal.asks("/missed").await, MARKED);
    has(&world.chat("vk:2002").asks("/missed").await, ESCAPED);
    owner.asks("which?").await;
    assert!(world.model.last_request().contains(MARKED));
}

#[tokio::test(start_paused = true)]
async fn names_and_alerts_stay_text_and_the_models_markdown_stays_markdown() {
    let world = World::start("").await;
    let (owner, stranger) = (world.owner(), world.chat("telegram:9"));
    stranger.sends(Inbound { sender_name: format!("# {MARKED}"), ..stranger.message("hi") }).await;
    has(&owner.next_reply().await, &format!(r"\# {ESCAPED} (`telegram/default:9`)"));
    world.wake("scheduler", Wake { kind: WakeKind::Alert, text: MARKED.into(), ..Wake::default() }).await;
    assert_eq!(owner.next_reply().await, ESCAPED);
    has(&owner.asks(&format!("/agent {MARKED}")).await, ESCAPED);
    assert_eq!(owner.asks(MARKED).await, format!("echo: {}", MARKED.replace('\\', r"\\")));
    has(&owner.asks("/why").await, ESCAPED);
}
