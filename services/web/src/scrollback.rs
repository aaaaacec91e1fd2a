//! What has passed between the browsers and the core and may be in no session's log: commands and their replies,
//! failures, buttons, files, and the turns' previews. Like a terminal's screen, it ends with the process.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use bus::{Bus, Received, Subscription};
use chrono::Utc;
use domain::{
    Time,
    address::DEFAULT_ACCOUNT,
    outbound::{Delivery, DeliveryKind, Live, Receipt, Sign},
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use crate::{app::App, files::Kept};

const KEPT_ITEMS: usize = 100;
const KEPT_BYTES: usize = 1 << 20;
const KEPT_PREVIEWS: usize = 8;
/// A reader who has gone to another page may be back soon. After this, a message goes on to a messenger.
const ABSENCE: Duration = Duration::from_secs(10);

pub(crate) struct Item {
    pub(crate) id: String,
    pub(crate) at: Time,
    /// The session whose page shows it.
    session: String,
    pub(crate) what: What,
}

pub(crate) enum What {
    Typed { text: String, files: Vec<String> },
    Delivered(Box<Delivery>, Vec<Arc<Kept>>),
}

#[derive(Clone, Default)]
pub(crate) struct Preview {
    pub(crate) turn: String,
    pub(crate) text: String,
    pub(crate) progress: String,
}

#[derive(Default)]
pub(crate) struct Scrollback {
    /// Each tells the open pages when it changes.
    pub(crate) items: watch::Sender<VecDeque<Arc<Item>>>,
    pub(crate) previews: watch::Sender<VecDeque<Preview>>,
    /// The sessions of the open chat pages, the latest last.
    readers: watch::Sender<Vec<String>>,
    last_left: Mutex<Option<Instant>>,
}

/// An open chat page.
pub(crate) struct Reader(Arc<App>, String);

impl Reader {
    pub(crate) fn of(app: &Arc<App>, session: String) -> Self {
        app.scrollback.readers.send_modify(|sessions| sessions.push(session.clone()));
        Self(app.clone(), session)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        *self.0.scrollback.last_left.lock() = Some(Instant::now());
        let leave = |sessions: &mut Vec<String>| drop(sessions.extract_if(.., |own| *own == self.1).next());
        self.0.scrollback.readers.send_modify(leave);
    }
}

impl Scrollback {
    pub(crate) fn of(&self, session: &str) -> Vec<Arc<Item>> {
        self.items.borrow().iter().filter(|item| item.session == session).cloned().collect()
    }

    pub(crate) fn preview(&self, turn: &str) -> Preview {
        let known = self.previews.borrow().iter().find(|preview| preview.turn == turn).cloned();
        known.unwrap_or_else(|| Preview { turn: turn.into(), ..Preview::default() })
    }

    pub(crate) fn add(&self, id: String, session: String, what: What) {
        let bytes = |item: &Arc<Item>| match &item.what {
            What::Typed { text, .. } => text.len(),
            What::Delivered(delivery, _) => delivery.text.len(),
        };
        self.items.send_modify(|items| {
            while items.len() >= KEPT_ITEMS || items.iter().map(bytes).sum::<usize>() > KEPT_BYTES {
                items.pop_front();
            }
            items.retain(|item| item.id != id);
            items.push_back(Arc::new(Item { id, at: Utc::now(), session, what }));
        });
    }

    pub(crate) fn remove(&self, id: &str) {
        self.items.send_modify(|items| items.retain(|item| item.id != id));
    }

    fn show(&self, Live { turn, sign, .. }: Live) {
        let mut preview = self.preview(&turn);
        match sign {
            Sign::Typing => {}
            Sign::Text { text } => (preview.text, preview.progress) = (text, String::new()),
            Sign::Progress { text } => (preview.text, preview.progress) = (String::new(), text),
        }
        self.previews.send_modify(|previews| {
            previews.retain(|other| other.turn != turn);
            previews.truncate(KEPT_PREVIEWS - 1);
            previews.push_front(preview);
        });
    }

    /// A reply goes where its message was typed, and anything else to the page in view. None: no page is open.
    async fn session_for(&self, delivery: &Delivery) -> Option<String> {
        let until = self.last_left.lock().map_or_else(Instant::now, |left| left + ABSENCE);
        let mut readers = self.readers.subscribe();
        let open = tokio::time::timeout_at(until, readers.wait_for(|sessions| !sessions.is_empty())).await;
        let in_view = open.ok()?.ok()?.last().cloned();
        let asked = self.items.borrow().iter().find(|item| delivery.answers.contains(&item.id)).cloned();
        asked.map(|item| item.session.clone()).or(in_view)
    }
}

/// The browsers' account on the bus.
pub(crate) struct Receiver {
    signs: Subscription<Live>,
    deliveries: Subscription<Delivery>,
}

impl Receiver {
    pub(crate) async fn subscribe(bus: &Bus) -> Result<Self, bus::Error> {
        Ok(Self {
            signs: bus.subscribe_account(DEFAULT_ACCOUNT).await?,
            deliveries: bus.subscribe_account(DEFAULT_ACCOUNT).await?,
        })
    }

    pub(crate) async fn run(mut self, app: &App) {
        // The pages that were open before a restart get the time to come back.
        *app.scrollback.last_left.lock() = Some(Instant::now());
        let signs = async {
            while let Some(live) = self.signs.next().await {
                app.scrollback.show(live.body);
            }
        };
        let deliveries = async {
            while let Some(Received { body, responder, .. }) = self.deliveries.next().await {
                responder.reply(Ok(take(app, body).await)).await;
            }
        };
        tokio::join!(signs, deliveries);
    }
}

async fn take(app: &App, mut delivery: Delivery) -> Receipt {
    let scrollback = &app.scrollback;
    let is_repeat = scrollback.items.borrow().iter().any(|item| item.id == delivery.id);
    if is_repeat || delivery.kind == DeliveryKind::Retract {
        scrollback.items.send_modify(|_| {});
        return Receipt::Delivered;
    }
    let Some(session) = scrollback.session_for(&delivery).await else {
        return Receipt::Unreachable { reason: "no chat page of the console is open".into() };
    };
    let (files, receipt) = keep_files(app, &mut delivery).await;
    app.service.pulse.worked("showed a message");
    scrollback.add(delivery.id.clone(), session, What::Delivered(Box::new(delivery), files));
    receipt
}

/// Those that could not be kept stay in the delivery.
pub(crate) async fn keep_files(app: &App, delivery: &mut Delivery) -> (Vec<Arc<Kept>>, Receipt) {
    let (mut kept, mut receipt) = (Vec::new(), Receipt::Delivered);
    for file in std::mem::take(&mut delivery.files) {
        match app.files.keep(&app.service.bus, &file).await {
            Ok(file) => kept.push(file),
            Err(reason) => {
                receipt = Receipt::FileLeftOut { reason };
                delivery.files.push(file);
            }
        }
    }
    (kept, receipt)
}
