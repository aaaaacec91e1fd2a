//! The `browser` tool: gives a call its browser and its deadline, and clears the answer of secrets.

use std::time::Duration;

use service::{Arguments, Brings, Effect, Sends, Tool, ToolCall, ToolError, ToolOutput};

use crate::{
    arguments::{Action, Call},
    profiles::Profiles,
    visit::Visit,
};

const TIMEOUT: Duration = Duration::from_secs(170);
const UNKNOWN: &str = "The action may or may not have taken effect. Do not repeat a submit: first check on the site \
                       whether it went through.";

impl Arguments for Call {
    const NAME: &'static str = "browser";
    const EFFECT: Effect = Effect::Unknown;
    const TIMEOUT_SECONDS: Option<u64> = Some(TIMEOUT.as_secs() + 10);
    const INSTEAD: &'static [(&'static str, &'static str)] = &[
        ("targetId", "use `tab`, with a number from the action tabs"),
        ("kind", "give it as `action`"),
        ("request", "give its kind as `action`, and the rest beside it"),
        ("submit", "type, and then press Enter"),
        ("selector", "use a `ref` from a snapshot"),
        ("coordinate", "give `x` and `y`"),
        ("profile", "the profile follows from the chat"),
    ];
    const BRINGS: Brings = Brings::Pages;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Tool<Profiles> for Call {
    async fn call(self, profiles: &Profiles, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let done = tokio::time::timeout(TIMEOUT, self.perform(profiles, call)).await;
        let done = done.unwrap_or_else(|_| Err(ToolError(format!("The browser took too long. {UNKNOWN}"))));
        let mut output = done.unwrap_or_else(Into::into);
        // Each part was scrubbed before it was shortened. This catches a secret that lies across parts.
        output.text = profiles.secrets.scrub(&output.text);
        output.approval.iter_mut().for_each(|asked| asked.summary = profiles.secrets.scrub(&asked.summary));
        Ok(output)
    }
}

impl Call {
    async fn perform(&self, profiles: &Profiles, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        self.check()?;
        // Before anything is done, since even the lookup of a name carries it out.
        if self.action == Action::Navigate
            && let Some(first) = call.must_clear(vec![domain::guard::Action::Open { url: self.address()? }])
        {
            return Ok(first);
        }
        let profile = profiles.of(&call.scope);
        let mut browser = profiles.running(&profile).await?;
        let closed = browser.cdp.closed.clone();
        let done = closed.run_until_cancelled(Visit::new(profiles, &mut browser, self, call).make()).await;
        let unkept = browser.keep_sign_ins().await;
        browser.finished = tokio::time::Instant::now();
        let stopped = || ToolError(format!("The browser stopped, and its tabs are lost. {UNKNOWN}"));
        let mut output = done.filter(|done| done.is_ok() || !closed.is_cancelled()).ok_or_else(stopped)??;
        output.text.extend(unkept.iter().flat_map(|note| ["\n", note]));
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_spec_is_short_and_asks_the_core_for_the_file() {
        let spec = Call::spec();
        let sent = json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters});
        assert!(sent.to_string().len() < 1200, "{}", sent.to_string().len());
        assert_eq!(spec.parameters["properties"]["path"]["x-file"], true);
    }
}
