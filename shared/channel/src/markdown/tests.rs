use std::ops::Range;

use super::{
    split::{LINK_BYTES_PER_MESSAGE, STYLES_PER_MESSAGE},
    *,
};

fn text(markdown: &str) -> String {
    render(markdown, true).text
}

fn styled(part: &Styled) -> Vec<(Style, &str)> {
    part.spans.iter().map(|span| (span.style.clone(), &part.text[span.bytes.clone()])).collect()
}

#[test]
fn angle_brackets_and_ampersands_stay_text() {
    let page = render("**From:** Ann <ann@example.com>, 2 < 3 & so on, <b>too</b>", true);
    assert_eq!(page.text, "From: Ann <ann@example.com>, 2 < 3 & so on, <b>too</b>");
    assert_eq!(styled(&page), [(Style::Bold, "From:")]);
}

#[test]
fn offsets_count_utf16_units() {
    let page = render("😀 я *тут*", true);
    assert_eq!(page.styles().collect::<Vec<_>>(), [(&Style::Italic, 5..8)]);
}

#[test]
fn blocks_read_well_without_their_marks() {
    let source = "# План\n\n1. один\n   - вложенный\n1. два\n\n> цитата\n\n- [x] готово\n\n---\nконец";
    assert_eq!(text(source), "План\n\n1. один\n   • вложенный\n2. два\n\nцитата\n\n• ☑ готово\n\n———\n\nконец");
    assert_eq!(text("1941. начало\n1945. конец"), "1941. начало\n1945. конец");
}

#[test]
fn what_only_looks_like_markup_is_left_alone() {
    for source in ["2*3*4 = 24", "see __init__.py", "snake_case_name", "from ~5~ on", "**unclosed", "[note]: kept", "#"]
    {
        assert_eq!(text(source), source);
    }
}

#[test]
fn a_link_that_no_messenger_would_open_is_spelled_out() {
    let page = render("[site](https://example.org/a) [file](notes/a.md) [local](http://localhost:80/)", true);
    assert_eq!(page.text, "site file (notes/a.md) local (http://localhost:80/)");
    assert!(page.spelled_out().starts_with("site (https://example.org/a) file"));
}

#[test]
fn a_narrow_table_is_set_in_columns_where_there_is_a_fixed_width_font() {
    let table = "| Имя | Лет |\n|---|---|\n| Ян | 7 |\n| **Мария** | 31 |";
    let columns = "Имя   | Лет\nЯн    | 7\nМария | 31";
    assert_eq!(styled(&render(table, true)), [(Style::CodeBlock { language: None }, columns)]);
    assert_eq!(render(table, false).text, "Имя | Лет\nЯн | 7\nМария | 31");
    assert_eq!(text("| a | b |\n|-|-|\n| 1 | 2 | surplus |"), "a | b\n1 | 2 | surplus");
}

#[test]
fn a_code_block_across_the_limit_is_closed_and_reopened_at_a_line_end() {
    let code: String = (0..400).map(|line| format!("    let value_{line} = {line};\n")).collect();
    let parts = render(&format!("Intro\n\n```rust\n{code}```\n\nOutro"), true).split(MESSAGE_UNITS);
    assert_eq!(parts.len(), 3);
    let pieces: Vec<_> = parts.iter().flat_map(styled).collect();
    assert!(pieces.iter().all(|piece| piece.0 == Style::CodeBlock { language: Some("rust".into()) }));
    assert_eq!(pieces.iter().map(|piece| format!("{}\n", piece.1)).collect::<String>(), code);
}

#[test]
fn an_emoji_made_of_several_characters_is_not_cut() {
    let family = "👨‍👩‍👧‍👦";
    let parts = Styled::plain(&family.repeat(1000)).split(MESSAGE_UNITS);
    assert!(parts.len() == 3 && parts.iter().all(|part| part.text.replace(family, "").is_empty()));
}

#[test]
fn a_preview_shows_no_half_open_marks() {
    for (unfinished, shown) in [("это **важ", "это важ"), ("это **", "это"), ("run `ls", "run ls"), ("**a**", "a")]
    {
        assert_eq!(text(&close_open_marks(unfinished)), shown);
    }
}

const MARKS: &[&str] = &[
    "*",
    "**",
    "***",
    "_",
    "__",
    "~",
    "~~",
    "`",
    "```",
    "\n```rust\n",
    "\n```\n",
    "\n",
    "\n\n",
    "\r\n",
    " ",
    " ",
    "    ",
    "\t",
    "\n# ",
    "\n> ",
    "\n- ",
    "\n  - ",
    "\n1. ",
    "\n- [ ] ",
    "|",
    " | ",
    "\n|-|-|\n",
    "\n| ы | ю |\n|---|:-:|\n| ",
    "[",
    "]",
    "](",
    ")",
    "](https://example.org/)",
    "](a.md \"",
    "\")",
    "![",
    "]: ",
    "<",
    ">",
    "<b>",
    "<br>",
    "&",
    "&amp;",
    "\\",
    "\n---\n",
    "\n===\n",
    "\u{a0}",
];
/// None of them is markup, so each must reach the reader.
const WORDS: &[&str] = &["ж", "привет", "Ёлка", "😀", "👨‍👩‍👧", "漢字", "é", "е\u{301}", "𝒳"];

fn any_markdown(random: &mut fastrand::Rng) -> String {
    let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
    let pieces: Vec<_> = (0..300).flat_map(|_| [pick(MARKS), pick(&[WORDS, MARKS].concat())]).collect();
    pieces[..random.usize(1..pieces.len())].concat()
}

fn letters(text: &str) -> Vec<char> {
    let mut letters: Vec<char> = text.chars().filter(|c| WORDS.iter().any(|word| word.contains(*c))).collect();
    letters.sort_unstable();
    letters
}

fn assert_valid(page: &Styled, units: usize, context: &str) -> Vec<Styled> {
    let parts = page.split(units);
    let inked = |text: &str| text.split_whitespace().collect::<String>();
    assert_eq!(parts.iter().map(|part| inked(&part.text)).collect::<String>(), inked(&page.text), "{context}");
    for part in &parts {
        let length = part.text.encode_utf16().count();
        assert!(length <= units && !part.text.trim().is_empty() && part.spans.len() <= STYLES_PER_MESSAGE, "{context}");
        let styles: Vec<_> = part.styles().map(|(_, range)| range).collect();
        assert!(styles.iter().all(|range| !range.is_empty() && range.end <= length), "{context}");
        for (index, outer) in styles.iter().enumerate() {
            let nested = |inner: &Range<usize>| {
                inner.start >= outer.end || (inner.start >= outer.start && inner.end <= outer.end)
            };
            assert!(styles[index + 1..].iter().all(nested), "{context}");
        }
    }
    parts
}

#[test]
fn any_markdown_splits_into_valid_parts_with_no_character_lost() {
    for seed in fuzz::seeds(1500) {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = any_markdown(&mut random);
        let context = format!("seed {seed}: {source:?}");
        let page = render(&source, random.bool());
        let mut shown = letters(&page.text).into_iter();
        assert!(
            letters(&source).iter().all(|letter| shown.any(|shown| shown == *letter)),
            "{context}\n{:?}",
            page.text
        );
        assert_valid(&page, [16, 100, MESSAGE_UNITS][random.usize(..3)], &context);
        assert_valid(&Styled::plain(&page.spelled_out()), 100, &context);
    }
}

#[test]
fn many_styles_or_long_links_make_more_parts_and_none_is_dropped() {
    let bold = assert_valid(&render(&"**ж** ".repeat(250), true), MESSAGE_UNITS, "bold");
    assert_eq!(bold.iter().map(|part| part.spans.len()).sum::<usize>(), 250);
    let url = format!("https://example.org/{}", "a".repeat(980));
    let links = assert_valid(&render(&format!("[ж]({url}) ").repeat(20), true), MESSAGE_UNITS, "links");
    assert!(links.iter().all(|part| part.spans.len() * url.len() <= LINK_BYTES_PER_MESSAGE));
    assert_eq!(links.iter().map(|part| part.spans.len()).sum::<usize>(), 20);
}

#[test]
fn deep_nesting_and_endless_words_are_no_trouble() {
    for source in [
        ">".repeat(20_000) + "ж",
        "- ".repeat(5000) + "ж",
        format!("a{}", "ж".repeat(30_000)),
        "е".to_owned() + &"\u{301}".repeat(9000),
    ] {
        assert!(!assert_valid(&render(&source, true), MESSAGE_UNITS, "extreme").is_empty());
    }
}

#[test]
fn a_damaged_answer_and_its_preview_split_into_valid_parts() {
    let samples = [
        "# Итог\n\n**Жирный _и курсив_**, ~~нет~~, `код`, [ссылка](https://example.org/ж \"t\") <a@b.org>\n\n[a]: /b\n",
        "1. Раз\n   - [x] два 😀\n\n     ```rust\n     let ж = 1;\n     ```\n> цитата<br>\n> ---\n> ![](https://example.org)",
        "> | Имя | *Цена* |\n> |---|--:|\n> | ёж | `5` | лишнее |\n\n| a |\n|-|\n| 漢字 \\| __b__ |\n",
    ];
    for mut case in fuzz::cases(1000, &samples) {
        for source in [case.text(), close_open_marks(&case.text())] {
            let page = render(&source, case.rng.bool());
            assert_eq!(page.text.trim().is_empty(), source.trim().is_empty());
            assert_valid(&page, [16, 100, MESSAGE_UNITS][case.rng.usize(..3)], "styled");
            assert_valid(&Styled::plain(&page.spelled_out()), MESSAGE_UNITS, "plain");
        }
    }
}

#[test]
fn quoted_text_comes_out_as_it_went_in_wherever_it_stands() {
    const PIECES: &[&str] = &[
        "a",
        "я",
        "1",
        "12.",
        "3)",
        " ",
        "    ",
        "\t",
        "\n",
        "\n\n",
        "\r",
        "\\",
        "`",
        "```",
        "*",
        "**",
        "_",
        "__",
        "~~",
        "#",
        ">",
        "-",
        "---",
        "+",
        "=",
        ":",
        "|",
        "[",
        "]",
        "(",
        ")",
        "!",
        "<",
        "<br>",
        "&",
        "&amp;",
        "&#10;",
        "[x]",
        "http://a.b",
        "\u{a0}",
        "\u{c}",
    ];
    let mut rng = fastrand::Rng::with_seed(17);
    let shown = |phrase: domain::Phrase| render(&phrase.to_markdown(domain::Language::ENGLISH), true);
    for _ in 0..5000 {
        let written: String = (0..rng.usize(1..12)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
        let written = written.trim();
        if written.is_empty() {
            continue;
        }
        for (before, bullet) in [("", ""), ("⏰ ", "⏰ "), ("- ", "• ")] {
            if before == "- " && written.contains('\n') {
                continue;
            }
            let page = shown(domain::Phrase::markdown(before) + written);
            assert_eq!((page.text, page.spans.len()), (format!("{bullet}{written}"), 0), "{written:?}");
        }
        let page = shown(domain::phrase!("approval-given", tool = written));
        assert_eq!(page.text, format!("Approved: {}.", written.replace(['\n', '\r'], " ")), "{written:?}");
    }
}
