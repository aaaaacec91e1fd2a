//! The crate's client with its stored session, and what its events say of the link.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use channel::Failure;
use tokio::sync::watch;
use whatsapp_rust::{
    Client, TokioRuntime,
    prelude::{Bot, Event, EventHandler},
    wacore::store::device::DevicePropsOverride,
};
use whatsapp_rust_sqlite_storage::{SqliteStore, SqliteStoreConfig, Synchronous};

use crate::{
    inbox::{Inbox, Recovered},
    network::Network,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Status {
    /// It has not been asked to connect.
    Idle,
    Connecting,
    /// With what the phone must scan.
    Scanning(String),
    Connected,
    /// WhatsApp has ended the link, so the stored session is of no more use.
    Unlinked,
    /// With the cause and its remedy.
    Refused(String),
}

pub(crate) struct Connection {
    pub(crate) client: Arc<Client>,
    pub(crate) status: watch::Sender<Status>,
    /// Until it is started.
    bot: parking_lot::Mutex<Option<Bot>>,
}

pub(crate) fn session_file(state: &Path, device: &str) -> PathBuf {
    state.join(format!("device-{device}.sqlite"))
}

impl Connection {
    /// Opens the session, and contacts nobody.
    pub(crate) async fn open(file: &Path, network: &Network, inbox: &Inbox) -> Result<Self, Failure> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Failure::Denied(format!(
                "{} cannot be opened ({error}); restore a backup, or log in with --anew",
                file.display()
            ))
        };
        // A key that a power cut takes back would make messages unreadable.
        let durable = SqliteStoreConfig { synchronous: Synchronous::Full, ..Default::default() };
        let store = SqliteStore::with_config(&file.to_string_lossy(), durable).await.map_err(|it| unreadable(&it))?;
        let status = watch::Sender::new(Status::Idle);
        let recovered = Recovered { inbox: inbox.clone(), client: Arc::default() };
        let bot = Bot::builder()
            .with_backend(store)
            .with_transport_factory(network.clone())
            .with_http_client(network.clone())
            .with_runtime(TokioRuntime)
            .with_event_handler(Watcher(status.clone()))
            .with_event_handler(recovered.clone())
            .with_inbound_durability_hook(inbox.clone())
            .with_device_props(DevicePropsOverride::new().with_os("llmagent"))
            .skip_history_sync()
            .build();
        let bot = bot.await.map_err(|error| unreadable(&error))?;
        recovered.client.get_or_init(|| Arc::downgrade(&bot.client()));
        Ok(Self { client: bot.client(), status, bot: Some(bot).into() })
    }

    /// The phone's, once it is linked.
    pub(crate) fn number(&self) -> Option<String> {
        self.client.pn().filter(|_| *self.status.borrow() != Status::Unlinked).map(|own| format!("+{}", own.user))
    }

    /// From now on the crate connects, and connects again, by itself.
    pub(crate) fn start(&self) {
        let Some(bot) = self.bot.lock().take() else { return };
        self.status.send_replace(Status::Connecting);
        let status = self.status.clone();
        tokio::spawn(async move {
            bot.run().await;
            if !matches!(*status.borrow(), Status::Unlinked | Status::Refused(_)) {
                status.send_replace(Status::Refused("WhatsApp has ended the connection; log in again".into()));
            }
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let client = self.client.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { client.disconnect().await });
        }
    }
}

struct Watcher(watch::Sender<Status>);

impl EventHandler for Watcher {
    fn handle_event(&self, event: Arc<Event>) {
        let refused = |reason: &str| Status::Refused(reason.into());
        let status = match &*event {
            Event::Connected(_) => Status::Connected,
            Event::PairSuccess(_) => Status::Connecting,
            // The connection also breaks after a refusal, whose reason must stay.
            Event::Disconnected(_) if !matches!(*self.0.borrow(), Status::Unlinked | Status::Refused(_)) => {
                Status::Connecting
            }
            Event::PairingQrCode(offer) => Status::Scanning(offer.code.clone()),
            Event::PairingQrCodesExhausted(_) => refused("nobody scanned the code in time; log in again"),
            Event::PairError(_) => refused("the phone and this device did not agree; log in again"),
            Event::PairPasskeyRequest(_) => refused("this number asks for a passkey, which llmagent cannot give"),
            Event::LoggedOut(_) => Status::Unlinked,
            Event::StreamReplaced(_) => refused("another program uses this session; stop it, and log in again"),
            Event::ClientOutdated(_) => refused("WhatsApp refuses this version; update llmagent"),
            Event::TemporaryBan(ban) => refused(&format!(
                "WhatsApp has banned the number for {} hours; log in after that",
                ban.expire.num_hours()
            )),
            Event::UndecryptableMessage(_) => {
                return tracing::warn!("a message cannot be decrypted; its sender's phone is asked for it again");
            }
            _ => return,
        };
        self.0.send_replace(status);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use whatsapp_rust::wacore::{net::DisconnectReason, types::events::*};

    use super::{Status, Watcher, watch};

    #[test]
    fn the_crates_events_tell_the_state_and_a_refusal_outlasts_the_break_after_it() {
        let watcher = Watcher(watch::Sender::new(Status::Connecting));
        let after = |event| {
            watcher.handle_event(std::sync::Arc::new(event));
            watcher.0.borrow().clone()
        };
        let broken = || Event::Disconnected(Disconnected::builder().reason(DisconnectReason::StreamEnded).build());
        let offer = PairingQrCode::builder().code("2@ref".into()).timeout(Duration::from_secs(20)).build();
        assert_eq!(after(Event::PairingQrCode(offer)), Status::Scanning("2@ref".into()));
        assert_eq!(after(Event::Connected(Connected::builder().build())), Status::Connected);
        assert_eq!(after(broken()), Status::Connecting);
        let removed = LoggedOut::builder().on_connect(false).reason(ConnectFailureReason::LoggedOut).build();
        assert_eq!([after(Event::LoggedOut(removed)), after(broken())], [Status::Unlinked, Status::Unlinked]);
    }
}
