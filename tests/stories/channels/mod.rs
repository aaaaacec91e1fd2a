//! The messengers. `reach`, `routing` and `whole` run the real core; the others play it, to see exactly what a channel does.

mod clients;
mod conformance;
mod discord;
mod failing;
mod kinds;
mod reach;
mod routing;
mod slack;
mod specs;
mod stage;
mod telegram;
mod vk;
mod whatsapp;
mod whole;

use llmagent_tests::{Overlay, Stack, model::Answer};

/// The whole stack, with a model that repeats the person's last line unless it is told otherwise.
async fn start(config: impl Overlay) -> Stack {
    let stack = Stack::start(config).await;
    let last_line = |text: String| text.lines().last().unwrap_or_default().to_owned();
    stack.model.set_brain(move |request| Answer::say(format!("echo: {}", last_line(request.last_user_text()))));
    stack
}
