//! Which DevTools commands a script may send. The whole protocol would let it read files and choose its own proxy.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::{browser, dom, fetch, input, network, page, storage, target};
use serde_json::{Value, json};

use crate::{browser::guarded_context, cdp::text, page::is_web};

/// Deprecated, so no type is generated for it. Chromium still obeys it.
const PAGE_SET_DOWNLOAD_BEHAVIOR: &str = "Page.setDownloadBehavior";

/// Domains that reach no further than the page, but for the exceptions in [`LentTargets::judge`].
const PAGE_DOMAINS: &[&str] = &[
    "Accessibility",
    "Audits",
    "CSS",
    "DOM",
    "DOMSnapshot",
    "DOMStorage",
    "Emulation",
    "Fetch",
    "IO",
    "Input",
    "Inspector",
    "Log",
    "Network",
    "Page",
    "Performance",
    "Runtime",
];

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Pass,
    /// Answered as done, because clients send it unasked and give up if it fails.
    Ignore,
    Refuse(&'static str),
}

/// What belongs to one script.
#[derive(Default)]
pub(super) struct LentTargets {
    pub(super) proxy: String,
    /// The context that stands in for the browser's default one.
    pub(super) home: String,
    pub(super) contexts: HashSet<String>,
    pub(super) targets: HashSet<String>,
    pub(super) sessions: HashSet<String>,
}

impl LentTargets {
    /// May rewrite `params`. `in_page`: the command goes to a page's session, not the browser's.
    pub(super) fn judge(&self, method: &str, params: &mut Value, in_page: bool) -> Verdict {
        let foreign = |field, own: &HashSet<String>| !params[field].is_null() && !own.contains(text(&params[field]));
        if foreign("browserContextId", &self.contexts)
            || foreign("targetId", &self.targets)
            || foreign("sessionId", &self.sessions)
        {
            return Verdict::Refuse("that is not this script's");
        }
        let goes_inside = params["url"].as_str().is_some_and(|url| !is_web(url) && !matches!(url, "" | "about:blank"));
        match method {
            page::NavigateParams::IDENTIFIER
            | target::CreateTargetParams::IDENTIFIER
            | fetch::ContinueRequestParams::IDENTIFIER
                if goes_inside =>
            {
                Verdict::Refuse("only http and https addresses can be opened")
            }
            dom::SetFileInputFilesParams::IDENTIFIER
            | dom::GetFileInfoParams::IDENTIFIER
            | input::DispatchDragEventParams::IDENTIFIER
            | network::LoadNetworkResourceParams::IDENTIFIER => {
                Verdict::Refuse("the browser's files are off limits; pass a file's content instead")
            }
            browser::SetDownloadBehaviorParams::IDENTIFIER
            | PAGE_SET_DOWNLOAD_BEHAVIOR
            | browser::CloseParams::IDENTIFIER => Verdict::Ignore,
            target::CreateBrowserContextParams::IDENTIFIER => {
                *params = json!(guarded_context(&self.proxy));
                Verdict::Pass
            }
            target::SetAutoAttachParams::IDENTIFIER | target::AttachToTargetParams::IDENTIFIER => {
                params["flatten"] = true.into();
                Verdict::Pass
            }
            target::CreateTargetParams::IDENTIFIER
            | storage::GetCookiesParams::IDENTIFIER
            | storage::SetCookiesParams::IDENTIFIER
            | storage::ClearCookiesParams::IDENTIFIER
            | browser::ResetPermissionsParams::IDENTIFIER => {
                if params["browserContextId"].is_null() {
                    params["browserContextId"] = json!(self.home);
                }
                Verdict::Pass
            }
            browser::GetVersionParams::IDENTIFIER
            | browser::GetWindowForTargetParams::IDENTIFIER
            | browser::GetWindowBoundsParams::IDENTIFIER
            | target::ActivateTargetParams::IDENTIFIER
            | target::CloseTargetParams::IDENTIFIER
            | target::DetachFromTargetParams::IDENTIFIER
            | target::DisposeBrowserContextParams::IDENTIFIER
            | target::GetBrowserContextsParams::IDENTIFIER
            | target::GetTargetInfoParams::IDENTIFIER
            | target::GetTargetsParams::IDENTIFIER
            | target::SetDiscoverTargetsParams::IDENTIFIER => Verdict::Pass,
            browser::SetWindowBoundsParams::IDENTIFIER => Verdict::Ignore,
            _ if in_page && method.split_once('.').is_some_and(|(domain, _)| PAGE_DOMAINS.contains(&domain)) => {
                Verdict::Pass
            }
            _ => Verdict::Refuse("a script may not use this command"),
        }
    }

    pub(super) fn owns(&self, target: &Value) -> bool {
        self.contexts.contains(text(&target["browserContextId"]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(method: &str, mut params: Value, in_page: bool) -> (Verdict, Value) {
        let contexts = ["home".to_owned()].into();
        let reach =
            LentTargets { proxy: "http://127.0.0.1:1".into(), home: "home".into(), contexts, ..LentTargets::default() };
        (reach.judge(method, &mut params, in_page), params)
    }

    #[test]
    fn a_script_stays_behind_the_proxy_and_in_its_own_context() {
        let (_, context) = judged("Target.createBrowserContext", json!({"proxyServer": "direct://"}), false);
        let guarded =
            json!({"proxyServer": "http://127.0.0.1:1", "proxyBypassList": "<-loopback>", "disposeOnDetach": true});
        assert_eq!(context, guarded);
        let (verdict, tab) = judged("Target.createTarget", json!({"url": "about:blank"}), false);
        assert_eq!((verdict, &tab["browserContextId"]), (Verdict::Pass, &json!("home")));
        assert_eq!(judged("Page.navigate", json!({"url": "https://example.org"}), true).0, Verdict::Pass);
    }

    #[test]
    fn a_script_reaches_no_file_and_nobody_elses_tab() {
        for (method, params, in_page) in [
            ("Page.navigate", json!({"url": "file:///a"}), true),
            ("Target.createTarget", json!({"url": "chrome://version"}), true),
            ("DOM.setFileInputFiles", json!({"files": ["/a"]}), true),
            ("Target.attachToTarget", json!({"targetId": "the owner's"}), false),
            ("Storage.getCookies", json!({"browserContextId": "the owner's"}), false),
            ("Target.sendMessageToTarget", json!({}), true),
            ("Security.setIgnoreCertificateErrors", json!({}), true),
            ("Fetch.enable", json!({}), false),
        ] {
            assert!(matches!(judged(method, params, in_page).0, Verdict::Refuse(_)), "{method}");
        }
    }
}
