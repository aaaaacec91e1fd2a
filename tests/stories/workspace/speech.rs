use axum::{Json, Router, extract::Multipart, http::StatusCode, routing::post};
use llmagent_tests::{VK_OWNER, messenger::Writing};

use super::*;

/// Like OpenAI, it goes by the ending of the file's name, and wants a model.
async fn transcribe(mut form: Multipart) -> Result<Json<Value>, StatusCode> {
    let mut fields = std::collections::HashMap::new();
    while let Some(field) = form.next_field().await.unwrap() {
        let (name, file) = (field.name().unwrap().to_owned(), field.file_name().map(String::from));
        fields.insert(name, file.unwrap_or(field.text().await.unwrap()));
    }
    match (fields["file"].ends_with(".ogg"), fields["model"].as_str(), fields["language"].as_str()) {
        (true, "whisper", "ru") => Ok(Json(json!({"text": " Купи\n молоко.\n", "usage": {"seconds": 30}}))),
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

#[tokio::test]
async fn a_voice_note_is_a_request_in_both_messengers_and_in_the_terminal() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/audio/transcriptions", post(transcribe))).into_future(),
    );
    let stack = Stack::start(json!({
        "channels": {"telegram": {}, "vk": {}},
        "models": {"providers": {"ears": {"baseUrl": url, "models": [{"id": "whisper", "extraBody": {"language": "ru"}}]}}},
        "agents": {"defaults": {"audioModel": "ears/whisper"}},
    }))
    .await;
    repeat_results(&stack);
    for chat in [stack.telegram.user(OWNER), stack.vk.user(VK_OWNER)] {
        chat.sends(Writing { voice: true, ..Writing::default() });
        assert!(chat.next_reply().await.ends_with("\nКупи молоко."));
    }
    std::fs::write(stack.user_folder().join("note.oga"), b"OggS\0\x02").unwrap();
    assert!(stack.cli(&["ask", "--file", "note.oga"]).await.ok().trim_end().ends_with("\nКупи молоко."));
    has(&stack.cli(&["why"]).await.ok(), "500 in");
}
