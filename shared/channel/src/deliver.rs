//! Sends what is still missing of a delivery, and words the receipt.

use std::time::Duration;

use domain::{
    outbound::{Button, Delivery, DeliveryKind, Receipt},
    phrase,
    tool::File,
};
use tokio::time::Instant;

use crate::{
    hub::{Account, Hub, in_full},
    ledger::Preview,
    markdown::{self, Styled},
    messenger::{Failure, Outgoing, Upload},
    preview,
};

/// So many parts go at once; the rest keep the messenger's pace.
const BURST: usize = 3;
/// An edit makes no sound. After this long the person has looked away, so the answer comes as a new message.
const PREVIEW_WATCHED: chrono::TimeDelta = chrono::TimeDelta::seconds(45);
const PICTURE_TYPES: &[&str] = &["image/jpeg", "image/png"];
/// A pause this short is waited out here, which saves the core a round.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

pub(crate) async fn deliver(hub: &Hub, delivery: Delivery) -> Receipt {
    let delivery = &Delivery { to: in_full(&delivery.to), ..delivery };
    let account = match hub.account(delivery.to.account()) {
        Ok(account) => account,
        Err(reason) => return Receipt::Unreachable { reason },
    };
    let ends_turn = matches!(delivery.kind, DeliveryKind::Answer | DeliveryKind::Failure | DeliveryKind::Retract);
    if let Some(turn) = delivery.turn.as_ref().filter(|_| ends_turn) {
        hub.chats.stop_progress(&delivery.to, turn);
    }
    if let Some(stopped) = &delivery.stops {
        hub.chats.stop_delivery(stopped);
    }
    // A repeated request waits here for the attempt in flight, and then finds nothing missing.
    let chat = hub.chats.get(&delivery.to);
    let _sending = chat.sending.lock().await;
    let mut preview = delivery.turn.as_ref().and_then(|turn| {
        chat.drafts.lock().discard(turn);
        hub.ledger.preview(&delivery.to, turn)
    });
    let outcome = Sending { hub, account: &account, delivery }.send_missing(&mut preview).await;
    // After a failure the message may go to another address, and then nobody comes back for this preview.
    if let Some(preview) = preview.filter(|_| !matches!(outcome, Err(Failure::Flood(_)))) {
        hub.ledger.set_preview(&Preview {
            stray: true,
            reusable: preview.reusable && outcome.is_err(),
            ..preview.clone()
        });
        if outcome.is_ok() {
            preview::remove(hub, &account, &preview).await;
        }
    }
    hub.ledger.save().await;
    match &outcome {
        Ok(()) => hub.service.pulse.worked(format!("delivered through {}", account.name)),
        Err(failure) => tracing::debug!(account = account.name, %failure, "a delivery failed"),
    }
    let left_out = hub.chats.file_failures.left_out(&delivery.id);
    outcome.map_or_else(receipt, |()| left_out.map_or(Receipt::Delivered, |reason| Receipt::FileLeftOut { reason }))
}

fn receipt(failure: Failure) -> Receipt {
    match failure {
        Failure::Flood(wait) => Receipt::RetryAfter { seconds: wait.as_secs_f64().ceil() as u64 },
        Failure::Unknown(reason) => Receipt::Unknown { reason },
        _ if failure.may_pass() => Receipt::Unreachable { reason: failure.to_string() },
        _ => Receipt::Refused { reason: failure.to_string() },
    }
}

fn spell_out(text: &Styled, buttons: &[Button]) -> Styled {
    let mut text = text.spelled_out();
    text.extend(buttons.iter().map(|button| format!("\n{}: {}", button.label, button.command)));
    Styled::plain(&text)
}

struct Sending<'a> {
    hub: &'a Hub,
    account: &'a Account,
    delivery: &'a Delivery,
}

impl Sending<'_> {
    /// Takes `preview` if it becomes the first part.
    async fn send_missing(&self, preview: &mut Option<Preview>) -> Result<(), Failure> {
        let Self { hub, account, delivery } = self;
        if delivery.kind == DeliveryKind::Retract {
            return Ok(());
        }
        let manners = account.messenger.manners();
        let (text, buttons) = match markdown::render(&delivery.text, manners.monospace) {
            text if manners.plain => (spell_out(&text, &delivery.buttons), &[][..]),
            text => (text, &delivery.buttons[..]),
        };
        let mut texts = account.messenger.split(&text, 0);
        if texts.is_empty() && !buttons.is_empty() {
            texts.push(Styled::plain("…"));
        }
        let missing = hub.ledger.parts_sent(delivery)..texts.len() + delivery.files.len();
        for (nth, part) in missing.enumerate() {
            let pace = async {
                if nth >= BURST {
                    tokio::time::sleep(manners.pace(&delivery.to)).await;
                }
            };
            self.unless_stopped(pace).await?;
            self.respect_pause().await?;
            let key = format!("{}/{part}", delivery.id);
            let sent = match texts.get(part) {
                Some(text) => {
                    let buttons = if part + 1 == texts.len() { buttons } else { &[] };
                    let reply_to = delivery.reply_to.as_deref().filter(|_| part == 0);
                    let message = Outgoing { text, buttons, reply_to, key: &key, silent: false };
                    if part == 0 && self.reuse(preview, message).await? {
                        Ok(())
                    } else {
                        self.send_text(message).await
                    }
                }
                // An upload may take minutes, so a stop cuts it off.
                None => self.unless_stopped(self.send_file(&delivery.files[part - texts.len()], &key)).await?,
            };
            hub.chats.note_flood_wait(&delivery.to, sent)?;
            hub.ledger.set_parts_sent(delivery, part + 1);
            self.mark_previews_overtaken();
            hub.ledger.save().await;
        }
        Ok(())
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.hub.chats.stop_of(&self.delivery.id) => Err(Failure::Refused("it was stopped".into())),
            done = work => Ok(done),
        }
    }

    async fn respect_pause(&self) -> Result<(), Failure> {
        let Some(until) = self.hub.chats.paused_until(&self.delivery.to) else { return Ok(()) };
        if until > Instant::now() + SHORT_PAUSE {
            return Err(Failure::Flood(until - Instant::now()));
        }
        tokio::time::sleep_until(until).await;
        Ok(())
    }

    /// An answer edited into a preview that is no longer the chat's last message would be out of order.
    fn mark_previews_overtaken(&self) {
        let ledger = &self.hub.ledger;
        for preview in
            ledger.previews().into_iter().filter(|preview| preview.to == self.delivery.to && preview.reusable)
        {
            ledger.set_preview(&Preview { reusable: false, ..preview });
        }
    }

    /// Edits the preview into `message` and takes it, if that is as good as a new message.
    async fn reuse(&self, preview: &mut Option<Preview>, message: Outgoing<'_>) -> Result<bool, Failure> {
        let watched = |preview: &&Preview| preview.reusable && chrono::Utc::now() - preview.sent_at < PREVIEW_WATCHED;
        let Some(reused) = preview.as_ref().filter(watched).filter(|_| message.buttons.is_empty()) else {
            return Ok(false);
        };
        let edited = self.account.messenger.edit(&reused.to, &reused.message, message.text).await;
        match self.hub.chats.note_flood_wait(&reused.to, edited) {
            Ok(()) => {
                self.hub.ledger.forget_preview(reused);
                *preview = None;
            }
            Err(failure) if failure.may_pass() => return Err(failure),
            Err(failure) => tracing::debug!(%failure, "a preview cannot be edited; sending anew"),
        }
        Ok(preview.is_none())
    }

    async fn send_text(&self, message: Outgoing<'_>) -> Result<(), Failure> {
        match self.send(message).await {
            Err(Failure::Styles) => match self.send_plainly(message, &[]).await {
                Err(Failure::Buttons) => self.send_plainly(Outgoing { buttons: &[], ..message }, message.buttons).await,
                outcome => outcome,
            },
            Err(Failure::Buttons) => self.send_plainly(Outgoing { buttons: &[], ..message }, message.buttons).await,
            outcome => outcome,
        }
    }

    /// Links, and the `spelled` buttons, are written out, so the text may no longer fit in one message.
    async fn send_plainly(&self, message: Outgoing<'_>, spelled: &[Button]) -> Result<(), Failure> {
        tracing::warn!(account = self.account.name, "the messenger refused styles or buttons; sending plain text");
        let pieces = self.account.messenger.split(&spell_out(message.text, spelled), 0);
        for (index, text) in pieces.iter().enumerate() {
            let buttons = if index + 1 == pieces.len() { message.buttons } else { &[] };
            let key = &format!("{}/{index}", message.key);
            self.send(Outgoing { text, buttons, reply_to: None, key, silent: false }).await?;
        }
        Ok(())
    }

    async fn send(&self, message: Outgoing<'_>) -> Result<(), Failure> {
        self.account.messenger.send(&self.delivery.to, message).await.map(drop)
    }

    /// A file that the messenger refuses, or keeps failing on, is replaced by a line that says so. If that line fails
    /// too, the file was not at fault, and it is tried again.
    async fn send_file(&self, file: &File, key: &str) -> Result<(), Failure> {
        let failures = &self.hub.chats.file_failures;
        let left_out = self.upload(file, key).await?;
        if let Some(failure) = &left_out {
            tracing::warn!(account = self.account.name, %failure, "a file cannot be sent");
            let name = domain::text::shorten(&file.name, 200);
            let line = phrase!("file-not-sent", name = name, why = failure.in_words());
            let text = &Styled::plain(&line.in_language(self.hub.config().language_of(&self.delivery.to.peer)));
            self.send(Outgoing { text, buttons: &[], reply_to: None, key, silent: false }).await?;
        }
        failures.note_done(&self.delivery.id, left_out.map(|failure| format!("a file was left out ({failure})")));
        Ok(())
    }

    /// Returns why the file is given up on, if it is. An error is worth another try.
    async fn upload(&self, file: &File, key: &str) -> Result<Option<Failure>, Failure> {
        let Self { hub, account, delivery } = self;
        if !account.messenger.manners().files {
            return Ok(Some(Failure::NoFiles));
        }
        let bytes = &match hub.service.bus.get_file(file).await {
            Ok(bytes) => bytes,
            Err(bus::Error::FileGone) => return Ok(Some(Failure::FileGone)),
            Err(error) => return Err(Failure::Unreachable(error.to_string())),
        };
        let name = if file.name.trim().is_empty() { "file" } else { &file.name };
        let send = |picture| account.messenger.send_file(&delivery.to, Upload { name, bytes, picture }, key);
        let picture = PICTURE_TYPES.contains(&file.mime.as_str());
        let began = Instant::now();
        let outcome = match send(picture).await {
            // Too large, too long or damaged for a picture.
            Err(failure) if picture && !failure.may_pass() => send(false).await,
            outcome => outcome,
        };
        match outcome {
            Err(Failure::Unreachable(_) | Failure::Unknown(_))
                if hub.chats.file_failures.was_last_try(&delivery.id, began) =>
            {
                Ok(outcome.err())
            }
            Err(failure) if failure.may_pass() => Err(failure),
            outcome => Ok(outcome.err()),
        }
    }
}
