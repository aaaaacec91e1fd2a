//! Checks both sides of a full conversation with each fake against the messenger's published schema.

use std::{collections::BTreeSet, path::Path};

use domain::outbound::{Delivery, DeliveryKind, Sign};
use llmagent_tests::{
    Signal, discord,
    messenger::{Call, Upload, Writing},
    outside_data,
};
use serde_json::{Value, json};

use super::stage::{IN_DISCORD, IN_SLACK, IN_TELEGRAM, IN_VK, Kind, PNG, Stage};

/// Makes the service use every method that it knows, and the fake send every kind of update.
async fn converse(kind: Kind) -> Vec<Call> {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let group = if kind.name == "telegram" { stage.group().topic(42) } else { stage.group() };
    let id = chat.sends_files("look", [Upload::photo(PNG)]);
    let photo = stage.arrival().await;
    stage.fetch(&photo.attachments[0]).await.unwrap();
    chat.edits(id, "look again");
    chat.sends_files("", [Upload::document("a.txt", "a"), Upload::document("b.txt", "b")]);
    chat.sends(Writing { voice: true, forwarded_from: Some(7), ..Writing::default() });
    group.mentions("hello");

    stage.sign(stage.address(&chat), Sign::Typing).await;
    stage.preview(&chat, "One").await;
    stage.stream(&chat, "One **two**").await;
    chat.sees("two").await;
    let text = "**a** *b* ~~c~~ `d` [e](https://example.org)\n> f\n```sh\ng\n```";
    let question =
        Delivery { reply_to: photo.message_id, turn: stage.answer(&chat, "").turn, ..stage.question(&chat, text) };
    stage
        .deliver(stage.with_files(question, &[("a.png", "image/png", PNG), ("a.txt", "text/plain", b"a")]).await)
        .await;
    let question = chat.next_message().await;
    chat.replies_to(&question, "why?");
    chat.presses(&question, "Да");
    chat.until("the buttons are gone", |shown| shown[0].buttons.is_empty()).await;
    stage.accounts(true).await;
    if kind.name == "vk" {
        stage.nats.vk.default_community().lose_history();
        stage.called("messages.getHistory", 1).await;
    }
    if kind.has_socket {
        group.sends(Writing {
            text: "all".into(),
            extra: json!({"mention_roles": ["31"]}).as_object().filter(|_| kind.name == "discord").cloned().into(),
            ..Writing::default()
        });
        stage.arrival_of("all").await;
        stage.preview(&stage.user(7), "Never mind").await;
        stage.deliver(Delivery { kind: DeliveryKind::Retract, ..stage.answer(&stage.user(7), "") }).await;
        stage.end(Signal::TERM).await;
        stage.nats.discord.forget_sessions();
        group.writes("missed");
        stage.launch().await;
        stage.arrival_of("missed").await;
    }
    stage.all_calls()
}

fn read(path: &Path) -> Option<Value> {
    Some(std::fs::read_to_string(path).ok()?.parse().unwrap())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

struct BotApi(Value);

impl BotApi {
    fn mistakes_in_fields(&self, value: &Value, fields: &Value, at: &str) -> Vec<String> {
        let absent = |field: &&Value| field["required"] == true && value[field["name"].as_str().unwrap()].is_null();
        let mut mistakes: Vec<_> =
            items(fields).iter().filter(absent).map(|it| format!("{at} lacks {}", it["name"])).collect();
        for (name, value) in entries(value) {
            match items(fields).iter().find(|field| field["name"] == **name) {
                Some(field) => mistakes.extend(self.mistakes_in_any(value, &field["types"], &format!("{at}.{name}"))),
                None => mistakes.push(format!("{at}.{name} is unknown")),
            }
        }
        mistakes
    }

    fn mistakes_in_any(&self, value: &Value, types: &Value, at: &str) -> Vec<String> {
        items(types).iter().map(|name| self.mistakes(value, name.as_str().unwrap(), at)).min_by_key(Vec::len).unwrap()
    }

    fn mistakes(&self, value: &Value, name: &str, at: &str) -> Vec<String> {
        let described = &self.0["types"][name];
        match (name, value) {
            ("Integer" | "Float", Value::Number(_)) | ("String", Value::String(_)) | ("Boolean", Value::Bool(_)) => {
                vec![]
            }
            (_, Value::Array(list)) if name.starts_with("Array of ") => {
                list.iter().flat_map(|item| self.mistakes(item, &name["Array of ".len()..], at)).collect()
            }
            _ if described["subtypes"].is_array() => self.mistakes_in_any(value, &described["subtypes"], at),
            (_, Value::Object(_)) if described.is_object() => self.mistakes_in_fields(value, &described["fields"], at),
            _ => vec![format!("{at} is no {name}")],
        }
    }
}

#[tokio::test]
async fn telegram_and_its_fake_keep_to_the_bot_api() {
    let Some(path) = outside_data("data/specs/telegram/api.json") else { return };
    let api = BotApi(read(&path).unwrap());
    assert_eq!(api.mistakes(&json!({"id": "1", "age": 3}), "User", "").len(), 4, "the check is blind");
    let mut mistakes = BTreeSet::new();
    let mut methods = BTreeSet::new();
    for Call { method, mut params, answer, .. } in converse(IN_TELEGRAM).await {
        let described = &api.0["methods"][&method];
        match method.as_str() {
            "download" => continue,
            "sendPhoto" | "sendDocument" => params[method["send".len()..].to_lowercase()] = "the multipart file".into(),
            _ => assert!(described.is_object(), "there is no method {method}"),
        }
        mistakes.extend(api.mistakes_in_fields(&params, &described["fields"], &method));
        mistakes.extend(
            answer.iter().flat_map(|answer| api.mistakes_in_any(&answer["result"], &described["returns"], &method)),
        );
        methods.insert(method);
    }
    assert!(mistakes.is_empty() && methods.len() == 13, "{mistakes:#?} in {methods:?}");
}

/// What VK's schema leaves out or has wrong, going by its documentation and its community's SDKs.
const VK_GAPS: &[&str] =
    &["format_data is unknown", "events.message_event is unknown", "message_event.payload is no \"string\""];

struct VkSchema<'a>(&'a Path);

impl VkSchema<'_> {
    /// A schema with its references followed and its `allOf` merged. Null where a section was not published.
    fn resolve(&self, schema: &Value) -> Value {
        if let Some((file, pointer)) = schema["$ref"].as_str().and_then(|reference| reference.split_once('#')) {
            let target =
                read(&self.0.join(file.trim_start_matches("../"))).and_then(|file| file.pointer(pointer).cloned());
            return self.resolve(&target.unwrap_or_default());
        }
        let mut whole = schema.clone();
        items(&schema["allOf"]).iter().for_each(|part| llmagent_tests::merge(&mut whole, self.resolve(part)));
        whole
    }

    fn mistakes(&self, value: &Value, schema: &Value, at: &str) -> Vec<String> {
        let schema = self.resolve(schema);
        let properties = &schema["properties"];
        match (schema["type"].as_str(), value) {
            (_, Value::Object(fields)) if properties.is_object() => {
                let absent =
                    entries(properties).filter(|(name, it)| it["required"] == true && !fields.contains_key(*name));
                let check = |(name, value): (&String, &Value)| match properties.get(name) {
                    Some(schema) => self.mistakes(value, schema, &format!("{at}.{name}")),
                    None => vec![format!("{at}.{name} is unknown")],
                };
                absent.map(|(name, _)| format!("{at} lacks {name}")).chain(fields.iter().flat_map(check)).collect()
            }
            (Some("array"), Value::Array(list)) => {
                list.iter().flat_map(|it| self.mistakes(it, &schema["items"], at)).collect()
            }
            (None, _)
            | (Some("integer" | "number"), Value::Number(_))
            | (Some("string"), Value::String(_))
            | (Some("boolean"), Value::Bool(_)) => vec![],
            _ => vec![format!("{at} is no {}", schema["type"])],
        }
    }

    fn mistakes_in_call(&self, Call { method, params, answer, .. }: &Call) -> Vec<String> {
        let Some(section) = read(&self.0.join(method.split('.').next().unwrap()).join("methods.json")) else {
            return vec![];
        };
        let described = items(&section["methods"]).iter().find(|it| it["name"] == **method).expect(method);
        assert!(items(&described["access_token_type"]).contains(&"group".into()), "a community may not call {method}");
        let parameters = items(&described["parameters"]);
        let known =
            |name: &str| ["access_token", "v"].contains(&name) || parameters.iter().any(|it| it["name"] == name);
        let unknown =
            entries(params).filter(|(name, _)| !known(name)).map(|(name, _)| format!("{method}.{name} is unknown"));
        let absent =
            parameters.iter().filter(|it| it["required"] == true && params[it["name"].as_str().unwrap()].is_null());
        let answers =
            entries(&described["responses"]).map(|(_, schema)| self.mistakes(answer.as_ref().unwrap(), schema, method));
        let absent = absent.map(|parameter| format!("{method} lacks {}", parameter["name"]));
        unknown.chain(absent).chain(answers.min_by_key(Vec::len).unwrap()).collect()
    }

    fn mistakes_in_event(&self, event: &Value) -> Vec<String> {
        let kind = event["type"].as_str().unwrap();
        let name = if kind == "message_edit" { "message" } else { kind };
        let schema = json!({"$ref": format!("../callback/objects.json#/definitions/callback_{name}")});
        assert!(self.resolve(&schema)["properties"].is_object(), "there is no event {kind}");
        self.mistakes(&event["object"], &schema, kind)
    }
}

#[tokio::test]
async fn vk_and_its_fake_keep_to_the_api_schema() {
    let Some(folder) = outside_data("data/specs/vk") else { return };
    let schema = VkSchema(&folder);
    let calls = converse(IN_VK).await;
    let events = calls.iter().flat_map(|call| &call.answer).flat_map(|answer| items(&answer["updates"]));
    let mut mistakes: BTreeSet<_> = events.flat_map(|event| schema.mistakes_in_event(event)).collect();
    mistakes.extend(calls.iter().filter(|call| call.answer.is_some()).flat_map(|call| schema.mistakes_in_call(call)));
    for gap in VK_GAPS {
        assert!(mistakes.iter().any(|mistake| mistake.ends_with(gap)), "the check no longer finds: {gap}");
    }
    // The fake lists only the event types that matter here, out of some fifty.
    mistakes.retain(|mistake| !mistake.contains("events lacks") && !VK_GAPS.iter().any(|gap| mistake.ends_with(gap)));
    assert!(mistakes.is_empty(), "{mistakes:#?}");
    let methods: BTreeSet<_> = calls.iter().map(|call| &call.method).filter(|method| method.contains('.')).collect();
    assert_eq!(methods.len(), 17, "{methods:?}");
}

/// By a JSON schema whose references lead into `document`.
fn mistakes_by(document: &Value, schema: &Value, value: &Value, at: &str) -> Vec<String> {
    let shared = json!({"allOf": [schema], "components": {"schemas": document["components"].get("schemas").unwrap_or(&json!({}))},
        "definitions": document.get("definitions").unwrap_or(&json!({}))});
    let validator = jsonschema::options().with_draft(jsonschema::Draft::Draft201909).build(&shared).unwrap();
    validator
        .iter_errors(value)
        .map(|error| domain::text::clip(&format!("{at}{}: {error}", error.instance_path()), 400))
        .collect()
}

#[tokio::test]
async fn discord_and_its_fake_keep_to_the_openapi_description() {
    let Some(path) = outside_data("data/specs/discord/openapi.json") else { return };
    let api = read(&path).unwrap();
    let check =
        |body: &Value, value, at: &str| mistakes_by(&api, &body["content"]["application/json"]["schema"], value, at);
    let (mut mistakes, mut used) = (BTreeSet::new(), BTreeSet::new());
    let calls = converse(IN_DISCORD).await;
    for (verb, path, name) in discord::OPERATIONS {
        let operation = &api["paths"][path][verb.to_lowercase()];
        assert_eq!(operation["operationId"], *name);
        for call in
            calls.iter().filter(|call| call.method == *name || call.method == "upload" && *name == "create_message")
        {
            mistakes.extend(operation.get("requestBody").iter().flat_map(|body| check(body, &call.params, name)));
            match &call.answer {
                Some(Value::Null) => assert!(operation["responses"]["204"].is_object(), "{name}"),
                Some(answer) if answer["code"].is_null() => {
                    mistakes.extend(check(&operation["responses"]["200"], answer, name))
                }
                _ => {}
            }
            used.insert(name);
        }
    }
    let message = &api["paths"]["/channels/{channel_id}/messages"]["post"]["responses"]["200"];
    let events = calls.iter().flat_map(|call| &call.answer).filter(|event| event["t"] == "MESSAGE_CREATE");
    mistakes.extend(events.flat_map(|event| check(message, &event["d"], "MESSAGE_CREATE")));
    // The description lacks the type of a forward's reference, which Discord's documentation has.
    mistakes.retain(|mistake| !mistake.contains("message_reference/type: 1 is not valid"));
    assert!(!check(message, &json!({"id": 1}), "").is_empty(), "the check is blind");
    assert!(mistakes.is_empty() && used.len() == 14, "{mistakes:#?} in {used:?}");
}

/// Newer than Slack's published description. `slack_sdk` calls them too.
const SLACK_GAPS: &[&str] = &["apps.connections.open", "files.getUploadURLExternal", "files.completeUploadExternal"];

#[tokio::test]
async fn slack_and_its_fake_keep_to_the_openapi_description() {
    let Some(path) = outside_data("data/specs/slack/slack_web_openapi_v2_without_examples.json") else { return };
    let mut api = read(&path).unwrap();
    // What it says of a message's parts is years behind its own examples, and these unions are not valid schemas.
    for name in ["objs_user", "objs_conversation", "objs_file"] {
        api["definitions"][name] = json!({});
    }
    api["definitions"]["objs_message"]["properties"]["attachments"] = json!({});
    let (mut mistakes, mut used) = (BTreeSet::new(), BTreeSet::new());
    for Call { method, params, answer, .. } in converse(IN_SLACK).await {
        if !method.contains('.') || SLACK_GAPS.contains(&method.as_str()) {
            continue;
        }
        let (_, operation) = entries(&api["paths"][format!("/{method}")]).next().expect(&method);
        let is_known = |name: &String| items(&operation["parameters"]).iter().any(|it| it["name"] == *name);
        mistakes.extend(
            entries(&params).filter(|(name, _)| !is_known(name)).map(|(name, _)| format!("{method}.{name} is unknown")),
        );
        mistakes.extend(mistakes_by(&api, &operation["responses"]["200"]["schema"], &answer.unwrap(), &method));
        used.insert(method);
    }
    // By its documentation a message may be edited, a history may be empty, and blocks are a list.
    let gaps = ["('edited' was unexpected)", "[] has less than 1 item", "chat.update/message/blocks:"];
    mistakes.retain(|mistake| !gaps.iter().any(|gap| mistake.contains(gap)));
    assert!(mistakes.is_empty() && used.len() == 9, "{mistakes:#?} in {used:?}");
}
