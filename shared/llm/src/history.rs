//! What every API needs done to a history that another model may have written.

use std::collections::{HashMap, HashSet, VecDeque};

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::chat::{Call, Image, Message, Reply};
use serde_json::{Map, Value};

use crate::Request;

/// Gives each call an id that every provider takes: short, plain, and unique in the request.
///
/// An id depends only on the messages before it, so a growing history keeps its bytes.
#[derive(Default)]
pub(crate) struct CallIds {
    always_short: bool,
    used: HashSet<String>,
    unanswered: HashMap<String, VecDeque<String>>,
}

impl CallIds {
    pub(crate) fn new(always_short: bool) -> Self {
        Self { always_short, ..Self::default() }
    }

    pub(crate) fn for_call(&mut self, original: &str) -> String {
        let own = (!self.always_short && is_name(original, 40)).then(|| original.to_owned());
        let made = (self.used.len()..).map(|number| format!("c{number:08}"));
        let id = own.into_iter().chain(made).find(|id| !self.used.contains(id)).unwrap_or_default();
        self.used.insert(id.clone());
        self.unanswered.entry(original.into()).or_default().push_back(id.clone());
        id
    }

    pub(crate) fn for_result(&mut self, original: &str) -> String {
        self.unanswered.get_mut(original).and_then(VecDeque::pop_front).unwrap_or_else(|| original.into())
    }
}

pub(crate) fn is_name(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A model may have called a name that no provider takes back.
pub(crate) fn call_name(call: &Call) -> String {
    let name: String = call.name.chars().take(64).map(|c| if is_name_char(c) { c } else { '_' }).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}

/// Servers parse the arguments of old calls too, so one broken call would fail every later request.
pub(crate) fn call_arguments(call: &Call) -> Option<Map<String, Value>> {
    serde_json::from_str(&call.arguments).ok()
}

/// The arguments as the model wrote them, if they are JSON.
pub(crate) fn call_text(call: &Call) -> &str {
    if call_arguments(call).is_some() { &call.arguments } else { "{}" }
}

/// A reply and its calls as plain text, for a model without tools.
pub(crate) fn narrate(reply: &Reply) -> String {
    let calls = reply.calls.iter().map(|call| format!("[Used the tool {} with {}]", call.name, call.arguments));
    std::iter::once(reply.text.clone()).chain(calls).collect::<Vec<_>>().join("\n").trim().into()
}

pub(crate) fn narrate_result(text: &str) -> String {
    format!("[The tool answered]\n{text}")
}

/// Adds the fields that have a value. An empty list has none.
pub(crate) fn set_given<'a>(object: &mut Value, fields: impl IntoIterator<Item = (&'a str, Value)>) {
    for (name, value) in fields {
        if !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()) {
            object[name] = value;
        }
    }
}

/// Of the call that the result at `index` answers.
pub(crate) fn name_of_call(request: Request<'_>, index: usize) -> Option<String> {
    let (Message::Tool { call_id, .. }, before) = request.prompt.messages[..=index].split_last()? else { return None };
    before.iter().rev().flat_map(Message::calls).find(|call| call.id == *call_id).map(call_name)
}

pub(crate) fn with_missing(text: &str, pictures: usize) -> String {
    if pictures == 0 { text.into() } else { format!("{text}\n[{pictures} image(s) here cannot be shown to you]") }
}

pub(crate) struct Picture<'a> {
    pub(crate) id: &'a str,
    pub(crate) mime: &'a str,
    pub(crate) bytes: &'a [u8],
}

impl Picture<'_> {
    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(self.bytes)
    }

    pub(crate) fn url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.base64())
    }
}

impl<'a> Request<'a> {
    pub(crate) fn own_reasoning(self, reply: &'a Reply) -> Option<&'a Value> {
        reply.reasoning.as_ref().filter(|made| made.model == self.model.name()).map(|made| &made.opaque)
    }

    /// None: it cannot be sent.
    pub(crate) fn picture(self, image: &'a Image) -> Option<Picture<'a>> {
        let bytes = self.images.get(&image.id).filter(|_| self.model.sees_images)?;
        Some(Picture { id: &image.id, mime: &image.mime, bytes })
    }

    /// The text, with a note for the pictures that cannot be sent; and the rest.
    pub(crate) fn with_pictures(self, text: &str, images: &'a [Image]) -> (String, Vec<Picture<'a>>) {
        let pictures: Vec<_> = images.iter().filter_map(|image| self.picture(image)).collect();
        (with_missing(text, images.len() - pictures.len()), pictures)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn call_ids_come_out_plain_unique_and_paired() {
        let long = "x".repeat(90);
        let originals = ["call_0", "functions.read:0", "", "c00000002", long.as_str(), "вызов"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut ids = CallIds::new(random.bool());
            let mut seen = HashSet::new();
            for _ in 0..8 {
                let step: Vec<_> = (0..random.usize(1..4)).map(|_| random.choice(originals).unwrap()).collect();
                let calls: Vec<_> = step.iter().map(|id| ids.for_call(id)).collect();
                assert_eq!(calls, step.iter().map(|id| ids.for_result(id)).collect::<Vec<_>>());
                assert!(calls.into_iter().all(|id| is_name(&id, 40) && seen.insert(id)));
            }
        }
    }
}
