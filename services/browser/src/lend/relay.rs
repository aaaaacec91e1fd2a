//! Carries one script's DevTools messages to the browser and back, showing it only its own contexts.
//!
//! The messages stay JSON: the script's client may know fields that the generated types would drop.

use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use chromiumoxide::cdp::{
    browser_protocol::{
        browser::{SetDownloadBehaviorBehavior, SetDownloadBehaviorParams},
        target::{
            AttachToBrowserTargetParams, CreateBrowserContextParams, CreateTargetParams, DetachFromTargetParams,
            EventAttachedToTarget, GetBrowserContextsParams, GetTargetsParams,
        },
    },
    js_protocol::runtime::RunIfWaitingForDebuggerParams,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::rules::{LentTargets, Verdict};
use crate::cdp::{self, BROWSER, Cdp, Event, text};

/// How far a script may fall behind in reading before it is cut off.
const BACKLOG: usize = 20_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Command {
    id: i64,
    method: String,
    session_id: Option<String>,
    #[serde(default)]
    params: serde_json::Map<String, Value>,
}

struct Relay {
    cdp: Cdp,
    /// The script's own session with the browser. Its messages carry no session id.
    root: String,
    reach: Mutex<LentTargets>,
    to_script: mpsc::Sender<Value>,
}

/// Detaching also disposes of the contexts that the script made.
struct Detach(Arc<Relay>);

impl Drop for Detach {
    fn drop(&mut self) {
        self.0.cdp.tell(BROWSER, DetachFromTargetParams::builder().session_id(self.0.root.clone()).build());
    }
}

pub(super) async fn carry(mut socket: WebSocket, cdp: Cdp, reach: LentTargets) -> Option<()> {
    let root = cdp.call(BROWSER, AttachToBrowserTargetParams {}).await.ok()?.session_id.into();
    let (to_script, mut outgoing) = mpsc::channel(BACKLOG);
    let relay = Arc::new(Relay { cdp, root, reach: Mutex::new(reach), to_script });
    let _detach = Detach(relay.clone());
    let listening = Arc::downgrade(&relay);
    relay.cdp.listen(move |event| listening.upgrade().inspect(|relay| relay.pass_event(event)).is_some());
    while relay.to_script.capacity() > 0 {
        tokio::select! {
            message = outgoing.recv() => socket.send(Message::text(message?.to_string())).await.ok()?,
            message = socket.recv() => if let Message::Text(command) = message?.ok()? {
                relay.pass_command(serde_json::from_str(&command).ok()?);
            },
        }
    }
    tracing::warn!("a script did not read its DevTools messages, and was cut off");
    None
}

pub(super) fn deny_downloads(cdp: &Cdp, context: &str) {
    let deny = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny);
    cdp.tell(BROWSER, SetDownloadBehaviorParams { browser_context_id: Some(context.to_owned().into()), ..deny });
}

impl Relay {
    fn send(&self, session: Option<&str>, mut message: Value) {
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        // A full backlog ends the connection.
        self.to_script.try_send(message).ok();
    }

    fn pass_command(self: &Arc<Self>, Command { id, method, session_id: session, params }: Command) {
        let mut params = Value::Object(params);
        let verdict = match (&session, self.reach.lock()) {
            (Some(session), reach) if !reach.sessions.contains(session) => Verdict::Refuse("there is no such session"),
            (_, reach) => reach.judge(&method, &mut params, session.is_some()),
        };
        let failure = move |code: i64, message: String| json!({"id": id, "error": {"code": code, "message": message}});
        match verdict {
            Verdict::Refuse(why) => self.send(session.as_deref(), failure(-32000, format!("llmagent: {why}"))),
            Verdict::Ignore => self.send(session.as_deref(), json!({"id": id, "result": {}})),
            Verdict::Pass => {
                let relay = self.clone();
                let to = session.clone().unwrap_or_else(|| self.root.clone());
                self.cdp.submit(&to, &method.clone(), params, move |result| {
                    let reply = match result {
                        Ok(result) => json!({"id": id, "result": relay.seen(&method, result)}),
                        Err(cdp::Error::Refused(error)) => failure(error.code, error.message),
                        Err(error) => failure(-32000, error.to_string()),
                    };
                    relay.send(session.as_deref(), reply);
                });
            }
        }
    }

    /// Notes what a result adds to the script's reach, and takes out what lies beyond it.
    fn seen(&self, method: &str, mut result: Value) -> Value {
        let mut reach = self.reach.lock();
        match method {
            CreateBrowserContextParams::IDENTIFIER => {
                let context = text(&result["browserContextId"]);
                deny_downloads(&self.cdp, context);
                reach.contexts.insert(context.into());
            }
            CreateTargetParams::IDENTIFIER => drop(reach.targets.insert(text(&result["targetId"]).into())),
            GetBrowserContextsParams::IDENTIFIER => {
                result =
                    json!({"browserContextIds": Vec::from_iter(reach.contexts.iter().filter(|id| **id != reach.home))});
            }
            GetTargetsParams::IDENTIFIER => {
                let own: Vec<_> =
                    cdp::list(&result["targetInfos"]).iter().filter(|target| reach.owns(target)).collect();
                reach.targets.extend(own.iter().map(|target| text(&target["targetId"]).to_owned()));
                result = json!({"targetInfos": own});
            }
            _ => {}
        }
        result
    }

    fn pass_event(&self, Event { method, session, params }: &Event) {
        let mut reach = self.reach.lock();
        let at_root = *session == self.root;
        if !at_root && !reach.sessions.contains(session) {
            return;
        }
        let target = &params["targetInfo"];
        let child = text(&params["sessionId"]);
        let attached = method == EventAttachedToTarget::IDENTIFIER;
        if method.starts_with("Target.") && target.is_object() {
            if !reach.owns(target) {
                if attached {
                    self.cdp.tell(child, RunIfWaitingForDebuggerParams {});
                    self.cdp.tell(session, DetachFromTargetParams::builder().session_id(child.to_owned()).build());
                }
                return;
            }
            reach.targets.insert(text(&target["targetId"]).into());
            reach.sessions.extend(attached.then(|| child.to_owned()));
        } else if at_root && !reach.targets.contains(text(&params["targetId"])) {
            return;
        }
        self.send((!at_root).then_some(session), json!({"method": method, "params": params}));
    }
}
