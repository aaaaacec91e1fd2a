//! A piece of OpenClaw's config that is used up as it is read. Whatever is dropped unread ends in the report.

use std::{cell::RefCell, rc::Rc};

use serde_json::Value;

use crate::{Outcome, Report};

/// By the end of a key.
const REASONS: &[(&[&str], &str)] = &[
    (&["meta", "wizard", "update", "auth", "$schema", "catalogRefresh"], "OpenClaw's own bookkeeping"),
    (&["discovery", "canvasHost", "ui", "web", "controlUi"], "the console has no such setting"),
    (&["bind", "tailscale"], "the console listens on this machine only, until you set `web.listen` or `web.url`"),
    (
        &["talk", "tts", "audio", "media"],
        "it does not speak or watch video; `agents.defaults.audioModel` makes it read voice notes",
    ),
    (
        &["hooks", "plugins", "acp"],
        "OpenClaw's hooks and plugins do not run here; MCP servers, skills and `web.hooks` do",
    ),
    (&["authDir"], "link the number anew with `llmagent channels login whatsapp`"),
    (&["signingSecret", "webhookPath"], "Slack is reached through Socket Mode, which needs appToken"),
    (&["logging"], "logs go to stderr"),
    (&["identity"], "the agent takes who it is from IDENTITY.md and SOUL.md"),
    (&["systemPrompt"], "put these instructions in the agent's AGENTS.md"),
    (&["docker", "backend"], "the sandbox is the kernel's, and has no network in the modes `all` and `non-main`"),
    (&["reset", "resetByType", "resetByChannel"], "a session goes on until /new"),
    (&["compaction", "contextPruning"], "compaction is automatic"),
    (
        &["webhookUrl", "webhookSecret"],
        "Telegram is polled; `llmagent channels status --probe` shows a webhook that is still set",
    ),
];

#[derive(Clone, Default)]
pub(crate) struct Leftovers(Rc<RefCell<Vec<String>>>);

impl Leftovers {
    /// One line for each reason.
    pub(crate) fn report(&self, report: &mut Report) {
        let mut keys = self.0.take();
        keys.sort();
        keys.dedup();
        let reason = |key: &str| {
            let known =
                REASONS.iter().find(|(ends, _)| key.rsplit('.').next().is_some_and(|last| ends.contains(&last)));
            known.map_or("llmagent has no such setting or value", |(_, reason)| reason)
        };
        keys.sort_by_key(|key| reason(key));
        for few in keys.chunk_by(|a, b| reason(a) == reason(b)).flat_map(|same| same.chunks(3)) {
            report.add(Outcome::LeftBehind, few.join(", "), reason(&few[0]).into());
        }
    }
}

#[derive(Default)]
pub(crate) struct Part {
    pub(crate) key: String,
    value: Value,
    leftovers: Leftovers,
}

impl Part {
    pub(crate) fn root(value: Value) -> (Self, Leftovers) {
        let leftovers = Leftovers::default();
        (Self { key: String::new(), value, leftovers: leftovers.clone() }, leftovers)
    }

    /// For state that OpenClaw wrote itself, whose unread fields are of no interest.
    pub(crate) fn unwatched(value: Value) -> Self {
        Self::root(value).0
    }

    fn child(&self, name: &str, value: Value) -> Self {
        let key = if self.key.is_empty() { name.into() } else { format!("{}.{name}", self.key) };
        Self { key, value, leftovers: self.leftovers.clone() }
    }

    pub(crate) fn take(&mut self, name: &str) -> Self {
        let value = self.value.as_object_mut().and_then(|map| map.shift_remove(name));
        self.child(name, value.unwrap_or_default())
    }

    /// An empty part under the same key.
    pub(crate) fn twin(&self) -> Self {
        Self { key: self.key.clone(), value: Value::Null, leftovers: self.leftovers.clone() }
    }

    pub(crate) fn peek(&self) -> &Value {
        &self.value
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn value(mut self) -> Value {
        self.value.take()
    }

    /// A value that `read` does not accept stays, and so is reported.
    pub(crate) fn read<T>(mut self, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        read(&self.value).inspect(|_| self.value = Value::Null)
    }

    pub(crate) fn text(self) -> Option<String> {
        self.read(text).filter(|text| !text.is_empty())
    }

    /// Text that our config would take for a key of this format.
    pub(crate) fn formed(self, format: &str) -> Option<String> {
        self.read(|value| text(value).filter(|text| config::file::values::check(format, text).is_ok()))
    }

    pub(crate) fn one_of(self, choices: &[&'static str]) -> Option<&'static str> {
        self.read(|value| {
            choices.iter().copied().find(|choice| text(value).is_some_and(|text| text.eq_ignore_ascii_case(choice)))
        })
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.read(Value::as_bool)
    }

    pub(crate) fn count(self) -> Option<u64> {
        self.read(|value| value.as_f64().filter(|number| *number >= 1.0).map(|number| number as u64))
    }

    /// One value counts as a list of one.
    pub(crate) fn list(mut self) -> Vec<Self> {
        let items = match self.value.take() {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            one => vec![one],
        };
        items.into_iter().enumerate().map(|(index, item)| self.child(&index.to_string(), item)).collect()
    }

    /// `None` if it is not set, which may differ from an empty list.
    pub(crate) fn texts(self) -> Option<Vec<String>> {
        self.is_set().then(|| self.list().into_iter().filter_map(Self::text).collect())
    }

    pub(crate) fn entries(mut self) -> Vec<(String, Self)> {
        let map = self.value.as_object_mut().map(std::mem::take).unwrap_or_default();
        map.into_iter().map(|(name, value)| (name.clone(), self.child(&name, value))).collect()
    }

    /// With the keys of `inherited` that it lacks.
    pub(crate) fn over(mut self, inherited: &Value) -> Self {
        let mut merged = inherited.as_object().cloned().unwrap_or_default();
        if let Value::Object(own) = self.value.take() {
            merged.extend(own);
        }
        self.value = merged.into();
        self
    }

    pub(crate) fn close(&mut self) {
        let keys = match self.value.take() {
            Value::Null => Vec::new(),
            Value::Object(map) => map
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, _)| self.child(name, Value::Null).key.clone())
                .collect(),
            _ => vec![self.key.clone()],
        };
        self.leftovers.0.borrow_mut().extend(keys.iter().map(|key| domain::text::shorten(key, 120)));
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if self.is_set() {
            self.close();
        }
    }
}

/// Ids are numbers as often as strings, and JSON5 reads every number as it likes.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").into()),
        _ => None,
    }
}
