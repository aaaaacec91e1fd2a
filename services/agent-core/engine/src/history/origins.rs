//! The origins of entries that were journalled without one.

use std::collections::HashMap;

use domain::{
    chat::Message,
    origin::{Kind, Origin},
    session::{Body, Entry},
};

/// These tools bring nobody's words but the owners' and the agent's.
const OWN_WORDS: &str =
    "write edit ls message cron budget load_tools config_schema config_set memory_save memory_forget";

/// A result's is told by its tool, and a message's by the marks in its text. A summary may stand for anything.
pub(crate) fn complete_origins(log: &mut [Entry]) {
    if log.iter().all(|entry| entry.origin().is_some()) {
        return;
    }
    let mut tools = HashMap::new();
    for entry in log {
        match &mut entry.body {
            Body::Summary { origin, .. } => drop(origin.get_or_insert_with(|| Origin::of(Kind::Unknown, ""))),
            Body::Message { message, about } => {
                tools.extend(message.calls().iter().map(|call| (call.id.clone(), call.name.clone())));
                if about.origin.is_some() {
                    continue;
                }
                let is_marked = [message.text(), &about.context].iter().any(|text| text.contains("<outside "));
                let kind = match message {
                    Message::Tool { call_id, .. } => of_tool(tools.get(call_id).map_or("", String::as_str)),
                    Message::User { images, .. } => (is_marked || !images.is_empty()).then_some(Kind::Unknown),
                    Message::Assistant(_) => None,
                };
                let is_read = matches!(kind, Some(Kind::Page | Kind::Search | Kind::Letter));
                about.unshaped_from =
                    (is_read || matches!(message, Message::User { .. })).then_some(about.context.len());
                about.origin = Some(kind.map(|kind| Origin::of(kind, "")).unwrap_or_default());
            }
        }
    }
}

fn of_tool(name: &str) -> Option<Kind> {
    match name {
        "web_fetch" | "browser" => Some(Kind::Page),
        "web_search" => Some(Kind::Search),
        "mail_read" | "mail_search" => Some(Kind::Letter),
        _ => OWN_WORDS.split(' ').all(|own| own != name).then_some(Kind::Unknown),
    }
}
