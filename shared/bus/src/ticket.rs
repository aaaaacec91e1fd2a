//! A proof, good for a while, that someone who knows the console's token has let a browser in.
//!
//! It is checked with the token alone, so the terminal can make one while nothing runs, and a new token voids all.

use chrono::TimeDelta;
use domain::{Secret, Time};
use ring::hmac;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// What `llmagent dashboard` prints.
    Link,
    Cookie,
}

impl Kind {
    pub fn lifetime(self) -> TimeDelta {
        match self {
            Self::Link => TimeDelta::minutes(15),
            Self::Cookie => TimeDelta::days(30),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Ticket {
    pub id: String,
    /// In Unix seconds.
    pub expires: i64,
}

pub fn issue(token: &Secret, kind: Kind, now: Time) -> String {
    let claim = format!("{}.{}", (now + kind.lifetime()).timestamp(), crate::join::random_id());
    format!("{claim}.{}", hex::encode(hmac::sign(&key(token), signed(kind, &claim).as_bytes())))
}

pub fn check(token: &Secret, kind: Kind, text: &str, now: Time) -> Option<Ticket> {
    let (claim, proof) = text.rsplit_once('.')?;
    hmac::verify(&key(token), signed(kind, claim).as_bytes(), &hex::decode(proof).ok()?).ok()?;
    let (expires, id) = claim.split_once('.')?;
    Some(Ticket { id: id.into(), expires: expires.parse().ok()? }).filter(|it| now.timestamp() < it.expires)
}

/// In a time that does not depend on where they differ.
pub fn is_token(token: &Secret, given: &str) -> bool {
    let tag = hmac::sign(&key(token), token.expose().as_bytes());
    hmac::verify(&key(token), given.as_bytes(), tag.as_ref()).is_ok()
}

fn key(token: &Secret) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes())
}

fn signed(kind: Kind, claim: &str) -> String {
    format!("{kind:?} {claim}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_holds_for_its_token_its_kind_and_its_time_and_not_once_changed() {
        let (token, now) = (Secret::new("one token"), Time::default());
        let link = issue(&token, Kind::Link, now);
        assert!(check(&token, Kind::Link, &link, now + TimeDelta::minutes(14)).is_some());
        assert_eq!(check(&token, Kind::Link, &link, now + TimeDelta::minutes(15)), None);
        assert_eq!(check(&token, Kind::Cookie, &link, now), None);
        assert_eq!(check(&Secret::new("another"), Kind::Link, &link, now), None);
        for place in 0..link.len() {
            let mut changed = link.clone();
            changed.replace_range(place..=place, if &link[place..=place] == "7" { "8" } else { "7" });
            assert_eq!(check(&token, Kind::Link, &changed, now), None, "{changed}");
        }
    }

    #[test]
    fn only_the_whole_token_is_the_token() {
        let token = Secret::new("one token");
        assert_eq!(
            ["one token", "one toke", "one token ", ""].map(|it| is_token(&token, it)),
            [true, false, false, false]
        );
    }
}
