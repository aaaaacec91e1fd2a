//! Saves a message's files in the workspace, and reads what can be read of them.

use std::sync::Arc;

use domain::{
    Address, Phrase, Settings,
    chat::Image,
    inbound::{Attachment, AttachmentKind, Inbound},
    origin::{Kind, Origin},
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
    /// What the sender said aloud.
    pub(super) spoken: Vec<String>,
    pub(super) readable: bool,
    pub(super) origin: Origin,
    /// For the sender.
    pub(super) problems: Vec<Phrase>,
}

impl Context {
    pub(super) async fn read_attachments(
        &self,
        state: &mut TurnState,
        settings: &Arc<Settings>,
        chat: &Address,
        message: &Inbound,
    ) -> Attached {
        let mut all = Attached::default();
        if message.attachments.len() > MAX_ATTACHMENTS {
            all.problems.push(phrase!("too-many-files", limit = MAX_ATTACHMENTS));
        }
        for attachment in message.attachments.iter().take(MAX_ATTACHMENTS) {
            // A terminal has no voice notes, so there a recording with no words beside it stands for one.
            let is_note = attachment.kind == AttachmentKind::Voice || chat.is_terminal() && !message.has_words();
            let spoken = all.spoken.len();
            let read = match self.receive(state, settings, chat, attachment).await {
                Ok(Received { path, recording: Some(recording), .. }) => {
                    let heard = self.gateway.hear(state, recording).await;
                    let heard = heard.map_err(|why| phrase!("file-not-read", path = path, why = why));
                    heard.map(|words| all.add_speech(&path, words, is_note && message.forwards.is_empty()))
                }
                Ok(file) => self.read_file(state, file, &mut all).await,
                Err(problem) => Err(problem),
            };
            all.readable |= read.is_ok();
            // Even one that was not read has shown its name.
            if all.spoken.len() == spoken {
                all.origin.add(&Origin::of(Kind::File, &attachment.name));
            }
            if let Err(problem) = read {
                let name = shorten(&attachment.name.replace(['[', ']'], " "), 80);
                all.text += &format!("\n[The attachment “{name}” was not read. The person has been told: {problem}]");
                all.problems.push(problem);
            }
        }
        all
    }

    async fn receive(
        &self,
        state: &TurnState,
        settings: &Arc<Settings>,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Received, Phrase> {
        let can_hear = state.agent(settings).is_ok_and(|agent| agent.audio_model.is_some());
        match attachment.kind {
            AttachmentKind::Voice if !can_hear => return Err(phrase!("no-voice")),
            AttachmentKind::Video => return Err(phrase!("no-video")),
            AttachmentKind::Other => return Err(phrase!("no-such-attachment")),
            AttachmentKind::Photo | AttachmentKind::Document | AttachmentKind::Voice => {}
        }
        let received = self.workspaces.receive(settings, &state.turn().scope(settings), chat, attachment).await;
        received.map_err(|why| phrase!("file-not-received", name = shorten(&attachment.name, 80), why = why))
    }

    async fn read_file(&self, state: &mut TurnState, file: Received, all: &mut Attached) -> Result<(), Phrase> {
        let Received { path, text, images, unreadable, .. } = file;
        let shown = match self.gateway.show(state, images).await {
            Ok(shown) => shown,
            Err(why) if text.is_none() => return Err(phrase!("file-not-read", path = path, why = why)),
            Err(why) => Shown { images: Vec::new(), description: format!("\n[Its pictures were not read: {why}]") },
        };
        if let Some(why) = unreadable.filter(|_| text.is_none() && shown.images.is_empty()) {
            return Err(phrase!("file-not-read", path = path, why = why));
        }
        let content = text.map(|text| format!("\n{}", outside(&path, &text))).unwrap_or_default();
        all.text += &format!("\n[Attached, and saved as {path}]{content}{}", shown.description);
        all.images.extend(shown.images);
        Ok(())
    }
}

impl Attached {
    /// Only the sender's own voice is a request. Anybody else's is data.
    fn add_speech(&mut self, path: &str, words: String, is_own: bool) {
        if is_own {
            self.text += "\n[They spoke this. It was transcribed, and may have misheard words.]";
            self.spoken.push(words);
        } else {
            self.text += &format!("\n[A recording, saved as {path}. Its transcript:]\n{}", outside(path, &words));
        }
    }
}
