//! Telegram and VK. `reach` and `whole` run the real core; the others play it, to see exactly what a channel does.

mod conformance;
mod reach;
mod specs;
mod stage;
mod telegram;
mod vk;
mod whole;
