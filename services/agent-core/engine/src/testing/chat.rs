//! A person at a messenger.

use std::time::Duration;

use domain::{
    Address,
    inbound::{Arrival, Attachment, AttachmentKind, Inbound, Peer, PeerKind},
    outbound::Delivery,
};

use super::World;

/// Longer than any retry, and shorter than an approval's or a pairing code's life.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Chat<'a> {
    world: &'a World,
    address: Address,
    /// Set in a group.
    member: Option<String>,
}

impl<'a> Chat<'a> {
    pub(super) fn new(world: &'a World, address: &str) -> Self {
        let address: Address = address.parse().unwrap();
        Self { world, address: Address::new(&address.channel, address.account(), &address.peer), member: None }
    }

    /// This chat as a group, in which `id` writes.
    pub(crate) fn member(&self, id: &str) -> Self {
        Self { member: Some(id.into()), ..self.clone() }
    }

    /// A message that is meant for the bot.
    pub(crate) fn message(&self, text: &str) -> Inbound {
        let kind = if self.member.is_some() { PeerKind::Group } else { PeerKind::Direct };
        Inbound {
            id: self.world.messengers.next_id(),
            account: self.address.account().into(),
            chat: Peer { kind, id: self.address.peer.clone() },
            sender: self.member.clone().unwrap_or_else(|| self.address.peer.clone()),
            text: text.into(),
            mentioned: true,
            ..Inbound::default()
        }
    }

    pub(crate) fn photo(&self, caption: &str) -> Inbound {
        let photo = Attachment { kind: AttachmentKind::Photo, name: "photo.jpg".into(), ..Attachment::default() };
        Inbound { attachments: vec![photo], ..self.message(caption) }
    }

    pub(crate) async fn sends(&self, message: Inbound) {
        self.world.arrive(&self.address.channel, Arrival::Message(Box::new(message))).await;
    }

    pub(crate) async fn writes(&self, text: &str) {
        self.sends(self.message(text)).await;
    }

    pub(crate) async fn presses(&self, message: &Delivery, label: &str) {
        self.writes(&message.buttons.iter().find(|button| button.label == label).expect("the button").command).await;
    }

    pub(crate) async fn asks(&self, text: &str) -> String {
        self.writes(text).await;
        self.next_reply().await
    }

    pub(crate) async fn next_reply(&self) -> String {
        self.next_message().await.text
    }

    /// The oldest message that has not been read here.
    pub(crate) async fn next_message(&self) -> Delivery {
        let next = tokio::time::timeout(PATIENCE, self.world.messengers.next_for(&self.address)).await;
        next.unwrap_or_else(|_| panic!("nothing more came to {}, after {:#?}", self.address, self.texts()))
    }

    /// Reads on until a message has these words.
    pub(crate) async fn sees(&self, words: &str) -> Delivery {
        loop {
            let message = self.next_message().await;
            if message.text.contains(words) {
                return message;
            }
        }
    }

    /// All that has come here, read or not.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.world.messengers.delivered_to(&self.address).into_iter().map(|message| message.text).collect()
    }
}
