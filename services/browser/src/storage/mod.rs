//! Sites' local storage and IndexedDB, written out after each action and put back before a site's first page loads.
//!
//! Chromium could keep them itself, but only in a profile that also puts history, cache and form data on the disk.

mod files;

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use chromiumoxide::cdp::{
    browser_protocol::{
        fetch::{self, ContinueRequestParams, EventRequestPaused, FulfillRequestParams, HeaderEntry, RequestPattern},
        network::{ResourceType, SetBypassServiceWorkerParams},
        page::{CreateIsolatedWorldParams, NavigateParams},
    },
    js_protocol::runtime::{CallArgument, CallFunctionOnParams},
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use self::files::Contents;
pub(crate) use self::files::{Files, stored_files};
use crate::{
    cdp::{Cdp, Event, text},
    page::is_web,
    secrets::Secrets,
    tabs::Tabs,
};

const SCRIPT: &str = include_str!("storage.js");
const MAX_DATABASES_CHARS: usize = 4 << 20;
const MAX_RECORDS: usize = 5000;
const SAVE_TIMEOUT: Duration = Duration::from_secs(8);
const RESTORE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Storage {
    cdp: Cdp,
    tabs: Tabs,
    files: Files,
    secrets: Arc<Secrets>,
    /// The origins whose files Chromium has not been given yet. Such a file is never overwritten.
    waiting: tokio::sync::Mutex<HashSet<String>>,
    /// The sessions of the tabs in which every address is an empty page.
    blank: Mutex<HashSet<String>>,
    /// A hash of what each origin held when it was last saved.
    saved: Mutex<HashMap<String, u64>>,
    /// What the model has been told is not kept.
    told: Mutex<HashSet<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    contents: Contents,
    left_out: usize,
}

/// Closes its tab however the work in it ends.
struct BlankTab<'a> {
    storage: &'a Storage,
    number: u32,
    session: String,
}

impl Drop for BlankTab<'_> {
    fn drop(&mut self) {
        self.storage.tabs.change(|state| state.close(self.number));
        self.storage.blank.lock().remove(&self.session);
    }
}

/// Makes a tab's pages of these origins wait until [`Storage`] lets them load.
pub(crate) fn pause_pages_of(origins: &[String]) -> fetch::EnableParams {
    let pages =
        |origin| RequestPattern::builder().url_pattern(format!("{origin}/*")).resource_type(ResourceType::Document);
    fetch::EnableParams::builder().patterns(origins.iter().map(|origin| pages(origin).build())).build()
}

impl Storage {
    pub(crate) fn follow(cdp: &Cdp, tabs: &Tabs, files: Files, secrets: Arc<Secrets>) -> Arc<Self> {
        let storage = Arc::new(Self {
            cdp: cdp.clone(),
            tabs: tabs.clone(),
            waiting: HashSet::from_iter(files.origins()).into(),
            files,
            secrets,
            blank: Mutex::default(),
            saved: Mutex::default(),
            told: Mutex::default(),
        });
        let followed = Arc::downgrade(&storage);
        cdp.listen(move |event| followed.upgrade().map(|storage| storage.meet(event)).is_some());
        storage
    }

    fn meet(self: Arc<Self>, Event { method, session, params }: &Event) {
        // A script may pause requests in its own tabs.
        let is_ours = || self.tabs.read(|state| state.tabs.values().any(|tab| tab.session == *session));
        if method != EventRequestPaused::IDENTIFIER || !is_ours() {
            return;
        }
        let request = text(&params["requestId"]).to_owned();
        if self.blank.lock().contains(session) {
            let empty = FulfillRequestParams {
                response_headers: Some(vec![HeaderEntry::new("Content-Type", "text/html")]),
                body: Some(String::new().into()),
                ..FulfillRequestParams::new(request, 200)
            };
            return self.cdp.tell(session, empty);
        }
        let url = url::Url::parse(text(&params["request"]["url"]));
        let (origin, session) =
            (url.map(|url| url.origin().ascii_serialization()).unwrap_or_default(), session.clone());
        tokio::spawn(async move {
            if let Err(error) = self.restore(&origin).await {
                tracing::warn!(%error, "a site's storage could not be put back");
            }
            self.cdp.tell(&session, ContinueRequestParams::new(request));
        });
    }

    async fn restore(&self, origin: &str) -> anyhow::Result<()> {
        let mut waiting = self.waiting.lock().await;
        if waiting.contains(origin) {
            let contents = json!([self.files.read(origin)?]);
            if timeout(RESTORE_TIMEOUT, self.run_in_blank_tab(origin, "write", contents)).await?? != "whole" {
                tracing::warn!("Chromium refused a site's saved database, so the site may ask to sign in again");
            }
            waiting.remove(origin);
        }
        Ok(())
    }

    /// Saves each site that is open or has been. Returns what the model should know of that.
    pub(crate) async fn keep(&self) -> Vec<String> {
        let origins = self.tabs.change(|state| {
            let mut origins = std::mem::take(&mut state.visited);
            let open = || state.tabs.values().filter(|tab| !tab.desk.is_empty());
            origins.extend(open().map(|tab| tab.origin.clone()));
            // An open page may write at any time, and then be closed or left.
            state.visited.extend(open().map(|tab| tab.origin.clone()));
            // A dialog stops every script of its site.
            origins.retain(|origin| is_web(origin) && !open().any(|tab| tab.origin == *origin && tab.dialog.is_some()));
            origins
        });
        let save = async |origin: String| match timeout(SAVE_TIMEOUT, self.save(&origin))
            .await
            .map_err(Into::into)
            .flatten()
        {
            Ok(note) => note.map(|note| format!("Of what {origin} stores, {note} will not outlast a restart.")),
            Err(error) => {
                tracing::warn!(%error, "a site's storage could not be saved");
                None
            }
        };
        let notes = futures::future::join_all(origins.into_iter().map(save)).await;
        notes.into_iter().flatten().filter(|note| self.told.lock().insert(note.clone())).collect()
    }

    /// Returns what was left out.
    async fn save(&self, origin: &str) -> anyhow::Result<Option<&'static str>> {
        self.restore(origin).await?;
        let open = self.tabs.read(|state| {
            let tab = state.tabs.values().find(|tab| tab.origin == origin && !tab.desk.is_empty())?;
            Some((tab.session.clone(), tab.target.clone()))
        });
        let limits = json!([MAX_DATABASES_CHARS, MAX_RECORDS]);
        let in_place = match open {
            Some((session, frame)) => self.run(&session, &frame, origin, "read", limits.clone()).await.ok(),
            None => None,
        };
        let read = match in_place {
            Some(read) => read,
            None => self.run_in_blank_tab(origin, "read", limits).await?,
        };
        let mut hasher = DefaultHasher::new();
        read.hash(&mut hasher);
        if self.saved.lock().get(origin) == Some(&hasher.finish()) {
            return Ok(None);
        }
        // The parser's own message is left out, as it may quote the site.
        let Reading { mut contents, left_out } = serde_json::from_str(&read).ok().context("it cannot be read")?;
        let secret = contents.remove_secrets(&self.secrets);
        self.files.write(origin, &contents)?;
        self.saved.lock().insert(origin.into(), hasher.finish());
        let too_much = (left_out > 0).then_some("a database that is too large or cannot be copied");
        Ok(too_much.or((secret > 0).then_some("an item that holds a password")))
    }

    /// The site gets no request, and none of its scripts runs.
    async fn run_in_blank_tab(&self, origin: &str, function: &str, arguments: Value) -> anyhow::Result<String> {
        let (number, session) = self.tabs.open().await?;
        self.blank.lock().insert(session.clone());
        let tab = BlankTab { storage: self, number, session };
        self.cdp.call(&tab.session, SetBypassServiceWorkerParams::new(true)).await?;
        self.cdp.call(&tab.session, fetch::EnableParams::default()).await?;
        let frame = self.cdp.call(&tab.session, NavigateParams::new(format!("{origin}/"))).await?.frame_id;
        self.run(&tab.session, frame.as_ref(), origin, function, arguments).await
    }

    async fn run(
        &self,
        session: &str,
        frame: &str,
        origin: &str,
        function: &str,
        arguments: Value,
    ) -> anyhow::Result<String> {
        let world = CreateIsolatedWorldParams {
            world_name: Some("llmagent".into()),
            ..CreateIsolatedWorldParams::new(frame.to_owned())
        };
        // The origin is checked in the same step, so that one site's storage is never taken for another's.
        let function = format!("(origin, rest) => self.origin === origin ? ({SCRIPT}).{function}(...rest) : null");
        let call = CallFunctionOnParams {
            execution_context_id: Some(self.cdp.call(session, world).await?.execution_context_id),
            arguments: Some(
                [origin.into(), arguments].map(|value| CallArgument::builder().value(value).build()).into(),
            ),
            await_promise: Some(true),
            ..CallFunctionOnParams::new(function)
        };
        let reply = self.cdp.call(session, call).await?;
        match reply.result.value {
            Some(Value::String(result)) if reply.exception_details.is_none() => Ok(result),
            _ => anyhow::bail!("the page refused, or has moved to another site"),
        }
    }
}
