//! What a model means by the things that it writes and Markdown does not know: formulas, backslashes and files.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::{escape, math};

const MAX_FORMULA_BYTES: usize = 2000;
const FORMULA_MARKS: [(&str, &str); 4] = [("$$", "$$"), ("\\[", "\\]"), ("\\(", "\\)"), ("$", "$")];

/// The same Markdown with its formulas as plain text, and with every backslash that is no escape made to show.
pub fn as_meant(source: &str) -> String {
    if !source.contains(['\\', '$']) {
        return source.into();
    }
    let mut page = String::new();
    let mut done = 0;
    for verbatim in verbatim(source).into_iter().chain(std::iter::once(source.len()..source.len())) {
        push_prose(&mut page, source, done..verbatim.start);
        page += &source[verbatim.clone()];
        done = verbatim.end;
    }
    page
}

/// Code and HTML, in order.
fn verbatim(source: &str) -> Vec<Range<usize>> {
    let is_verbatim = |event: &Event| {
        matches!(event, Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock))
    };
    Parser::new(source).into_offset_iter().filter(|(event, _)| is_verbatim(event)).map(|(_, range)| range).collect()
}

fn push_prose(page: &mut String, source: &str, prose: Range<usize>) {
    let source = &source[..prose.end];
    let mut start = prose.start;
    for (at, _) in source[prose.start..].match_indices(['\\', '$']).map(|(at, mark)| (prose.start + at, mark)) {
        if let Some((text, length)) = (at >= start).then(|| formula(&source[..at], &source[at..])).flatten() {
            push_backslashes(page, &source[start..at]);
            *page += &escape(&text);
            start = at + length;
        }
    }
    push_backslashes(page, &source[start..]);
}

/// The formula that `rest` begins with, as text, and the length of its source.
fn formula(before: &str, rest: &str) -> Option<(String, usize)> {
    let (open, close) = FORMULA_MARKS.into_iter().find(|(open, _)| rest.starts_with(open))?;
    let after = crate::text::head(&rest[open.len()..], MAX_FORMULA_BYTES);
    let inside = &after[..after.match_indices(close).find(|(at, _)| !after[..*at].ends_with('\\'))?.0];
    let length = open.len() + inside.len() + close.len();
    let has_a_word = inside.split(|c: char| !c.is_alphabetic()).any(|word| word.chars().count() > 2);
    let is_prose = has_a_word && inside.trim().contains(' ') && !inside.contains(['\\', '^', '_', '=']);
    let is_formula = match open {
        _ if is_prose || before.ends_with('\\') || inside.contains("\n\n") => false,
        // Not so in "$5 or $6", "5$ и 6$" and "$HOME/$USER".
        "$" => {
            let is_in_word = before.ends_with(|c: char| c.is_alphanumeric() || c == '$')
                || rest[length..].starts_with(|c: char| c.is_alphanumeric() || "{(_$".contains(c));
            let is_tight = inside.trim() == inside || inside.starts_with(' ') && inside.contains('\\');
            let is_list = inside.contains(' ') && !inside.contains(['\\', '^', '_', '=', '+', '-', '<', '>', '(']);
            !is_in_word && is_tight && !is_list && !inside.contains('\n')
        }
        // Not so in an escaped "\[1\]".
        "\\[" => inside.starts_with(char::is_whitespace) || inside.contains(['\\', '^', '_', '=']),
        _ => true,
    };
    Some((math::as_text(inside).filter(|_| is_formula)?, length))
}

/// On a line with a path or a pattern, such as `C:\work\_old`, no backslash is an escape.
fn push_backslashes(page: &mut String, text: &str) {
    for line in text.split_inclusive('\n') {
        let has_path = line.contains(":\\") || line.split('\\').skip(1).any(|it| it.starts_with(char::is_alphanumeric));
        let mut pieces = line.split('\\');
        *page += pieces.next().unwrap_or_default();
        for piece in pieces {
            let is_escape = match piece.chars().next() {
                Some('|') => true,
                Some('.' | ')') => !has_path && page.ends_with(|c: char| c.is_ascii_digit()),
                next => !has_path && !page.ends_with(['\\', '¯']) && next.is_some_and(|c| "*_#`[]~$<>-+!".contains(c)),
            };
            let shields_a_mark = piece.starts_with('_') || piece.starts_with('*') && !piece.starts_with("**");
            *page += &"\\".repeat(if is_escape { 1 } else { 2 + usize::from(shields_a_mark) });
            *page += piece;
        }
    }
}

/// Where a text asks for a file to be sent with it.
#[derive(Debug, PartialEq)]
pub struct FileLine {
    pub place: Range<usize>,
    pub path: String,
    /// A Markdown image, which may also be only an example. Otherwise a `MEDIA:` line.
    pub is_image: bool,
}

/// In order. What stands in code asks for nothing, nor does an address on the web.
pub fn file_lines(source: &str) -> Vec<FileLine> {
    if !source.contains("MEDIA:") && !source.contains("![") {
        return Vec::new();
    }
    let verbatim = verbatim(source);
    let mut found = Vec::new();
    let mut start = 0;
    for line in source.split_inclusive('\n') {
        let path = line
            .trim()
            .strip_prefix("MEDIA:")
            .filter(|_| !verbatim.iter().any(|code| code.contains(&(start + line.len() - line.trim_start().len()))));
        let path = path.map(|path| path.trim().trim_matches(['`', '"', '\'']).to_owned());
        found.extend(path.map(|path| FileLine { place: start..start + line.len(), path, is_image: false }));
        start += line.len();
    }
    for (event, place) in Parser::new(source).into_offset_iter() {
        if let Event::Start(Tag::Image { dest_url, .. }) = event {
            let path = percent_encoding::percent_decode_str(&dest_url).decode_utf8_lossy().into();
            found.push(FileLine { place, path, is_image: true });
        }
    }
    found.iter_mut().for_each(|line| line.path = line.path.trim_start_matches("file://").into());
    found.retain(|line| !line.path.is_empty() && !line.path.contains("://") && !line.path.starts_with("data:"));
    found.sort_by_key(|line| line.place.start);
    found.dedup_by(|later, earlier| later.place.start < earlier.place.end);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a reader sees.
    fn shown(source: &str) -> String {
        let words = |event| match event {
            Event::Text(text) | Event::Code(text) => text.to_string(),
            Event::SoftBreak => "\n".into(),
            _ => String::new(),
        };
        Parser::new(&as_meant(source)).map(words).collect()
    }

    #[test]
    fn formulas_become_text() {
        for (source, text) in [
            (r"Draft $\rightarrow$ review, \(3 \times 4\).", "Draft → review, 3 × 4."),
            (r"$$x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$$", "x = (−b ± √(b² − 4ac))/(2a)"),
            ("\\[\nE = mc^2\n\\]", "E = mc²"),
            (r"$H_2O$, $a_{max}$, $e^{i\pi}$, $90^\circ$", "H₂O, a_(max), e^(iπ), 90°"),
            (r"$v = 60 \text{ км/ч}$ и $\frac{1}{2}$, $15\%$, $1{,}5$", "v = 60 км/ч и 1/2, 15%, 1,5"),
            (r"$2\frac{1}{2}$, $\frac{1}{2}\frac{3}{4}$, $\frac{a+b}{2}c$", "2 1/2, 1/2 3/4, (a + b)/2 c"),
            (r"$\boxed{42}$, $\$5 + \$6$, $\bar{x}$", "42, $5 + $6, x\u{304}"),
            (r"$$Цена за штуку = \frac{Общая сумма}{2}$$", "Цена за штуку = (Общая сумма)/2"),
            (r"$\sin x \neq \alpha$ $\sqrt[3]{8}$", "sin x ≠ α ³√8"),
        ] {
            assert_eq!(shown(source), text);
        }
    }

    #[test]
    fn prices_variables_paths_and_unknown_commands_stay() {
        for text in [
            "It costs $5 or $6, from $5-$9, 5$ и 6$.",
            "Try Luigi ($$) or the Sushi Bar ($$$), at $5-10 a day (or 300$).",
            "Look in $HOME/$USER or $HOME/${X}",
            r"\\server\share or C:\Users\me\.ssh or D:\work\_old\_new_ or C:\*.txt or D:\*.doc or E:\",
            r"\\server and \d+\.\d+",
            r"¯\_(ツ)_/¯",
            r"$\nosuchcommand{x}$",
        ] {
            assert_eq!(shown(text), text);
        }
        assert_eq!(shown(r"`$\alpha$ \\` and 1\. \*not bold\* \[1\]"), r"$\alpha$ \\ and 1. *not bold* [1]");
    }

    #[test]
    fn no_mix_of_marks_loses_a_word() {
        let pieces = [
            "$",
            "$$",
            "\\",
            "\\(",
            "\\)",
            "\\[",
            "\\]",
            "{",
            "}",
            "^",
            "_",
            "\\frac",
            "\\sqrt",
            "\\text",
            "\\left(",
            "\\right)",
            "\\begin{cases}",
            "\\end{cases}",
            "&",
            "%",
            "`",
            " ",
            "\n",
            "ж",
            "ж",
            "2",
            "![",
            "](",
            "MEDIA:",
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let source: String = (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert_eq!(as_meant(&source).matches('ж').count(), source.matches('ж').count(), "{source:?}");
            assert!(file_lines(&source).windows(2).all(|pair| pair[0].place.end <= pair[1].place.start));
        }
    }

    #[test]
    fn files_are_asked_for_outside_code_and_not_from_the_web() {
        let source =
            "![a](my%20chart.png) ![b](https://example.org/b.png)\nMEDIA: `отчёт 1.pdf`\n```\nMEDIA: no.txt\n```";
        let paths: Vec<_> = file_lines(source).into_iter().map(|line| line.path).collect();
        assert_eq!(paths, ["my chart.png", "отчёт 1.pdf"]);
    }
}
