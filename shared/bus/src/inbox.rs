//! The way into the core. The bus stores nothing: a sender keeps its item until the core answers that the journal has it.

use std::time::Duration;

use async_nats::Subject;
use domain::inbound::Arrival;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Bus, Error, Message, Received, Request, Responder, Subscription, names::CORE, wire};

/// A core that was killed gives no answer, so the first repeat comes soon.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// One at a time, as a plugin sends them.
impl Message for Arrival {
    const SUBJECT: &'static str = "inbox.{from}.{account}";
    const SENDERS: &'static [&'static str] = &[];

    fn account(&self) -> &str {
        match self {
            Self::Message(message) => &message.account,
            Self::Wake(_) => "wake",
        }
    }
}

/// Several in one message, so that none overtakes another. With none, it only asks whether the core takes any.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Arrivals {
    pub arrivals: Vec<Arrival>,
}

impl Message for Arrivals {
    const SUBJECT: &'static str = "arrivals.{from}";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for Arrivals {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(8);
}

impl Bus {
    /// Returns once the core's journal has the arrival, however long that takes. It fails only for what can never be
    /// taken.
    pub async fn submit(&self, arrival: &Arrival) -> Result<(), Error> {
        self.submit_all(std::slice::from_ref(arrival), |_| {}).await
    }

    /// Like [`Self::submit`] for several, in order. `waiting` hears why each attempt failed.
    pub async fn submit_all(&self, mut arrivals: &[Arrival], mut waiting: impl FnMut(&Error)) -> Result<(), Error> {
        let mut at_once = arrivals.len();
        let mut patience = FIRST_PATIENCE;
        let mut pause = FIRST_PAUSE;
        while !arrivals.is_empty() {
            let (now, later) = arrivals.split_at(at_once.min(arrivals.len()));
            match self.request_within(CORE, &Arrivals { arrivals: now.into() }, patience).await {
                Ok(()) => arrivals = later,
                Err(Error::TooLarge(_)) if now.len() > 1 => at_once = now.len() / 2,
                Err(error @ (Error::TooLarge(_) | Error::Refused(_))) => return Err(error),
                Err(error) => {
                    waiting(&error);
                    if matches!(error, Error::TimedOut(_)) {
                        patience = (patience * 2).min(Arrivals::TIMEOUT);
                    }
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
        Ok(())
    }

    /// Only the core may.
    pub async fn open_inbox(&self) -> Result<Inbox, Error> {
        let singles = self.nats.subscribe(wire::subject::<Arrival>("*", CORE, "*")).await.map_err(Error::transport)?;
        Ok(Inbox { bus: self.clone(), batches: self.subscribe().await?, singles, count: 0 })
    }
}

pub struct Inbox {
    bus: Bus,
    batches: Subscription<Arrivals>,
    singles: async_nats::Subscriber,
    count: u64,
}

/// Arrivals that their sender repeats until they are acknowledged.
pub struct Taken {
    pub source: String,
    pub arrivals: Vec<Arrival>,
    pub trace: Option<String>,
    pub acknowledgement: Acknowledgement,
}

pub struct Acknowledgement(Answering);

enum Answering {
    Batch(Responder<Arrivals>),
    Single { nats: async_nats::Client, to: Option<Subject>, answer: serde_json::Value },
}

impl Inbox {
    pub async fn next(&mut self) -> Option<Taken> {
        loop {
            let taken = tokio::select! {
                batch = self.batches.next() => {
                    let Received { sender, body, trace, responder } = batch?;
                    let acknowledgement = Acknowledgement(Answering::Batch(responder));
                    Taken { source: sender, arrivals: body.arrivals, trace, acknowledgement }
                }
                single = self.singles.next() => self.open_single(&single?),
            };
            if !taken.arrivals.is_empty() {
                return Some(taken);
            }
            taken.acknowledgement.send().await;
        }
    }

    /// A plugin repeats whatever gets an `error`, so one that can never be read is answered as if it were taken.
    fn open_single(&mut self, message: &async_nats::Message) -> Taken {
        self.count += 1;
        let mut answer = json!({"stream": "INBOX", "seq": self.count});
        let (source, arrivals, trace) = match wire::open(&self.bus.join, message) {
            Ok(wire::Opened { sender, body, trace }) => (sender, vec![body], trace),
            Err(reason) => {
                tracing::warn!(subject = %message.subject, reason, "discarded an inbox message");
                answer["discarded"] = reason.into();
                Default::default()
            }
        };
        let answering = Answering::Single { nats: self.bus.nats.clone(), to: message.reply.clone(), answer };
        Taken { source, arrivals, trace, acknowledgement: Acknowledgement(answering) }
    }
}

impl Acknowledgement {
    /// If it is lost, the arrivals come again.
    pub async fn send(self) {
        match self.0 {
            Answering::Batch(responder) => responder.reply(Ok(())).await,
            Answering::Single { nats, to: Some(to), answer } => drop(nats.publish(to, answer.to_string().into()).await),
            Answering::Single { to: None, .. } => {}
        }
    }
}
