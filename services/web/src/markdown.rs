//! Markdown as HTML that can do nothing: markup in it is shown as text, and a picture is only a link, since loading
//! one would send its address out unasked.

use maud::{Markup, PreEscaped, Render};
use pulldown_cmark::{Event, Options, Parser, Tag};

/// Deeper structure is flattened, which spares the browser.
const MAX_DEPTH: usize = 32;

pub(crate) fn render(source: &str) -> Markup {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = String::new();
    let mut open: Vec<&str> = Vec::new();
    for event in Parser::new_ext(source, options) {
        match event {
            Event::Start(_) if open.len() >= MAX_DEPTH => open.push(""),
            Event::Start(tag) => {
                let end = start(&mut page, &tag, &open);
                open.push(end);
            }
            Event::End(_) => page += open.pop().unwrap_or_default(),
            Event::Text(text) if !open.contains(&LINK_END) && !open.contains(&CODE_END) => with_links(&mut page, &text),
            Event::Code(text) => page += &maud::html!(code { (*text) }).0,
            Event::InlineHtml(text) if ["<br>", "<br/>", "<br />"].contains(&&*text) => page += "<br>",
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => text.render_to(&mut page),
            Event::SoftBreak | Event::HardBreak => page += "<br>",
            Event::Rule => page += "<hr>",
            Event::TaskListMarker(is_done) => page += if is_done { "☑ " } else { "☐ " },
        }
    }
    PreEscaped(page)
}

const LINK_END: &str = "</a>";
const CODE_END: &str = "</code></pre>";
const HEAD_END: &str = "</tr></thead>";

/// Returns what ends it.
fn start(page: &mut String, tag: &Tag<'_>, open: &[&str]) -> &'static str {
    let (start, end) = match tag {
        Tag::Paragraph => ("<p>", "</p>"),
        Tag::Heading { level, .. } if (*level as u8) < 3 => ("<h3>", "</h3>"),
        Tag::Heading { .. } => ("<h4>", "</h4>"),
        Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
        Tag::CodeBlock(_) | Tag::HtmlBlock => ("<pre tabindex=\"0\"><code>", CODE_END),
        Tag::List(None) => ("<ul>", "</ul>"),
        Tag::List(Some(first)) => {
            *page += &format!("<ol start=\"{first}\">");
            return "</ol>";
        }
        Tag::Item => ("<li>", "</li>"),
        Tag::Table(_) => ("<div class=\"wide\" tabindex=\"0\"><table>", "</table></div>"),
        Tag::TableHead => ("<thead><tr>", HEAD_END),
        Tag::TableRow => ("<tr>", "</tr>"),
        Tag::TableCell if open.last() == Some(&HEAD_END) => ("<th>", "</th>"),
        Tag::TableCell => ("<td>", "</td>"),
        Tag::Emphasis => ("<em>", "</em>"),
        Tag::Strong => ("<strong>", "</strong>"),
        Tag::Strikethrough => ("<s>", "</s>"),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !open.contains(&LINK_END) => {
            return if link(page, dest_url) { LINK_END } else { "" };
        }
        _ => ("", ""),
    };
    *page += start;
    end
}

/// Opens a link, unless it would lead anywhere but to the web or to mail.
fn link(page: &mut String, address: &str) -> bool {
    let url = url::Url::parse(address).ok().filter(|url| ["http", "https", "mailto"].contains(&url.scheme()));
    let Some(url) = url.map(|url| url.as_str().render().0) else { return false };
    *page += &format!("<a href=\"{url}\" title=\"{url}\" target=\"_blank\" rel=\"noopener noreferrer\">");
    true
}

fn with_links(page: &mut String, text: &str) {
    for word in text.split_inclusive(char::is_whitespace) {
        let address = word.trim_end_matches(|c: char| c.is_whitespace() || ".,;:!?)»".contains(c));
        let is_link = address.starts_with("http") && link(page, address);
        address.render_to(page);
        *page += if is_link { LINK_END } else { "" };
        word[address.len()..].render_to(page);
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn structure_is_kept_and_markup_is_text() {
        assert_eq!(
            render("**Да**, `a<b`\n<b>x</b>").0,
            "<p><strong>Да</strong>, <code>a&lt;b</code><br>&lt;b&gt;x&lt;/b&gt;</p>"
        );
        assert!(render("| a |\n|---|\n| 1 |").0.contains("<th>a</th></tr></thead><tr><td>1</td>"));
        assert_eq!(render("[here](javascript:alert(1)) [there](/signout)").0, "<p>here there</p>");
        assert!(render("![cat](https://example.org/c.png)").0.starts_with("<p><a href=\"https://example.org/c.png\""));
        assert!(render("See https://example.org/a.").0.ends_with(">https://example.org/a</a>.</p>"));
    }

    #[test]
    fn whatever_is_written_only_our_own_tags_come_out_and_each_is_closed() {
        let pieces = [
            "<script>",
            "</a>",
            "\"",
            "'",
            "[",
            "](",
            ")",
            "![",
            "javascript:",
            "https://a.example/\"onclick=x",
            "\n",
            "\n\n",
            "```",
            "`",
            "> ",
            "- ",
            "1. ",
            "|",
            "|---|",
            "**",
            "&quot;",
            "&#106;",
            "<img src=x onerror=y>",
            "я",
            " ",
            "<",
            ">",
        ];
        let tag = Regex::new(r#"<(/?)(p|h3|h4|blockquote|pre|code|ul|ol|li|div|table|thead|tr|th|td|em|strong|s|a|br|hr)( (start|class|tabindex|target|rel|title)="[^"<>]*"| href="(https?|mailto):[^"<>]*")*>"#).unwrap();
        let mut random = fastrand::Rng::with_seed(24);
        for _ in 0..2000 {
            let source: String = (0..random.usize(1..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let page = render(&source).0;
            assert!(!tag.replace_all(&page, "").contains(['<', '>']), "{source:?} gave {page}");
            let mut open = Vec::new();
            for found in tag.captures_iter(&page).filter(|found| !["br", "hr"].contains(&&found[2])) {
                match &found[1] {
                    "" => open.push(found[2].to_owned()),
                    _ => assert_eq!(open.pop().as_deref(), Some(&found[2]), "{source:?}"),
                }
            }
            assert!(open.is_empty(), "{source:?}");
        }
    }
}
