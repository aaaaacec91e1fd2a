//! What an owner was asked, kept until they answer.

use std::time::Duration;

use tokio::time::Instant;

const LIFE: Duration = Duration::from_secs(24 * 3600);

/// A question that waits for an owner. It lives only in memory and is used once, so one yes is never two clicks.
pub(crate) struct Ticket {
    pub(crate) id: String,
    pub(crate) turn: String,
    pub(crate) asked: Instant,
    pub(crate) seen: Sight,
    /// The lines that changed by themselves, such as a countdown.
    pub(crate) restless: Vec<usize>,
}

/// What the owner decides on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sight {
    /// The action, with where it happens.
    pub(crate) deed: String,
    pub(crate) lines: Vec<String>,
}

impl Ticket {
    pub(crate) fn is_open(&self) -> bool {
        self.asked.elapsed() < LIFE
    }

    pub(crate) fn covers(&self, now: &Sight) -> bool {
        let same = |(at, (old, new)): (usize, (&String, &String))| old == new || self.restless.contains(&at);
        self.seen.deed == now.deed
            && self.seen.lines.len() == now.lines.len()
            && self.seen.lines.iter().zip(&now.lines).enumerate().all(same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_forgives_a_countdown_and_nothing_else() {
        let sight =
            |deed: &str, lines: &str| Sight { deed: deed.into(), lines: lines.split(',').map(Into::into).collect() };
        let seen = sight("pay", "0:59,100 ₽");
        let ticket = Ticket { id: String::new(), turn: String::new(), asked: Instant::now(), seen, restless: vec![0] };
        assert!(ticket.covers(&sight("pay", "0:12,100 ₽")));
        for other in [sight("pay", "0:59,900 ₽"), sight("pay", "0:59,100 ₽,more"), sight("delete", "0:59,100 ₽")]
        {
            assert!(!ticket.covers(&other));
        }
    }
}
