//! The agent itself: turns, crashes, people, models, money and sessions.

mod crashes;
mod explaining;
mod models;
mod money;
mod people;
mod sessions;
mod turns;

use llmagent_tests::{OWNER, Overlay, Stack, merge, messenger::Chat};

/// The core and Telegram alone, with the owner's chat.
async fn start(config: impl Overlay) -> (Stack, Chat) {
    let mut base = "{channels: {telegram: {}}, memory: {enabled: false}, scheduler: {enabled: false}}".value();
    merge(&mut base, config.value());
    let stack = Stack::start(base).await;
    let chat = stack.telegram.user(OWNER);
    (stack, chat)
}
