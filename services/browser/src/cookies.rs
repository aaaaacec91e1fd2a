//! A profile's cookies, written out after each action.
//!
//! They are all of a profile that reaches the disk. With them, a sign-in outlasts an idle stop and a crash alike.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    cdp::{self, BROWSER, Cdp, list},
    stored,
};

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

/// Names a context in a command.
pub(crate) fn in_context(context: &str, mut params: Value) -> Value {
    params["browserContextId"] = context.into();
    params
}

pub(crate) async fn read(cdp: &Cdp, context: &str) -> Result<Vec<Value>, cdp::Error> {
    Ok(list(&cdp.call(BROWSER, "Storage.getCookies", in_context(context, json!({}))).await?["cookies"]).to_vec())
}

/// One at a time, because Chromium refuses a whole batch for one cookie that it dislikes.
pub(crate) async fn write(cdp: &Cdp, context: &str, cookies: &[Value]) {
    let set = |cookie| cdp.call(BROWSER, "Storage.setCookies", in_context(context, json!({"cookies": [cookie]})));
    let results = futures::future::join_all(cookies.iter().map(set)).await;
    let refused = results.iter().filter(|result| result.is_err()).count();
    if refused > 0 {
        tracing::warn!(refused, "some cookies could not be restored");
    }
}
