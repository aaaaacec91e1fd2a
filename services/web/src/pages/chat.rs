//! The chat: one session, and the place to write in it.

use axum::{extract::Query, response::Response};
use domain::admin::{GetChat, ListApprovals, replies::Chat};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View, approvals, conversation, encoded,
    frame::Section,
    parts::{Icon, choice, named},
    send,
};

#[derive(Deserialize)]
pub(crate) struct Wanted {
    agent: Option<String>,
    session: Option<i64>,
    before: Option<u64>,
}

/// What tells the core, and the scrollback, where a message belongs.
pub(super) struct Target {
    agent: Option<String>,
    session: Option<String>,
    shown_in: String,
}

impl Target {
    fn fields(&self) -> Markup {
        html! {
            input type="hidden" name="in" value=(self.shown_in);
            @if let Some(agent) = &self.agent { input type="hidden" name="agent" value=(agent); }
            @if let Some(session) = &self.session { input type="hidden" name="session" value=(session); }
        }
    }

    /// For buttons whose name is `text`, and whose value is a command.
    pub(super) fn commands(&self, buttons: Markup) -> Markup {
        html! { form.buttons method="post" action="/send" enctype="multipart/form-data" { (self.fields()) (buttons) } }
    }
}

pub(crate) async fn page(view: View, Query(wanted): Query<Wanted>) -> Response {
    view.show(Section::Chat, content(&view, wanted).await)
}

async fn content(view: &View, Wanted { agent, session, before }: Wanted) -> Result<Markup, bus::Error> {
    let request = GetChat { agent: agent.clone(), session, before };
    let (chat, waiting) = tokio::try_join!(view.app.ask_core(&request), view.app.ask_core(&ListApprovals {}))?;
    let target = Target {
        agent: session.map(|_| chat.session.agent.clone()).or(agent),
        session: session.map(|_| chat.session.name.clone()),
        shown_in: chat.session.to_string(),
    };
    let own_page = match session {
        Some(id) => format!("/?session={id}"),
        None => format!("/?agent={}", encoded(&chat.session.agent)),
    };
    let is_latest = before.is_none();
    let events = if chat.is_own { format!("/events?chat={}", encoded(&target.shown_in)) } else { "/events".into() };
    let items = if is_latest { view.app.scrollback.of(&target.shown_in) } else { Vec::new() };
    Ok(html! {
        div.chat #chat data-events=[is_latest.then_some(&events)] data-parts {
            (top(view, &chat, &target))
            div #log tabindex="0" role="region" aria-label=(say!(view, "chat-log")) data-parts {
                div.column #rows data-parts {
                    @if let Some(earlier) = chat.earlier { a.more href={ (own_page) "&before=" (earlier) } { (say!(view, "chat-earlier")) } }
                    (conversation::rows(view, &chat, &items, &target))
                    @if let Some(turn) = chat.running.as_ref().filter(|_| is_latest) {
                        (conversation::preview(view, &view.app.scrollback.preview(turn)))
                    }
                    @for approval in waiting.data.iter().filter(|_| is_latest && chat.is_own) { (approvals::call(view, approval)) }
                    @if !is_latest { a.more href=(own_page) { (say!(view, "chat-latest")) } }
                }
            }
            @if chat.is_own && is_latest {
                (composer(view, &target, chat.running.is_some()))
            } @else if !chat.is_own {
                p.aside { (say!(view, "chat-not-own")) }
            }
        }
    })
}

fn top(view: &View, chat: &Chat, target: &Target) -> Markup {
    let key = &chat.session;
    html! {
        div.top {
            h1 { (key.agent) small { @if !chat.is_own { (key.conversation) " · " } (say!(view, "chat-session", name = &key.name)) } }
            form action="/" { (choice(&say!(view, "agent"), "agent", &named(&view.config.agents), &key.agent)) }
            @if target.session.is_some() {
                a.button href="/" { (say!(view, "chat-current")) }
            } @else {
                (target.commands(html! { button name="text" value="/new" { (Icon::PLUS) span { (say!(view, "chat-new")) } } }))
            }
            a.button href="/sessions" { (Icon::FIND) span { (say!(view, "sessions")) } }
        }
    }
}

fn composer(view: &View, target: &Target, is_running: bool) -> Markup {
    html! {
        div.composer #composer data-parts {
            form #message method="post" action="/send" enctype="multipart/form-data" data-parts
                data-files=(send::MAX_FILES) data-size=(send::MAX_FILE_BYTES) data-limits=(send::limits(view)) {
                (target.fields())
                ul #chosen data-remove=(say!(view, "chat-remove-file")) {}
                label.round title=(say!(view, "chat-attach")) {
                    (Icon::CLIP) input type="file" name="file" multiple aria-label=(say!(view, "chat-attach"));
                }
                textarea name="text" rows="1" autofocus placeholder=(say!(view, "chat-placeholder")) aria-label=(say!(view, "chat-message")) {}
                button.round.main aria-label=(say!(view, "chat-send")) { (Icon::UP) }
            }
            @if is_running {
                (target.commands(html! { button.round name="text" value="/stop" aria-label=(say!(view, "chat-stop")) title=(say!(view, "chat-stop")) { (Icon::STOP) } }))
            }
        }
    }
}
