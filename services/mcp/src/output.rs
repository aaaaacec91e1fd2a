//! A server's result as the model reads it.

use base64::{Engine, prelude::BASE64_STANDARD};
use bus::Bus;
use domain::{
    text::{clip, outside},
    tool::ToolOutput,
};
use serde_json::Value;

/// Only so that the result fits the bus. The core applies the limit that all tools share.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// As many as the core keeps.
const MAX_FILES: usize = 10;

#[derive(Default)]
struct Content {
    texts: Vec<String>,
    files: Vec<Vec<u8>>,
    files_left_out: usize,
}

pub(crate) async fn convert(bus: &Bus, server: &str, tool: &str, result: &Value) -> ToolOutput {
    let Content { texts, files, files_left_out } = content(result);
    let text = if texts.is_empty() {
        format!("Done; {} file(s) and no text.", files.len())
    } else {
        marked(server, &texts.join("\n"))
    };
    let mut output = ToolOutput { text, failed: result["isError"] == true, ..ToolOutput::default() };
    for (number, bytes) in (1..).zip(files) {
        // A picture with a wrong label would make the provider refuse every later request.
        let kind = infer::get(&bytes).map(|kind| (kind.mime_type(), kind.extension()));
        let (mime, extension) = kind.unwrap_or(("application/octet-stream", "bin"));
        match bus.put_file(&format!("{tool}-{number}.{extension}"), mime, &bytes).await {
            Ok(file) => output.files.push(file),
            Err(error) => output.text.push_str(&format!("\n[File {number} of the result is lost: {error}]")),
        }
    }
    if files_left_out > 0 {
        output.text +=
            &format!("\n[{files_left_out} more files are left out: a result may have {MAX_FILES}. Ask for fewer.]");
    }
    output
}

pub(crate) fn marked(server: &str, text: &str) -> String {
    outside(&format!("MCP server {server}"), &clip(text, MAX_TEXT_BYTES))
}

fn content(result: &Value) -> Content {
    let mut content = Content::default();
    for block in result["content"].as_array().into_iter().flatten() {
        let body = block.get("resource").unwrap_or(block);
        if let Some(uri) = body["uri"].as_str() {
            let about = [&body["name"], &body["description"]].into_iter().filter_map(Value::as_str);
            content.texts.push(format!("[Resource {}]", [uri].into_iter().chain(about).collect::<Vec<_>>().join(", ")));
        }
        content.texts.extend(body["text"].as_str().map(String::from));
        match body["data"].as_str().or(body["blob"].as_str()).map(|data| BASE64_STANDARD.decode(data.trim())) {
            Some(Ok(bytes)) if content.files.len() < MAX_FILES => content.files.push(bytes),
            Some(Ok(_)) => content.files_left_out += 1,
            Some(Err(_)) => content.texts.push("[A file is left out: it is not valid base64]".into()),
            None => {}
        }
    }
    let structured = &result["structuredContent"];
    if !structured.is_null() && !is_copy(structured, &content.texts) {
        content.texts.push(structured.to_string());
    }
    content
}

/// Servers repeat structured content as text, and the Python SDK wraps a plain value in `result`.
fn is_copy(structured: &Value, texts: &[String]) -> bool {
    let spells = |text: &String, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let among = |value: &Value| texts.iter().any(|text| spells(text, value));
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let listed = wrapped.and_then(Value::as_array).filter(|items| !items.is_empty() && items.len() == texts.len());
    among(structured)
        || wrapped.is_some_and(among)
        || listed.is_some_and(|items| texts.iter().zip(items).all(|(text, item)| spells(text, item)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_shown_unless_the_text_repeats_it() {
        let texts = |text: &str, structured| {
            content(&json!({"content": [{"text": text}], "structuredContent": structured})).texts
        };
        assert_eq!(texts("5", json!({"result": 5})), ["5"]);
        assert_eq!(texts("{ \"a\": 1 }", json!({"a": 1})).len(), 1);
        assert_eq!(texts("Found one.", json!({"a": 1})), ["Found one.", "{\"a\":1}"]);
    }

    #[test]
    fn resources_come_through_and_nothing_is_dropped_silently() {
        let content = content(&json!({"content": [
            {"type": "resource", "resource": {"uri": "file:///a", "text": "привет"}},
            {"type": "resource", "resource": {"uri": "file:///b", "blob": "aGk="}},
            {"type": "image", "data": "%%%"},
        ]}));
        assert_eq!(content.files, [b"hi"]);
        assert_eq!(content.texts[..3], ["[Resource file:///a]", "привет", "[Resource file:///b]"]);
        assert!(content.texts[3].contains("base64"));
    }
}
