//! What every channel must do. Each story runs once for each messenger that has a fake.

mod receiving;
mod sending;
mod streaming;

/// Makes a test for each messenger out of each story. For Discord and Slack, those under `rest` need a full run.
macro_rules! for_each_messenger {
    (first: $($first:ident),*; rest: $($rest:ident),* $(,)?) => {
        for_each_messenger!(@in telegram, IN_TELEGRAM, [$($first,)* $($rest),*], []);
        for_each_messenger!(@in vk, IN_VK, [$($first,)* $($rest),*], []);
        for_each_messenger!(@in discord, IN_DISCORD, [$($first),*], [$($rest),*]);
        for_each_messenger!(@in slack, IN_SLACK, [$($first),*], [$($rest),*]);
    };
    (@in $messenger:ident, $kind:ident, [$($story:ident),*], [$($slow:ident),*]) => {
        mod $messenger {
            $(
                #[tokio::test]
                async fn $story() {
                    super::$story(crate::channels::stage::$kind).await;
                }
            )*
            $(
                #[tokio::test]
                #[ignore = "is slow; run tests/run --full"]
                async fn $slow() {
                    super::$slow(crate::channels::stage::$kind).await;
                }
            )*
        }
    };
}
use for_each_messenger;
