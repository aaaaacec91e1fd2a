//! A space as Markdown: a list item for each entry, under its audience, source and date.

use bus::memory::Entry;
use domain::text::shorten;

/// `entries` come the last stored first.
pub(super) fn markdown(entries: &[Entry]) -> String {
    let mut entries: Vec<_> = entries.iter().rev().collect();
    entries.sort_by_key(|entry| (&entry.audience, &entry.source, entry.at.date_naive()));
    let mut text = String::new();
    let mut above = <[String; 4]>::default();
    for entry in entries {
        let date = entry.at.date_naive().to_string();
        let headings = [&entry.audience, &entry.source, &date, &entry.topic].map(|title| shorten(title, 300));
        let same = headings.iter().zip(&above).take_while(|(new, old)| new == old).count();
        // Only the date again can close a topic.
        let first = if same == 3 && entry.topic.is_empty() { 2 } else { same };
        for (level, title) in headings.iter().enumerate().skip(first).filter(|(_, title)| !title.is_empty()) {
            text += &format!("\n{} {title}\n", "#".repeat(level + 1));
        }
        text += &format!("- {}\n", super::spoken(entry).replace('\n', "\n  "));
        above = headings;
    }
    text.trim_start().into()
}
