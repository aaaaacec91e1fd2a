//! What the fake messengers share: the chats as a person sees them, the record of calls, and faults.

mod chat;
mod listener;
mod serving;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use chat::{Chat, Upload, Writing};
pub(crate) use chat::{Place, UserSide};
pub(crate) use listener::{Listener, cut_connection, read_params};
use parking_lot::Mutex;
use serde_json::Value;
pub(crate) use serving::{Speaker, speak};
use tokio::sync::watch;

/// For a fault that lasts until `mend`.
pub const ALWAYS: usize = usize::MAX;
/// A person takes a message that ends so for one still being written.
pub const PREVIEW_MARK: char = '▍';
const PATIENCE: Duration = Duration::from_secs(90);

/// A message from the bot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    pub id: i64,
    pub bot: i64,
    pub chat: i64,
    pub topic: Option<i64>,
    pub text: String,
    /// What it said before each edit.
    pub earlier: Vec<String>,
    /// Each styled stretch: the messenger's name of the style, and the text or, for a link, its address.
    pub styles: Vec<(String, String)>,
    /// Each button's label and data.
    pub buttons: Vec<(String, String)>,
    pub files: Vec<Upload>,
    pub reply_to: Option<i64>,
    pub silent: bool,
    pub deleted: bool,
    pub(crate) read: bool,
}

impl Shown {
    pub fn is_preview(&self) -> bool {
        self.text.ends_with(PREVIEW_MARK)
    }

    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|(label, _)| label.as_str()).collect()
    }

    pub fn has_style(&self, style: &str, text: &str) -> bool {
        self.styles.iter().any(|styled| styled.0 == style && styled.1 == text)
    }

    pub(crate) fn rewrite(&mut self, new: Shown) {
        self.earlier.push(std::mem::replace(&mut self.text, new.text));
        (self.styles, self.buttons) = (new.styles, new.buttons);
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub method: String,
    pub params: Value,
    /// The body of the answer, once there is one.
    pub answer: Option<Value>,
    /// The call took effect, and its caller was never told.
    pub answer_lost: bool,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Too many requests. Telegram asks to wait that many seconds.
    Flood(u64),
    /// A proxy's HTML page with status 502.
    BadGateway,
    /// The connection closes, and the call has no effect.
    Drop,
    /// The call takes effect, and then the connection closes.
    DropAfter,
    /// The call is accepted and never answered.
    Stall,
    /// The API's own error, by code and description.
    Error(u16, &'static str),
}

/// A fake messenger's server. Each fake dereferences to it.
pub struct Server {
    pub(crate) record: Arc<Record>,
    pub(crate) listener: Listener,
}

impl Server {
    /// The account's `apiRoot`.
    pub fn url(&self) -> String {
        format!("http://{}", self.listener.address())
    }

    /// Fails the next `times` calls of a method.
    pub fn fail(&self, method: &str, fault: Fault, times: usize) {
        self.record.change(|log| log.faults.push((method.into(), fault, times)));
    }

    pub fn number_messages_from(&self, id: i64) {
        self.record.log.lock().last_id = id - 1;
    }

    pub fn mend(&self) {
        self.record.change(|log| log.faults.clear());
    }

    /// Cuts every connection and refuses new ones.
    pub async fn go_dark(&self) {
        self.listener.close().await;
        self.record.change(|log| log.outages += 1);
    }

    pub fn come_back(&self) {
        self.listener.open();
    }

    /// No call may be in flight.
    pub fn forget_calls(&self) {
        self.record.log.lock().calls.clear();
    }

    pub fn all_calls(&self) -> Vec<Call> {
        self.record.log.lock().calls.clone()
    }

    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.record.log.lock().calls_of(method)
    }

    /// Waits until a method has been called at least `count` times.
    pub async fn called(&self, method: &str, count: usize) -> Vec<Call> {
        let enough = |log: &mut Log| Some(log.calls_of(method)).filter(|calls| calls.len() >= count);
        self.record.until(&format!("{count} calls of {method}"), enough).await
    }

    /// Every message of every bot in every chat, deleted ones too.
    pub fn everything_sent(&self) -> Vec<Shown> {
        self.record.log.lock().shown.clone()
    }
}

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) shown: Vec<Shown>,
    /// Each as bot and chat.
    pub(crate) blocked: Vec<(i64, i64)>,
    calls: Vec<Call>,
    faults: Vec<(String, Fault, usize)>,
    pub(crate) last_id: i64,
    outages: usize,
}

impl Log {
    pub(crate) fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn post(&mut self, message: Shown) -> Shown {
        let message = Shown { id: self.next_id(), ..message };
        self.shown.push(message.clone());
        message
    }

    pub(crate) fn find(&mut self, bot: i64, chat: i64, id: i64) -> Option<&mut Shown> {
        self.shown.iter_mut().find(|shown| (shown.bot, shown.chat, shown.id) == (bot, chat, id) && !shown.deleted)
    }

    fn calls_of(&self, method: &str) -> Vec<Call> {
        self.calls.iter().filter(|call| call.method.eq_ignore_ascii_case(method)).cloned().collect()
    }
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) log: Mutex<Log>,
    pub(crate) changed: watch::Sender<()>,
}

impl Record {
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Log) -> T) -> T {
        let result = change(&mut self.log.lock());
        self.changed.send_replace(());
        result
    }

    /// Notes a call. Returns its number, and the fault that strikes it.
    pub(crate) fn begin(&self, method: &str, params: &Value) -> (usize, Option<Fault>) {
        self.change(|log| {
            let armed = log.faults.iter_mut().find(|(name, _, left)| name.eq_ignore_ascii_case(method) && *left > 0);
            let fault = armed.map(|(_, fault, left)| {
                *left -= 1;
                fault.clone()
            });
            let answer_lost = matches!(fault, Some(Fault::DropAfter));
            log.calls.push(Call {
                at: Instant::now(),
                method: method.into(),
                params: params.clone(),
                answer: None,
                answer_lost,
            });
            (log.calls.len() - 1, fault)
        })
    }

    pub(crate) fn end(&self, call: usize, answer: &Value) {
        self.change(|log| log.calls[call].answer = Some(answer.clone()));
    }

    /// Looks again after each change, for as long as `limit`.
    pub(crate) async fn watch<T>(&self, limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        let mut changes = self.changed.subscribe();
        let deadline = tokio::time::Instant::now() + limit;
        loop {
            if let Some(found) = look() {
                return Some(found);
            }
            tokio::time::timeout_at(deadline, changes.changed()).await.ok()?.ok()?;
        }
    }

    pub(crate) async fn until<T>(&self, what: &str, mut look: impl FnMut(&mut Log) -> Option<T>) -> T {
        self.watch(PATIENCE, || look(&mut self.log.lock())).await.unwrap_or_else(|| {
            let log = self.log.lock();
            let short = |text: &str| domain::text::shorten(text, 300);
            let shown: Vec<_> = log.shown.iter().map(|shown| (shown.chat, short(&shown.text), shown.deleted)).collect();
            let describe = |call: &Call| short(&format!("{} {} -> {:?}", call.method, call.params, call.answer));
            let calls: Vec<_> = log.calls.iter().rev().take(8).map(describe).collect();
            panic!("waited in vain for {what}\nsent (chat, text, deleted): {shown:#?}\nlatest calls: {calls:#?}")
        })
    }
}

/// The stretch of `text` at a UTF-16 offset, if it lies within the text and between characters.
pub(crate) fn stretch(text: &str, span: &Value) -> Option<String> {
    let offset = span["offset"].as_u64()? as usize;
    let length = span["length"].as_u64()? as usize;
    let units: Vec<u16> = text.encode_utf16().collect();
    String::from_utf16(units.get(offset..offset + length)?).ok().filter(|stretch| !stretch.is_empty())
}

/// Forms carry numbers as text.
pub(crate) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Forms carry lists and objects as JSON text.
pub(crate) fn structured(value: &Value) -> Option<Value> {
    value.as_str().map_or_else(|| Some(value.clone()), |text| serde_json::from_str(text).ok())
}

/// Adds the fields of `more` to an object.
pub(crate) fn merged(mut object: Value, more: &Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object
}
