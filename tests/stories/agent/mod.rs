//! The core among the real processes. Its rules are tested in the engine, on the in-memory `World`.

mod crashes;
mod explaining;
mod models;
mod money;
mod people;
mod sessions;
mod turns;
mod wakes;

use llmagent_tests::{OWNER, Overlay, Stack, merge, messenger::Chat, telegram::Upload};

/// The core and Telegram alone, with the owner's chat.
async fn start(config: impl Overlay) -> (Stack, Chat) {
    let mut base = "{channels: {telegram: {}}, memory: {enabled: false}, scheduler: {enabled: false}}".value();
    merge(&mut base, config.value());
    let stack = Stack::start(base).await;
    let chat = stack.telegram.user(OWNER);
    (stack, chat)
}

pub(crate) fn photo() -> Upload {
    let mut jpeg = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(64, 48).write_to(&mut jpeg, image::ImageFormat::Jpeg).unwrap();
    Upload::photo(jpeg.into_inner())
}
