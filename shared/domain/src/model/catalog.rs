//! What is published about well-known models. `deploy/update-catalog` makes the table.

use super::Price;
use crate::settings::{Api, Provider};

const TABLE: &str = include_str!("catalog.tsv");

/// Each vendor, and a part of its API's host name.
const HOSTS: &[(&str, &str)] = &[
    ("openai", "api.openai.com"),
    ("anthropic", "api.anthropic.com"),
    ("deepseek", "api.deepseek.com"),
    ("gemini", "generativelanguage.googleapis.com"),
    ("moonshot", "api.moonshot."),
    ("dashscope", "dashscope"),
    ("gigachat", "giga.chat"),
    ("mistral", "api.mistral.ai"),
    ("xai", "api.x.ai"),
    ("groq", "api.groq.com"),
    ("zai", "api.z.ai"),
    ("minimax", "api.minimax."),
    (OPENROUTER, "openrouter.ai"),
];
/// It has no rows of its own, and charges what each model's maker does.
pub const OPENROUTER: &str = "openrouter";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub vendor: &'static str,
    pub id: &'static str,
    pub(super) window: u64,
    pub(super) longest_reply: Option<u64>,
    pub(super) abilities: &'static str,
    pub(super) price: Option<Price>,
    pub(super) long_price: Option<(u64, Price)>,
}

/// The company behind a provider, by its address or else by its name.
pub fn vendor(provider: &Provider) -> Option<&'static str> {
    let by_host = HOSTS.iter().find(|(_, host)| provider.host().contains(host));
    let by_name = || HOSTS.iter().find(|(vendor, _)| *vendor == provider.name);
    by_host.or_else(by_name).map(|(vendor, _)| *vendor).or((provider.api == Api::Gigachat).then_some("gigachat"))
}

pub fn entries() -> impl Iterator<Item = Entry> {
    TABLE.lines().filter_map(parse)
}

/// A reseller's model has its maker's limits, and a price that nobody here knows.
pub(super) fn find(provider: &Provider, id: &str) -> Option<Entry> {
    let vendor = vendor(provider);
    if let Some(own) = vendor.and_then(|vendor| lookup(id, |row| row == vendor)) {
        return Some(own);
    }
    let (name, variant) = id.split_once(':').unwrap_or((id, ""));
    let name = name.rsplit('/').next().unwrap_or(name);
    // A server of one's own may give any name to any weights, with any window. But nobody has Claude's.
    let entry = lookup(name, |row| !provider.is_local() || row == "anthropic")?;
    let has_list_price = vendor == Some(OPENROUTER) && variant.is_empty();
    Some(if has_list_price { entry } else { Entry { price: None, long_price: None, ..entry } })
}

/// `claude-opus-4.5` is `claude-opus-4-5`, and a dated name that is not listed stands for the undated one.
fn lookup(id: &str, of_vendor: impl Fn(&str) -> bool) -> Option<Entry> {
    let plain = |byte: u8| if byte == b'.' { b'-' } else { byte.to_ascii_lowercase() };
    let named = |id: &str| {
        let is_it = |line: &&str| {
            let mut columns = line.split('\t');
            columns.next().is_some_and(&of_vendor)
                && columns.next().is_some_and(|own| own.bytes().map(plain).eq(id.bytes().map(plain)))
        };
        TABLE.lines().find(is_it).and_then(parse)
    };
    let is_date = |date: &str| date.len() >= 6 && date.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    named(id).or_else(|| named(id.rsplit_once("-20").filter(|(_, date)| is_date(date))?.0))
}

fn parse(line: &'static str) -> Option<Entry> {
    let mut columns = line.split('\t');
    let mut next = || columns.next().unwrap_or_default();
    Some(Entry {
        vendor: next(),
        id: next(),
        window: next().parse().ok()?,
        longest_reply: next().parse().ok(),
        abilities: next(),
        price: price(next()),
        long_price: next().parse().ok().zip(price(next())),
    })
}

fn price(column: &str) -> Option<Price> {
    let mut figures = column.split(',');
    let mut next = || figures.next()?.parse().ok();
    Some(Price { input: next()?, output: next()?, cache_read: next(), cache_write: next() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read_and_is_plausible() {
        assert_eq!(entries().count(), TABLE.lines().filter(|line| !line.starts_with('#')).count());
        for entry in entries() {
            let mut prices = entry.price.into_iter().chain(entry.long_price.map(|(_, price)| price));
            assert!(HOSTS.iter().any(|(vendor, _)| *vendor == entry.vendor) && entry.window >= 256, "{entry:?}");
            assert!(prices.all(|price| price.input > 0.0 && price.output < 1000.0), "{entry:?}");
        }
    }
}
