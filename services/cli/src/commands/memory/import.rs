//! `llmagent memory import`: the whole file is checked first, and then sent in pages.

use std::{fs::File, io::Read, iter, path::Path};

use anyhow::{Context, bail, ensure};
use bus::{
    memory::{Content, Import, Imported, MAX_MARKDOWN_BYTES, Record, View},
    names::MEMORY,
};
use config::Home;

use super::records;
use crate::{
    input,
    output::{self, Format},
    stack::Stack,
};

const MAX_FILE_BYTES: usize = 256 << 20;
/// Small, because the service's heap stays as large as a page once made it.
const PAGE_BYTES: usize = 128 << 10;

pub(super) async fn run(file: &Path, view: View, format: Format, home: &Home) -> anyhow::Result<()> {
    let refused = || format!("nothing was imported from {}", file.display());
    let text = read(file).with_context(refused)?;
    let pages = pages(file, &text).with_context(refused)?;
    let stack = Stack::reach(home, &[MEMORY]).await?;
    let mut total = Imported::default();
    for content in pages {
        let page = stack.request(MEMORY, &Import { view: view.clone(), content }).await;
        let page = page.with_context(|| format!("stopped after {} entries; it is safe to repeat", total.added))?;
        total.added += page.added;
        total.present += page.present;
        total.conflicts.extend(page.conflicts);
        total.warning = page.warning;
    }
    total.warning.iter().for_each(|warning| output::remark(format!("warning: {warning}")));
    format.show(&total, || format!("Imported {} entries; {} were there already.", total.added, total.present))?;
    super::await_embeddings(&stack).await?;
    if !total.conflicts.is_empty() {
        let ids = domain::text::shorten(&total.conflicts.join(", "), 200);
        let count = total.conflicts.len();
        bail!("{count} entries were left out, because their ids hold other texts: {ids}; change or forget those ids");
    }
    Ok(())
}

fn read(file: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if file == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(file)?) };
    let bytes = input::up_to(MAX_FILE_BYTES, source)?;
    let bytes = bytes.with_context(|| format!("it is over {} MiB; split it", MAX_FILE_BYTES >> 20))?;
    domain::text::read(&bytes).context("it is not text; save it as UTF-8")
}

fn pages<'a>(file: &Path, text: &'a str) -> anyhow::Result<Box<dyn Iterator<Item = Content> + 'a>> {
    let is_json = match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson" | "json") => true,
        Some("md" | "markdown") => false,
        _ => text.trim_start_matches(|c: char| c == '[' || c.is_whitespace()).starts_with('{'),
    };
    if is_json {
        let mut records = records::read(text)?;
        return Ok(Box::new(iter::from_fn(move || page(&mut records))));
    }
    ensure!(text.len() <= MAX_MARKDOWN_BYTES, "Markdown may have {} MiB; split it", MAX_MARKDOWN_BYTES >> 20);
    let name = file.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(Box::new(iter::once(Content::Markdown { name, text: text.into() })))
}

fn page(records: &mut impl Iterator<Item = Record>) -> Option<Content> {
    let mut page = Vec::new();
    let mut bytes = 0;
    while bytes < PAGE_BYTES
        && let Some(record) = records.next()
    {
        let labels = [&record.id, &record.thread].into_iter().flatten().map(String::len).sum::<usize>();
        bytes += record.text.len() + record.author.len() + labels + 100;
        page.push(record);
    }
    (!page.is_empty()).then_some(Content::Records(page))
}
