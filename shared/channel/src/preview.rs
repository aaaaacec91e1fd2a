//! Signs of life during a turn: typing, and one message that shows the answer as it grows.

use std::{sync::Arc, time::Duration};

use domain::{
    Address,
    outbound::{Live, Sign},
};
use tokio::time::{Instant, sleep_until};

use crate::{
    chats::Chat,
    drafts::Draft,
    hub::{Account, Hub, in_full},
    ledger::Preview,
    markdown::Styled,
    messenger::{Failure, Outgoing},
};

/// With many chats at once, each is edited less often, which keeps all of them within the account's rate.
const GAP_PER_BUSY_CHAT: Duration = Duration::from_millis(100);
/// A preview this old has lost its turn. If the turn does live, it gets a new one.
const ABANDONED: chrono::TimeDelta = chrono::TimeDelta::hours(1);
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn show(hub: &Arc<Hub>, Live { to, turn, sign }: Live) {
    let to = in_full(&to);
    let Ok(account) = hub.account(to.account()) else { return };
    if hub.chats.is_quiet(&to, &turn) {
        return;
    }
    let (text, progress) = match &sign {
        Sign::Typing => return drop(tokio::spawn(show_typing(hub.clone(), account, to))),
        _ if !account.shows_previews() => return,
        Sign::Text { text } => (Some(text.as_str()), ""),
        Sign::Progress { text } => (None, text.as_str()),
    };
    let chat = hub.chats.get(&to);
    let mut drafts = chat.drafts.lock();
    drafts.update(turn, text, progress);
    if !std::mem::replace(&mut drafts.has_painter, true) {
        tokio::spawn(keep_painting(hub.clone(), account, chat.clone(), to));
    }
}

async fn show_typing(hub: Arc<Hub>, account: Arc<Account>, to: Address) {
    if hub.chats.paused_until(&to).is_none()
        && let Err(failure) = account.messenger.show_typing(&to).await
    {
        tracing::debug!(%failure, "typing is not shown");
    }
}

async fn keep_painting(hub: Arc<Hub>, account: Arc<Account>, chat: Arc<Chat>, to: Address) {
    loop {
        let sending = chat.sending.lock().await;
        let paused = hub.chats.paused_until(&to);
        let due = {
            let mut drafts = chat.drafts.lock();
            drafts.turns.retain(|turn, _| !hub.chats.is_quiet(&to, turn));
            if hub.service.stopping.is_cancelled() || drafts.all_painted() {
                drafts.has_painter = false;
                return;
            }
            if paused.is_none() { drafts.take_due() } else { None }
        };
        let mut rest = TICK;
        if let Some((turn, draft)) = due {
            let painting = hub.sending.track_future(paint(&hub, &account, &to, &turn, &draft));
            match hub.chats.note_flood_wait(&to, painting.await) {
                Ok(painted) => drop(chat.drafts.lock().turns.entry(turn).and_modify(|draft| draft.painted = painted)),
                Err(Failure::Flood(_)) => {}
                // Another try could leave a second preview, or hold up the answer.
                Err(failure) => {
                    tracing::debug!(%failure, "a turn goes on without a preview");
                    hub.chats.stop_progress(&to, &turn);
                }
            }
            rest = account.messenger.manners().pace(&to).max(GAP_PER_BUSY_CHAT * hub.chats.busy() as u32);
        }
        drop(sending);
        sleep_until(paused.unwrap_or(Instant::now() + rest)).await;
    }
}

/// Returns what the preview now shows.
async fn paint(hub: &Hub, account: &Account, to: &Address, turn: &str, draft: &Draft) -> Result<Styled, Failure> {
    let text = draft.compose(&*account.messenger);
    if text.text.is_empty() || text == draft.painted {
        return Ok(text);
    }
    if let Some(preview) = hub.ledger.preview(to, turn).filter(|preview| !preview.stray) {
        let edited = account.messenger.edit(to, &preview.message, &text).await;
        if matches!(edited, Err(Failure::Unknown(_))) {
            // This edit might still land, on top of the answer.
            hub.ledger.set_preview(&Preview { reusable: false, ..preview });
            hub.ledger.save().await;
        }
        return edited.map(|()| text);
    }
    // A line of progress rings no phone, so the answer must come as a message of its own.
    let silent = draft.text.trim().is_empty();
    let message = Outgoing { text: &text, buttons: &[], reply_to: None, key: &bus::join::random_id(), silent };
    let message = account.messenger.send(to, message).await?;
    let to = to.clone();
    let turn = turn.into();
    let sent_at = chrono::Utc::now();
    hub.ledger.set_preview(&Preview { to, turn, message, sent_at, reusable: !silent, stray: false });
    hub.ledger.save().await;
    Ok(text)
}

/// Deletes a preview. If that fails for now, the preview stays in the ledger for [`sweep`].
pub(crate) async fn remove(hub: &Hub, account: &Account, preview: &Preview) {
    if hub.chats.paused_until(&preview.to).is_some() {
        return;
    }
    match hub.chats.note_flood_wait(&preview.to, account.messenger.delete(&preview.to, &preview.message).await) {
        Err(failure) if failure.may_pass() => tracing::debug!(%failure, "a preview is not deleted yet"),
        _ => hub.ledger.forget_preview(preview),
    }
}

/// Deletes an account's stray previews. Called whenever the messenger has just proved to be reachable.
pub(crate) fn sweep(hub: &Arc<Hub>, account: &Arc<Account>) {
    let lost = |preview: &Preview| preview.stray || chrono::Utc::now() - preview.sent_at > ABANDONED;
    for preview in hub.ledger.previews().into_iter().filter(|preview| preview.to.account() == account.name).filter(lost)
    {
        let hub = hub.clone();
        let account = account.clone();
        tokio::spawn(async move {
            let chat = hub.chats.get(&preview.to);
            let _sending = chat.sending.lock().await;
            if hub.ledger.previews().contains(&preview) {
                remove(&hub, &account, &preview).await;
                hub.ledger.save().await;
            }
        });
    }
}
