//! The events that keep an open page current: `changed` has it read itself again, and `preview` is a turn at work.

use std::{convert::Infallible, time::Duration};

use axum::{
    extract::Query,
    response::{IntoResponse, Sse, sse::Event},
};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::{View, conversation};
use crate::{gate, scrollback::Reader};

/// For what happens elsewhere, such as a message in a messenger.
const LOOK_EVERY: Duration = Duration::from_secs(3);
const PREVIEW_PACE: Duration = Duration::from_millis(60);

#[derive(Deserialize)]
pub(crate) struct Wanted {
    /// The session that a chat page shows.
    chat: Option<String>,
}

pub(crate) async fn events(view: View, Query(Wanted { chat }): Query<Wanted>) -> impl IntoResponse {
    let scrollback = &view.app.scrollback;
    let (items, previews) = (scrollback.items.subscribe(), scrollback.previews.subscribe());
    let reader = chat.map(|session| Reader::of(&view.app, session));
    let had_cookie = gate::signed_in(&view.app, &view.headers).is_some();
    let state = (view, reader, items, previews, tokio::time::interval(LOOK_EVERY));
    let events = stream::unfold(state, move |mut state| async move {
        let (view, reader, items, previews, clock) = &mut state;
        let changed = || Event::default().event("changed").data("-");
        let event = tokio::select! {
            _ = clock.tick() => changed(),
            Ok(()) = items.changed() => changed(),
            Ok(()) = previews.changed(), if reader.is_some() => {
                tokio::time::sleep(PREVIEW_PACE).await;
                let latest = previews.borrow_and_update().front().cloned()?;
                Event::default().event("preview").data(conversation::preview(view, &latest).0.replace('\r', ""))
            }
        };
        // It ends with a sign-out, and with a new token.
        let is_let_in = view.app.config().token == view.config.token
            && (!had_cookie || gate::signed_in(&view.app, &view.headers).is_some());
        is_let_in.then_some((event, state))
    });
    let opening = stream::iter([Event::default().retry(Duration::from_secs(1))]);
    ([("x-accel-buffering", "no")], Sse::new(opening.chain(events).map(Ok::<_, Infallible>)))
}
