//! Streams as a bad connection or a bad server delivers them.

use std::{collections::HashSet, io, time::Duration};

use domain::{
    chat::{Fault, Reply},
    settings::Api,
};
use futures::StreamExt;
use tokio_util::io::StreamReader;

use crate::{Client, events::Events, streamed::read_reply};

const OPENAI: &str = r#": keep-alive

data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"ду","index":0}]}}]}

data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"маю","index":0,"signature":"s"}]}}]}

data: {"choices":[{"delta":{"content":"<think>план</think>Да, "}}]}

data: {"choices":[{"delta":{"content":"😀<|im_end|>","tool_calls":[{"index":0,"id":"a","function":{"name":"read"}}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"path\":\"ж\"}"},"extra_content":{}}]}}]}

data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}

data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2}}

data: [DONE]

"#;
const ANTHROPIC: &str = r#"event: message_start
data: {"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":4}}}

data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"думаю"}}

data: {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Да, 😀"}}

data: {"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"read","input":{}}}

data: {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"path\":\"ж\"}"}}

data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}

data: {"type":"message_stop"}

"#;

const RESPONSES: &str = r#"data: {"type":"response.created","response":{"error":null}}

data: {"type":"response.output_item.done","item":{"type":"reasoning","id":"r","summary":[],"encrypted_content":"e"}}

data: {"type":"response.output_text.delta","delta":"Да, 😀"}

data: {"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"Да, 😀"}]}}

data: {"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"read","arguments":"{\"path\":\"ж\"}"}}

data: {"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":2}}}

"#;
const OLLAMA: &str = r#"{"message":{"content":"","thinking":"думаю"},"done":false}
{"message":{"content":"Да, 😀"},"done":false}
{"message":{"tool_calls":[{"function":{"name":"read","arguments":{"path":"ж"}}}]},"done":false}
{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":2}
"#;
const GIGACHAT: &str = r#"data: {"choices":[{"delta":{"content":"Да, 😀"}}]}

data: {"choices":[{"delta":{"function_call":{"name":"read","arguments":{"path":"ж"}},"functions_state_id":"s"},"finish_reason":"function_call"}],"usage":{"prompt_tokens":5,"precached_prompt_tokens":4}}

data: [DONE]

"#;
const STREAMS: [(Api, &str); 5] = [
    (Api::OpenaiCompletions, OPENAI),
    (Api::AnthropicMessages, ANTHROPIC),
    (Api::OpenaiResponses, RESPONSES),
    (Api::Ollama, OLLAMA),
    (Api::Gigachat, GIGACHAT),
];

/// With the ids left out, since a missing one is made up.
async fn read(api: Api, bytes: &[u8], piece: usize) -> Result<Reply, Fault> {
    let mut assembler = Client::default().protocol(api).assembler();
    let pieces: Vec<io::Result<_>> = bytes.chunks(piece).map(|piece| Ok(io::Cursor::new(piece.to_vec()))).collect();
    let mut events = Events::from_reader(StreamReader::new(futures::stream::iter(pieces)), Duration::from_secs(600));
    read_reply(&mut events, assembler.as_mut(), &|_| {}).await.map_err(|failure| failure.fault)?;
    let mut reply = assembler.finish("m").complete("m", &[]).map_err(|failure| failure.fault)?.reply;
    let ids: HashSet<_> = reply.calls.iter_mut().map(|call| std::mem::take(&mut call.id)).collect();
    assert!(ids.len() == reply.calls.len() && !ids.contains(""));
    Ok(reply)
}

#[tokio::test]
async fn a_damaged_stream_reads_the_same_however_it_is_cut() {
    for mut case in fuzz::cases(500, &STREAMS.map(|(_, stream)| stream)) {
        for (api, _) in STREAMS {
            let piece = case.rng.usize(1..40);
            assert_eq!(read(api, &case.bytes, usize::MAX).await, read(api, &case.bytes, piece).await);
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_at_any_byte_gives_the_whole_reply_or_a_retry() {
    for (api, stream) in STREAMS {
        let until = |end: usize| read(api, &stream.as_bytes()[..end], 512);
        let whole = until(stream.len()).await.unwrap();
        assert_eq!((&*whole.text, &*whole.calls[0].arguments), ("Да, 😀", r#"{"path":"ж"}"#));
        for end in 0..stream.len() {
            let outcome = until(end).await;
            assert!(outcome == Err(Fault::Unavailable) || outcome.as_ref() == Ok(&whole), "{end}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_stop_reason_is_a_failure_a_filter_or_an_ordinary_end() {
    for (reasons, outcome) in [
        (
            &["ERROR", "function_call_filter: MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"][..],
            Err(Fault::Unavailable),
        ),
        (&["content_filter", "sensitive", "SAFETY", "RECITATION", "guardrail_intervened"], Err(Fault::Rejected)),
        (&["eos", "STOP", "COMPLETE", "MAX_TOKENS", "a new word"], Ok(())),
    ] {
        for reason in reasons {
            let stream = format!(r#"data: {{"choices":[{{"delta":{{}},"finish_reason":"{reason}"}}]}}"#);
            assert_eq!(read(Api::OpenaiCompletions, stream.as_bytes(), 512).await.map(drop), outcome, "{reason}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn empty_events_are_signs_of_life_only_while_the_model_thinks_and_not_for_ever() {
    let thinks = r#"{"type":"content_block_start","content_block":{"type":"thinking"}}"#;
    for (api, first, again, minutes) in [
        (Api::OpenaiCompletions, "{}", r#"{"choices":[{"delta":{"content":""}}]}"#, 2),
        (Api::AnthropicMessages, "{}", r#"{"type":"ping"}"#, 2),
        (Api::AnthropicMessages, thinks, r#"{"type":"ping"}"#, 30),
    ] {
        let lines = futures::stream::iter([first]).chain(futures::stream::repeat(again)).then(async |line| {
            tokio::time::sleep(Duration::from_secs(7)).await;
            io::Result::Ok(io::Cursor::new(format!("data: {line}\n\n")))
        });
        let mut events = Events::from_reader(StreamReader::new(lines), Duration::from_secs(120));
        let began = tokio::time::Instant::now();
        let outcome = read_reply(&mut events, Client::default().protocol(api).assembler().as_mut(), &|_| {}).await;
        assert_eq!((outcome.unwrap_err().fault, began.elapsed().as_secs() / 60), (Fault::TimedOut, minutes));
    }
}
