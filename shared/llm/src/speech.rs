//! Speech as text, by OpenAI's `/audio/transcriptions`, which the servers of Whisper also have.

use domain::chat::{Completion, Fault, Recording, Reply, Usage};
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::{
    Request,
    connections::Connections,
    failure::{self, ErrorResponse},
    http,
    protocol::{LONG_PATIENCE, key_of, under_version},
};

pub(crate) async fn transcribe(
    via: &Connections,
    Request { provider, model, .. }: Request<'_>,
    recording: &Recording,
) -> Result<Completion, ErrorResponse> {
    let mut form = Form::new().text("model", model.id.clone());
    for (name, value) in model.extra_body.iter().filter(|(_, value)| !value.is_null()) {
        form = form.text(name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
    }
    let file = Part::bytes(recording.bytes.to_vec()).file_name(recording.name.clone()).mime_str(&recording.mime)?;
    let url = http::endpoint(provider, |base| under_version(base, "audio/transcriptions"))?;
    let headers = key_of(provider).map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect();
    let request = via.post(provider, url, &headers)?.multipart(form.part("file", file));
    let answer = http::send(request, provider.timeout.unwrap_or(LONG_PATIENCE)).await?.only().await?;
    failure::check(&answer)?;
    let text = answer["text"].as_str();
    let text = text.ok_or_else(|| ErrorResponse::new(Fault::Rejected, "the server's answer has no `text`"))?;
    Ok(Completion {
        reply: Reply { text: text.split_whitespace().collect::<Vec<_>>().join(" "), ..Reply::default() },
        usage: usage(&answer["usage"]),
        cut_short: false,
        request: json!({"model": model.id, "file": format!("{} bytes of {}", recording.bytes.len(), recording.mime)})
            .to_string(),
    })
}

/// Some models are paid for by the token, and others by the second.
fn usage(reported: &Value) -> Option<Usage> {
    let by_time = || Some((reported["seconds"].as_f64()? * Recording::TOKENS_A_MINUTE as f64 / 60.0).ceil() as u64);
    let input = reported["input_tokens"].as_u64().or_else(by_time)?;
    Some(Usage { input, output: reported["output_tokens"].as_u64().unwrap_or(0), ..Usage::default() })
}
