//! Reads a request of OpenAI's chat API as one message to an agent.

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::{
    inbound::{MAX_TEXT_BYTES, Quote},
    session::SessionKey,
};
use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::Refusal;
use crate::pages::send::MAX_FILES;

const MAX_EARLIER_BYTES: usize = 1 << 20;
const MAX_USER_CHARS: usize = 40;

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) model: String,
    pub(super) is_streamed: bool,
    pub(super) wants_usage: bool,
    pub(super) session: String,
    /// The instructions, then what the user has said since the last answer.
    pub(super) text: String,
    /// It may repeat a page that an earlier call read, so it counts as outside text.
    pub(super) earlier: Vec<Quote>,
    pub(super) files: Vec<Upload>,
}

#[derive(Debug)]
pub(super) struct Upload {
    pub(super) name: String,
    pub(super) mime: String,
    pub(super) bytes: Vec<u8>,
}

impl Call {
    pub(super) fn read(body: &[u8]) -> Result<Self, Refusal> {
        let json = domain::text::decode(body).ok_or_else(|| Refusal::invalid("The body must be JSON, as UTF-8."))?;
        let request: Value = serde_json::from_str(&json).map_err(|error| {
            Refusal::invalid(format!("The body is not JSON: see line {}, column {}.", error.line(), error.column()))
        })?;
        refuse_what_cannot_be_kept(&request)?;
        let model = request["model"].as_str().ok_or_else(|| Refusal::invalid("`model` must be an agent's id."))?;
        let user = request["user"].as_str().filter(|user| !user.is_empty());
        let mut call = Self {
            model: model.into(),
            is_streamed: request["stream"] == true,
            wants_usage: request["stream_options"]["include_usage"] == true,
            session: user.map_or_else(|| format!("{}{}", SessionKey::ONE_CALL, bus::join::random_id()), session_of),
            ..Self::default()
        };
        call.take_messages(request["messages"].as_array().map_or(&[], Vec::as_slice), user.is_some())?;
        if call.text.len() > MAX_TEXT_BYTES {
            return Err(Refusal::too_large("The new message, with the instructions,", MAX_TEXT_BYTES));
        }
        if call.earlier.iter().map(|quote| quote.text.len() + quote.author.len()).sum::<usize>() > MAX_EARLIER_BYTES {
            return Err(Refusal::too_large("The earlier part of `messages`", MAX_EARLIER_BYTES));
        }
        if call.files.len() > MAX_FILES {
            return Err(Refusal::invalid(format!("A call takes at most {MAX_FILES} files.")));
        }
        Ok(call)
    }

    /// A lasting session has the earlier messages already.
    fn take_messages(&mut self, messages: &[Value], is_lasting: bool) -> Result<(), Refusal> {
        let first_new = messages.iter().rposition(|it| it["role"] == "assistant").map_or(0, |last| last + 1);
        let (mut instructions, mut new) = (Vec::new(), Vec::new());
        let (mut is_asked, mut old_files) = (false, 0);
        for (index, message) in messages.iter().enumerate() {
            match message["role"].as_str().unwrap_or_default() {
                "system" | "developer" => instructions.push(self.content(&message["content"])?),
                "user" if index >= first_new => {
                    let files = self.files.len();
                    new.push(self.content(&message["content"])?);
                    is_asked |= self.files.len() > files || new.iter().any(|text| !text.trim().is_empty());
                }
                "user" | "assistant" | "tool" if is_lasting && index < first_new => {}
                role @ ("user" | "assistant" | "tool") => {
                    let files = self.files.len();
                    let mut text = self.content(&message["content"])?;
                    text.extend(self.files[files..].iter().map(|file| format!("\n[with the file {}]", file.name)));
                    old_files += self.files.len() - files;
                    self.earlier.push(Quote { author: format!("{role}, earlier in this chat"), text, written: None });
                }
                _ => return Err(Refusal::invalid(format!("messages[{index}] needs a `role`, such as user."))),
            }
        }
        // A long chat keeps its latest files.
        self.files.drain(..self.files.len().saturating_sub(MAX_FILES).min(old_files));
        if !is_asked {
            return Err(Refusal::invalid("`messages` must end with a message of the user's that is not empty."));
        }
        self.text =
            instructions.into_iter().chain(new).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        Ok(())
    }

    /// Returns its text, and keeps its files.
    fn content(&mut self, content: &Value) -> Result<String, Refusal> {
        let parts = match content {
            Value::Null => return Ok(String::new()),
            Value::String(text) => return Ok(text.clone()),
            Value::Array(parts) => parts,
            _ => return Err(Refusal::invalid("A message's `content` must be text, or a list of parts.")),
        };
        let mut texts = Vec::new();
        for part in parts {
            let kind = part["type"].as_str().unwrap_or_default();
            let own = &part[kind];
            let field = |name: &str| own[name].as_str().unwrap_or_default();
            match kind {
                "text" | "refusal" => texts.push(own.as_str().unwrap_or_default()),
                "image_url" => self.files.push(upload("", own.as_str().unwrap_or(field("url")))?),
                "file" => self.files.push(upload(field("filename"), field("file_data"))?),
                "input_audio" => self.files.push(upload(&format!("speech.{}", field("format")), field("data"))?),
                _ => return Err(Refusal::invalid("A part's `type` must be text, image_url, file or input_audio.")),
            }
        }
        Ok(texts.join("\n"))
    }
}

/// The agent has its own model and tools. What only tunes those is ignored, and what promises a form is refused.
fn refuse_what_cannot_be_kept(request: &Value) -> Result<(), Refusal> {
    let unkept = [
        ("n", request["n"].as_u64().is_some_and(|choices| choices != 1)),
        ("tool_choice", request["tool_choice"] == "required" || request["tool_choice"].is_object()),
        ("response_format", request["response_format"]["type"].as_str().is_some_and(|kind| kind != "text")),
    ];
    match unkept.iter().find(|(_, is_asked)| *is_asked) {
        Some((key, _)) => Err(Refusal::invalid(format!("An agent gives one answer, as text; leave out `{key}`."))),
        None => Ok(()),
    }
}

fn upload(name: &str, data: &str) -> Result<Upload, Refusal> {
    let (mime, encoded) = data.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).unwrap_or(("", data));
    let bytes = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>()).ok().filter(|it| !it.is_empty());
    let bytes = bytes
        .ok_or_else(|| Refusal::invalid("A file must come as a `data:` URL in Base64. Put a link in the text."))?;
    let ending = infer::get(&bytes).map_or("bin", |kind| kind.extension());
    Ok(Upload { name: if name.is_empty() { format!("file.{ending}") } else { name.into() }, mime: mime.into(), bytes })
}

/// Two users never share a session, however their names are shortened.
fn session_of(user: &str) -> String {
    let fitting = user.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(MAX_USER_CHARS);
    let name = fitting.collect::<String>().to_lowercase();
    let digest = hex::encode(&digest(&SHA256, user.as_bytes()).as_ref()[..8]);
    if name == user { format!("api.{name}") } else { format!("api.{name}.{digest}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(request: Value) -> Result<Call, String> {
        Call::read(request.to_string().as_bytes()).map_err(|refusal| refusal.message)
    }

    fn messages() -> Value {
        json!([
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Я Оля"},
            {"role": "assistant", "content": "Привет"},
            {"role": "user", "content": [{"type": "text", "text": "Кто я?"},
                {"type": "file", "file": {"filename": "a.txt", "file_data": "data:text/plain;base64,aGk="}}]},
        ])
    }

    #[test]
    fn earlier_messages_come_along_unless_the_session_lasts() {
        let single = read(json!({"model": "main", "messages": messages()})).unwrap();
        assert_eq!(single.text, "Be brief.\n\nКто я?");
        assert_eq!(single.earlier.iter().map(|quote| &quote.text).collect::<Vec<_>>(), ["Я Оля", "Привет"]);
        assert_eq!((single.files[0].name.as_str(), &single.files[0].bytes[..]), ("a.txt", &b"hi"[..]));
        let lasting = read(json!({"model": "main", "user": "olga", "messages": messages()})).unwrap();
        assert_eq!((lasting.session.as_str(), lasting.earlier.len()), ("api.olga", 0));
    }

    #[test]
    fn each_user_has_a_session_of_their_own_with_a_name_that_fits() {
        let long = "x".repeat(300);
        let users = ["olga", "Olga", "olga ", "o.lga", "оля", "аня", "../main", &long, &long[1..]];
        let names: std::collections::BTreeSet<_> = users.map(session_of).into();
        assert_eq!(names.len(), users.len());
        assert!(
            names.iter().all(|name| name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)))
        );
    }

    #[test]
    fn what_cannot_be_done_is_refused_by_name() {
        let link =
            json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://a.example/"}}]}]);
        for (change, named) in [
            (json!({"n": 2}), "`n`"),
            (json!({"response_format": {"type": "json_object"}}), "`response_format`"),
            (json!({"model": null}), "`model`"),
            (json!({"messages": [{"role": "system", "content": "x"}, {"role": "user", "content": " "}]}), "not empty"),
            (json!({"messages": [{"content": "x"}]}), "messages[0]"),
            (json!({"messages": link}), "`data:`"),
            (json!({"messages": [{"role": "user", "content": "x".repeat(MAX_TEXT_BYTES + 1)}]}), "256 KiB"),
        ] {
            let mut request = json!({"model": "main", "messages": messages()});
            request.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            assert!(read(request).unwrap_err().contains(named), "{named}");
        }
    }

    #[test]
    fn no_shape_of_request_makes_it_panic() {
        fn any(random: &mut fastrand::Rng, depth: u8) -> Value {
            let words =
                ["role", "user", "assistant", "content", "type", "text", "file", "image_url", "url", "data:;base64,"];
            let word = |random: &mut fastrand::Rng| words[random.usize(..words.len())];
            match random.u8(..if depth == 0 { 3 } else { 7 }) {
                0 => Value::Null,
                1 | 2 => word(random).into(),
                3 => (0..random.u8(..3)).map(|_| any(random, depth - 1)).collect(),
                _ => (0..4).map(|_| (word(random), any(random, depth - 1))).collect(),
            }
        }
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let messages = json!([any(&mut random, 2), {"role": "user", "content": any(&mut random, 3)}]);
            if let Ok(call) = read(json!({"model": "main", "messages": messages})) {
                assert!(!call.text.trim().is_empty() || !call.files.is_empty());
            }
        }
    }
}
