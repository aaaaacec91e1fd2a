//! What a person sees while a turn works: typing, the text so far, the tool in hand.

use std::{sync::Arc, time::Duration};

use domain::{
    markdown,
    outbound::{Live, Sign},
};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    approvals::Approvals,
    people::People,
    ports::Channels,
    records::{Actor, Turn},
    silence::may_become_silence,
};

/// An answer that comes sooner costs the messenger one call.
const PACE: Duration = Duration::from_millis(300);
const TERMINAL_PACE: Duration = Duration::from_millis(20);
const TYPING_EVERY: Duration = Duration::from_secs(4);
/// Each preview holds all the text so far, so their cost grows as its square. The rest comes with the answer.
const MAX_PREVIEW_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct ProgressSender {
    people: Arc<People>,
    approvals: Arc<Approvals>,
    channels: Arc<dyn Channels>,
}

/// One turn's. The default shows nothing.
#[derive(Default)]
pub(crate) struct Progress {
    latest: Option<watch::Sender<Sign>>,
    /// Set for the turn that talks to the person, and not for its delegates.
    sending: Option<AbortOnDropHandle<()>>,
}

impl Progress {
    pub(crate) fn for_delegate(&self) -> Self {
        Self { latest: self.latest.clone(), sending: None }
    }

    pub(crate) fn preview(&self, text: &str) {
        let is_shown =
            |latest: &watch::Sender<Sign>| matches!(&*latest.borrow(), Sign::Text { text: shown } if shown == text);
        let is_new = (1..=MAX_PREVIEW_BYTES).contains(&text.len()) && !self.latest.as_ref().is_some_and(is_shown);
        if self.sending.is_some() && is_new && !may_become_silence(text) {
            self.show(Sign::Text { text: text.into() });
        }
    }

    pub(crate) fn working_on(&self, text: String) {
        self.show(Sign::Progress { text });
    }

    fn show(&self, sign: Sign) {
        if let Some(latest) = &self.latest {
            latest.send_replace(sign);
        }
    }
}

impl ProgressSender {
    pub(crate) fn new(people: Arc<People>, approvals: Arc<Approvals>, channels: Arc<dyn Channels>) -> Self {
        Self { people, approvals, channels }
    }

    pub(crate) fn start(&self, turn: &Turn) -> Progress {
        if turn.actor.unattended {
            return Progress::default();
        }
        let (latest, signs) = watch::channel(Sign::Typing);
        let task = tokio::spawn(self.clone().keep_sending(turn.actor.clone(), turn.id.clone(), signs));
        Progress { latest: Some(latest), sending: Some(AbortOnDropHandle::new(task)) }
    }

    /// Sends only the latest sign, so a fast model cannot flood the bus.
    async fn keep_sending(self, actor: Actor, turn: String, mut signs: watch::Receiver<Sign>) {
        let terminal = actor.chat.is_terminal();
        let mut typing_due = Instant::now() + if terminal { Duration::ZERO } else { PACE };
        tokio::time::sleep_until(typing_due).await;
        loop {
            let send = |to, sign| self.channels.show(Live { to, turn: turn.clone(), sign });
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(typing_due) => {
                    typing_due = Instant::now() + TYPING_EVERY;
                    if self.approvals.awaited_by(&turn).is_none() {
                        send(self.people.reply_address(&actor), Sign::Typing).await;
                    }
                }
                Ok(()) = signs.changed() => {
                    let sign = match signs.borrow_and_update().clone() {
                        Sign::Text { text } if !terminal => Sign::Text { text: markdown::as_meant(&text) },
                        sign => sign,
                    };
                    // A preview stays in the chat where the turn began, which is the one that its end clears.
                    if self.people.reply_address(&actor) == actor.chat {
                        send(actor.chat.clone(), sign).await;
                    }
                    tokio::time::sleep(if terminal { TERMINAL_PACE } else { PACE }).await;
                }
            }
        }
    }
}
