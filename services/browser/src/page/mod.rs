//! One tab, in hand for an action.

mod dom;
mod hints;
mod input;
mod layout;
mod mouse;
mod screenshot;
mod snapshot;
mod targets;
mod tree;

use std::time::Duration;

use chromiumoxide::cdp::{
    browser_protocol::{
        dom::{BackendNodeId, ResolveNodeParams},
        page::{
            BringToFrontParams, CreateIsolatedWorldParams, Frame, GetFrameTreeParams, HandleJavaScriptDialogParams,
            NavigateParams,
        },
        target::GetTargetInfoParams,
    },
    js_protocol::runtime::{CallArgument, CallFunctionOnParams, ExecutionContextId, RemoteObject, RemoteObjectId},
};
use serde_json::{Value, json};
use service::ToolError;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::{
    hints::LOOKS_CHOSEN,
    mouse::{Gesture, Point},
    screenshot::{View, with_ring},
};
use crate::{
    browser::Browser,
    cdp::{self, BROWSER, Cdp},
    outline::{Document, Line, Node},
    secrets::Secrets,
    tab::Tab,
    tabs::Tabs,
};

const HELPERS: &str = include_str!("helpers.js");
/// A request that takes longer is taken for a long poll.
const REQUEST_PATIENCE: Duration = Duration::from_secs(8);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(20);
/// How many bursts of requests are waited for. A page that polls would never be done.
const SETTLE_ROUNDS: usize = 4;
const QUIET_MILLISECONDS: u32 = 250;
const MAX_RESTLESS_MILLISECONDS: u32 = 1200;

pub(crate) struct Page<'a> {
    pub(crate) number: u32,
    pub(crate) secrets: &'a Secrets,
    cdp: Cdp,
    tabs: Tabs,
    target: String,
    session: String,
}

pub(crate) fn stale() -> ToolError {
    ToolError::new("That ref is stale: its element is no longer on the page. Take a snapshot for new refs.")
}

/// Only the web: `file:`, `chrome:`, `view-source:`, `javascript:` and the like would go around the guard.
pub(crate) fn is_web(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// A call of one of `helpers.js`, with no object or frame named yet.
fn helper_call(helper: &str, arguments: Value) -> CallFunctionOnParams {
    let element = "this.nodeType === 3 ? this.parentElement ?? this.parentNode.host : this";
    let function = format!("function (rest) {{ return ({HELPERS}).{helper}({element}, ...rest) }}");
    let arguments = Some(vec![CallArgument::builder().value(arguments).build()]);
    CallFunctionOnParams { arguments, ..CallFunctionOnParams::new(function) }
}

impl<'a> Page<'a> {
    pub(crate) fn of(browser: &Browser, number: u32, secrets: &'a Secrets) -> Result<Self, ToolError> {
        let ids =
            browser.tabs.read(|state| state.tabs.get(&number).map(|tab| (tab.target.clone(), tab.session.clone())));
        let (target, session) = ids.ok_or_else(|| ToolError(format!("Tab {number} is closed.")))?;
        Ok(Self { number, secrets, cdp: browser.cdp.clone(), tabs: browser.tabs.clone(), target, session })
    }

    /// Gives the default if the tab has closed meanwhile.
    pub(crate) fn with_tab<T: Default>(&self, change: impl FnOnce(&mut Tab) -> T) -> T {
        self.tabs.change(|state| state.tabs.get_mut(&self.number).map(change).unwrap_or_default())
    }

    fn is_open(&self) -> bool {
        self.with_tab(|_| true)
    }

    async fn call<C: chromiumoxide::Command>(&self, command: C) -> Result<C::Response, cdp::Error> {
        self.cdp.call(&self.session, command).await
    }

    pub(crate) fn make_current(&self) {
        self.with_tab(|tab| tab.used = Instant::now());
        self.cdp.tell(&self.session, BringToFrontParams {});
    }

    /// Its title and address. They are known even while the page is stopped by a dialog.
    pub(crate) async fn whereabouts(&self) -> Result<(String, String), cdp::Error> {
        let own = GetTargetInfoParams { target_id: Some(self.target.clone().into()) };
        let info = self.cdp.call(BROWSER, own).await?.target_info;
        Ok((self.secrets.brief(&info.title, 300), self.secrets.brief(&info.url, 300)))
    }

    /// The origins of its frames.
    pub(crate) async fn origins(&self) -> Result<Vec<String>, cdp::Error> {
        let mut origins = Vec::new();
        for session in self.sessions() {
            origins.extend(self.frames(&session).await?.into_iter().map(|frame| frame.security_origin));
        }
        Ok(origins)
    }

    fn sessions(&self) -> Vec<String> {
        self.with_tab(|tab| tab.remote_frames.values().chain([&tab.session]).cloned().collect())
    }

    /// Returns Chromium's name for what went wrong, if anything did.
    pub(crate) async fn navigate(&self, url: &str) -> Result<Option<String>, cdp::Error> {
        let error = self.call(NavigateParams::new(url)).await?.error_text;
        // A download ends its navigation in this way, and so does a reply with no content.
        Ok(error.filter(|error| !matches!(error.as_str(), "" | "net::ERR_ABORTED")))
    }

    pub(crate) async fn answer_dialog(&self, accept: bool, answer: Option<&str>) -> Result<(), cdp::Error> {
        self.with_tab(|tab| tab.dialog = None);
        let prompt_text = Some(answer.unwrap_or_default().into());
        self.call(HandleJavaScriptDialogParams { accept, prompt_text }).await.map(drop)
    }

    /// The line of a ref whose element is still there.
    pub(crate) async fn line(&self, reference: u32) -> Result<Line, ToolError> {
        let line = self.with_tab(|tab| tab.memory.refs.get(&reference).cloned()).ok_or_else(stale)?;
        self.object(&line.node).await.map(|_| line)
    }

    /// Every frame that a session draws, the topmost first.
    async fn frames(&self, session: &str) -> Result<Vec<Frame>, cdp::Error> {
        let mut trees = vec![self.cdp.call(session, GetFrameTreeParams {}).await?.frame_tree];
        let mut frames = Vec::new();
        while let Some(tree) = trees.pop() {
            frames.push(tree.frame);
            trees.extend(tree.child_frames.unwrap_or_default());
        }
        Ok(frames)
    }

    async fn world(&self, session: &str, frame: &str) -> Result<ExecutionContextId, cdp::Error> {
        let world = CreateIsolatedWorldParams {
            world_name: Some("llmagent".into()),
            ..CreateIsolatedWorldParams::new(frame.to_owned())
        };
        Ok(self.cdp.call(session, world).await?.execution_context_id)
    }

    async fn object(&self, Node { document, id }: &Node) -> Result<RemoteObjectId, ToolError> {
        let Document { session, frame, loader } = document;
        let resolving = async {
            let world = self.world(session, frame).await?;
            let node =
                ResolveNodeParams::builder().backend_node_id(BackendNodeId::new(*id)).execution_context_id(world);
            let object = self.cdp.call(session, node.build()).await?.object.object_id;
            let check = CallFunctionOnParams {
                object_id: object.clone(),
                ..CallFunctionOnParams::new("function () { return this.isConnected }")
            };
            let connected = self.cdp.call(session, check).await?.result.value == Some(true.into());
            // Checked last: if the document is still the same now, it was when the node was resolved.
            let same = self
                .frames(session)
                .await?
                .iter()
                .any(|now| now.id.inner() == frame && now.loader_id.inner() == loader);
            Ok(object.filter(|_| connected && same))
        };
        match resolving.await {
            Ok(None) | Err(cdp::Error::Refused(_)) => Err(stale()),
            Ok(Some(object)) => Ok(object),
            Err(error) => Err(error.into()),
        }
    }

    /// Runs one of `helpers.js` on a node, and returns its value.
    pub(crate) async fn run(&self, node: &Node, helper: &str, arguments: Value) -> Result<Value, ToolError> {
        let object_id = Some(self.object(node).await?);
        let call = CallFunctionOnParams { object_id, return_by_value: Some(true), ..helper_call(helper, arguments) };
        Ok(self.invoke(&node.document.session, call).await?.value.unwrap_or_default())
    }

    async fn run_in_frame(
        &self,
        session: &str,
        frame: &str,
        helper: &str,
        arguments: Value,
    ) -> Result<Value, ToolError> {
        let execution_context_id = Some(self.world(session, frame).await?);
        let call = CallFunctionOnParams {
            execution_context_id,
            await_promise: Some(true),
            return_by_value: Some(true),
            ..helper_call(helper, arguments)
        };
        Ok(self.invoke(session, call).await?.value.unwrap_or_default())
    }

    async fn invoke(&self, session: &str, call: CallFunctionOnParams) -> Result<RemoteObject, ToolError> {
        let reply = self.cdp.call(session, call).await?;
        let Some(details) = reply.exception_details else { return Ok(reply.result) };
        let thrown = details.exception.and_then(|exception| exception.value).unwrap_or_default();
        let thrown = thrown.as_str().unwrap_or("That element cannot do this.");
        Err(ToolError(match thrown.split_once('\n') {
            Some((why, quoted)) => {
                format!("{why}\n{}", domain::text::outside("page", &self.secrets.brief(quoted, 3000)))
            }
            None => thrown.into(),
        }))
    }

    /// Waits until the page has loaded, its requests have ended and its document is still. False if it never was.
    pub(crate) async fn settle(&self) -> bool {
        let settling = async {
            for _ in 0..SETTLE_ROUNDS {
                let Some(activity) = self.network_idle().await else { return };
                let times = json!([QUIET_MILLISECONDS, MAX_RESTLESS_MILLISECONDS]);
                // It fails when the page navigates, and then there is more to wait for.
                let still = self.run_in_frame(&self.session, &self.target, "still", times).await.is_ok();
                if still && self.with_tab(|tab| tab.activity) == activity {
                    return;
                }
            }
        };
        tokio::time::timeout(SETTLE_TIMEOUT, settling).await.is_ok()
    }

    /// The tab's count of activity once it is idle; nothing if it has closed.
    async fn network_idle(&self) -> Option<u64> {
        // A page may finish loading late, or never, for the sake of one picture.
        let mut patience = Instant::now() + REQUEST_PATIENCE;
        let began = Instant::now();
        self.with_tab(|tab| {
            tab.requests.retain(|_, started| started.elapsed() < REQUEST_PATIENCE);
            if !tab.loading {
                patience = tab.requests.values().max().map_or(began, |&latest| latest + REQUEST_PATIENCE);
            }
        });
        let busy = |tab: &Tab| tab.loading || !tab.requests.is_empty();
        let idle = self.tabs.until(|state| (!state.tabs.get(&self.number).is_some_and(busy)).then_some(()));
        timeout_at(patience, idle).await.ok();
        self.with_tab(|tab| Some(tab.activity))
    }
}
