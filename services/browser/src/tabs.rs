//! What Chromium's events tell of the agent's tabs. Tabs that it did not open are left alone.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use chromiumoxide::cdp::{
    browser_protocol::{
        browser::{CancelDownloadParams, DownloadProgressState, EventDownloadProgress, EventDownloadWillBegin},
        emulation::SetFocusEmulationEnabledParams,
        network,
        page::{
            self, EventFrameNavigated, EventJavascriptDialogOpening, HandleJavaScriptDialogParams,
            SetInterceptFileChooserDialogParams,
        },
        target::{
            CloseTargetParams, CreateTargetParams, DetachFromTargetParams, EventAttachedToTarget,
            EventDetachedFromTarget, EventTargetCrashed, FilterEntry, SessionId, SetAutoAttachParams,
            SetDiscoverTargetsParams, TargetFilter,
        },
    },
    js_protocol::runtime::{EvaluateParams, RunIfWaitingForDebuggerParams},
};
use serde_json::json;
use tokio::sync::watch;

use crate::{
    cdp::{self, BROWSER, Cdp, Event, text},
    storage,
    tab::Tab,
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
    /// The origins whose pages have been open since their storage was last saved.
    pub(crate) visited: BTreeSet<String>,
    /// The origins whose pages must wait until their storage is back.
    stored: Vec<String>,
}

pub(crate) struct Download {
    pub(crate) desk: String,
    /// Also its file's name on disk.
    pub(crate) id: String,
    pub(crate) name: String,
    /// Unset while it runs; then whether it is whole.
    pub(crate) complete: Option<bool>,
}

fn only(kinds: &[&str]) -> TargetFilter {
    TargetFilter::new(Vec::from_iter(kinds.iter().map(|&kind| FilterEntry::builder().r#type(kind).build())))
}

/// New targets wait, so that no request or dialog of theirs is missed.
fn auto_attach(kinds: &[&str]) -> SetAutoAttachParams {
    SetAutoAttachParams {
        auto_attach: true,
        wait_for_debugger_on_start: true,
        flatten: Some(true),
        filter: Some(only(kinds)),
    }
}

impl Tabs {
    pub(crate) async fn follow(cdp: &Cdp, context: String, stored: Vec<String>) -> Result<Self, cdp::Error> {
        let tabs = Self(watch::Sender::new(State {
            cdp: cdp.clone(),
            context,
            max_tabs: MAX_TABS,
            opened: 0,
            tabs: BTreeMap::new(),
            news: HashMap::new(),
            downloads: Vec::new(),
            refs_given: 0,
            visited: BTreeSet::new(),
            stored,
        }));
        let followed = tabs.clone();
        cdp.listen(move |event| {
            followed.change(|state| state.apply(event));
            true
        });
        // For the news of crashes.
        cdp.call(BROWSER, SetDiscoverTargetsParams { discover: true, filter: Some(only(&["page"])) }).await?;
        cdp.call(BROWSER, auto_attach(&["page"])).await?;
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

    /// Opens an empty tab that is on no desk. Returns its number and session.
    pub(crate) async fn open(&self) -> Result<(u32, String), cdp::Error> {
        let (cdp, context) = self.read(|state| (state.cdp.clone(), state.context.clone()));
        let blank =
            CreateTargetParams { browser_context_id: Some(context.into()), ..CreateTargetParams::new("about:blank") };
        let target = cdp.call(BROWSER, blank).await?.target_id;
        let attached = self.until(|state| {
            let (number, tab) = state.tabs.iter().find(|(_, tab)| tab.target == target.as_ref())?;
            Some((*number, tab.session.clone()))
        });
        let (number, session) = tokio::time::timeout(ATTACH_TIMEOUT, attached).await.map_err(|_| cdp::Error::Silent)?;
        // Chromium's renderer can crash if it navigates before it has taken the commands that set the tab up.
        cdp.call(&session, EvaluateParams::new("0")).await?;
        Ok((number, session))
    }

    pub(crate) fn claim(&self, number: u32, desk: &str) {
        self.change(|state| {
            if let Some(tab) = state.tabs.get_mut(&number) {
                tab.desk = desk.into();
            }
            state.make_room(number);
        });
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
            self.cdp.tell(BROWSER, CloseTargetParams::new(tab.target));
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

    /// A half-filled form goes last.
    fn make_room(&mut self, newcomer: u32) {
        let others = self.tabs.iter().filter(|(number, tab)| **number != newcomer && !tab.desk.is_empty());
        let mut others: Vec<_> =
            others.map(|(&number, tab)| ((tab.is_half_filled(), tab.used), number, tab.desk.clone())).collect();
        others.sort();
        for (_, number, desk) in &others[..(others.len() + 1).saturating_sub(self.max_tabs)] {
            self.close(*number);
            self.tell(desk, format!("Tab {number} was closed, as at most {} stay open.", self.max_tabs));
        }
    }

    fn apply(&mut self, event: &Event) {
        if event.session == BROWSER {
            return self.apply_to_browser(event);
        }
        let holds = |tab: &&mut Tab| tab.remote_frames.values().chain([&tab.session]).any(|s| *s == event.session);
        let Some(tab) = self.tabs.values_mut().find(holds) else { return };
        if let Some(EventAttachedToTarget { session_id, target_info, .. }) = event.parse() {
            if target_info.r#type != "iframe" {
                return self.release(&event.session, session_id);
            }
            prepare(&self.cdp, session_id.as_ref());
            tab.remote_frames.insert(target_info.target_id.into(), session_id.into());
        } else if event.method == EventJavascriptDialogOpening::IDENTIFIER {
            // The generated type requires a frame id, which an older Chromium does not send.
            let kind = text(&event.params["type"]);
            let words = format!("{kind} {}", event.params["message"]);
            if matches!(kind, "confirm" | "prompt") {
                tab.dialog = Some(words);
            } else {
                self.cdp.tell(&event.session, HandleJavaScriptDialogParams::new(true));
                let desk = tab.desk.clone();
                self.tell(&desk, format!("A dialog was accepted: {words}"));
            }
        } else {
            tab.apply(event);
            if event.method == EventFrameNavigated::IDENTIFIER && !tab.desk.is_empty() {
                self.visited.insert(tab.origin.clone());
            }
        }
    }

    fn apply_to_browser(&mut self, event: &Event) {
        if let Some(attached) = event.parse() {
            self.admit(attached);
        } else if let Some(EventDetachedFromTarget { session_id }) = event.parse() {
            self.lose(|tab| tab.session == session_id.as_ref(), "has closed");
        } else if let Some(EventTargetCrashed { target_id, .. }) = event.parse() {
            self.lose(|tab| tab.target == target_id.as_ref(), "has crashed and is closed");
        } else if let Some(download) = event.parse() {
            self.begin_download(download);
        } else if let Some(progress) = event.parse() {
            self.follow_download(progress);
        }
    }

    fn admit(&mut self, EventAttachedToTarget { session_id, target_info: info, .. }: EventAttachedToTarget) {
        // A script's own session with the browser is announced here too.
        if info.r#type != "page" {
            return;
        }
        let session = session_id.as_ref();
        let ours = info.browser_context_id.is_some_and(|context| context.as_ref() == self.context);
        if !ours || info.subtype.is_some_and(|subtype| !subtype.is_empty()) {
            self.cdp.tell(session, RunIfWaitingForDebuggerParams {});
            return self.cdp.tell(BROWSER, DetachFromTargetParams { session_id: Some(session_id) });
        }
        self.cdp.tell(session, SetFocusEmulationEnabledParams::new(true));
        if !self.stored.is_empty() {
            self.cdp.tell(session, storage::pause_pages_of(&self.stored));
        }
        prepare(&self.cdp, session);
        let opener = info.opener_id.and_then(|opener| self.tabs.values().find(|tab| tab.target == opener.as_ref()));
        let desk = opener.map(|tab| tab.desk.clone()).unwrap_or_default();
        // A form may go on in the tab that it opens.
        let entered = opener.map(|tab| tab.entered.clone()).unwrap_or_default();
        self.opened += 1;
        self.tabs.insert(self.opened, Tab { entered, ..Tab::new(info.target_id.as_ref(), session, &desk) });
        if !desk.is_empty() {
            self.tell(&desk, format!("The page opened tab {}.", self.opened));
            self.make_room(self.opened);
        }
    }

    /// Lets a worker run.
    fn release(&self, parent: &str, session: SessionId) {
        let cdp = self.cdp.clone();
        let parent = parent.to_owned();
        let detach = DetachFromTargetParams { session_id: Some(session.clone()) };
        let then_detach = move |_| cdp.tell(&parent, detach);
        self.cdp.submit(session.as_ref(), RunIfWaitingForDebuggerParams::IDENTIFIER, json!({}), then_detach);
    }

    fn lose(&mut self, is_lost: impl Fn(&Tab) -> bool, how: &str) {
        let lost = self.tabs.iter().find(|(_, tab)| is_lost(tab));
        if let Some((number, desk)) = lost.map(|(&number, tab)| (number, tab.desk.clone())) {
            self.close(number);
            self.tell(&desk, format!("Tab {number} {how}."));
        }
    }

    fn begin_download(&mut self, begun: EventDownloadWillBegin) {
        let source = self.tabs.values().find(|tab| tab.target == begun.frame_id.as_ref());
        // Frames within a page are not tracked; a download from one follows the latest action.
        let latest = || self.tabs.values().filter(|tab| !tab.desk.is_empty()).max_by_key(|tab| tab.used);
        let desk = source.or_else(latest).map(|tab| tab.desk.clone()).unwrap_or_default();
        if self.downloads.iter().filter(|download| download.desk == desk).count() < MAX_DOWNLOADS {
            return self.downloads.push(Download {
                desk,
                id: begun.guid,
                name: begun.suggested_filename,
                complete: None,
            });
        }
        self.cancel_download(begun.guid);
        self.tell(&desk, format!("A download was refused, as {MAX_DOWNLOADS} are waiting."));
    }

    fn follow_download(&mut self, progress: EventDownloadProgress) {
        let Some(download) = self.downloads.iter_mut().find(|download| download.id == progress.guid) else { return };
        let too_large = |bytes| bytes > MAX_DOWNLOAD_BYTES as f64;
        match progress.state {
            DownloadProgressState::InProgress => {
                if too_large(progress.total_bytes) || too_large(progress.received_bytes) {
                    self.cancel_download(progress.guid);
                }
            }
            DownloadProgressState::Completed => download.complete = Some(!too_large(progress.received_bytes)),
            DownloadProgressState::Canceled => download.complete = Some(false),
        }
    }

    fn cancel_download(&self, guid: String) {
        self.cdp.tell(BROWSER, CancelDownloadParams { guid, browser_context_id: Some(self.context.clone().into()) });
    }
}

fn prepare(cdp: &Cdp, session: &str) {
    cdp.tell(session, page::EnableParams::default());
    cdp.tell(session, SetInterceptFileChooserDialogParams::new(true));
    cdp.tell(session, network::EnableParams::builder().max_total_buffer_size(0).max_resource_buffer_size(0).build());
    // Workers wait too, listed or not, and only one that is attached can be let go.
    cdp.tell(session, auto_attach(&["iframe", "worker", "worklet"]));
    cdp.tell(session, RunIfWaitingForDebuggerParams {});
}
