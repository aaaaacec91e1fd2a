//! Tells the core's guard where an action would put the model's words.

use domain::guard::{self, Destination, web_address};
use serde_json::json;
use service::{ToolError, ToolOutput};

use crate::{aim::Aim, arguments::Action, page::Page, visit::Visit};

impl Visit<'_> {
    /// Returns what the guard must clear first. A click on an element is only a choice among what the page offers.
    pub(crate) async fn clear_input(&self, page: &Page<'_>, aim: &Aim) -> Result<Option<ToolOutput>, ToolError> {
        let arguments = self.arguments;
        let key = arguments.key.as_deref().unwrap_or_default().trim();
        let is_letter =
            key.rsplit('+').next().is_none_or(|last| !MOVING_KEYS.split(' ').any(|it| it.eq_ignore_ascii_case(last)));
        let (what, text) = match arguments.action {
            _ if !self.call.is_exposed() => return Ok(None),
            Action::Type => (arguments.text.clone().unwrap_or_default(), arguments.text.clone()),
            Action::Select => (arguments.choices().join(", "), Some(arguments.choices().join(", "))),
            Action::Press if is_letter => (format!("⌨ {key}"), None),
            Action::Upload => (format!("📎 {}", arguments.path.as_deref().unwrap_or_default()), None),
            Action::Login | Action::SaveLogin => (format!("🔑 {}", arguments.words().unwrap_or("KeePassXC")), None),
            Action::Click | Action::Hover if aim.line().is_none() => (aim.under_point().into(), None),
            _ => return Ok(None),
        };
        let origins = match aim.line() {
            Some(line) => vec![page.run(&line.node, "origin", json!([])).await?.as_str().unwrap_or_default().into()],
            // A login is tied to the site of its own entry, in whichever frame.
            None if matches!(arguments.action, Action::Login | Action::SaveLogin) => vec![page.whereabouts().await?.1],
            None => page.origins().await?,
        };
        Ok(self.clear(origins, what, text))
    }

    /// The words for a `prompt`, whose page cannot be looked into while it waits.
    pub(crate) async fn clear_answer(&self, page: &Page<'_>) -> Result<Option<ToolOutput>, ToolError> {
        let Some(words) = self.arguments.words() else { return Ok(None) };
        Ok(self.clear(vec![page.whereabouts().await?.1], words.into(), Some(words.into())))
    }

    fn clear(&self, mut origins: Vec<String>, what: String, text: Option<String>) -> Option<ToolOutput> {
        origins.sort();
        origins.dedup();
        let enter = |origin: String| {
            let site = web_address(&origin).filter(|_| origin.starts_with("http")).as_ref().map(Destination::of);
            let site = site.unwrap_or(Destination::Anywhere("a frame with no address".into()));
            guard::Action::Enter { site, what: what.clone(), text: text.clone() }
        };
        self.call.must_clear(origins.into_iter().map(enter).collect())
    }
}

const MOVING_KEYS: &str = "Enter Return Tab Escape Esc Space Backspace Delete Home End PageUp PageDown ArrowUp ArrowDown \
    ArrowLeft ArrowRight";
