//! Slows the guessing of a token.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

pub(super) const MAX_WRONG: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
/// Further callers share one count.
const MAX_CALLERS: usize = 4096;

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Right,
    Wrong,
    /// The token was not looked at.
    TooMany,
}

type Key = (Option<IpAddr>, String);

/// By caller and by door, so that a hook's caller with an old token does not shut the owner out.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<HashMap<Key, (Instant, u32)>>);

impl Attempts {
    pub(crate) fn judge(&self, caller: IpAddr, door: &str, is_right: impl FnOnce() -> bool) -> Verdict {
        let mut wrong = self.0.lock();
        wrong.retain(|_, (since, _)| since.elapsed() < WINDOW);
        let mut key = (Some(network(caller)), door.to_owned());
        if wrong.len() >= MAX_CALLERS && !wrong.contains_key(&key) {
            key.0 = None;
        }
        if wrong.get(&key).is_some_and(|(_, count)| *count >= MAX_WRONG) {
            return Verdict::TooMany;
        }
        if is_right() {
            return Verdict::Right;
        }
        let (_, count) = wrong.entry(key).or_insert((Instant::now(), 0));
        *count += 1;
        if *count == MAX_WRONG {
            tracing::warn!(%caller, "too many wrong tokens; this address waits for up to a minute");
        }
        Verdict::Wrong
    }
}

/// One subscriber has a whole /64.
fn network(caller: IpAddr) -> IpAddr {
    match caller {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn ten_wrong_tokens_close_that_door_to_that_network_for_a_minute() {
        let attempts = Attempts::default();
        let judge = |caller: &str, door, is_right| attempts.judge(caller.parse().unwrap(), door, || is_right);
        for host in 0..MAX_WRONG {
            assert_eq!(judge(&format!("2001:db8::{host}"), "ci", false), Verdict::Wrong);
        }
        assert_eq!(judge("2001:db8::ff", "ci", true), Verdict::TooMany);
        assert_eq!(judge("2001:db8::ff", "", true), Verdict::Right);
        assert_eq!(judge("2001:db8:1::1", "ci", true), Verdict::Right);
        tokio::time::advance(WINDOW).await;
        assert_eq!(judge("2001:db8::ff", "ci", true), Verdict::Right);
    }
}
