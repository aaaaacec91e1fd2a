//! What Chromium's events tell of one tab: its frames, its loading, and what it waits for.

use std::{collections::HashMap, time::Duration};

use chromiumoxide::cdp::browser_protocol::{
    dom::BackendNodeId,
    network::{EventLoadingFailed, EventLoadingFinished, EventRequestWillBeSent, EventResponseReceived},
    page::{
        EventFileChooserOpened, EventFrameNavigated, EventFrameStartedLoading, EventFrameStoppedLoading,
        EventJavascriptDialogClosed,
    },
    target::EventDetachedFromTarget,
};
use tokio::time::Instant;

use crate::{
    cdp::{Event, text},
    entered::Entered,
    outline::Memory,
};

const FORM_LIFE: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Tab {
    /// Also the id of its main frame.
    pub(crate) target: String,
    pub(crate) session: String,
    /// Empty until someone claims it.
    pub(crate) desk: String,
    pub(crate) used: Instant,
    /// The session of each frame that lives in another process.
    pub(crate) remote_frames: HashMap<String, String>,
    /// Of its document.
    pub(crate) origin: String,
    pub(crate) loading: bool,
    /// When each request that may still change the page began.
    pub(crate) requests: HashMap<String, Instant>,
    /// Grows with each request and navigation.
    pub(crate) activity: u64,
    /// The HTTP status of its document.
    pub(crate) status: u64,
    /// A `confirm` or `prompt` that waits for an answer, and stops the page until then.
    pub(crate) dialog: Option<String>,
    /// The session and node of the file input that last asked for a file.
    pub(crate) chooser: Option<(String, Option<BackendNodeId>)>,
    pub(crate) memory: Memory,
    pub(crate) entered: Entered,
}

impl Tab {
    pub(crate) fn new(target: &str, session: &str, desk: &str) -> Self {
        Self {
            target: target.into(),
            session: session.into(),
            desk: desk.into(),
            used: Instant::now(),
            remote_frames: HashMap::new(),
            origin: String::new(),
            loading: false,
            requests: HashMap::new(),
            activity: 0,
            status: 0,
            dialog: None,
            chooser: None,
            memory: Memory::default(),
            entered: Entered::default(),
        }
    }

    /// Closing it would lose work that may only wait for an answer in the chat.
    pub(crate) fn is_half_filled(&self) -> bool {
        self.entered.is_unfinished() && self.used.elapsed() < FORM_LIFE
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        if let Some(EventDetachedFromTarget { session_id }) = event.parse() {
            self.remote_frames.retain(|_, session| session != session_id.inner());
        } else if let Some(EventFrameStartedLoading { frame_id }) = event.parse()
            && self.target == frame_id.as_ref()
        {
            self.loading = true;
            self.activity += 1;
        } else if let Some(EventFrameStoppedLoading { frame_id }) = event.parse()
            && self.target == frame_id.as_ref()
        {
            self.loading = false;
        } else if let Some(EventFrameNavigated { frame, .. }) = event.parse()
            && self.target == frame.id.as_ref()
        {
            self.requests.clear();
            self.origin = frame.security_origin;
        } else if let Some(EventFileChooserOpened { backend_node_id, .. }) = event.parse() {
            self.chooser = Some((event.session.clone(), backend_node_id));
        } else if event.method == EventJavascriptDialogClosed::IDENTIFIER {
            self.dialog = None;
        } else {
            self.follow_request(event);
        }
    }

    /// These events are read as JSON: they hold many lists of values that Chromium keeps adding to.
    fn follow_request(&mut self, Event { method, params, .. }: &Event) {
        let kind = text(&params["type"]);
        match method.as_str() {
            EventRequestWillBeSent::IDENTIFIER if matches!(kind, "Document" | "XHR" | "Fetch" | "Script") => {
                self.requests.insert(text(&params["requestId"]).into(), Instant::now());
                self.activity += 1;
            }
            EventResponseReceived::IDENTIFIER if kind == "Document" && params["frameId"] == *self.target => {
                self.status = params["response"]["status"].as_u64().unwrap_or_default();
            }
            EventLoadingFinished::IDENTIFIER | EventLoadingFailed::IDENTIFIER => {
                self.activity += u64::from(self.requests.remove(text(&params["requestId"])).is_some());
            }
            _ => {}
        }
    }
}
