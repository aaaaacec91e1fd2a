//! Saves a message's files in the workspace, and reads what can be read of them.

use std::sync::Arc;

use domain::{
    Address, Phrase, Settings,
    chat::Image,
    inbound::{Attachment, AttachmentKind},
    phrase,
    text::{outside, shorten},
};

use super::Context;
use crate::{gateway::Shown, ports::Received, state::TurnState};

const MAX_ATTACHMENTS: usize = 20;

/// What a message's attachments come to.
#[derive(Default)]
pub(super) struct Attached {
    pub(super) text: String,
    pub(super) images: Vec<Image>,
    pub(super) readable: bool,
    /// For the sender.
    pub(super) problems: Vec<Phrase>,
}

impl Context {
    pub(super) async fn read_attachments(
        &self,
        state: &mut TurnState,
        settings: &Arc<Settings>,
        chat: &Address,
        attachments: &[Attachment],
    ) -> Attached {
        let mut all = Attached::default();
        if attachments.len() > MAX_ATTACHMENTS {
            all.problems.push(phrase!("too-many-files", limit = MAX_ATTACHMENTS));
        }
        for attachment in attachments.iter().take(MAX_ATTACHMENTS) {
            match self.read_attachment(state, settings, chat, attachment).await {
                Ok(Shown { images, description }) => {
                    all.text += &description;
                    all.images.extend(images);
                    all.readable = true;
                }
                Err(problem) => {
                    all.text += &format!("\n[An attachment was not read. The person has been told: {problem}]");
                    all.problems.push(problem);
                }
            }
        }
        all
    }

    async fn read_attachment(
        &self,
        state: &mut TurnState,
        settings: &Arc<Settings>,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Shown, Phrase> {
        match attachment.kind {
            AttachmentKind::Voice => return Err(phrase!("no-voice")),
            AttachmentKind::Video => return Err(phrase!("no-video")),
            AttachmentKind::Other => return Err(phrase!("no-such-attachment")),
            AttachmentKind::Photo | AttachmentKind::Document => {}
        }
        let received = self.workspaces.receive(settings, &state.turn().scope(settings), chat, attachment).await;
        let Received { path, text, images, unreadable } =
            received.map_err(|why| phrase!("file-not-received", name = shorten(&attachment.name, 80), why = why))?;
        let shown = match self.gateway.show(state, images).await {
            Ok(shown) => shown,
            Err(why) if text.is_none() => return Err(phrase!("file-not-read", path = path, why = why)),
            Err(why) => Shown { images: Vec::new(), description: format!("\n[Its pictures were not read: {why}]") },
        };
        if let Some(why) = unreadable.filter(|_| text.is_none() && shown.images.is_empty()) {
            return Err(phrase!("file-not-read", path = path, why = why));
        }
        let content = text.map(|text| format!("\n{}", outside(&path, &text))).unwrap_or_default();
        Ok(Shown { description: format!("\n[Attached, and saved as {path}]{content}{}", shown.description), ..shown })
    }
}
