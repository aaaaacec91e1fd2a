//! Plays the core and the model before the real browser service.

use bus::{
    Bus,
    join::random_id,
    names::{BROWSER, VAULT},
};
use domain::tool::{Announcement, Scope, ToolCall, ToolOutput};
use llmagent_tests::{Nats, Running, merge};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{FENCE, site::Site, with_ref};

pub(super) struct Driver {
    pub(super) core: Bus,
    pub(super) files: agent_core::FileStore,
    /// Every result so far.
    pub(super) seen: Mutex<Vec<String>>,
    pub(super) browser: Option<Running>,
    pub(super) nats: Nats,
}

pub(super) fn owner() -> Scope {
    let name = || String::from("me");
    Scope { space: "main".into(), owner: true, conversation: name(), session: name(), turn: name(), ..Scope::default() }
}

pub(super) fn guest() -> Scope {
    Scope { owner: false, conversation: "anna".into(), session: "anna".into(), ..owner() }
}

impl Driver {
    /// `config` lies over a slice that serves the browser and the bridge alike.
    pub(super) async fn start(site: &Site, config: Value) -> Self {
        let mut slice = json!({"headless": true, "args": FENCE, "allowPrivate": site.hosts(), "vault": true});
        merge(&mut slice, config);
        let nats = Nats::with("{browser: {enabled: true}, keepassxc: {enabled: true}}").await;
        let core = nats.play_core(slice).await;
        core.serve(|_: Announcement, _| std::future::ready(Ok(Vec::new()))).await.unwrap();
        let files = agent_core::FileStore::new(&nats.path("state/agent-core"));
        files.serve(&core).await.unwrap();
        let mut driver = Self { core, files, seen: Mutex::default(), browser: None, nats };
        driver.start_browser().await;
        driver
    }

    pub(super) async fn start_browser(&mut self) {
        self.browser = Some(self.nats.spawn(BROWSER));
        self.nats.ready(BROWSER).await;
    }

    pub(super) async fn start_bridge(&self) -> Running {
        let bridge = self.nats.spawn(VAULT);
        self.nats.ready(VAULT).await;
        bridge
    }

    pub(super) fn call(&self, arguments: Value) -> ToolCall {
        let arguments = with_ref(arguments, &self.seen.lock());
        ToolCall { id: random_id(), name: "browser".into(), arguments, scope: owner(), ..ToolCall::default() }
    }

    #[allow(clippy::print_stdout, reason = "the test runner shows the dialogue beside a failure")]
    pub(super) async fn send(&self, call: &ToolCall) -> ToolOutput {
        let output = self.core.request(BROWSER, call).await.unwrap();
        println!("> {}\n{}", call.arguments, domain::text::clip(&output.text, 2500));
        self.seen.lock().push(output.text.clone());
        output
    }

    pub(super) async fn output(&self, arguments: Value) -> ToolOutput {
        self.send(&self.call(arguments)).await
    }

    pub(super) async fn does_as(&self, scope: &Scope, arguments: Value) -> String {
        self.send(&ToolCall { scope: scope.clone(), ..self.call(arguments) }).await.text
    }

    pub(super) async fn does(&self, arguments: Value) -> String {
        let output = self.output(arguments).await;
        assert!(!output.failed && output.approval.is_none(), "{output:?}");
        output.text
    }

    pub(super) async fn fails(&self, arguments: Value) -> String {
        let output = self.output(arguments).await;
        assert!(output.failed, "{output:?}");
        output.text
    }

    /// Makes a call that must ask. Returns the question, and the call as it is repeated after a yes.
    pub(super) async fn asks(&self, arguments: Value) -> (String, ToolCall) {
        let call = self.call(arguments);
        let question = self.send(&call).await.approval.expect("it asks the owner");
        (question.summary, ToolCall { approved: Some(question.ticket), ..call })
    }
}
