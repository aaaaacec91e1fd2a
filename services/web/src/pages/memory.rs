//! What is remembered and from where, with a way to correct or forget each entry.

use axum::{Form, extract::Query, response::Response};
use bus::{
    memory::{self, Add, Entry, Forget, List, Page, Search, Undo, Whose},
    names::MEMORY,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View, encoded,
    frame::Section,
    parts::{Tone, badge, choice, empty, heading, named},
};

const FOUND: usize = 30;
const SHOWN: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    q: String,
    space: Option<String>,
    /// `history`, `conversations`, or else the notes.
    kind: String,
    from: Option<i64>,
    /// How many of the memory's page the pages before have shown.
    skip: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Correct,
    Forget,
    Restore,
}

#[derive(Deserialize)]
pub(crate) struct Change {
    space: String,
    id: String,
    action: Action,
    #[serde(default)]
    text: String,
}

pub(crate) async fn change(view: View, Form(Change { space, id, action, text }): Form<Change>) -> Response {
    let space = Some(space);
    let outcome = match action {
        Action::Correct => {
            let own = memory::View { space, of: Whose::Owners };
            view.app
                .ask(MEMORY, &Add { view: own, text: text.replace("\r\n", "\n"), replaces: Some(id) })
                .await
                .map(drop)
        }
        Action::Forget => view.app.ask(MEMORY, &Forget { space, id }).await.map(drop),
        Action::Restore => view.app.ask(MEMORY, &Undo { space, id }).await.map(drop),
    };
    view.done(Section::Memory, outcome)
}

pub(crate) async fn page(view: View, Query(wanted): Query<Wanted>) -> Response {
    if !view.has_service(MEMORY) {
        return view.frame(Section::Memory, empty(&say!(view, "memory-off"), &say!(view, "memory-off-next")));
    }
    view.show(Section::Memory, content(&view, wanted).await)
}

async fn content(view: &View, Wanted { q, space, kind, from, skip }: Wanted) -> Result<Markup, bus::Error> {
    let space = space.or_else(|| view.config.spaces.first().cloned()).unwrap_or_default();
    let all = memory::View { space: Some(space.clone()), of: Whose::Everyone };
    let is_search = !q.trim().is_empty();
    let page = match is_search {
        true => Page {
            entries: view.app.ask(MEMORY, &Search { view: all, query: q.clone(), limit: FOUND }).await?,
            next: None,
        },
        false => {
            list(view, List { view: all, conversations: kind == "conversations", history: kind == "history", from })
                .await?
        }
    };
    let older = match page.entries.len().saturating_sub(skip) > SHOWN {
        true => Some(format!("skip={}{}", skip + SHOWN, from.map(|from| format!("&from={from}")).unwrap_or_default())),
        false => page.next.map(|next| format!("from={next}")),
    };
    let names = [say!(view, "memory-notes"), say!(view, "memory-history"), say!(view, "memory-conversations")];
    let kinds: Vec<_> =
        ["notes", "history", "conversations"].into_iter().zip(names.iter().map(String::as_str)).collect();
    let choices = html! {
        form {
            (choice(&say!(view, "memory-space"), "space", &named(&view.config.spaces), &space))
            (choice(&say!(view, "memory-kind"), "kind", &kinds, &kind))
        }
    };
    Ok(html! {
        div #memory data-parts {
            (heading(&say!(view, "section-memory"), choices))
            form.search role="search" {
                input type="hidden" name="space" value=(space);
                input type="search" name="q" value=(q) maxlength="1000" placeholder=(say!(view, "memory-search")) aria-label=(say!(view, "memory-search"));
                button.main { (say!(view, "search")) }
            }
            @if page.entries.is_empty() && is_search {
                (empty(&say!(view, "nothing-found"), &say!(view, "nothing-found-next")))
            } @else if page.entries.is_empty() {
                (empty(&say!(view, "memory-empty"), &say!(view, "memory-empty-next")))
            }
            div.list #entries data-parts { @for it in page.entries.iter().skip(skip).take(SHOWN) { (entry(view, &space, it)) } }
            @if let Some(older) = older {
                a.more href={ "?space=" (encoded(&space)) "&kind=" (encoded(&kind)) "&" (older) } { (say!(view, "older")) }
            }
        }
    })
}

/// The memory names a next page until one is empty, and a page may hold only what is not shown.
async fn list(view: &View, mut request: List) -> Result<Page, bus::Error> {
    let mut page = Page::default();
    loop {
        let Page { entries, next } = view.app.ask(MEMORY, &request).await?;
        page.entries.extend(entries);
        (page.next, request.from) = (next, next);
        if next.is_none() || page.entries.len() >= SHOWN {
            return Ok(page);
        }
    }
}

fn entry(view: &View, space: &str, entry: &Entry) -> Markup {
    let form = |content: Markup| {
        html! {
            form method="post" action="/memory" {
                input type="hidden" name="space" value=(space);
                input type="hidden" name="id" value=(entry.id);
                (content)
            }
        }
    };
    let (audience, whose) = entry.audience.split_once(':').unwrap_or((&entry.audience, ""));
    html! {
        div.row.entry.retired[entry.retired.is_some()] {
            div {
                span.text { (entry.text) }
                small {
                    (say!(view, "memory-source", source = &entry.source))
                    @if !entry.topic.is_empty() { " › " (entry.topic) }
                    @if !entry.author.is_empty() { " · " (entry.author) }
                    " · " (view.time(entry.at.to_utc())) " · " (say!(view, "memory-audience", audience = audience, whose = whose))
                    " " (view.origin(&entry.origin))
                    @if entry.retired.is_some() { (badge(Tone::Plain, &say!(view, "memory-retired"))) }
                }
            }
            div.actions {
                @if entry.retired.is_some() {
                    (form(html! { button.quiet name="action" value="restore" { (say!(view, "memory-restore")) } }))
                } @else {
                    details {
                        summary { (say!(view, "memory-correct")) }
                        (form(html! {
                            textarea name="text" required aria-label=(say!(view, "memory-correct")) { "\n" (entry.text) }
                            button.main name="action" value="correct" { (say!(view, "memory-save")) }
                        }))
                    }
                }
                details {
                    summary { (say!(view, "memory-forget")) }
                    (form(html! { button.danger name="action" value="forget" { (say!(view, "memory-forget-for-good")) } }))
                }
            }
        }
    }
}
