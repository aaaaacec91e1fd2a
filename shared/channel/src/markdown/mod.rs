//! Markdown becomes plain text with styles beside it, so nothing needs escaping and any cut leaves valid parts.

mod pieces;
mod render;
mod split;
mod styled;
#[cfg(test)]
mod tests;

pub use pieces::Piece;
pub use render::render;
pub use styled::{Style, Styled};

/// The longest message, in UTF-16 units, in Telegram and in VK.
pub const MESSAGE_UNITS: usize = 4096;

/// Closes the bold or code that an unfinished text has just opened, so that a preview shows no bare marks.
pub fn close_open_marks(unfinished: &str) -> String {
    let mut text = unfinished.trim_end().trim_end_matches(['*', '`']).trim_end().to_owned();
    if text.matches("```").count() % 2 == 1 {
        return text;
    }
    let line = text.lines().last().unwrap_or_default().to_owned();
    text.extend(["`", "**"].into_iter().filter(|mark| line.matches(mark).count() % 2 == 1));
    text
}
