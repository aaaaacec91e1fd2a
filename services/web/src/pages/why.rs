//! Why one turn went as it did.

use std::cmp::Reverse;

use axum::{
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use domain::{
    admin::{GetWhy, replies::Why},
    markdown::as_meant,
    session::Route,
    text::shorten,
};
use maud::{Markup, html};

use super::{
    View,
    figures::percent,
    frame::Section,
    parts::{bar, card, heading, tile},
    timeline,
};
use crate::markdown;

pub(crate) async fn page(view: View, Path(turn): Path<String>) -> Response {
    let why = view.app.ask_core(&GetWhy { turn: Some(turn), brief: true }).await;
    view.show(Section::Why, why.map(|why| content(&view, &why.data)))
}

/// The body of one of the turn's model calls, as it was sent.
pub(crate) async fn request(view: View, Path((turn, call)): Path<(String, usize)>) -> Response {
    let why = view.app.ask_core(&GetWhy { turn: Some(turn), brief: false }).await;
    let gone = || bus::Error::Refused(say!(view, "why-request-gone"));
    match why.and_then(|why| why.data.model_calls.into_iter().nth(call).and_then(|made| made.request).ok_or_else(gone))
    {
        Ok(body) => {
            ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], format!("{body:#}\n")).into_response()
        }
        Err(error) => view.show(Section::Why, Err(error)),
    }
}

fn content(view: &View, why: &Why) -> Markup {
    let asked = why.asked.first().map_or_else(|| say!(view, "turns-no-words"), |words| shorten(words, 120));
    let tokens = why.tokens;
    let steps = say!(view, "why-steps", models = why.model_calls.len(), tools = why.tool_calls.len());
    let cached = say!(view, "why-cached", share = percent(tokens.cached as f64, tokens.input as f64));
    html! {
        div #why data-events=[(why.outcome == "running").then_some("/events")] data-parts {
            a.back href="/why" { "← " (say!(view, "turns")) }
            (heading(&asked, view.outcome(&why.outcome)))
            div.tiles {
                (tile(&say!(view, "why-took"), &view.took(why.millis), &steps))
                (tile(&say!(view, "why-input"), &view.count(tokens.input), &cached))
                (tile(&say!(view, "why-output"), &view.count(tokens.output), ""))
                (tile(&say!(view, "cost"), &view.dollars(why.cost), ""))
            }
            section.card #timeline data-parts { h2 { (say!(view, "why-timeline")) } (timeline::steps(view, why)) }
            div.columns {
                div {
                    (card(&say!(view, "why-exchange"), exchange(view, why)))
                    (card(&say!(view, "why-notes"), notes(view, why)))
                }
                div {
                    (card(&say!(view, "why-route"), route(view, why)))
                    @if !why.prompt.is_empty() { (card(&say!(view, "why-prompt"), prompt(view, why))) }
                }
            }
        }
    }
}

fn exchange(view: &View, why: &Why) -> Markup {
    html! {
        @for words in &why.asked { div.person { p.bubble { (words) } } }
        @if let Some(answer) = &why.answer { div.prose { (markdown::render(&as_meant(answer))) } }
        @if let Some(failure) = &why.failure { p.problem { (failure) } }
        @if why.outcome == "running" { p.working { (say!(view, "chat-working")) } }
    }
}

fn route(view: &View, why: &Why) -> Markup {
    let Route { agent, rule, line } = &why.route;
    let role = if why.owner { say!(view, "owner") } else { say!(view, "guest") };
    html! {
        dl {
            dt { (say!(view, "why-who")) }
            dd { (why.person) " (" (role) ") · " (why.woken_by.clone().unwrap_or_else(|| view.place(&why.chat))) }
            dt { (say!(view, "agent")) }
            dd {
                (agent) " ← " @if rule == Route::DEFAULT_RULE { (say!(view, "why-default-agent")) } @else { (rule) }
                @if let Some(line) = line { " " code { "config.yaml:" (line) } }
                @if why.agent != *agent { br; (say!(view, "why-chosen", agent = &why.agent)) }
            }
            dt { (say!(view, "why-session")) }
            dd { (say!(view, "why-in-space", name = &why.session, space = &why.space)) }
            @if !why.skills.is_empty() { dt { (say!(view, "why-skills")) } dd { (why.skills.join(", ")) } }
            dt { (say!(view, "why-turn")) }
            dd { (view.time(why.started)) " · " code { (why.turn) } }
        }
    }
}

fn prompt(view: &View, why: &Why) -> Markup {
    let mut parts: Vec<_> = why.prompt.iter().collect();
    parts.sort_by_key(|part| Reverse(part.tokens));
    let largest = parts.first().map_or(1, |part| part.tokens.max(1));
    html! {
        @for part in parts {
            div.measure { span { (part.name) } (bar("model", 0.0, part.tokens as f64 / largest as f64)) span { (view.count(part.tokens)) } }
        }
    }
}

fn notes(view: &View, why: &Why) -> Markup {
    html! {
        @if why.notes.is_empty() { p.aside { (say!(view, "why-no-notes")) } }
        @for note in &why.notes {
            div.row { div {
                span.text { (note.text) }
                small { (say!(view, "memory-source", source = &note.source)) @if let Some(at) = note.at { " · " (view.time(at)) } " " (view.origin(&note.origin)) }
            } }
        }
        @for name in &why.unheard { p.problem { (say!(view, "why-unheard", name = name)) } }
    }
}
