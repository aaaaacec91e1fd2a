//! Through one word: its substitutions, variables and arithmetic.

use std::sync::LazyLock;

use brush_parser::word::{
    self, Parameter, ParameterExpr as Expr, ParameterTransformOp, WordPiece, WordPieceWithSource,
};
use regex::Regex;

use super::walk::{Walk, options};

#[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
static IN_ARITHMETIC: LazyLock<Regex> = LazyLock::new(|| {
    // A number that the shell itself gives, a variable with the sign that assigns to it, or plain punctuation.
    Regex::new(
        r"^(?:\$[?#!]|\$\{#\w+(?:\[@\])?\}|\$?RANDOM\b|[0-9]\w*|\$\{(\w+)\}|\$?(\w+)(\s*=[^=])?|[-+*/%()<>=!&|^?:,~\s])",
    )
    .unwrap()
});

/// The word without its quotes, if the shell would do nothing else to it.
pub(super) fn literal(raw: &str) -> Option<String> {
    fn is_literal(piece: &WordPieceWithSource, quoted: bool) -> bool {
        match &piece.piece {
            WordPiece::Text(text) => {
                !text.contains(['$', '`']) && (quoted || !text.contains(['*', '?', '[', '{', '(']))
            }
            WordPiece::SingleQuotedText(_) | WordPiece::EscapeSequence(_) => true,
            WordPiece::DoubleQuotedSequence(inner) => inner.iter().all(|piece| is_literal(piece, true)),
            _ => false,
        }
    }
    let is_plain = raw == "[" || word::parse(raw, &options()).ok()?.iter().all(|piece| is_literal(piece, false));
    <[String; 1]>::try_from(shell_words::split(raw).ok().filter(|_| is_plain)?).ok().map(|[word]| word)
}

pub(super) fn begins_with_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

pub(super) fn is_name(text: &str) -> bool {
    begins_with_name(text) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn is_number(raw: &str) -> bool {
    let pieces = word::parse(raw, &options()).unwrap_or_default();
    let is_sum = matches!(&pieces[..], [WordPieceWithSource { piece: WordPiece::ArithmeticExpression(_), .. }]);
    is_sum || ["$?", "$!"].contains(&raw) || raw.parse::<i64>().is_ok()
}

impl Walk<'_> {
    pub(super) fn word(&mut self, raw: &str) {
        match word::parse(raw, &options()) {
            Ok(pieces) => self.pieces(raw, &pieces, false),
            Err(_) => self.unknown("the word", raw),
        }
    }

    pub(super) fn document(&mut self, text: &str) {
        match word::parse_heredoc(text, &options()) {
            Ok(pieces) => self.pieces(text, &pieces, true),
            Err(_) => self.unknown("the here-document", text),
        }
    }

    fn pieces(&mut self, raw: &str, pieces: &[WordPieceWithSource], quoted: bool) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let source = raw.get(*start_index..*end_index).unwrap_or(raw);
            let after = raw.get(*end_index..).unwrap_or_default();
            match piece {
                // The parser has taken for text what bash may not.
                WordPiece::Text(text) if ["$(", "${", "$[", "`"].iter().any(|mark| text.contains(mark)) => {
                    self.unknown("the word", raw);
                }
                WordPiece::Text(text) if text.ends_with('$') && after.starts_with(['{', '(', '[']) => {
                    self.unknown("the word", raw)
                }
                // Braces are expanded first, and can put a `$` before anything.
                WordPiece::Text(text) if !quoted && text.contains('$') && raw.contains('{') => {
                    self.unknown("the word", raw)
                }
                WordPiece::Text(text) if !quoted && text.contains("..") && has_range_of_signs(text) => {
                    self.unknown("the range in", raw);
                }
                // The parser ends the word as if the second sign began an expansion.
                WordPiece::ParameterExpansion(_) if source == "$$" && after.starts_with(['{', '(', '[']) => {
                    self.unknown("the word", raw);
                }
                WordPiece::Text(_)
                | WordPiece::SingleQuotedText(_)
                | WordPiece::AnsiCQuotedText(_)
                | WordPiece::EscapeSequence(_)
                | WordPiece::TildeExpansion(_) => {}
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(raw, inner, true);
                }
                WordPiece::CommandSubstitution(text) if text.starts_with('(') => {
                    self.unknown("the brackets in", source)
                }
                WordPiece::BackquotedCommandSubstitution(_) if source.contains('\\') => {
                    self.unknown("a backslash between backquotes, in", source);
                }
                WordPiece::CommandSubstitution(text) | WordPiece::BackquotedCommandSubstitution(text) => {
                    self.substitution(text);
                }
                WordPiece::ArithmeticExpression(sum) => self.arithmetic(&sum.value),
                // Whether a single quote quotes in there depends on the operator and on the quotes around.
                WordPiece::ParameterExpansion(expr) => {
                    if source.contains('\'') || source.contains("<(") || source.contains(">(") || !self.expansion(expr)
                    {
                        self.unknown("the expansion", source);
                    }
                }
            }
        }
    }

    /// False: it cannot be judged.
    fn expansion(&mut self, expr: &Expr) -> bool {
        let (parameter, inner) = match expr {
            Expr::Parameter { parameter, indirect: false } | Expr::ParameterLength { parameter, indirect: false } => {
                (parameter, [None, None])
            }
            Expr::Transform { parameter, indirect: false, op } if !matches!(op, ParameterTransformOp::PromptExpand) => {
                (parameter, [None, None])
            }
            Expr::AssignDefaultValues {
                parameter: parameter @ Parameter::Named(name),
                indirect: false,
                default_value,
                ..
            } => {
                self.assign(name, false);
                (parameter, [default_value.as_ref(), None])
            }
            Expr::UseDefaultValues { parameter, indirect: false, default_value: inner, .. }
            | Expr::IndicateErrorIfNullOrUnset { parameter, indirect: false, error_message: inner, .. }
            | Expr::UseAlternativeValue { parameter, indirect: false, alternative_value: inner, .. }
            | Expr::RemoveSmallestSuffixPattern { parameter, indirect: false, pattern: inner }
            | Expr::RemoveLargestSuffixPattern { parameter, indirect: false, pattern: inner }
            | Expr::RemoveSmallestPrefixPattern { parameter, indirect: false, pattern: inner }
            | Expr::RemoveLargestPrefixPattern { parameter, indirect: false, pattern: inner }
            | Expr::UppercaseFirstChar { parameter, indirect: false, pattern: inner }
            | Expr::UppercasePattern { parameter, indirect: false, pattern: inner }
            | Expr::LowercaseFirstChar { parameter, indirect: false, pattern: inner }
            | Expr::LowercasePattern { parameter, indirect: false, pattern: inner } => {
                (parameter, [inner.as_ref(), None])
            }
            Expr::ReplaceSubstring { parameter, indirect: false, pattern, replacement, .. } => {
                (parameter, [Some(pattern), replacement.as_ref()])
            }
            Expr::Substring { parameter, indirect: false, offset, length } => {
                [offset].into_iter().chain(length).for_each(|part| self.arithmetic(&part.value));
                (parameter, [None, None])
            }
            _ => return false,
        };
        if let Parameter::NamedWithIndex { index, .. } = parameter {
            self.arithmetic(index);
        }
        inner.into_iter().flatten().for_each(|inner| self.word(inner));
        true
    }

    pub(super) fn arithmetic(&mut self, sum: &str) {
        let mut rest = sum;
        let mut last_was_value = false;
        while !rest.is_empty() {
            let Some(found) = IN_ARITHMETIC.captures(rest) else { return self.unknown("the arithmetic", sum) };
            let name = found.get(1).or(found.get(2));
            // Two values that touch would make up the name of another variable.
            let is_value = rest.starts_with(|c: char| c == '$' || c == '_' || c.is_alphanumeric());
            if is_value && last_was_value {
                return self.unknown("the arithmetic", sum);
            }
            last_was_value = is_value;
            if let Some(name) = name.map(|name| name.as_str()) {
                self.in_arithmetic.insert(name.into());
                if found.get(3).is_some() && !rest.starts_with('$') {
                    self.assign(name, true);
                }
            }
            rest = &rest[found.get(3).map_or(found[0].len(), |sign| sign.start())..];
        }
    }
}

/// Between `Z` and `a` lie a backquote and a backslash, which bash goes on to read as such.
fn has_range_of_signs(text: &str) -> bool {
    let chars: Vec<_> = text.chars().collect();
    chars.windows(5).any(|part| match *part {
        ['{', from, '.', '.', to] => from.is_ascii_alphabetic() && from.is_ascii_uppercase() != to.is_ascii_uppercase(),
        _ => false,
    })
}
