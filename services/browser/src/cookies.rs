//! A profile's cookies, written out after each action.
//!
//! With them, a sign-in outlasts an idle stop and a crash alike.
//! They stay JSON, since the generated types would drop the attributes that they do not know.

use std::path::PathBuf;

use chromiumoxide::cdp::browser_protocol::storage::{GetCookiesParams, SetCookiesParams};
use serde_json::{Value, json};

use crate::{
    cdp::{self, BROWSER, Cdp, list},
    stored,
};

pub(crate) const FILE: &str = "cookies.json";

pub(crate) struct Jar {
    path: PathBuf,
    cookies: Vec<Value>,
}

impl Jar {
    pub(crate) fn open(path: PathBuf) -> anyhow::Result<Self> {
        Ok(Self { cookies: stored::read(&path)?, path })
    }

    pub(crate) fn cookies(&self) -> &[Value] {
        &self.cookies
    }

    pub(crate) fn keep(&mut self, cookies: Vec<Value>) -> std::io::Result<()> {
        if cookies != self.cookies {
            stored::write(&self.path, &cookies)?;
            self.cookies = cookies;
        }
        Ok(())
    }
}

pub(crate) async fn read(cdp: &Cdp, context: &str) -> Result<Vec<Value>, cdp::Error> {
    let all = GetCookiesParams { browser_context_id: Some(context.to_owned().into()) };
    Ok(list(&cdp.call_for_json(BROWSER, all).await?["cookies"]).to_vec())
}

/// One at a time, because Chromium refuses a whole batch for one cookie that it dislikes.
pub(crate) async fn write(cdp: &Cdp, context: &str, cookies: &[Value]) {
    let set = |cookie| {
        let params = json!({"cookies": [cookie], "browserContextId": context});
        cdp.call_by_name(BROWSER, SetCookiesParams::IDENTIFIER, params)
    };
    let results = futures::future::join_all(cookies.iter().map(set)).await;
    let refused = results.iter().filter(|result| result.is_err()).count();
    if refused > 0 {
        tracing::warn!(refused, "some cookies could not be restored");
    }
}
