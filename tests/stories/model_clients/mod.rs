//! The model clients against the strict fake, and against streams as other servers write them.

mod apis;

use std::{collections::HashMap, time::Duration};

use domain::{
    Secret,
    chat::{Call, Completion, Fault, Image, Message, ModelError, Prompt, Reply},
    settings::{Api, Model, Provider},
    tool::ToolSpec,
};
use llmagent_tests::{
    model::{Answer, FakeModel},
    outside_data,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

const APIS: [Api; 2] = [Api::OpenaiCompletions, Api::AnthropicMessages];

struct Talk {
    fake: FakeModel,
    client: llm::Client,
    provider: Provider,
    model: Model,
    prompt: Prompt,
    previews: Mutex<Vec<String>>,
}

impl Talk {
    async fn over(api: Api) -> Self {
        let fake = FakeModel::start().await;
        let api_key = Some(Secret::new("sk-private"));
        let mut provider = Provider { name: "fake".into(), api, base_url: fake.url(), api_key, ..Provider::default() };
        if api == Api::Gigachat {
            let [base_url, auth_url] = fake.gigachat_urls();
            (provider.base_url, provider.auth_url) = (base_url, Some(auth_url));
        }
        let model = Model { sees_images: true, ..Model::usual(&provider, "one") };
        let parameters = json!({"properties": {"tags": {"type": "array"}}});
        let tools = vec![ToolSpec { name: "read".into(), parameters, ..ToolSpec::default() }.into()];
        let prompt =
            Prompt { system: "Be brief.".into(), tools, messages: vec![Message::user("hi")], ..Prompt::default() };
        Self { fake, client: llm::Client::default(), provider, model, prompt, previews: Mutex::default() }
    }

    async fn ask(&self) -> Result<Completion, ModelError> {
        let images = HashMap::from([("shot".to_owned(), b"\x89PNG".to_vec())]);
        let request =
            llm::Request { provider: &self.provider, model: &self.model, prompt: &self.prompt, images: &images };
        self.client.complete(request, &|so_far| self.previews.lock().push(so_far.text.into())).await
    }

    async fn hear(&self, events: &[Value]) -> Result<Completion, ModelError> {
        let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        self.fake.will(Answer::verbatim(200, stream + "data: [DONE]\n\n"));
        self.ask().await
    }

    fn record(&mut self, reply: Reply, images: &[Image]) {
        let result = |call: &Call| Message::Tool {
            call_id: call.id.clone(),
            text: "done".into(),
            images: images.into(),
            failed: false,
        };
        let results: Vec<_> = reply.calls.iter().map(result).collect();
        self.prompt.messages.push(Message::Assistant(reply));
        self.prompt.messages.extend(results);
    }
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

#[tokio::test]
async fn any_text_and_calls_come_through_however_the_stream_is_cut() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut scribble = || -> String {
        let letters =
            (0..random.usize(..40)).map(|_| random.choice(['ж', '🙂', '"', '\\', '\n', ' ', 'a', '<', '{']).unwrap());
        letters.collect()
    };
    for api in APIS {
        let mut talk = Talk::over(api).await;
        for round in 0..40 {
            let text = scribble();
            let arguments = (0..round % 4).map(|_| json!({"path": scribble()})).collect::<Vec<_>>();
            let answer = Answer::say(&text).with_reasoning(&scribble()).with_cached_usage(100, 7, 60);
            talk.fake.will(arguments.iter().fold(answer, |answer, each| answer.and_call("read", each.clone())));
            let completion = talk.ask().await.unwrap();
            assert_eq!(completion.reply.text, text.trim());
            let heard = completion.reply.calls.iter().map(|call| serde_json::from_str(&call.arguments).unwrap());
            assert_eq!(heard.collect::<Vec<Value>>(), arguments);
            assert_eq!(completion.usage.map(|usage| (usage.input, usage.output, usage.cache_read)), Some((100, 7, 60)));
            assert_eq!(completion.request, talk.fake.last_request().raw);
            let preview = talk.previews.lock().drain(..).next_back().unwrap_or_default();
            // What may yet turn out to be a call or a tag is held back.
            assert!(preview == text.trim() || (text.trim().starts_with(&preview) && text.contains(['{', '<'])));
            talk.record(completion.reply, &[]);
            talk.prompt.messages.push(Message::user("more"));
        }
    }
}

#[tokio::test]
async fn a_request_begins_with_the_bytes_of_the_one_before() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    talk.fake.will_call("read", json!({}));
    let first = talk.ask().await.unwrap();
    talk.record(first.reply, &[]);
    assert!(talk.ask().await.unwrap().request.starts_with(first.request.strip_suffix("]}").unwrap()));
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_made_it() {
    for api in APIS.into_iter().chain([Api::OpenaiResponses, Api::Ollama]) {
        let mut talk = Talk::over(api).await;
        talk.fake.will(Answer::call("read", json!({})).with_reasoning("тайный план"));
        let stored = serde_json::to_string(&talk.ask().await.unwrap().reply).unwrap();
        talk.record(serde_json::from_str(&stored).unwrap(), &[]);
        assert!(talk.ask().await.unwrap().request.contains("тайный план"));
        talk.model.id = "another".into();
        assert!(!talk.ask().await.unwrap().request.contains("тайный план"));
        assert!(!talk.previews.lock().concat().contains("план"));
    }
}

#[tokio::test]
async fn another_models_broken_calls_and_a_tools_pictures_are_acceptable_to_both_apis() {
    for api in APIS {
        let mut talk = Talk::over(api).await;
        let odd = ToolSpec { name: "odd".into(), parameters: json!({"type": "string"}), ..ToolSpec::default() };
        talk.prompt.tools.push(odd.into());
        let call =
            Call { id: "functions.read:0".into(), name: "fs.read".into(), arguments: "{\"a".into(), opaque: None };
        let shot = [Image { id: "shot".into(), mime: "image/png".into() }];
        talk.record(Reply { calls: vec![call.clone(), call], ..Reply::default() }, &shot);
        talk.ask().await.unwrap();
        let request = talk.fake.last_request();
        assert_eq!((request.images(), request.tool_names()), (vec!["image/png"; 2], vec!["read"]));
        assert_eq!(request.raw.matches("cache_control").count(), if request.anthropic { 4 } else { 0 });
        talk.model.sees_images = false;
        talk.ask().await.unwrap();
        assert!(talk.fake.last_request().last_tool_result().contains("cannot be shown"));
    }
}

#[tokio::test]
async fn a_refusal_of_the_spelling_is_met_once_and_remembered() {
    for (refusal, mark, wanted) in [
        ("'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "max_completion_tokens", true),
        ("Extra inputs are not permitted: stream_options", "stream_options", false),
        ("The reasoning_content in the thinking mode must be passed back", "\"reasoning_content\":\"\"", true),
        ("property 'reasoning_content' is unsupported", "reasoning_content", false),
        ("gemma3 does not support tools", "tool_call", false),
        ("Function call is missing a thought_signature", "thought_signature", true),
    ] {
        let mut talk = Talk::over(Api::OpenaiCompletions).await;
        talk.prompt.max_tokens = Some(100);
        talk.fake.will(Answer::call("read", json!({})).with_reasoning("plan")).will_say("ok").will_fail(400, refusal);
        for _ in 0..2 {
            let reply = talk.ask().await.unwrap().reply;
            talk.record(reply, &[]);
        }
        talk.prompt.messages.push(Message::user("more"));
        talk.ask().await.unwrap();
        talk.ask().await.unwrap();
        let marked: Vec<_> = talk.fake.requests()[2..].iter().map(|request| request.raw.contains(mark)).collect();
        assert_eq!(marked, [!wanted, wanted, wanted], "{refusal}");
    }
}

#[tokio::test]
async fn an_openai_model_is_told_not_to_reason_only_when_it_gets_tools() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    talk.model.id = "gpt-6-luna".into();
    talk.ask().await.unwrap();
    talk.ask().await.unwrap();
    talk.prompt.tools.clear();
    talk.ask().await.unwrap();
    let efforts: Value = talk.fake.requests().iter().map(|request| request.body["reasoning_effort"].clone()).collect();
    assert_eq!(efforts, json!([null, "none", "none", null]));
}

#[tokio::test]
async fn thinking_that_anthropic_does_not_take_back_is_left_out() {
    for refusal in [
        "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
    ] {
        let mut talk = Talk::over(Api::AnthropicMessages).await;
        talk.fake.will(Answer::call("read", json!({})).with_reasoning("the plan"));
        talk.fake
            .set_brain(move |it| if it.contains("the plan") { Answer::fail(400, refusal) } else { Answer::say("ok") });
        let reply = talk.ask().await.unwrap().reply;
        talk.record(reply, &[]);
        assert!(!talk.ask().await.unwrap().request.contains("the plan"), "{refusal}");
    }
}

#[tokio::test]
async fn a_call_in_a_reply_that_a_filter_stopped_is_not_made() {
    let talk = Talk::over(Api::AnthropicMessages).await;
    let block = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let events = [
        block(0, json!({"type": "text", "text": "Let me"})),
        block(1, json!({"type": "tool_use", "id": "1", "name": "read", "input": {}})),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
    ];
    let reply = talk.hear(&events).await.unwrap().reply;
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("Let me", 0));
}

#[tokio::test]
async fn a_server_that_refuses_every_spelling_is_not_asked_for_ever() {
    let talk = Talk::over(Api::OpenaiCompletions).await;
    talk.fake.set_brain(|_| Answer::fail(400, "max_completion_tokens is too large"));
    assert_eq!(talk.ask().await.unwrap_err().fault, Fault::Rejected);
    assert_eq!(talk.fake.requests().len(), 2);
}

#[tokio::test]
async fn signatures_and_reasoning_details_return_unchanged() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    let extra = json!({"google": {"thought_signature": "opaque=="}});
    let detail = |text: &str, signature: Value| {
        delta(
            json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text, "signature": signature}]}),
        )
    };
    // With no index and no id, whole, and followed by a plain `stop`.
    let calls = json!([{"function": {"name": "read", "arguments": {"path": "a"}}, "extra_content": extra},
        {"function": {"name": "read", "arguments": "{}"}}]);
    let ending = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let events =
        [detail("one ", Value::Null), detail("two", "late".into()), delta(json!({"tool_calls": calls})), ending];
    let reply = talk.hear(&events).await.unwrap().reply;
    assert_eq!(reply.calls.iter().map(|call| &call.arguments).collect::<Vec<_>>(), [r#"{"path":"a"}"#, "{}"]);
    talk.record(reply, &[]);
    talk.ask().await.unwrap();
    let replayed = &talk.fake.last_request().body["messages"][2];
    assert_eq!(replayed["tool_calls"][0]["extra_content"], extra);
    assert_eq!(
        replayed["reasoning_details"],
        json!([{"type": "reasoning.text", "text": "one two", "signature": "late"}])
    );
}

#[tokio::test]
async fn a_server_that_ignores_streaming_is_understood() {
    let talk = Talk::over(Api::OpenaiCompletions).await;
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 8, "cost": 0.5});
    let whole = json!({"choices": [{"message": {"content": "<think>hm</think>Да"}, "finish_reason": "length"}], "usage": usage});
    talk.fake.will(Answer::verbatim(200, format!("\n\n{whole:#}")));
    let completion = talk.ask().await.unwrap();
    assert_eq!((completion.reply.text.as_str(), completion.cut_short), ("Да", true));
    assert_eq!(completion.usage.map(|usage| (usage.cache_read, usage.charged)), Some((8, Some(0.5))));
}

#[tokio::test]
async fn each_failure_is_one_attempt_named_by_what_to_do_next() {
    for api in APIS {
        let talk = Talk::over(api).await;
        for (answer, fault) in [
            (Answer::fail(503, "busy"), Fault::Unavailable),
            (Answer::fail(500, "image input is not supported"), Fault::Rejected),
            (Answer::say("half of it").breaking_off(), Fault::Unavailable),
            (Answer::verbatim(200, ""), Fault::Unavailable),
            (Answer::verbatim(200, r#"{"error": {"code": 402, "message": "no credit"}}"#), Fault::Billing),
            (Answer::verbatim(200, "x".repeat(17 << 20)), Fault::Rejected),
        ] {
            talk.fake.will(answer);
            assert_eq!(talk.ask().await.unwrap_err().fault, fault);
        }
        talk.fake.will(Answer::fail(429, "slow down").retry_after(7));
        let error = talk.ask().await.unwrap_err();
        assert_eq!((error.fault, error.retry_after), (Fault::RateLimited, Some(Duration::from_secs(7))));
        talk.fake.set_context_window(10);
        assert_eq!(talk.ask().await.unwrap_err().fault, Fault::Overflow);
        talk.fake.require_key("another");
        let error = talk.ask().await.unwrap_err();
        assert_eq!((error.fault, error.detail.as_str()), (Fault::Auth, "Incorrect API key provided: [secret]"));
        assert_eq!(talk.fake.requests().len(), 9);
    }
}

#[tokio::test]
async fn keep_alive_comments_do_not_hold_off_the_timeout() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    talk.provider.timeout = Some(Duration::from_secs(1));
    let _held = talk.fake.will_pause("Let me ", "see");
    assert_eq!(talk.ask().await.unwrap_err().fault, Fault::TimedOut);
}

#[tokio::test]
async fn dropping_the_call_hangs_up() {
    let talk = Talk::over(Api::AnthropicMessages).await;
    for held in [talk.fake.will_hold(Answer::say("late")), talk.fake.will_pause("Let me ", "see")] {
        tokio::select! {
            _ = talk.ask() => panic!("the answer was held"),
            () = held.reached() => {}
        }
        held.abandoned().await;
    }
}

#[tokio::test]
async fn a_provider_without_its_key_is_not_contacted() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    talk.provider.missing_key = Some("FAKE_KEY".into());
    let error = talk.ask().await.unwrap_err();
    assert!(error.fault == Fault::Auth && error.detail.contains("FAKE_KEY") && talk.fake.requests().is_empty());
}

#[tokio::test]
async fn a_providers_proxy_and_headers_are_used() {
    let mut talk = Talk::over(Api::OpenaiCompletions).await;
    let elsewhere = FakeModel::start().await;
    talk.provider.proxy = Some(Secret::new(talk.fake.url().replace("//", "//user:word@").replace("/v1", "")));
    talk.provider.base_url = elsewhere.url();
    talk.provider.headers.insert("X-Title".into(), Secret::new("llmagent"));
    talk.ask().await.unwrap();
    let headers = talk.fake.last_request().headers;
    assert!(headers.contains_key("proxy-authorization") && headers["x-title"] == "llmagent");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn embeddings_come_back_in_the_order_of_their_texts() {
    let talk = Talk::over(Api::OpenaiCompletions).await;
    talk.fake.set_embedder(|text| Some(vec![text.len() as f32]));
    let vectors = talk.client.embed(&talk.provider, "embed", &["a".into(), "bb".into()]).await.unwrap();
    assert_eq!(vectors, [[1.0], [2.0]]);
}

#[tokio::test]
async fn streams_captured_from_llama_cpp_and_ollama_are_understood() {
    let Some(captures) = outside_data("counterparts/streams") else { return };
    for (name, api) in [("openai", APIS[0]), ("ollama", APIS[0]), ("anthropic", APIS[1])] {
        let talk = Talk::over(api).await;
        let stream = std::fs::read_to_string(captures.join(format!("{name}-tool-call.sse"))).unwrap();
        for saved in [stream.clone(), format!("\u{feff}{}", stream.replace('\n', "\r\n")), stream.replace("\n\n", "\n")]
        {
            talk.fake.will(Answer::verbatim(200, saved));
            let calls = talk.ask().await.unwrap().reply.calls;
            assert_eq!((calls.len(), calls[0].name.as_str()), (1, "get_weather"));
            assert_eq!(serde_json::from_str::<Value>(&calls[0].arguments).unwrap(), json!({"city": "Paris"}));
        }
    }
}
