//! The latest turns, each a way to its timeline.

use axum::{extract::Query, response::Response};
use bus::console::{ListTurns, TurnRow};
use maud::{Markup, html};

use super::{
    View,
    frame::Section,
    parts::{empty, heading},
};

pub(crate) async fn page(view: View, Query(request): Query<ListTurns>) -> Response {
    let content = view.app.ask_core(&request).await.map(|turns| {
        html! {
            div #turns data-events=[request.before.is_none().then_some("/events")] data-parts {
                (heading(&say!(view, "turns"), html! {}))
                @if turns.is_empty() { (empty(&say!(view, "turns-empty"), &say!(view, "turns-empty-next"))) }
                div.list #list data-parts { @for turn in &turns { (row(&view, turn)) } }
                @if let Some(last) = turns.get(ListTurns::PAGE - 1) {
                    a.more href={ "?before=" (last.position) } { (say!(view, "older")) }
                }
            }
        }
    });
    view.show(Section::Why, content)
}

fn row(view: &View, turn: &TurnRow) -> Markup {
    let asked = turn.wake.as_ref().or(Some(&turn.asked)).filter(|words| !words.is_empty());
    html! {
        a.row href={ "/why/" (turn.id) } {
            div {
                span.line { @if let Some(asked) = asked { (asked) } @else { (say!(view, "turns-no-words")) } }
                small {
                    (view.time(turn.started)) " · " (turn.person) " → " (turn.agent) " · "
                    @if turn.wake.is_some() { (say!(view, "turns-woken")) } @else { (view.place(&turn.chat)) }
                    @if let Some(ended) = turn.ended { " · " (view.took((ended - turn.started).num_milliseconds().max(0) as u64)) }
                    @if turn.cost > 0.0 { " · " (view.dollars(turn.cost)) }
                }
            }
            (view.outcome(&turn.outcome))
        }
    }
}
