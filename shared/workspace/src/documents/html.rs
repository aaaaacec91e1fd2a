//! A page as Markdown.

use dom_smoothie::Readability;
use encoding_rs::{Encoding, UTF_8};
use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};

use super::Parsed;

const NOT_CONTENT: &[&str] = &["head", "script", "style", "noscript", "template", "svg", "iframe", "img", "select"];
/// How far into a page its `<meta>` charset is looked for. The standard says 1024, and real pages overrun it.
const DECLARATION_BYTES: usize = 16 << 10;

pub(super) fn read(bytes: &[u8], url: &str, charset: Option<&str>) -> Result<Parsed, String> {
    let declared = charset.and_then(|label| Encoding::for_label(label.as_bytes())).or_else(|| own_charset(bytes));
    let (html, ..) = declared.unwrap_or(UTF_8).decode(bytes);
    let mut page = Readability::new(&*html, Some(url), None).map_err(|error| error.to_string())?;
    let title = page.get_article_title().to_string();
    // On a list or a table of data, picking out "the article" would drop most of what was asked for.
    let article = page.is_probably_readable().then(|| page.parse().ok()).flatten();
    let content = article.map_or_else(|| whole(&html, url), |article| Ok(article.content.to_string()))?;
    let options = Options { bullet_list_marker: BulletListMarker::Dash, ul_bullet_spacing: 1, ..Options::default() };
    let converter = HtmlToMarkdown::builder().options(options).skip_tags(NOT_CONTENT.into()).build();
    let body = converter.convert(&content).map_err(|error| error.to_string())?;
    let text = match (title.trim(), body.trim()) {
        (title, "") => format!("{title}\n[The page has no text. It may need JavaScript, which the browser runs.]"),
        (title, body) if body.lines().next().is_some_and(|line| line.contains(title)) => body.into(),
        (title, body) => format!("# {title}\n\n{body}"),
    };
    Ok(Parsed { text, pictures: Vec::new() })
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
