//! What Chromium's events tell of the agent's tabs. Tabs that it did not open are left alone.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use crate::{
    cdp::{self, BROWSER, Cdp, Event, text},
    outline::Memory,
};

const MAX_TABS: usize = 8;
/// Of each, between two actions.
const MAX_NEWS: usize = 20;
const MAX_DOWNLOADS: usize = 10;
/// The core saves no larger file.
pub(crate) const MAX_DOWNLOAD_BYTES: usize = 50 << 20;
const ATTACH_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Tabs(watch::Sender<State>);

pub(crate) struct State {
    cdp: Cdp,
    context: String,
    max_tabs: usize,
    opened: u32,
    /// By the number that the model uses.
    pub(crate) tabs: BTreeMap<u32, Tab>,
    /// By desk: what happened besides the action itself. It may quote a page.
    pub(crate) news: HashMap<String, Vec<String>>,
    pub(crate) downloads: Vec<Download>,
    /// Refs are numbered across tabs, so a ref also names its tab.
    pub(crate) refs_given: u32,
}

pub(crate) struct Tab {
    /// Also the id of its main frame.
    pub(crate) target: String,
    pub(crate) session: String,
    /// Empty until someone claims it.
    pub(crate) desk: String,
    pub(crate) used: Instant,
    /// The session of each frame that lives in another process.
    pub(crate) remote_frames: HashMap<String, String>,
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
    pub(crate) chooser: Option<(String, Value)>,
    pub(crate) memory: Memory,
}

pub(crate) struct Download {
    pub(crate) desk: String,
    /// Also its file's name on disk.
    pub(crate) id: String,
    pub(crate) name: String,
    /// Unset while it runs; then whether it is whole.
    pub(crate) complete: Option<bool>,
}

/// New targets wait, so that no request or dialog of theirs is missed.
fn auto_attach(kinds: &[&str]) -> Value {
    let filter: Vec<_> = kinds.iter().map(|kind| json!({"type": kind})).collect();
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter})
}

impl Tabs {
    pub(crate) async fn follow(cdp: &Cdp, context: String) -> Result<Self, cdp::Error> {
        let tabs = Self(watch::Sender::new(State {
            cdp: cdp.clone(),
            context,
            max_tabs: MAX_TABS,
            opened: 0,
            tabs: BTreeMap::new(),
            news: HashMap::new(),
            downloads: Vec::new(),
            refs_given: 0,
        }));
        let followed = tabs.clone();
        cdp.listen(move |event| {
            followed.change(|state| state.apply(event));
            true
        });
        // For the news of crashes.
        cdp.call(BROWSER, "Target.setDiscoverTargets", json!({"discover": true, "filter": [{"type": "page"}]})).await?;
        cdp.call(BROWSER, "Target.setAutoAttach", auto_attach(&["page"])).await?;
        Ok(tabs)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.0.borrow())
    }

    pub(crate) fn change<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = T::default();
        self.0.send_modify(|state| result = change(state));
        result
    }

    /// Waits until `find` finds something.
    pub(crate) async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(found) = find(&changes.borrow_and_update()) {
                return found;
            }
            // It cannot fail, as `self` holds a sender.
            changes.changed().await.ok();
        }
    }

    pub(crate) fn limit(&self, max_tabs: Option<usize>) {
        self.change(|state| state.max_tabs = max_tabs.unwrap_or(MAX_TABS).max(1));
    }

    /// Returns the tab's number and session.
    pub(crate) async fn claim(&self, target: &str, desk: &str) -> Option<(u32, String)> {
        let attached = self.until(|state| state.tabs.iter().find(|(_, tab)| tab.target == target).map(|(&n, _)| n));
        let number = tokio::time::timeout(ATTACH_TIMEOUT, attached).await.ok()?;
        self.change(|state| {
            state.tabs.get_mut(&number)?.desk = desk.into();
            state.make_room();
            Some((number, state.tabs.get(&number)?.session.clone()))
        })
    }

    pub(crate) fn clear_desk(&self, desk: &str) {
        self.change(|state| {
            let numbers: Vec<u32> = state.on_desk(desk).map(|(number, _)| number).collect();
            numbers.into_iter().for_each(|number| state.close(number));
            state.news.remove(desk);
        });
    }
}

impl State {
    pub(crate) fn on_desk(&self, desk: &str) -> impl Iterator<Item = (u32, &Tab)> {
        self.tabs.iter().filter(move |(_, tab)| tab.desk == desk).map(|(&number, tab)| (number, tab))
    }

    pub(crate) fn current(&self, desk: &str) -> Option<u32> {
        self.on_desk(desk).max_by_key(|(_, tab)| tab.used).map(|(number, _)| number)
    }

    /// The tab with an open dialog, and the dialog's words.
    pub(crate) fn dialog(&self, desk: &str) -> Option<(u32, String)> {
        self.on_desk(desk).find_map(|(number, tab)| Some((number, tab.dialog.clone()?)))
    }

    pub(crate) fn close(&mut self, number: u32) {
        if let Some(tab) = self.tabs.remove(&number) {
            self.cdp.tell(BROWSER, "Target.closeTarget", json!({"targetId": tab.target}));
        }
    }

    fn tell(&mut self, desk: &str, what: String) {
        let news = self.news.entry(desk.into()).or_default();
        match news.len() {
            ..MAX_NEWS => news.push(what),
            MAX_NEWS => news.push("More happened than is listed.".into()),
            _ => {}
        }
    }

    fn make_room(&mut self) {
        let owned = self.tabs.iter().filter(|(_, tab)| !tab.desk.is_empty());
        let mut owned: Vec<_> = owned.map(|(&number, tab)| (tab.used, number, tab.desk.clone())).collect();
        owned.sort();
        for (_, number, desk) in &owned[..owned.len().saturating_sub(self.max_tabs)] {
            self.close(*number);
            self.tell(desk, format!("Tab {number} was closed, as at most {} stay open.", self.max_tabs));
        }
    }

    fn apply(&mut self, event: &Event) {
        let params = &event.params;
        if event.session == BROWSER {
            return match event.method.as_str() {
                "Target.attachedToTarget" => self.admit(text(&params["sessionId"]), &params["targetInfo"]),
                "Target.detachedFromTarget" => self.lose(params, "has closed"),
                "Target.targetCrashed" => self.lose(params, "has crashed and is closed"),
                "Browser.downloadWillBegin" => self.begin_download(params),
                "Browser.downloadProgress" => self.follow_download(params),
                _ => {}
            };
        }
        let holds = |tab: &&mut Tab| tab.remote_frames.values().chain([&tab.session]).any(|s| *s == event.session);
        let Some(tab) = self.tabs.values_mut().find(holds) else { return };
        match event.method.as_str() {
            "Target.attachedToTarget" if params["targetInfo"]["type"] != "iframe" => {
                self.release(&event.session, text(&params["sessionId"]));
            }
            "Target.attachedToTarget" => {
                let session = text(&params["sessionId"]);
                tab.remote_frames.insert(text(&params["targetInfo"]["targetId"]).into(), session.into());
                prepare(&self.cdp, session);
            }
            "Page.javascriptDialogOpening" => {
                let words = format!("{} {}", text(&params["type"]), params["message"]);
                if matches!(text(&params["type"]), "confirm" | "prompt") {
                    tab.dialog = Some(words);
                } else {
                    self.cdp.tell(&event.session, "Page.handleJavaScriptDialog", json!({"accept": true}));
                    let desk = tab.desk.clone();
                    self.tell(&desk, format!("A dialog was accepted: {words}"));
                }
            }
            _ => tab.apply(event),
        }
    }

    fn admit(&mut self, session: &str, info: &Value) {
        // A script's own session with the browser is announced here too.
        if info["type"] != "page" {
            return;
        }
        if info["browserContextId"] != *self.context || !text(&info["subtype"]).is_empty() {
            self.cdp.tell(session, "Runtime.runIfWaitingForDebugger", json!({}));
            return self.cdp.tell(BROWSER, "Target.detachFromTarget", json!({"sessionId": session}));
        }
        self.cdp.tell(session, "Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        prepare(&self.cdp, session);
        let opener = self.tabs.values().find(|tab| info["openerId"] == *tab.target);
        let desk = opener.map(|tab| tab.desk.clone()).unwrap_or_default();
        self.opened += 1;
        self.tabs.insert(self.opened, Tab::new(text(&info["targetId"]), session, &desk));
        if !desk.is_empty() {
            self.tell(&desk, format!("The page opened tab {}.", self.opened));
            self.make_room();
        }
    }

    /// Lets a worker run.
    fn release(&self, parent: &str, session: &str) {
        let (cdp, parent, detach) = (self.cdp.clone(), parent.to_owned(), json!({"sessionId": session}));
        let then_detach = move |_| cdp.tell(&parent, "Target.detachFromTarget", detach);
        self.cdp.submit(session, "Runtime.runIfWaitingForDebugger", json!({}), then_detach);
    }

    fn lose(&mut self, params: &Value, how: &str) {
        let lost = self.tabs.iter().find(|(_, tab)| params["targetId"] == *tab.target);
        if let Some((number, desk)) = lost.map(|(&number, tab)| (number, tab.desk.clone())) {
            self.close(number);
            self.tell(&desk, format!("Tab {number} {how}."));
        }
    }

    fn begin_download(&mut self, params: &Value) {
        let source = self.tabs.values().find(|tab| params["frameId"] == *tab.target);
        // Frames within a page are not tracked; a download from one follows the latest action.
        let latest = || self.tabs.values().filter(|tab| !tab.desk.is_empty()).max_by_key(|tab| tab.used);
        let desk = source.or_else(latest).map(|tab| tab.desk.clone()).unwrap_or_default();
        let (id, name) = (text(&params["guid"]).to_owned(), text(&params["suggestedFilename"]).to_owned());
        if self.downloads.iter().filter(|download| download.desk == desk).count() < MAX_DOWNLOADS {
            return self.downloads.push(Download { desk, id, name, complete: None });
        }
        self.cancel_download(&id);
        self.tell(&desk, format!("A download was refused, as {MAX_DOWNLOADS} are waiting."));
    }

    fn follow_download(&mut self, params: &Value) {
        let Some(download) = self.downloads.iter_mut().find(|download| params["guid"] == *download.id) else { return };
        let too_large = |field| params[field].as_f64().is_some_and(|bytes| bytes > MAX_DOWNLOAD_BYTES as f64);
        match text(&params["state"]) {
            "inProgress" if too_large("totalBytes") || too_large("receivedBytes") => {
                self.cancel_download(text(&params["guid"]));
            }
            "inProgress" => {}
            state => download.complete = Some(state == "completed" && !too_large("receivedBytes")),
        }
    }

    fn cancel_download(&self, id: &str) {
        let download = crate::cookies::in_context(&self.context, json!({"guid": id}));
        self.cdp.tell(BROWSER, "Browser.cancelDownload", download);
    }
}

fn prepare(cdp: &Cdp, session: &str) {
    cdp.tell(session, "Page.enable", json!({}));
    cdp.tell(session, "Page.setInterceptFileChooserDialog", json!({"enabled": true}));
    cdp.tell(session, "Network.enable", json!({"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}));
    // Workers wait too, listed or not, and only one that is attached can be let go.
    cdp.tell(session, "Target.setAutoAttach", auto_attach(&["iframe", "worker", "worklet"]));
    cdp.tell(session, "Runtime.runIfWaitingForDebugger", json!({}));
}

impl Tab {
    fn new(target: &str, session: &str, desk: &str) -> Self {
        Self {
            target: target.into(),
            session: session.into(),
            desk: desk.into(),
            used: Instant::now(),
            remote_frames: HashMap::new(),
            loading: false,
            requests: HashMap::new(),
            activity: 0,
            status: 0,
            dialog: None,
            chooser: None,
            memory: Memory::default(),
        }
    }

    fn apply(&mut self, Event { method, session, params }: &Event) {
        let (main, kind) = (params["frameId"] == *self.target, text(&params["type"]));
        match method.as_str() {
            "Target.detachedFromTarget" => self.remote_frames.retain(|_, session| params["sessionId"] != **session),
            "Page.frameStartedLoading" if main => (self.loading, self.activity) = (true, self.activity + 1),
            "Page.frameStoppedLoading" if main => self.loading = false,
            "Page.frameNavigated" if params["frame"]["id"] == *self.target => self.requests.clear(),
            "Page.javascriptDialogClosed" => self.dialog = None,
            "Page.fileChooserOpened" => self.chooser = Some((session.clone(), params["backendNodeId"].clone())),
            "Network.requestWillBeSent" if matches!(kind, "Document" | "XHR" | "Fetch" | "Script") => {
                self.requests.insert(text(&params["requestId"]).into(), Instant::now());
                self.activity += 1;
            }
            "Network.responseReceived" if main && kind == "Document" => {
                self.status = params["response"]["status"].as_u64().unwrap_or_default();
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.activity += u64::from(self.requests.remove(text(&params["requestId"])).is_some());
            }
            _ => {}
        }
    }
}
