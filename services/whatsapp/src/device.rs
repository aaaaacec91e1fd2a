//! One linked device as a [`Messenger`].

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bus::slices;
use channel::{
    Batch, Check, Failure, Linking, Manners, Messenger, Outgoing, Upload, async_trait, digest, http, markdown::Styled,
};
use domain::{Address, ids::Ids, inbound::Attachment};
use tokio::time::timeout;
use whatsapp_rust::{
    Client, ErrorChainExt, Jid, RevokeType, SendError, SendOptions, media,
    prelude::{MessageBuilderExt, wa},
    wacore::download::MediaType,
};

use crate::{
    connection::{Connection, Status, session_file},
    events,
    inbox::Inbox,
    markup,
    network::Network,
};

struct Device {
    name: String,
    session: PathBuf,
    network: Network,
    inbox: Inbox,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

pub(crate) fn connect(state: &Path, account: &slices::Account) -> Result<Box<dyn Messenger>, String> {
    Ok(Box::new(Device::new(state, account)?))
}

impl Device {
    fn new(state: &Path, account: &slices::Account) -> Result<Self, String> {
        let name = account.device.clone().filter(|name| domain::address::is_name(name)).ok_or("it has no name")?;
        let network = Network::new(account.proxy.as_ref())?;
        Ok(Self {
            session: session_file(state, &name),
            name,
            network,
            inbox: Inbox::default(),
            connection: None.into(),
        })
    }

    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut held = self.connection.lock().await;
        let connection = match held.take() {
            Some(connection) => connection,
            None => Arc::new(Connection::open(&self.session, &self.network, &self.inbox).await?),
        };
        Ok(held.insert(connection).clone())
    }

    fn how_to_link(&self) -> String {
        let account = if self.name == "default" { String::new() } else { format!(" --account {}", self.name) };
        format!("it is not linked to a phone; run `llmagent channels login whatsapp{account}`")
    }

    /// A device that is not linked contacts nobody.
    async fn client(&self) -> Result<Arc<Client>, Failure> {
        let connection = self.connection().await?;
        connection.number().ok_or_else(|| Failure::Unreachable(self.how_to_link()))?;
        connection.start();
        let mut status = connection.status.subscribe();
        let _ = timeout(http::POLL_GRACE, status.wait_for(|status| *status != Status::Connecting)).await;
        let status = status.borrow().clone();
        match status {
            Status::Unlinked => Err(Failure::Unreachable(self.how_to_link())),
            Status::Refused(reason) => Err(Failure::Denied(reason)),
            // It counts as connected only once the messages that have waited are taken.
            _ if connection.client.is_logged_in() => Ok(connection.client.clone()),
            _ => Err(Failure::Unreachable(
                self.network.last_failure().map_or("it is connecting".into(), |it| it.to_string()),
            )),
        }
    }

    /// A message that comes again under its id is shown once.
    async fn post(&self, to: &Address, message: wa::Message, key: &str) -> Result<String, Failure> {
        let id = format!("3EB0{}", &digest(&format!("{}/{key}", to.peer))[..18]).to_uppercase();
        let (client, options) = (self.client().await?, SendOptions::default().with_message_id(id));
        Ok(in_time(client.send_message_with_options(jid(&to.peer)?, message, options)).await?.message_id)
    }

    /// The crate's own words may hold a file's address.
    fn file_failure(&self) -> Failure {
        self.network.last_failure().unwrap_or_else(|| Failure::Unknown("WhatsApp's file server refuses".into()))
    }

    /// Ends the present connection. With `forget`, its session goes too.
    async fn close(&self, forget: bool) -> Result<(), Failure> {
        let mut held = self.connection.lock().await;
        if let Some(old) = held.take() {
            let leaving = async { if forget { old.client.logout().await } else { old.client.disconnect().await } };
            let _ = timeout(http::POLL_GRACE, leaving).await;
        }
        for ending in ["sqlite-wal", "sqlite-shm", "sqlite"].into_iter().filter(|_| forget) {
            match std::fs::remove_file(self.session.with_extension(ending)) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(Failure::Denied(format!("{} cannot be removed: {error}", self.session.display())));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.inbox.close();
    }
}

#[async_trait]
impl Messenger for Device {
    fn manners(&self) -> Manners {
        Manners {
            store_cursor: false,
            plain: false,
            edits: true,
            files: true,
            monospace: true,
            direct_pace: Duration::from_secs(3),
            group_pace: Duration::from_secs(5),
            is_group: |peer| Ids::Phones.is_group(peer),
            ..Manners::default()
        }
    }

    fn identity(&self) -> String {
        self.name.clone()
    }

    async fn poll(&self, _cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure> {
        self.inbox.confirm();
        let waiting = async {
            self.client().await?;
            tokio::time::sleep(wait).await;
            self.client().await
        };
        tokio::select! {
            biased;
            messages = self.inbox.take() => Ok(Batch { messages, ..Batch::default() }),
            connected = waiting => connected.map(|_| Batch::default()),
        }
    }

    /// A preview of a link is made by the sender, so there is none.
    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure> {
        self.post(to, wa::Message::text(markup::write(message.text, message.buttons)), message.key).await
    }

    async fn send_file(&self, to: &Address, file: Upload<'_>, key: &str) -> Result<(), Failure> {
        let is_speech = file.bytes.starts_with(b"OggS") && file.bytes.get(28..36) == Some(b"OpusHead");
        let kind = match file.picture {
            true => MediaType::Image,
            false if is_speech => MediaType::Audio,
            false => MediaType::Document,
        };
        let uploaded = self.client().await?.upload(file.bytes.into(), kind, Default::default()).await;
        let uploaded = uploaded.map_err(|_| self.file_failure())?;
        let mimetype = Some(mime_guess::from_path(file.name).first_or_octet_stream().to_string());
        let message = match kind {
            MediaType::Image => {
                let mimetype = file.bytes.starts_with(b"\x89PNG").then(|| "image/png".into());
                media::image_message(uploaded, media::ImageOptions { mimetype, ..Default::default() })
            }
            MediaType::Audio => {
                media::audio_message(uploaded, media::AudioOptions { ptt: Some(true), ..Default::default() })
            }
            _ => {
                let file_name = Some(file.name.into());
                media::document_message(uploaded, media::DocumentOptions { mimetype, file_name, ..Default::default() })
            }
        };
        self.post(to, message, key).await.map(drop)
    }

    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure> {
        let message = wa::Message::text(markup::write(text, &[]));
        in_time(self.client().await?.edit_message(jid(&to.peer)?, id, message)).await.map(drop)
    }

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure> {
        in_time(self.client().await?.revoke_message(jid(&to.peer)?, id, RevokeType::Sender)).await
    }

    async fn show_typing(&self, to: &Address) -> Result<(), Failure> {
        let shown = self.client().await?.chatstate().send_composing(&jid(&to.peer)?).await;
        shown.map_err(|_| Failure::Unknown("WhatsApp did not take it".into()))
    }

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        let params = events::download_params(attachment).ok_or(Failure::FileGone)?;
        self.client().await?.download_from_params(&params).await.map_err(|_| self.file_failure())
    }

    /// It does not connect: whatever waits for the device would be handed over.
    async fn probe(&self, _owners: &[String]) -> Vec<Check> {
        let connection = self.connection().await.map_err(|failure| failure.to_string());
        vec![Check::new("linked to", connection.and_then(|it| it.number().ok_or_else(|| self.how_to_link())))]
    }

    /// A refusal is told once, and the next request begins again.
    async fn link(&self, anew: bool) -> Result<Linking, Failure> {
        if anew || *self.connection().await?.status.borrow() == Status::Unlinked {
            self.close(true).await?;
        }
        let connection = self.connection().await?;
        connection.start();
        let status = connection.status.borrow().clone();
        let failure = match (status, connection.number()) {
            (Status::Scanning(code), _) => return Ok(Linking::Scan { code }),
            (Status::Connected, Some(number)) => return Ok(Linking::Linked { number }),
            (Status::Refused(reason), _) => Failure::Denied(reason),
            _ => match self.network.take_failure() {
                Some(failure) => failure,
                None => return Ok(Linking::Connecting),
            },
        };
        self.close(false).await?;
        Err(failure)
    }
}

fn jid(peer: &str) -> Result<Jid, Failure> {
    let peer = &Ids::Phones.spell(peer);
    let id = peer.strip_prefix('+').map(Jid::pn).or_else(|| peer.parse().ok());
    id.filter(|_| Ids::Phones.is_sender(peer) || Ids::Phones.is_group(peer))
        .ok_or_else(|| Failure::Refused(format!("{peer} is no WhatsApp id; write {}", Ids::Phones.about_senders())))
}

async fn in_time<T>(call: impl Future<Output = Result<T, SendError>>) -> Result<T, Failure> {
    match timeout(http::CALL_TIMEOUT, call).await.map_err(|_| channel::socket::silence())? {
        Ok(done) => Ok(done),
        Err(SendError::NotLoggedIn) => Err(Failure::Unreachable("it is connecting".into())),
        Err(SendError::InvalidRequest(why)) => Err(Failure::Refused(format!("WhatsApp cannot take this: {why}"))),
        Err(error) => Err(match error.server_rejection().map(|rejection| rejection.code) {
            Some(429) => Failure::Flood(Duration::from_secs(60)),
            Some(code @ 400..500) => {
                Failure::Refused(format!("WhatsApp refuses it (error {code}); is the chat still there?"))
            }
            _ => Failure::Unknown("the connection to WhatsApp broke".into()),
        }),
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use whatsapp_rust::{
        InboundDurabilityHook, lid_pn_cache::LearningSource, prelude::InboundMessage, store::commands::DeviceCommand,
    };

    use super::*;
    use crate::events::tests::info;

    /// Nothing here starts it, and its proxy is a closed port of this machine.
    fn device(state: &Path) -> Device {
        let proxy = Some(domain::Secret::new("socks5h://127.0.0.1:1"));
        Device::new(state, &slices::Account { device: Some("default".into()), proxy, ..Default::default() }).unwrap()
    }

    fn from_a_hidden_id() -> [InboundMessage; 1] {
        let info = Arc::new(info("555@lid", "555@lid"));
        [InboundMessage::builder().message(Arc::new(wa::Message::text("привет"))).info(info).build()]
    }

    #[tokio::test]
    async fn a_message_is_acknowledged_only_after_the_poll_that_follows_its_own() {
        let state = tempfile::tempdir().unwrap();
        let device = device(state.path());
        let client = device.connection().await.unwrap().client.clone();
        client.add_lid_pn_mapping("555", "79001234567", LearningSource::Usync).await.unwrap();
        let batch = from_a_hidden_id();
        assert!(device.inbox.on_messages(client.clone(), &batch).await.is_err(), "nothing polls yet");

        assert!(device.poll(None, Duration::ZERO).await.unwrap_err().to_string().contains("channels login whatsapp"));
        let mut storing = device.inbox.on_messages(client, &batch);
        let messages = tokio::select! {
            _ = &mut storing => panic!("it was acknowledged at once"),
            messages = device.inbox.take() => messages,
        };
        assert_eq!((&*messages[0].text, &*messages[0].sender), ("привет", "+79001234567"));
        assert!((&mut storing).now_or_never().is_none());
        device.poll(None, Duration::ZERO).await.unwrap_err();
        storing.await.unwrap();
    }

    #[tokio::test]
    async fn a_message_that_comes_only_as_an_event_is_taken_too() {
        use whatsapp_rust::wacore::types::events::{BatchOrigin, Event, EventHandler, MessageBatch};
        let state = tempfile::tempdir().unwrap();
        let device = device(state.path());
        let client = Arc::downgrade(&device.connection().await.unwrap().client);
        let recovered = crate::inbox::Recovered { inbox: device.inbox.clone(), client: Arc::new(client.into()) };
        device.inbox.confirm();
        let batch = MessageBatch::builder().messages(from_a_hidden_id().into()).origin(BatchOrigin::Live).build();
        recovered.handle_event(Arc::new(Event::Messages(batch)));
        assert_eq!(device.inbox.take().await[0].text, "привет");
    }

    #[tokio::test]
    async fn the_link_survives_a_restart_until_it_is_given_up() {
        let state = tempfile::tempdir().unwrap();
        let first = device(state.path());
        assert!(!first.probe(&[]).await[0].ok);
        let stored = first.connection().await.unwrap().client.persistence_manager();
        stored.process_command(DeviceCommand::SetId(Some(Jid::pn_device("79990000000", 5)))).await;
        stored.flush().await.unwrap();
        drop(first);

        let second = device(state.path());
        assert_eq!(second.probe(&[]).await[0].detail, "+79990000000");
        second.close(true).await.unwrap();
        assert!(!second.probe(&[]).await[0].ok);
    }

    #[test]
    fn an_address_is_a_number_a_hidden_id_or_a_group() {
        let spelled = ["+79001234567", "555@lid", "1203@g.us"].map(|peer| jid(peer).unwrap().to_string());
        assert_eq!(spelled, ["79001234567@s.whatsapp.net", "555@lid", "1203@g.us"]);
        assert!(["status@broadcast", "anna", "+7"].into_iter().all(|peer| jid(peer).is_err()));
    }
}
