//! What each NATS user may publish and subscribe to.

use crate::{
    lifecycle::CORE_CHANGED,
    names::{CLI, CORE},
    services,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rights {
    pub publish: Vec<String>,
    pub subscribe: Vec<String>,
}

pub fn reply_prefix(name: &str) -> String {
    format!("_INBOX_{name}")
}

/// Replies are granted by prefix. NATS's `allow_responses` would let a user answer its own request on any subject.
pub fn rights(name: &str) -> Rights {
    let service = services::row(name);
    if service.administers() {
        return Rights { publish: vec![">".into()], subscribe: vec![">".into()] };
    }
    let replies = |name: &str| format!("{}.>", reply_prefix(name));
    let own = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.replace("{}", name)).collect::<Vec<_>>();
    // A container's health check asks its own service, with the same join file.
    let mut publish = own(&["admin.{}.health"]);
    publish.extend(own(&["inbox.{}.*", "arrivals.{}", "config.{}", "announce.{}", "alert.{}", "ended.{}"]));
    publish.extend([replies(CORE), replies(CLI), replies(name)]);
    let mut subscribe =
        own(&["tool.{}.*", "notes.{}", "event.{}", "channel.{}.>", "live.{}.*", "admin.{}.*", CORE_CHANGED]);
    subscribe.push(replies(name));
    publish.extend(service.askers().map(replies));
    publish.extend(service.asks.iter().flat_map(|asked| own(services::row(asked).serves)));
    publish.extend(own(service.sends));
    subscribe.extend(own(service.serves));
    if service.has_files {
        publish.extend(own(&["files.{}.*"]));
    }
    Rights { publish, subscribe }
}
