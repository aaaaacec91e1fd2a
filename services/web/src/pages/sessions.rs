//! The earlier sessions, and a search of what was said in them.

use axum::{extract::Query, response::Response};
use bus::console::FindMessages;
use domain::{admin::ListSessions, session::SessionKey};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View,
    frame::Section,
    parts::{empty, heading},
};

const PAGE: usize = 100;
/// So that a found message stands among what followed it.
const ENTRIES_AFTER: u64 = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    q: String,
    from: usize,
}

pub(crate) async fn page(view: View, Query(Wanted { q, from }): Query<Wanted>) -> Response {
    let list = if q.trim().is_empty() { all(&view, from).await } else { found(&view, &q).await };
    let content = list.map(|list| {
        html! {
            (heading(&say!(view, "sessions"), html! {}))
            form.search role="search" {
                input type="search" name="q" value=(q) maxlength="500" autofocus
                    placeholder=(say!(view, "sessions-search")) aria-label=(say!(view, "sessions-search"));
                button.main { (say!(view, "search")) }
            }
            (list)
        }
    });
    view.show(Section::Chat, content)
}

fn whose(key: &SessionKey) -> String {
    format!("{} · {}", key.conversation, key.agent)
}

async fn all(view: &View, from: usize) -> Result<Markup, bus::Error> {
    let rows = view.app.ask_core(&ListSessions { agent: None }).await?.data;
    Ok(html! {
        @if rows.is_empty() { (empty(&say!(view, "sessions-empty"), &say!(view, "sessions-empty-next"))) }
        div.list {
            @for row in rows.iter().skip(from).take(PAGE) {
                a.row href={ "/?session=" (row.id) } {
                    div { strong { (row.key.name) } small { (whose(&row.key)) " · " (say!(view, "sessions-entries", number = row.entries)) } }
                    (view.time(row.updated))
                }
            }
        }
        @if rows.len().saturating_sub(from) > PAGE { a.more href={ "?from=" (from + PAGE) } { (say!(view, "older")) } }
    })
}

async fn found(view: &View, words: &str) -> Result<Markup, bus::Error> {
    let messages = view.app.ask_core(&FindMessages { words: words.into() }).await?;
    Ok(html! {
        @if messages.is_empty() { (empty(&say!(view, "nothing-found"), &say!(view, "nothing-found-next"))) }
        div.list {
            @for it in &messages {
                a.row href={ "/?session=" (it.session) "&before=" (it.seq + ENTRIES_AFTER) "#entry-" (it.seq) } {
                    div { span { (it.excerpt) } small { (whose(&it.key)) " · " (it.key.name) } }
                    (view.time(it.at))
                }
            }
        }
    })
}
