//! Which further messages a turn answers together with its first.

use std::time::Duration;

use domain::chat::Completion;

use super::Turns;
use crate::{error::TurnError, records::Input, state::TurnState};

/// Twice what Telegram forwards at once. The rest gets an answer of its own.
const MAX_MESSAGES: usize = 200;

impl Turns {
    /// Adds the rest of a burst, and from the second step on whatever else the person has written. Messages that were
    /// waiting before the turn began each get their own answer.
    pub(super) async fn gather_messages(&self, state: &mut TurnState) {
        state.join(self.queue.take_promised(state.turn()));
        if state.turn().steps > 0 {
            let joining = self.queue.take_joining(&state.turn().session, &state.turn().actor);
            state.join(joining);
        }
        loop {
            let end = state.last_piece().and_then(|last| last.waits_until());
            let left = end.and_then(|end| self.env.until(end));
            let next = self.next_piece(state);
            let piece = match left {
                // A clock that is set back must not lengthen the wait.
                Some(left) => tokio::time::timeout(left.min(Duration::from_secs(2)), next).await.ok(),
                None => futures::FutureExt::now_or_never(next),
            };
            let Some(piece) = piece else { return };
            state.join(vec![piece]);
        }
    }

    /// None: the message turned out to be the comment to a forward, which has joined the turn.
    ///
    /// A plain message waits for nothing, so that is only known once the model is at work on it.
    pub(super) async fn ask_model(&self, state: &mut TurnState) -> Result<Option<Completion>, TurnError> {
        let next = self.next_piece(state);
        tokio::select! {
            biased;
            piece = next => state.join(vec![piece]),
            completion = self.gateway.answer(state, &self.context) => return completion.map(Some),
        }
        Ok(None)
    }

    fn next_piece(&self, state: &TurnState) -> impl Future<Output = Input> + use<'_> {
        let turn = state.turn();
        let last = state.last_piece().filter(|_| turn.answers.len() < MAX_MESSAGES);
        let burst = last.map(|last| (turn.session.clone(), turn.actor.clone(), last.clone()));
        async move {
            match burst {
                Some((session, actor, last)) => self.queue.next_piece(&session, &actor, &last).await,
                None => std::future::pending().await,
            }
        }
    }
}
