//! From Markdown events to styled text. Whatever cannot be shown as a style stays as the writer typed it.

use std::{mem::discriminant, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;
use url::Url;

use super::styled::{Span, Style, Styled};

/// A wider table would wrap on a phone, and is easier to read as lines.
const TABLE_COLUMNS: usize = 48;
const DEEPEST_INDENT: usize = 6;
const LONGEST_LINK: usize = 2000;
const CELL_GAP: &str = " | ";

/// `monospace` says whether narrow tables may be laid out in columns.
pub fn render(source: &str, monospace: bool) -> Styled {
    let mut page = Page { source, monospace, ..Page::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        page.take(event, range);
    }
    page.keep_skipped(source.len());
    let mut styled = page.styled;
    styled.spans.retain(|span| !span.bytes.is_empty());
    if styled.text.trim().is_empty() { Styled::plain(source.trim()) } else { styled }
}

#[derive(Default)]
struct Page<'a> {
    source: &'a str,
    monospace: bool,
    styled: Styled,
    /// How much of the source is accounted for.
    read: usize,
    /// For each open tag: its span, and the text that closes it.
    open: Vec<(Option<usize>, String)>,
    /// The spans among them.
    open_spans: Vec<usize>,
    /// For each open list: the number that its last item was written with, and the one shown.
    lists: Vec<Option<(u64, u64)>>,
    /// Where the text stood after the latest list marker.
    after_marker: usize,
    /// The cells of the open table, as stretches of the text.
    rows: Vec<Vec<Range<usize>>>,
}

impl Page<'_> {
    fn take(&mut self, event: Event, range: Range<usize>) {
        if let Event::End(tag) = event {
            return self.end(tag, range.end);
        }
        self.keep_skipped(range.start);
        match event {
            Event::Start(tag) => return self.start(tag, range),
            Event::Code(code) => {
                self.begin(Some(Style::Code), "");
                self.write(&code);
                self.finish();
            }
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => self.write("\n"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::TaskListMarker(done) => self.write(if done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.separate();
                self.write("———");
            }
            _ => self.write(&self.source[range.clone()]),
        }
        self.read = self.read.max(range.end);
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        let written = &self.source[range.clone()];
        let marks = match tag {
            Tag::Strong => 2,
            Tag::Emphasis | Tag::Strikethrough => 1,
            _ => 0,
        };
        if marks > 0 && self.is_no_emphasis(&range) {
            self.write(&written[..marks]);
            return self.begin(None, &written[..marks]);
        }
        let style = match tag {
            Tag::Strong => Some(Style::Bold),
            Tag::Emphasis => Some(Style::Italic),
            Tag::Strikethrough => Some(Style::Strike),
            Tag::Link { link_type, dest_url, title, .. } | Tag::Image { link_type, dest_url, title, .. } => {
                return self.start_link(link_type, &dest_url, &title);
            }
            Tag::CodeBlock(kind) => return self.start_code(kind, range),
            Tag::List(_) => {
                self.separate();
                self.lists.push(None);
                None
            }
            Tag::Item => {
                self.start_item(range);
                None
            }
            Tag::TableHead | Tag::TableRow => {
                self.break_lines(1);
                self.rows.push(Vec::new());
                matches!(tag, Tag::TableHead).then_some(Style::Bold)
            }
            Tag::TableCell => {
                self.start_cell();
                None
            }
            block => {
                self.separate();
                match block {
                    Tag::Heading { .. } => Some(Style::Bold),
                    Tag::BlockQuote(_) => Some(Style::Quote),
                    _ => None,
                }
            }
        };
        self.begin(style, "");
    }

    fn end(&mut self, tag: TagEnd, end: usize) {
        match tag {
            TagEnd::Link | TagEnd::Image => self.name_wordless_link(),
            _ => self.keep_skipped(end),
        }
        self.read = self.read.max(end);
        self.finish();
        match tag {
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => {
                let cell = self.rows.last_mut().and_then(|row| row.last_mut());
                cell.into_iter().for_each(|cell| cell.end = self.styled.text.len());
            }
            TagEnd::Table => self.lay_out_table(),
            _ => {}
        }
    }

    /// `2*3*4`, `__init__` and `~5~` are not meant as styles.
    fn is_no_emphasis(&self, range: &Range<usize>) -> bool {
        let written = &self.source[range.clone()];
        let wordy = |next: Option<char>| next.is_some_and(|c| c.is_ascii_alphanumeric());
        let in_word =
            wordy(self.source[..range.start].chars().next_back()) && wordy(self.source[range.end..].chars().next());
        let dunder = written.starts_with("__") && written.bytes().all(|byte| byte == b'_' || byte.is_ascii_lowercase());
        if written.starts_with('~') { !written.starts_with("~~") } else { in_word || dunder }
    }

    fn start_link(&mut self, kind: LinkType, address: &str, title: &str) {
        if kind == LinkType::Email {
            self.write("<");
            return self.begin(None, ">");
        }
        if kind == LinkType::Autolink {
            return self.begin(None, "");
        }
        // Messengers refuse or drop a link to anything but a public web address, and links do not nest.
        let public =
            |url: &Url| url.scheme().starts_with("http") && url.domain().is_some_and(|name| name.contains('.'));
        let link =
            Url::parse(address).ok().filter(|url| public(url) && url.as_str().len() <= LONGEST_LINK).map(Style::Link);
        let link = link.filter(|link| !self.is_open(link));
        let unshown = [if link.is_some() { "" } else { address }, title];
        let closing: String = unshown.iter().filter(|text| !text.is_empty()).map(|text| format!(" ({text})")).collect();
        self.begin(link, &closing);
    }

    fn name_wordless_link(&mut self) {
        let span = self.open.last().and_then(|open| open.0).map(|span| self.styled.spans[span].clone());
        if let Some(Span { style: Style::Link(url), bytes }) = span
            && self.styled.text[bytes.start..].trim().is_empty()
        {
            self.write(url.as_str());
        }
    }

    fn start_code(&mut self, kind: CodeBlockKind, range: Range<usize>) {
        self.separate();
        let mut language = None;
        if let CodeBlockKind::Fenced(info) = kind {
            self.read = range.start + self.source[range.clone()].find(['\n', '\r']).unwrap_or(range.len());
            let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte);
            if (1..=32).contains(&info.len()) && info.bytes().all(is_name) {
                language = Some(info.to_string());
            } else if !info.is_empty() {
                self.write(&info);
                self.write("\n");
            }
        }
        self.begin(Some(Style::CodeBlock { language }), "");
    }

    /// Numbers are shown as written, except where every item has the same one.
    fn start_item(&mut self, range: Range<usize>) {
        let item = self.source[range.clone()].trim_start_matches([' ', '\t', '>', '\n', '\r']);
        let digits = &item[..item.bytes().take_while(u8::is_ascii_digit).count()];
        self.read = self.read.max(range.end - item.len() + digits.len());
        let marker = match (digits.parse::<u64>(), self.lists.last_mut()) {
            (Ok(written), Some(list)) => {
                let continued = list.filter(|last| last.0 == written).map(|last| last.1 + 1);
                *list = Some((written, continued.unwrap_or(written)));
                format!("{}. ", continued.map_or_else(|| digits.to_owned(), |number| number.to_string()))
            }
            _ => "• ".into(),
        };
        self.break_lines(1);
        self.write(&"   ".repeat(self.lists.len().saturating_sub(1).min(DEEPEST_INDENT)));
        self.write(&marker);
        self.after_marker = self.styled.text.len();
    }

    fn start_cell(&mut self) {
        let Some(row) = self.rows.last_mut() else { return };
        if !row.is_empty() {
            self.styled.text += CELL_GAP;
        }
        row.push(self.styled.text.len()..self.styled.text.len());
    }

    /// The table stands as lines of cells. Where it is narrow and loses nothing by it, it is set in columns.
    fn lay_out_table(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let Some(start) = rows.first().and_then(|row| row.first()).map(|cell| cell.start) else { return };
        let Styled { text, spans } = &mut self.styled;
        let own_spans = spans.iter().rposition(|span| span.bytes.start < start).map_or(0, |before| before + 1);
        let own_spans = own_spans.max(self.open_spans.last().map_or(0, |open| open + 1));
        let needs_styles = spans[own_spans..].iter().any(|span| matches!(span.style, Style::Link(_) | Style::Strike));
        let lines: Vec<&str> = text[start..].lines().collect();
        let cell = |range: &Range<usize>| text.get(range.clone()).unwrap_or_default();
        let rows: Vec<Vec<&str>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        let regular = rows.len() == lines.len() && rows.iter().zip(lines).all(|(row, line)| row.join(CELL_GAP) == line);
        let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &&str| cell.width()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let total = widths.iter().map(|width| width + CELL_GAP.len()).sum::<usize>() - CELL_GAP.len();
        if !self.monospace || needs_styles || !regular || total > TABLE_COLUMNS {
            return;
        }
        let pad = |(cell, width): (&&str, &usize)| format!("{cell}{}", " ".repeat(width - cell.width()));
        let line = |row: &Vec<&str>| row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(CELL_GAP);
        let table = rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n");
        text.replace_range(start.., &table);
        spans.truncate(own_spans);
        spans.push(Span { style: Style::CodeBlock { language: None }, bytes: start..text.len() });
    }

    /// The parser drops link definitions and a table's surplus cells, which a person would miss.
    fn keep_skipped(&mut self, until: usize) {
        let Some(skipped) = self.source.get(self.read..until) else { return };
        self.read = until;
        if skipped.chars().any(|c| !c.is_whitespace() && !c.is_ascii_punctuation()) {
            let in_row = !self.rows.is_empty();
            if in_row {
                self.write(CELL_GAP);
            } else {
                self.separate();
            }
            self.write(skipped.trim_matches(|c: char| c.is_whitespace() || (in_row && c == '|')));
        }
    }

    /// A style that is open already is not opened again.
    fn begin(&mut self, style: Option<Style>, closing: &str) {
        let at = self.styled.text.len();
        let span = style.filter(|style| !self.is_open(style)).map(|style| {
            self.styled.spans.push(Span { style, bytes: at..at });
            self.styled.spans.len() - 1
        });
        self.open_spans.extend(span);
        self.open.push((span, closing.into()));
    }

    fn finish(&mut self) {
        let Some((span, closing)) = self.open.pop() else { return };
        if let Some(span) = span {
            self.open_spans.pop();
            let bytes = &mut self.styled.spans[span].bytes;
            let inside = self.styled.text[bytes.start..].trim_end();
            bytes.end = bytes.start + inside.len();
            bytes.start = bytes.end - inside.trim_start_matches('\n').len();
        }
        self.write(&closing);
    }

    fn is_open(&self, style: &Style) -> bool {
        self.open_spans.iter().any(|&span| discriminant(&self.styled.spans[span].style) == discriminant(style))
    }

    /// Before a block.
    fn separate(&mut self) {
        if self.styled.text.len() != self.after_marker {
            self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
        }
    }

    fn break_lines(&mut self, count: usize) {
        let text = &mut self.styled.text;
        if !text.is_empty() {
            let present = text.len() - text.trim_end_matches('\n').len();
            *text += &"\n".repeat(count.saturating_sub(present));
        }
    }

    fn write(&mut self, text: &str) {
        self.styled.text += text;
    }
}
