//! One real channel service on a real bus, between a fake messenger and a test that plays the core.

use std::{ops::Deref, sync::Arc};

use agent_core::FileStore;
use bus::{
    Bus,
    channels::{AccountStatus, Fetch, GetAccounts},
    lifecycle::{GetConfig, Slice},
    names::CORE,
    slices,
};
use domain::{
    Address, Secret,
    inbound::{Arrival, Attachment, Inbound},
    outbound::{Button, Delivery, DeliveryKind, Live, Receipt, Sign},
};
use llmagent_tests::{
    Nats, OWNER, Running, Signal, eventually,
    messenger::{Chat, Server},
    slack, soon, vk,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;

pub(super) use super::kinds::*;

pub(super) const TURN: &str = "turn-1";
pub(super) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR and the rest";

pub(super) struct Stage {
    pub(super) kind: Kind,
    pub(super) core: Bus,
    config: Arc<Mutex<slices::Channel>>,
    inbox: tokio::sync::Mutex<mpsc::UnboundedReceiver<(String, Arrival)>>,
    files: FileStore,
    service: Mutex<Option<Running>>,
    pub(super) nats: Nats,
}

/// To the fake messenger's server.
impl Deref for Stage {
    type Target = Server;

    fn deref(&self) -> &Server {
        match self.kind.name {
            "telegram" => &self.nats.telegram,
            "vk" => &self.nats.vk,
            "discord" => &self.nats.discord,
            _ => &self.nats.slack,
        }
    }
}

impl Stage {
    /// Returns once the service polls.
    pub(super) async fn start(kind: Kind) -> Self {
        let stage = Self::prepare(kind).await;
        stage.launch().await;
        stage.polled().await;
        stage
    }

    /// Like [`Self::prepare`], with a messenger that keeps what is written from now on.
    pub(super) async fn prepare_known(kind: Kind) -> Self {
        if !kind.has_socket {
            return Self::prepare(kind).await;
        }
        let stage = Self::start(kind).await;
        stage.end(Signal::TERM).await;
        stage.forget_calls();
        stage
    }

    pub(super) async fn prepare(kind: Kind) -> Self {
        let nats = Nats::start().await;
        let core = nats.bus_as(CORE).await;
        let config = Arc::new(Mutex::new(slices::Channel::default()));
        let current = config.clone();
        let slice = move || Slice { config: json!(*current.lock()), ..Slice::default() };
        core.serve(move |GetConfig {}, _| std::future::ready(Ok(slice()))).await.unwrap();
        let mut senders = core.open_inbox().await.unwrap();
        let (journal, inbox) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(bus::Taken { source, arrivals, acknowledgement, .. }) = senders.next().await {
                arrivals.into_iter().for_each(|arrival| drop(journal.send((source.clone(), arrival))));
                acknowledgement.send().await;
            }
        });
        let files = FileStore::new(&nats.path("state/agent-core"));
        files.serve(&core).await.unwrap();
        let stage = Self { kind, core, config, inbox: inbox.into(), files, service: Mutex::default(), nats };
        let account = stage.account(kind.token, vk::GROUP);
        let first = |config: &mut slices::Channel| {
            config.accounts.insert("default".into(), account);
            config.owners.push(stage.owner().sender());
        };
        stage.configure(first).await;
        stage
    }

    pub(super) fn account(&self, token: &str, community: i64) -> slices::Account {
        slices::Account {
            token: Secret::new(token),
            app_token: Some(Secret::new(slack::app_token(token))),
            group_id: Some(community.unsigned_abs()),
            api_root: self.url(),
            streaming: true,
            ..Default::default()
        }
    }

    pub(super) async fn configure(&self, change: impl FnOnce(&mut slices::Channel)) {
        change(&mut self.config.lock());
        self.core.tell_core_changed().await.unwrap();
    }

    pub(super) async fn configure_account(&self, change: impl FnOnce(&mut slices::Account)) {
        self.configure(|config| change(config.accounts.get_mut("default").unwrap())).await;
    }

    pub(super) async fn launch(&self) {
        *self.service.lock() = Some(self.nats.spawn(self.kind.name));
        self.nats.ready(self.kind.name).await;
    }

    pub(super) async fn end(&self, signal: Signal) -> Option<i32> {
        let service = self.service.lock().take().unwrap();
        service.end(signal).await
    }

    pub(super) async fn crash_and_restart(&self) {
        self.end(Signal::KILL).await;
        self.launch().await;
    }

    pub(super) async fn accounts(&self, probe: bool) -> Vec<AccountStatus> {
        self.nats.bus().await.request(self.kind.name, &GetAccounts { probe }).await.unwrap()
    }

    /// Waits until the default account has completed a poll and has no problem.
    pub(super) async fn polled(&self) {
        let is_well = |status: &AccountStatus| status.last_poll.is_some() && status.problem.is_none();
        eventually("a poll completes", async || is_well(&self.accounts(false).await[0])).await;
    }

    /// Waits until an account's problem holds these words.
    pub(super) async fn complains(&self, words: &str) -> AccountStatus {
        let about = |status: &&AccountStatus| status.problem.as_ref().is_some_and(|problem| problem.contains(words));
        eventually(&format!("a problem says {words:?}"), async || {
            let accounts = self.accounts(false).await;
            accounts.iter().find(about).cloned().ok_or(accounts.clone())
        })
        .await
    }

    pub(super) fn user(&self, id: i64) -> Chat {
        self.chat(id, id)
    }

    pub(super) fn owner(&self) -> Chat {
        self.user(OWNER)
    }

    pub(super) fn group(&self) -> Chat {
        self.chat(self.kind.group, OWNER)
    }

    fn chat(&self, id: i64, member: i64) -> Chat {
        match self.kind.name {
            "telegram" => self.nats.telegram.group(id, member),
            "vk" => self.nats.vk.group(id, member),
            "discord" => self.nats.discord.group(id, member),
            _ => self.nats.slack.group(id, member),
        }
    }

    /// The next message in the core's inbox.
    pub(super) async fn arrival(&self) -> Inbound {
        let (source, arrival) = soon("a message arrives", self.inbox.lock().await.recv()).await.unwrap();
        let Arrival::Message(message) = arrival else { panic!("a channel sent a wake") };
        assert_eq!(source, self.kind.name);
        *message
    }

    /// Skips what a messenger repeats after an outage.
    pub(super) async fn arrival_of(&self, text: &str) -> Inbound {
        loop {
            let message = self.arrival().await;
            if message.text == text {
                return message;
            }
        }
    }

    pub(super) fn address(&self, chat: &Chat) -> Address {
        Address::new(self.kind.name, "default", &chat.peer())
    }

    pub(super) fn notice(&self, chat: &Chat, text: &str) -> Delivery {
        serde_json::from_value(json!({"id": bus::join::random_id(), "to": self.address(chat), "text": text})).unwrap()
    }

    /// The end of [`TURN`].
    pub(super) fn answer(&self, chat: &Chat, text: &str) -> Delivery {
        Delivery { kind: DeliveryKind::Answer, turn: Some(TURN.into()), ..self.notice(chat, text) }
    }

    pub(super) fn question(&self, chat: &Chat, text: &str) -> Delivery {
        let button = |(label, command): (&str, &str)| Button { label: label.into(), command: command.into() };
        let buttons = [("Да", "/approve 7"), ("Нет", "/deny 7")].map(button).into();
        Delivery { kind: DeliveryKind::Approval, buttons, ..self.notice(chat, text) }
    }

    pub(super) async fn attempt(&self, delivery: &Delivery) -> Receipt {
        self.core.request(self.kind.name, delivery).await.unwrap()
    }

    /// The first attempt must succeed.
    pub(super) async fn deliver(&self, delivery: Delivery) {
        assert_eq!(self.attempt(&delivery).await, Receipt::Delivered);
    }

    /// Repeats the request, as the core does.
    pub(super) async fn insist(&self, delivery: &Delivery) {
        let delivered = |receipt| if receipt == Receipt::Delivered { Ok(()) } else { Err(receipt) };
        eventually("it is delivered", async || delivered(self.attempt(delivery).await)).await;
    }

    pub(super) async fn sign(&self, to: Address, sign: Sign) {
        self.core.publish(self.kind.name, &Live { to, turn: TURN.into(), sign }).await.unwrap();
    }

    /// Returns once the chat shows it, where it can.
    pub(super) async fn type_in(&self, chat: &Chat) {
        self.sign(self.address(chat), Sign::Typing).await;
        if let Some(method) = self.kind.typing {
            self.called(method, 1).await;
        }
    }

    pub(super) async fn stream(&self, chat: &Chat, text: &str) {
        self.sign(self.address(chat), Sign::Text { text: text.into() }).await;
    }

    /// Streams `text`, and returns once its preview is in the ledger.
    pub(super) async fn preview(&self, chat: &Chat, text: &str) {
        self.stream(chat, text).await;
        chat.sees(&format!("{text} ▍")).await;
        // A delivery waits for the preview's record, and an empty one sends nothing.
        self.deliver(self.notice(chat, "")).await;
    }

    pub(super) async fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, String> {
        let fetch = Fetch { account: "default".into(), attachment: attachment.clone(), language: Default::default() };
        let file = self.core.request(self.kind.name, &fetch).await.map_err(|error| error.to_string())?;
        Ok(self.files.take(self.kind.name, &file).await.unwrap())
    }

    pub(super) async fn with_files(&self, delivery: Delivery, files: &[(&str, &str, &[u8])]) -> Delivery {
        let stored = files.iter().map(|(name, mime, bytes)| self.files.keep(name, mime, bytes.to_vec()));
        Delivery { files: futures::future::try_join_all(stored).await.unwrap(), ..delivery }
    }
}
