//! Estimates of tokens.

use domain::{
    chat::{Message, Prompt},
    session::Entry,
    tool::ToolSpec,
};

const IMAGE_TOKENS: u64 = 1200;
const MESSAGE_OVERHEAD_BYTES: usize = 30;

/// An estimate that holds for English, Russian and JSON with today's tokenisers, with a little to spare.
pub(crate) fn tokens(bytes: usize) -> u64 {
    (bytes as u64 * 2).div_ceil(7)
}

pub(crate) fn bytes(tokens: u64) -> usize {
    (tokens * 7 / 2) as usize
}

pub(crate) fn size(messages: &[Message]) -> u64 {
    let one = |message: &Message| {
        let calls: usize = message.calls().iter().map(|call| call.arguments.len() + call.name.len() + 60).sum();
        tokens(message.text().len() + calls + MESSAGE_OVERHEAD_BYTES) + message.images().len() as u64 * IMAGE_TOKENS
    };
    messages.iter().map(one).sum()
}

pub(crate) fn spec_bytes(spec: &ToolSpec) -> usize {
    const WRAPPING: usize = 70;
    spec.name.len() + spec.description.len() + spec.parameters.to_string().len() + WRAPPING
}

/// What a quota reserves for a prompt: the estimate, and a fifth more.
pub(crate) fn most_tokens(prompt: &Prompt) -> u64 {
    let tools: usize = prompt.tools.iter().map(|tool| spec_bytes(tool)).sum();
    let speech = prompt.recording.as_ref().map_or(0, |recording| recording.tokens());
    (tokens(prompt.system.len() + tools) + size(&prompt.messages) + speech) * 6 / 5 + 50
}

/// The context's size at the latest reply since the latest summary, as the provider counted it.
pub(crate) fn counted_tokens(log: &[Entry]) -> u64 {
    log.iter().rev().map_while(Entry::message).find_map(|(_, about)| about.tokens).unwrap_or(0)
}
