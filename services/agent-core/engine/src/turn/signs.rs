//! Signs of life while a turn works: typing, the text so far, the tool in hand.

use std::{sync::Arc, time::Duration};

use domain::outbound::{Live, Sign};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Engine,
    records::{Actor, Turn},
    wake,
};

/// An answer that comes sooner costs the messenger one call.
const FIRST_SIGN: Duration = Duration::from_millis(300);
const TYPING_EVERY: Duration = Duration::from_secs(4);
/// Each preview holds all the text so far, so their cost grows as its square. The rest comes with the answer.
const MAX_PREVIEW_BYTES: usize = 64 << 10;

/// The default shows nothing.
#[derive(Default)]
pub(crate) struct Signs {
    latest: Option<watch::Sender<Sign>>,
    /// Set for the turn that talks to the person, and not for its delegates.
    showing: Option<AbortOnDropHandle<()>>,
}

pub(super) struct Writer(watch::Sender<Sign>);

impl Writer {
    pub(super) fn text(&self, text: &str) {
        if text.len() <= MAX_PREVIEW_BYTES && !wake::may_become_silence(text) {
            self.0.send_replace(Sign::Text { text: text.into() });
        }
    }
}

impl Signs {
    pub(super) fn start(engine: &Arc<Engine>, turn: &Turn) -> Self {
        if turn.actor.unattended {
            return Self::default();
        }
        let (latest, signs) = watch::channel(Sign::Typing);
        let task = tokio::spawn(show(engine.clone(), turn.actor.clone(), turn.id.clone(), signs));
        Self { latest: Some(latest), showing: Some(AbortOnDropHandle::new(task)) }
    }

    pub(super) fn for_delegate(&self) -> Self {
        Self { latest: self.latest.clone(), showing: None }
    }

    pub(super) fn writer(&self) -> Option<Writer> {
        self.showing.as_ref().and(self.latest.clone().map(Writer))
    }

    pub(crate) fn progress(&self, text: String) {
        if let Some(latest) = &self.latest {
            latest.send_replace(Sign::Progress { text });
        }
    }
}

/// Sends only the latest sign, so a fast model cannot flood the bus.
async fn show(engine: Arc<Engine>, actor: Actor, turn: String, mut signs: watch::Receiver<Sign>) {
    let terminal = actor.chat.is_terminal();
    let pace = if terminal { Duration::from_millis(20) } else { FIRST_SIGN };
    let mut typing_due = Instant::now() + if terminal { Duration::ZERO } else { FIRST_SIGN };
    tokio::time::sleep_until(typing_due).await;
    loop {
        let live = |to, sign| engine.ports.channels.show(Live { to, turn: turn.clone(), sign });
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(typing_due) => {
                typing_due = Instant::now() + TYPING_EVERY;
                if engine.open_question(&turn).is_none() {
                    live(engine.reply_address(&actor), Sign::Typing).await;
                }
            }
            Ok(()) = signs.changed() => {
                let sign = signs.borrow_and_update().clone();
                // A preview stays in the chat where the turn began, which is the one that its end clears.
                if engine.reply_address(&actor) == actor.chat {
                    live(actor.chat.clone(), sign).await;
                }
                tokio::time::sleep(pace).await;
            }
        }
    }
}
