//! Which agent answers a message.

use std::fmt;

use crate::{
    inbound::{Peer, PeerKind},
    quota::Quota,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binding {
    pub agent: String,
    pub matches: Match,
    pub space: Option<String>,
    pub quota: Quota,
}

/// Every field that is set must hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match {
    pub channel: String,
    /// Unset, also for `*`: the whole channel.
    pub account: Option<String>,
    /// Its id may be `*`, or `chat:topic:N`.
    pub peer: Option<Peer>,
    pub guild: Option<String>,
    pub team: Option<String>,
    /// Any one of them suffices.
    pub roles: Vec<String>,
}

/// What routing knows of a message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub channel: String,
    pub account: String,
    pub peer: Option<Peer>,
    pub parent: Option<Peer>,
    pub guild: Option<String>,
    pub team: Option<String>,
    pub roles: Vec<String>,
}

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Peer,
    ParentPeer,
    AnyPeer,
    GuildRoles,
    Guild,
    Team,
    Account,
    Channel,
}

/// The index of the binding that wins, and its tier. None: the default agent answers.
pub fn route(bindings: &[Binding], origin: &Origin) -> Option<(usize, Tier)> {
    let matching = bindings.iter().enumerate().filter_map(|(index, b)| Some((b.matches.tier(origin)?, index)));
    matching.min().map(|(tier, index)| (index, tier))
}

impl Match {
    /// The tier on which this matches, if it does.
    pub fn tier(&self, origin: &Origin) -> Option<Tier> {
        let holds = |wanted: &Option<String>, seen: &Option<String>| wanted.is_none() || wanted == seen;
        let applies = self.channel.eq_ignore_ascii_case(&origin.channel)
            && self.account.as_ref().is_none_or(|account| account.eq_ignore_ascii_case(&origin.account))
            && holds(&self.guild, &origin.guild)
            && holds(&self.team, &origin.team)
            && (self.roles.is_empty() || self.roles.iter().any(|role| origin.roles.contains(role)));
        if !applies {
            return None;
        }
        match &self.peer {
            Some(peer) if peer.id == "*" => (origin.peer.as_ref()?.kind == peer.kind).then_some(Tier::AnyPeer),
            Some(_) if self.peer == origin.peer => Some(Tier::Peer),
            Some(_) => (self.peer == origin.parent).then_some(Tier::ParentPeer),
            None if !self.roles.is_empty() => Some(Tier::GuildRoles),
            None if self.guild.is_some() => Some(Tier::Guild),
            None if self.team.is_some() => Some(Tier::Team),
            None if self.account.is_some() => Some(Tier::Account),
            None => Some(Tier::Channel),
        }
    }
}

/// Also names a binding's quota, so that its spending survives a reordering of the file.
impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.channel)?;
        self.account.iter().try_for_each(|account| write!(f, "/{account}"))?;
        if let Some(peer) = &self.peer {
            write!(f, " {}:{}", if peer.kind == PeerKind::Group { "group" } else { "direct" }, peer.id)?;
        }
        self.guild.iter().try_for_each(|guild| write!(f, " guild:{guild}"))?;
        self.team.iter().try_for_each(|team| write!(f, " team:{team}"))?;
        self.roles.iter().try_for_each(|role| write!(f, " role:{role}"))
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Peer => "peer",
            Self::ParentPeer => "parent peer",
            Self::AnyPeer => "any peer",
            Self::GuildRoles => "guild and roles",
            Self::Guild => "guild",
            Self::Team => "team",
            Self::Account => "account",
            Self::Channel => "channel",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(id: &str) -> Option<Peer> {
        Some(Peer { kind: PeerKind::Group, id: id.into() })
    }

    fn origin() -> Origin {
        Origin {
            channel: "discord".into(),
            account: "work".into(),
            peer: group("thread"),
            parent: group("room"),
            guild: Some("g".into()),
            team: Some("t".into()),
            roles: vec!["admin".into(), "user".into()],
        }
    }

    /// One match for each tier, strongest first, and then some that must never match.
    fn matches() -> (Vec<Match>, Vec<Match>) {
        let base = || Match { channel: "Discord".into(), ..Match::default() };
        let hits = vec![
            Match { peer: group("thread"), ..base() },
            Match { peer: group("room"), ..base() },
            Match { peer: group("*"), ..base() },
            Match { guild: Some("g".into()), roles: vec!["x".into(), "admin".into()], ..base() },
            Match { guild: Some("g".into()), ..base() },
            Match { team: Some("t".into()), ..base() },
            Match { account: Some("work".into()), ..base() },
            base(),
        ];
        let misses = vec![
            Match { channel: "vk".into(), peer: group("thread"), ..base() },
            Match { account: Some("default".into()), peer: group("thread"), ..base() },
            Match { peer: group("thread"), guild: Some("other".into()), ..base() },
            Match { peer: Some(Peer { kind: PeerKind::Direct, id: "*".into() }), ..base() },
            Match { guild: Some("g".into()), roles: vec!["x".into()], ..base() },
        ];
        (hits, misses)
    }

    #[test]
    fn the_strongest_tier_wins_and_file_order_decides_within_it() {
        let (hits, misses) = matches();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let picks: Vec<usize> = (0..rng.usize(0..8)).map(|_| rng.usize(0..hits.len() + misses.len())).collect();
            let pick = |&n: &usize| hits.iter().chain(&misses).nth(n).unwrap().clone();
            let bindings: Vec<_> = picks.iter().map(|n| Binding { matches: pick(n), ..Binding::default() }).collect();
            let best = picks.iter().filter(|&&n| n < hits.len()).min();
            let expected = best.map(|best| picks.iter().position(|n| n == best).unwrap());
            assert_eq!(route(&bindings, &origin()).map(|(index, _)| index), expected, "{picks:?}");
        }
    }
}
