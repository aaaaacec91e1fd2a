//! What every channel must do. Each story runs once for Telegram and once for VK.

mod receiving;
mod sending;
mod streaming;

/// Makes a test for each messenger out of each story.
macro_rules! for_each_messenger {
    ($($story:ident),* $(,)?) => {
        for_each_messenger!(@in telegram, IN_TELEGRAM, $($story),*);
        for_each_messenger!(@in vk, IN_VK, $($story),*);
    };
    (@in $messenger:ident, $kind:ident, $($story:ident),*) => {
        mod $messenger {
            $(
                #[tokio::test]
                async fn $story() {
                    super::$story(crate::channels::stage::$kind).await;
                }
            )*
        }
    };
}
use for_each_messenger;
