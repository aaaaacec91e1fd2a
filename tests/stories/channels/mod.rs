//! Telegram and VK. Most stories play the core, to see exactly what a channel takes in and answers.

mod conformance;
mod specs;
mod stage;
mod telegram;
mod vk;
