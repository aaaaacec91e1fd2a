//! A LaTeX formula as a line of plain text.

use std::{iter::Peekable, vec::IntoIter};

use pulldown_latex::{
    Event, Parser, Storage,
    event::{Content, EnvironmentFlow, Grouping, ScriptType, Visual},
};

const RAISED: [&str; 2] = ["0123456789+−=()ni∘′*", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱ°′*"];
const LOWERED: [&str; 2] = ["0123456789+−=()ijkn", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ᵢⱼₖₙ"];
const ACCENTS: [(&str, char); 5] =
    [("‾", '\u{304}'), ("^", '\u{302}'), ("→", '\u{20d7}'), ("˙", '\u{307}'), ("~", '\u{303}')];
/// The reading recurses, and no formula that a chat can show comes near this.
const MAX_DEPTH: usize = 24;

type Events<'a> = Peekable<IntoIter<Event<'a>>>;

/// None: it is no formula, or has a command that is not known.
pub(super) fn as_text(formula: &str) -> Option<String> {
    // To TeX a bare `%` begins a comment. A model means per cent.
    let formula = keep_words_apart(&formula.replace("\\%", "%").replace('%', "\\%").replace("\\boxed", ""));
    let storage = Storage::new();
    let events: Vec<_> = Parser::new(&formula, &storage).collect::<Result<_, _>>().ok()?;
    let text = group(&mut events.into_iter().peekable(), 0)?;
    let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    Some(lines.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

/// TeX drops blanks, and takes only Latin letters for variables. It keeps a no-break space.
fn keep_words_apart(formula: &str) -> String {
    let is_word = |c: char| c.is_alphabetic() && !c.is_ascii();
    formula.split(' ').fold(String::new(), |text, next| match text.ends_with(is_word) && next.starts_with(is_word) {
        true => text + "~" + next,
        false => text + " " + next,
    })
}

/// Up to the end of the open group, or of all.
fn group(events: &mut Events, depth: usize) -> Option<String> {
    let mut text = String::new();
    let mut follows_fraction = false;
    while events.next_if_eq(&Event::End).is_none() && events.peek().is_some() {
        let is_fraction = matches!(events.peek(), Some(Event::Visual(Visual::Fraction(_))));
        let next = element(events, depth)?;
        // Two and a half is not `21/2`.
        let would_merge = text.ends_with(char::is_alphanumeric) && next.starts_with(char::is_alphanumeric);
        text.extend((would_merge && (is_fraction || follows_fraction)).then_some(' '));
        follows_fraction = is_fraction;
        // A sign that follows no value belongs to the number after it.
        let is_sign = text.trim().is_empty() || text.ends_with([' ', '(']);
        text += if is_sign && [" − ", " + ", " ± "].contains(&next.as_str()) { next.trim() } else { &next };
    }
    Some(text)
}

fn element(events: &mut Events, depth: usize) -> Option<String> {
    let event = events.next().filter(|_| depth < MAX_DEPTH)?;
    if let Event::Begin(grouping) = event {
        let (open, close) = if let Grouping::LeftRight(open, close) = grouping { (open, close) } else { (None, None) };
        let inside = group(events, depth + 1)?;
        let inside = if inside == ", " { "," } else { &inside };
        return Some(open.into_iter().chain(inside.chars()).chain(close).collect());
    }
    let mut part = || element(events, depth + 1).map(|part| part.trim().to_owned());
    Some(match event {
        Event::Content(content) => symbol(content),
        Event::Visual(Visual::Fraction(bar)) if bar.is_none_or(|bar| bar.value > 0.0) => {
            format!("{}/{}", bracketed(&part()?), bracketed(&part()?))
        }
        Event::Visual(Visual::Fraction(_)) => format!("{}; {}", part()?, part()?),
        Event::Visual(Visual::SquareRoot) => format!("√{}", bracketed(&part()?)),
        Event::Visual(Visual::Root) => format!("{1}√{0}", bracketed(&part()?), script(&part()?, '^', RAISED)),
        Event::Visual(Visual::Negation) => format!(" {}\u{338} ", part()?),
        Event::Script { ty, .. } => {
            let base = part()?;
            let below = if ty == ScriptType::Superscript { String::new() } else { script(&part()?, '_', LOWERED) };
            let above = if ty == ScriptType::Subscript { String::new() } else { script(&part()?, '^', RAISED) };
            let is_operator =
                base.starts_with(['∑', '∏', '∫']) || base.chars().filter(|c| c.is_lowercase()).count() > 2;
            let base = if base.contains(['/', ' ']) && !base.ends_with(')') { bracketed(&base) } else { base };
            format!("{base}{below}{above}{}", if is_operator { " " } else { "" })
        }
        Event::EnvironmentFlow(EnvironmentFlow::NewLine { .. }) => "\n".into(),
        Event::Space { .. } | Event::EnvironmentFlow(_) => " ".into(),
        Event::StateChange(_) | Event::Begin(_) | Event::End => String::new(),
    })
}

fn symbol(content: Content) -> String {
    match content {
        Content::Text(text) | Content::Number(text) => {
            text.replace("\\%", "%").replace('~', " ").replace("&nbsp;", " ")
        }
        Content::Function(name) => format!(" {name} "),
        Content::Ordinary { content, .. } | Content::Delimiter { content, .. } => content.into(),
        Content::LargeOp { content, .. } | Content::BinaryOp { content, .. } => format!(" {content} "),
        Content::Relation { content, .. } => {
            format!(" {} ", String::from_utf8_lossy(content.encode_utf8_to_buf(&mut [0; 8])))
        }
        Content::Punctuation(mark) => format!("{mark} "),
    }
}

fn bracketed(text: &str) -> String {
    let is_one = text.chars().count() == 1
        || text.chars().all(|c| c.is_ascii_digit() || ".,".contains(c))
        || text.chars().skip(1).all(|c| RAISED[1].contains(c) || LOWERED[1].contains(c));
    if is_one { text.into() } else { format!("({text})") }
}

/// In small letters if Unicode has them all.
fn script(text: &str, mark: char, [plain, small]: [&str; 2]) -> String {
    if let Some((_, accent)) = ACCENTS.iter().find(|(sign, _)| mark == '^' && *sign == text) {
        return accent.to_string();
    }
    let letter = |c| plain.chars().zip(small.chars()).find(|(own, _)| *own == c).map(|(_, small)| small);
    let small: Option<String> = text.chars().filter(|c| *c != ' ').map(letter).collect();
    small.unwrap_or_else(|| format!("{mark}{}", bracketed(text)))
}
