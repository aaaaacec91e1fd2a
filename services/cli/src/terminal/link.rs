//! One terminal's account on the bus.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use bus::{Received, Responder, Subscription, join::random_id, names::CORE};
use config::Home;
use domain::{
    address::{DEFAULT_ACCOUNT, TERMINAL_PEER},
    inbound::{Arrival, Attachment, Inbound, MAX_TEXT_BYTES, Peer, PeerKind},
    outbound::{Delivery, Live, Receipt, Sign},
};

use super::{Options, files};
use crate::stack::Stack;

const SUBMIT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Link<'a> {
    pub(super) stack: &'a Stack,
    /// What every message of this terminal has in common.
    template: Inbound,
    downloads: PathBuf,
    signs: Subscription<Live>,
    deliveries: Subscription<Delivery>,
    unaddressed: Option<Subscription<Delivery>>,
    /// The core repeats a delivery whose receipt was lost.
    shown: HashSet<String>,
    /// A sign may come after its turn's answer.
    ended_turns: HashSet<String>,
}

pub(crate) enum Heard {
    Live(Sign),
    Delivery(Box<Unconfirmed>),
}

/// A delivery that the core repeats until it is confirmed.
pub(crate) struct Unconfirmed {
    pub(crate) delivery: Delivery,
    responder: Responder<Delivery>,
}

impl<'a> Link<'a> {
    pub(crate) async fn open(stack: &'a Stack, home: &Home, options: &Options) -> anyhow::Result<Self> {
        let template = Inbound {
            account: random_id(),
            chat: Peer { kind: PeerKind::Direct, id: TERMINAL_PEER.into() },
            sender: TERMINAL_PEER.into(),
            agent: options.agent.as_ref().map(|agent| agent.trim().to_lowercase()),
            session: options.session.as_ref().map(|session| session.trim().into()),
            ..Inbound::default()
        };
        Ok(Self {
            signs: stack.bus.subscribe_account(&template.account).await?,
            deliveries: stack.bus.subscribe_account(&template.account).await?,
            unaddressed: None,
            downloads: home.root().join("downloads"),
            shown: HashSet::new(),
            ended_turns: HashSet::new(),
            stack,
            template,
        })
    }

    /// Also receives what is for any terminal: reminders, and answers whose own terminal has closed.
    pub(crate) async fn serve_everyone(&mut self) -> anyhow::Result<()> {
        self.unaddressed = Some(self.stack.bus.subscribe_account(DEFAULT_ACCOUNT).await?);
        Ok(())
    }

    /// Returns the message's id once the core's journal has it.
    pub(super) async fn send(&self, text: &str, attachments: Vec<Attachment>) -> anyhow::Result<String> {
        ensure!(text.len() <= MAX_TEXT_BYTES, "the text is over {} KiB; send it with --file", MAX_TEXT_BYTES >> 10);
        let id = random_id();
        let message = Inbound { id: id.clone(), text: text.into(), attachments, ..self.template.clone() };
        let arrival = Arrival::Message(Box::new(message));
        tokio::select! {
            taken = tokio::time::timeout(SUBMIT_TIMEOUT, self.stack.bus.submit(&arrival)) => {
                let taken = taken.ok().context("the core has not taken the message in time; see `llmagent status`")?;
                taken.map(|()| id).context("the message was not sent")
            }
            Err(error) = self.keep_core_running() => Err(error),
        }
    }

    /// A private stack that has gone is started again, and a core that cannot start ends the wait with its cause.
    async fn keep_core_running(&self) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            self.stack.ready(CORE).await?;
        }
    }

    /// Nothing is lost when this is given up: a delivery that was not confirmed comes again.
    pub(crate) async fn next(&mut self) -> anyhow::Result<Heard> {
        loop {
            let unaddressed = async { self.unaddressed.as_mut()?.next().await };
            let Received { body: delivery, responder, .. } = tokio::select! {
                // Signs first, since they were sent before the delivery that ends them.
                biased;
                sign = self.signs.next() => match sign.context("the bus has closed")?.body {
                    live if self.ended_turns.contains(&live.turn) => continue,
                    live => return Ok(Heard::Live(live.sign)),
                },
                delivery = self.deliveries.next() => delivery.context("the bus has closed")?,
                Some(delivery) = unaddressed => delivery,
            };
            if !self.shown.contains(&delivery.id) {
                return Ok(Heard::Delivery(Box::new(Unconfirmed { delivery, responder })));
            }
            responder.reply(Ok(Receipt::Delivered)).await;
        }
    }

    /// A line for each file, saying where it is now or why it is not.
    pub(crate) async fn save_files(&self, delivery: &Delivery) -> Vec<String> {
        let mut lines = Vec::new();
        for file in &delivery.files {
            lines.push(match files::save(&self.stack.bus, file, &self.downloads).await {
                Ok(path) => format!("Saved {}", path.display()),
                Err(error) => format!("Cannot save {}: {error:#}", file.name),
            });
        }
        lines
    }

    pub(crate) async fn confirm(&mut self, Unconfirmed { delivery, responder }: Unconfirmed) {
        self.shown.insert(delivery.id);
        self.ended_turns.extend(delivery.turn.filter(|_| !delivery.answers.is_empty()));
        responder.reply(Ok(Receipt::Delivered)).await;
    }

    /// Sees the last receipt off. If it is lost all the same, the delivery shows once more in a later `chat`.
    pub(super) async fn flush(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.stack.bus.flush()).await;
    }
}
