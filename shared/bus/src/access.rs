//! What each NATS user may publish and subscribe to.

use crate::{
    files::BUCKET,
    lifecycle::CORE_CHANGED,
    names::{BROWSER, CLI, CORE, MCP, TELEGRAM, VAULT, VK},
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
    if name == CORE || name == CLI {
        return Rights { publish: vec![">".into()], subscribe: vec![">".into()] };
    }
    let replies = |name| format!("{}.>", reply_prefix(name));
    let own = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.replace("{}", name)).collect::<Vec<_>>();
    // A container's health check asks its own service, with the same join file.
    let mut publish = own(&["inbox.{}.*", "config.{}", "announce.{}", "admin.{}.health"]);
    publish.extend([replies(CORE), replies(CLI), replies(name)]);
    let mut subscribe =
        own(&["tool.{}.*", "notes.{}", "event.{}", "channel.{}.>", "live.{}.*", "admin.{}.*", CORE_CHANGED]);
    subscribe.push(replies(name));
    // Whoever may read one file may read them all, so plugins may not.
    if [TELEGRAM, VK, BROWSER, MCP].contains(&name) {
        let stream = format!("OBJ_{BUCKET}");
        publish.extend([format!("$O.{BUCKET}.>"), format!("$JS.FC.{stream}.>")]);
        for call in
            ["STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET", "CONSUMER.CREATE", "CONSUMER.INFO", "CONSUMER.DELETE"]
        {
            publish.extend([format!("$JS.API.{call}.{stream}"), format!("$JS.API.{call}.{stream}.>")]);
        }
    }
    match name {
        BROWSER => publish.push("vault.>".into()),
        VAULT => {
            subscribe.push("vault.>".into());
            publish.push(replies(BROWSER));
        }
        _ => {}
    }
    Rights { publish, subscribe }
}
