//! A page as Markdown.

use dom_query::{Document, NodeRef};
use dom_smoothie::Readability;
use encoding_rs::Encoding;
use htmd::{
    HtmlToMarkdown,
    element_handler::{Element, Handlers},
    options::{BulletListMarker, Options},
};

use super::{Parsed, marks::Mark};

const NOT_CONTENT: &[&str] = &["head", "script", "style", "noscript", "template", "svg", "iframe", "img", "select"];
/// How far into a page its `<meta>` charset is looked for. The standard says 1024, and real pages overrun it.
const DECLARATION_BYTES: usize = 16 << 10;
/// Of a merged cell. A page that wants a cell to fill its row names any large number.
const MAX_COLUMNS: usize = 50;
const MARKS: [(&[&str], Mark); 3] =
    [(&["s", "strike", "del"], Mark::Struck), (&["sup"], Mark::Raised), (&["sub"], Mark::Lowered)];

pub(super) fn read(bytes: &[u8], url: &str, charset: Option<&str>) -> Result<Parsed, String> {
    let declared = charset.and_then(|label| Encoding::for_label(label.as_bytes())).or_else(|| own_charset(bytes));
    let html = clarified(&declared.unwrap_or_else(|| domain::text::encoding_of(bytes)).decode(bytes).0);
    let mut page = Readability::new(&*html, Some(url), None).map_err(|error| error.to_string())?;
    let title = page.get_article_title().to_string();
    // On a list or a table of data, picking out "the article" would drop most of what was asked for.
    let article = page.is_probably_readable().then(|| page.parse().ok()).flatten();
    let content = article.map_or_else(|| whole(&html, url), |article| Ok(article.content.to_string()))?;
    let options = Options { bullet_list_marker: BulletListMarker::Dash, ul_bullet_spacing: 1, ..Options::default() };
    let mut converter = HtmlToMarkdown::builder().options(options).skip_tags(NOT_CONTENT.into());
    for (tags, mark) in MARKS {
        converter = converter.add_handler(tags.into(), move |handlers: &dyn Handlers, element: &Element| {
            Some(mark.put_on(&handlers.walk_children(element.node, element.context).content).into())
        });
    }
    let body = converter.build().convert(&content).map_err(|error| error.to_string())?;
    let text = match (title.trim(), body.trim()) {
        (title, "") => format!("{title}\n[The page has no text. It may need JavaScript, which the browser runs.]"),
        (title, body) if body.lines().next().is_some_and(|line| line.contains(title)) => body.into(),
        (title, body) => format!("# {title}\n\n{body}"),
    };
    Ok(text.into())
}

/// The page with what its styles strike out in `<s>`, and with no merged cell.
fn clarified(html: &str) -> String {
    let page = Document::from(html);
    for struck in page.select(":is(span, div, p, b, strong, font, li, td)[style*='line-through']").nodes() {
        struck.set_html(format!("<s>{}</s>", struck.inner_html()));
    }
    for rows in page.select("thead, tbody, tfoot").nodes() {
        split_merged_cells(rows);
    }
    page.html().to_string()
}

/// A cell that spans rows is repeated in each, and one that spans columns is followed by empty ones.
fn split_merged_cells(rows: &NodeRef) {
    // For each column: the text that reaches down into it, and for how many more rows.
    let mut from_above: Vec<(String, usize)> = Vec::new();
    for row in rows.element_children() {
        let add = |kind: &str, text: &str| {
            let cell = row.tree.new_element(kind);
            cell.set_text(text);
            row.append_child(&cell);
        };
        let mut cells = row.element_children().into_iter().filter(|it| it.has_name("td") || it.has_name("th"));
        let kind = if row.element_children().iter().all(|cell| cell.has_name("th")) { "th" } else { "td" };
        let mut column = 0;
        loop {
            if let Some((text, left @ 1..)) = from_above.get_mut(column) {
                add(kind, text);
                *left -= 1;
                column += 1;
                continue;
            }
            let Some(cell) = cells.next() else { break };
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1).max(1);
            let (down, across) = (span("rowspan") - 1, span("colspan").min(MAX_COLUMNS));
            cell.remove_attrs(&["rowspan", "colspan"]);
            row.append_child(&cell);
            (1..across).for_each(|_| add(kind, ""));
            from_above.resize(from_above.len().max(column + across), Default::default());
            from_above[column..column + across].fill((String::new(), down));
            from_above[column].0.extend((down > 0).then(|| cell.text().to_string()));
            column += across;
        }
    }
}

/// The page with absolute links.
fn whole(html: &str, url: &str) -> Result<String, String> {
    let page = Readability::new(html, None, None).map_err(|error| error.to_string())?.doc;
    let url = url::Url::parse(url).map_err(|error| error.to_string())?;
    let base = page.select("base[href]").attr("href").and_then(|base| url.join(&base).ok()).unwrap_or(url);
    for link in page.select("a[href]").iter() {
        match link.attr("href").and_then(|target| base.join(&target).ok()) {
            Some(target) if !matches!(target.scheme(), "javascript" | "data") => link.set_attr("href", target.as_str()),
            _ => link.remove_attr("href"),
        }
    }
    Ok(page.html().to_string())
}

fn own_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = r#"(?i-u)<(?:meta[^>]*?charset|\?xml[^>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)"#;
    let found = regex::bytes::Regex::new(declaration).ok()?.captures(&bytes[..bytes.len().min(DECLARATION_BYTES)])?;
    Encoding::for_label(&found[1]).map(Encoding::output_encoding)
}
