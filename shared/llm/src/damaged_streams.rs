//! Streams as a bad connection or a bad server delivers them.

use std::{collections::HashSet, io, time::Duration};

use domain::chat::{Fault, Reply};
use tokio_util::io::StreamReader;

use crate::{anthropic, client::read_reply, events::Events, openai, streamed::Assembler};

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

fn assemblers() -> [Box<dyn Assembler>; 2] {
    [Box::new(openai::Assembly::default()), Box::new(anthropic::Assembly::default())]
}

/// With the ids left out, since a missing one is made up.
async fn read(mut assembler: Box<dyn Assembler>, bytes: &[u8], piece: usize) -> Result<Reply, Fault> {
    let pieces: Vec<io::Result<_>> = bytes.chunks(piece).map(|piece| Ok(io::Cursor::new(piece.to_vec()))).collect();
    let mut events = Events::from_reader(StreamReader::new(futures::stream::iter(pieces)), Duration::from_secs(600));
    read_reply(&mut events, assembler.as_mut(), &|_| {}).await.map_err(|failure| failure.fault)?;
    let mut reply = assembler.finish("m").map_err(|failure| failure.fault)?.reply;
    let ids: HashSet<_> = reply.calls.iter_mut().map(|call| std::mem::take(&mut call.id)).collect();
    assert!(ids.len() == reply.calls.len() && !ids.contains(""));
    Ok(reply)
}

#[tokio::test]
async fn a_damaged_stream_reads_the_same_however_it_is_cut() {
    for mut case in fuzz::cases(500, &[OPENAI, ANTHROPIC]) {
        for (whole, cut) in assemblers().into_iter().zip(assemblers()) {
            let piece = case.rng.usize(1..40);
            assert_eq!(read(whole, &case.bytes, usize::MAX).await, read(cut, &case.bytes, piece).await);
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_at_any_byte_gives_the_whole_reply_or_a_retry() {
    for (api, stream) in [OPENAI, ANTHROPIC].into_iter().enumerate() {
        let until = |end: usize| read(assemblers().into_iter().nth(api).unwrap(), &stream.as_bytes()[..end], 512);
        let whole = until(stream.len()).await.unwrap();
        assert_eq!((&*whole.text, &*whole.calls[0].arguments), ("Да, 😀", r#"{"path":"ж"}"#));
        for end in 0..stream.len() {
            let outcome = until(end).await;
            assert!(outcome == Err(Fault::Unavailable) || outcome.as_ref() == Ok(&whole), "{end}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_filter_is_recognised_under_each_of_its_names() {
    for reason in ["content_filter", "sensitive"] {
        let stream = format!(r#"data: {{"choices":[{{"delta":{{}},"finish_reason":"{reason}"}}]}}"#);
        assert_eq!(read(Box::new(openai::Assembly::default()), stream.as_bytes(), 512).await, Err(Fault::Rejected));
    }
}
