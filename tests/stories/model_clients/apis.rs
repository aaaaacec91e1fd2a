//! What holds for every API, and what is particular to one.

use domain::model::Effort;
use llmagent_tests::{Output, process, repository};

use super::*;

const ALL: [Api; 5] =
    [Api::OpenaiCompletions, Api::OpenaiResponses, Api::AnthropicMessages, Api::Ollama, Api::Gigachat];

#[tokio::test]
async fn each_vendors_own_client_understands_the_fake_and_is_accepted_by_it() {
    for api in ALL {
        let Talk { fake, provider, .. } = Talk::over(api).await;
        fake.will(Answer::say("Looking.").and_call("read", json!({"path": "заметка"})).with_reasoning("A plan."));
        fake.will(Answer::say("Там сказано: да.").with_usage(90, 5));
        let mut python = process::command(crate::mcp::installed("python"));
        python.arg(repository().join("tests/sdks/talk.py")).arg(json!(api).as_str().unwrap());
        let heard = Output::of(python.arg(&provider.base_url).args(&provider.auth_url), b"").await;
        let heard: Value = serde_json::from_str(&heard.ok()).unwrap();
        assert_eq!(heard, json!([{"path": "заметка"}, "Там сказано: да.", 90]), "{api:?}");
        assert!(fake.last_request().last_tool_result().contains("RESULT"));
    }
}

#[tokio::test]
async fn one_conversation_with_calls_and_pictures_goes_on_through_every_api_in_turn() {
    let shot = [Image { id: "shot".into(), mime: "image/png".into() }];
    let mut messages = vec![Message::User { text: "Что это?".into(), images: shot.to_vec() }];
    for api in ALL.into_iter().chain(ALL.into_iter().rev()) {
        let mut talk = Talk::over(api).await;
        (talk.model.id, talk.prompt.messages) = (format!("{api:?}"), messages);
        let first =
            Answer::say("Смотрю \"туда\".").and_call("read", json!({"path": "a\\b"})).and_call("read", json!({}));
        talk.fake.will(first.with_reasoning("План.").with_usage(100, 7)).will(Answer::say("Гото").cut_short());
        let Completion { reply, usage, .. } = talk.ask().await.unwrap();
        assert_eq!(
            (reply.text.as_str(), reply.calls[0].arguments.as_str()),
            ("Смотрю \"туда\".", r#"{"path":"a\\b"}"#)
        );
        assert_eq!(usage.map(|usage| (usage.input, usage.output)), Some((100, 7)), "{api:?}");
        talk.record(reply, &shot);
        let last = talk.ask().await.unwrap();
        assert!(last.cut_short && !talk.fake.last_request().images().is_empty(), "{api:?}");
        talk.record(last.reply, &[]);
        messages = talk.prompt.messages.into_iter().chain([Message::user("Дальше")]).collect();
    }
}

#[tokio::test]
async fn a_broken_stream_and_an_overflow_have_the_same_names_everywhere() {
    for api in ALL {
        let talk = Talk::over(api).await;
        talk.fake.will(Answer::say("half of it").breaking_off()).set_context_window(1000);
        assert_eq!(talk.ask().await.unwrap_err().fault, Fault::Unavailable, "{api:?}");
        talk.fake.set_context_window(10);
        assert_eq!(talk.ask().await.unwrap_err().fault, Fault::Overflow, "{api:?}");
    }
}

#[tokio::test]
async fn the_effort_and_the_temperature_are_sent_in_each_apis_spelling() {
    for (api, effort, temperature) in [
        (Api::OpenaiCompletions, "/reasoning_effort", "/temperature"),
        (Api::OpenaiResponses, "/reasoning/effort", "/temperature"),
        (Api::AnthropicMessages, "/output_config/effort", "/temperature"),
        (Api::Ollama, "/think", "/options/temperature"),
        (Api::Gigachat, "/reasoning_effort", "/temperature"),
    ] {
        let mut talk = Talk::over(api).await;
        talk.model =
            Model { effort: Some(Effort::High), temperature: Some(0.5), thinks_adaptively: true, ..talk.model };
        talk.ask().await.unwrap();
        let sent = talk.fake.last_request().sent();
        assert_eq!(
            [sent.pointer(effort), sent.pointer(temperature)],
            [Some(&json!("high")), Some(&json!(0.5))],
            "{api:?}"
        );
    }
}

#[tokio::test]
async fn a_level_that_the_model_lacks_gives_way_to_the_nearest() {
    let mut talk = Talk::over(Api::OpenaiResponses).await;
    talk.model.effort = Some(Effort::Max);
    talk.fake.set_brain(|request| match request.sent()["reasoning"]["effort"].as_str() {
        Some("max" | "xhigh") => Answer::fail(400, "Unsupported value: 'reasoning.effort' does not support that"),
        level => Answer::say(level.unwrap()),
    });
    assert_eq!(talk.ask().await.unwrap().reply.text, "high");
}

#[tokio::test]
async fn the_responses_api_stores_nothing_and_gets_its_own_items_back_in_order() {
    let mut talk = Talk::over(Api::OpenaiResponses).await;
    talk.fake.will(Answer::say("Looking.").and_call("read", json!({})).with_reasoning("A plan."));
    let reply = talk.ask().await.unwrap().reply;
    talk.record(reply, &[]);
    talk.ask().await.unwrap();
    let sent = talk.fake.last_request().sent();
    let kinds: Value = sent["input"].as_array().unwrap()[1..]
        .iter()
        .map(|it| it.get("phase").unwrap_or(&it["type"]).clone())
        .collect();
    assert_eq!(kinds, json!(["reasoning", "commentary", "function_call", "function_call_output"]));
    assert_eq!([&sent["store"], &sent["tools"][0]["strict"]], [false; 2]);
}

#[tokio::test]
async fn a_server_that_lacks_the_guessed_api_is_asked_through_chat_completions() {
    for (api, status, words) in [
        (Api::OpenaiResponses, 404, "Not Found"),
        (Api::OpenaiResponses, 200, r#"{"error": "Unexpected endpoint or method."}"#),
        (Api::Ollama, 403, "Forbidden"),
    ] {
        let mut talk = Talk::over(api).await;
        talk.fake.set_brain(move |request| match request.api {
            Api::OpenaiCompletions => Answer::say("Here."),
            _ => Answer::verbatim(status, words),
        });
        talk.ask().await.unwrap_err();
        talk.provider.api_is_guessed = true;
        assert_eq!(talk.ask().await.unwrap().reply.text, "Here.");
        talk.prompt.messages = vec![Message::user("слово ".repeat(3000))];
        assert_eq!(talk.ask().await.err().map(|error| error.fault), (api == Api::Ollama).then_some(Fault::Overflow));
    }
}

#[tokio::test]
async fn ollama_is_told_the_window_and_to_cut_nothing() {
    let mut talk = Talk::over(Api::Ollama).await;
    talk.prompt.messages = vec![Message::user("слово ".repeat(3000))];
    talk.ask().await.unwrap();
    let sent = talk.fake.last_request().sent();
    assert_eq!(json!([sent["options"]["num_ctx"], sent["truncate"], sent["shift"]]), json!([16_384, false, false]));
}

#[tokio::test]
async fn gigachat_logs_in_once_and_again_when_its_token_is_refused() {
    let mut talk = Talk::over(Api::Gigachat).await;
    talk.fake.require_key("sk-private");
    futures::future::try_join_all([talk.ask(), talk.ask(), talk.ask()]).await.unwrap();
    assert_eq!(talk.fake.expire_logins(), 1);
    talk.ask().await.unwrap();
    assert_eq!(talk.fake.expire_logins(), 2);
    talk.provider.api_key = Some(Secret::new("another"));
    assert_eq!(talk.ask().await.unwrap_err().fault, Fault::Auth);
}

#[tokio::test]
async fn claude_is_alive_while_it_thinks_in_silence_and_a_stream_of_empty_chunks_is_not() {
    let thinks =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}});
    let said = json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "Yes."}});
    for (api, first, filler, heard) in [
        (Api::AnthropicMessages, thinks, json!({"type": "ping"}), Ok("Yes.".to_owned())),
        (Api::OpenaiCompletions, delta(json!({})), delta(json!({"content": ""})), Err(Fault::TimedOut)),
    ] {
        let events = [vec![first], vec![filler; 25], vec![said.clone(), json!({"type": "message_stop"})]].concat();
        let slowly = async move || {
            let paced = futures::StreamExt::then(futures::stream::iter(events), async |event| {
                tokio::time::sleep(Duration::from_millis(100)).await;
                Ok::<_, std::io::Error>(format!("data: {event}\n\n"))
            });
            axum::body::Body::from_stream(paced)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut talk = Talk::over(api).await;
        talk.provider.base_url = format!("http://{}", listener.local_addr().unwrap());
        talk.provider.timeout = Some(Duration::from_millis(1500));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(slowly)).into_future());
        assert_eq!(talk.ask().await.map(|done| done.reply.text).map_err(|error| error.fault), heard);
    }
}
