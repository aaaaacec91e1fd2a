//! What a person may see of a model's text: no reasoning block, control token or call, except where quoted as code.

use std::sync::Arc;

use domain::{chat::Call, tool::ToolSpec};

use crate::text_calls::{BARE_OPENINGS, OPENINGS, Tools, ask_again};

/// The opening and the closing of each kind of reasoning block.
const BLOCKS: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<|channel|>analysis", "<|end|>"),
];
/// Some chat templates open the block themselves, so that only its end is in the reply.
const LONE_END: &str = "</think>";
const TOKENS: &[&str] =
    &["<|start|>assistant", "<|im_start|>assistant", "<|channel|>final", "<end_of_turn>", "<start_of_turn>model"];
const MAX_TOKEN_BYTES: usize = 64;
/// A call with no markup names its tool within this many bytes.
const BARE_START_BYTES: usize = 80;

/// The result does not depend on how the text was cut into pieces.
#[derive(Default)]
pub(crate) struct Visible {
    shown: String,
    /// What may yet turn out to be a tag.
    held: String,
    block: Option<Block>,
    had_block: bool,
    code: Code,
    /// All the text from the opening of a call on.
    markup: Option<String>,
    /// Where the last line of `shown` begins.
    line: usize,
    /// Where what may be a call with no markup begins in `shown`.
    bare: Option<usize>,
}

struct Block {
    end: &'static str,
    text: String,
    /// It opened inside a line, so if it never closes it was only a mention of the tag.
    inline: bool,
}

#[derive(Default)]
struct Code {
    backticks: usize,
    fenced: bool,
    inline: bool,
}

impl Visible {
    pub(crate) fn push(&mut self, text: &str) {
        text.chars().for_each(|c| self.take(c));
    }

    pub(crate) fn so_far(&self) -> &str {
        self.shown[..self.bare.unwrap_or(self.shown.len())].trim()
    }

    /// The text, and the calls that were written in it. What follows a call can only be a guess at its result.
    pub(crate) fn finish(mut self, tools: &[Arc<ToolSpec>]) -> (String, Vec<Call>) {
        let tools = Tools(tools);
        if let Some(markup) = self.markup.take() {
            let calls = tools.marked_calls(&markup);
            let is_inline = !self.shown[self.line..].trim().is_empty();
            let is_mention = is_inline && calls.is_empty() && !markup.contains(['{', '=']);
            let is_foreign = is_inline && !calls.is_empty() && !calls.iter().any(|call| tools.has(&call.name));
            if !(is_mention || is_foreign || tools.0.is_empty()) {
                return (self.shown.trim().into(), if calls.is_empty() { ask_again(&markup) } else { calls });
            }
            self.shown += &markup;
        }
        let mention = self.block.take().filter(|block| block.inline).map(|block| block.text);
        let held = &self.held[token_length(&self.held).unwrap_or(0)..];
        self.shown.push_str(mention.as_deref().unwrap_or(held));
        let text = self.shown.trim();
        let (end, calls) =
            tools.unmarked_calls(text).filter(|_| !tools.0.is_empty()).unwrap_or((text.len(), Vec::new()));
        (text[..end].trim().into(), calls)
    }

    fn show(&mut self, c: char) {
        self.shown.push(c);
        let line = &self.shown[self.line..];
        // Inside a code block, only the line that opens it counts.
        if self.bare.is_none() && BARE_OPENINGS.contains(&line) && self.code.fenced == line.starts_with('`') {
            self.bare = Some(self.line);
        }
        if let Some(start) = self.bare.map(|start| &self.shown[start..])
            && (BARE_START_BYTES..BARE_START_BYTES + c.len_utf8()).contains(&start.len())
            && !["name\"", "\"tool", "\"function", "```tool", "Action Input"].iter().any(|sign| start.contains(sign))
        {
            self.bare = None;
        }
        if c == '\n' {
            self.line = self.shown.len();
        }
    }

    fn take(&mut self, c: char) {
        if let Some(markup) = &mut self.markup {
            markup.push(c);
        } else if let Some(block) = &mut self.block {
            block.text.push(c);
            if block.text.ends_with(block.end) {
                self.block = None;
                self.had_block = true;
            }
        } else if !self.held.is_empty() {
            self.held.push(c);
            self.judge_held();
        } else if !self.code.covers(c) && matches!(c, '<' | '[') {
            self.held.push(c);
        } else {
            self.show(c);
        }
    }

    fn judge_held(&mut self) {
        let held = std::mem::take(&mut self.held);
        let mut tags = BLOCKS.iter().map(|(start, _)| start).chain(TOKENS).chain(OPENINGS).chain([&LONE_END]);
        if OPENINGS.contains(&held.as_str()) {
            self.markup = Some(held);
        } else if let Some((_, end)) = BLOCKS.iter().find(|(start, _)| *start == held) {
            self.block = Some(Block { end, text: held, inline: !self.shown[self.line..].trim().is_empty() });
        } else if held == LONE_END {
            if !std::mem::replace(&mut self.had_block, true) {
                (self.shown, self.line, self.bare) = Default::default();
            }
        } else if TOKENS.contains(&held.as_str()) && !OPENINGS.iter().any(|opening| opening.starts_with(&held)) {
        } else if tags.any(|tag| tag.starts_with(&held)) || may_become_token(&held) {
            self.held = held;
        } else if let Some(length) = token_length(&held) {
            self.push(&held[length..]);
        } else {
            let (first, rest) = held.split_at(1);
            first.chars().for_each(|c| self.show(c));
            self.push(rest);
        }
    }
}

impl Code {
    /// Takes the next character, and says whether it is inside code.
    fn covers(&mut self, c: char) -> bool {
        if c == '`' {
            self.backticks += 1;
            return true;
        }
        match std::mem::take(&mut self.backticks) {
            0 => {}
            1 | 2 => self.inline = !self.inline,
            _ => self.fenced = !self.fenced,
        }
        self.inline &= c != '\n';
        self.fenced || self.inline
    }
}

/// DeepSeek writes its tokens with a full-width bar.
const BARS: [char; 2] = ['|', '｜'];

/// What follows the name in `<|name`.
fn after_token_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix('<')?.strip_prefix(BARS)?;
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '/' | '▁'));
    (rest.len() < name.len() || name.is_empty()).then_some(rest)
}

fn may_become_token(text: &str) -> bool {
    text.len() < MAX_TOKEN_BYTES && matches!(after_token_name(text), Some("" | "|" | "｜"))
}

/// The length of the token that `text` starts with: a listed one, or any `<|name|>`.
fn token_length(text: &str) -> Option<usize> {
    if let Some(token) = TOKENS.iter().find(|token| text.starts_with(*token)) {
        return Some(token.len());
    }
    Some(text.len() - after_token_name(text)?.strip_prefix(BARS)?.strip_prefix('>')?.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visible(text: &str) -> String {
        let mut visible = Visible::default();
        visible.push(text);
        visible.finish(&[]).0
    }

    #[test]
    fn reasoning_and_control_tokens_are_hidden() {
        for text in [
            "<think>plan</think>\n\nДа.",
            "plan\n</think>Да.",
            "Да.<|im_end|>",
            "Да.<｜end▁of▁sentence｜>",
            "Да.\n<thinking>cut off",
            "<|channel|>analysis<|message|>plan<|end|><|start|>assistant<|channel|>final<|message|>Да.",
        ] {
            assert_eq!(visible(text), "Да.", "{text}");
        }
    }

    #[test]
    fn text_that_only_resembles_a_tag_stays() {
        for text in
            ["2 < 3 <b> a <|> b <| c", "Use `<think>a</think>`", "```\n<|im_end|>\n```", "The <think> tag", "<th"]
        {
            assert_eq!(visible(text), text);
        }
    }

    #[test]
    fn no_preview_ever_shows_part_of_a_hidden_piece() {
        let pieces = [("ж ", "ж "), ("a<b ", "a<b "), ("\n", "\n"), ("<think>secret</think>", ""), ("<|eot_id|>", "")];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let chosen = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap());
            let (raw, expected): (String, String) = chosen.unzip();
            let mut visible = Visible::default();
            for c in raw.chars() {
                visible.take(c);
                assert!(expected.trim().starts_with(visible.so_far()), "{raw:?}");
            }
            assert_eq!(visible.finish(&[]).0, expected.trim());
        }
    }
}
