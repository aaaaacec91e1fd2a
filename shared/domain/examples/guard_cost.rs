//! What the guard costs one call in a long session: `cargo run --release -p llmagent-domain --example guard_cost`.
#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::{hint::black_box, time::Instant};

use llmagent_domain::{
    Time,
    chat::Message,
    guard::{Action, Facts, judge, links::Link, web_address},
    origin::{Kind, Origin},
    session::{About, Body, Entry},
};

const ENTRIES: u64 = 10_000;
const RUNS: usize = 201;

/// Requests, results and answers of about 400 bytes, which fill a window of a million tokens. Each result has a link.
fn entry(seq: u64) -> Entry {
    let words = "Обычные слова разговора, and some in English. ".repeat(6);
    let message = match seq % 3 {
        0 => Message::user(words),
        1 => {
            let text = format!("{words} https://news.example/article/{seq}");
            Message::Tool { call_id: seq.to_string(), text, images: Vec::new(), failed: false }
        }
        _ => Message::assistant(words),
    };
    let about =
        About { origin: Some(Origin::of(Kind::Page, "news.example")), unshaped_from: Some(0), ..About::default() };
    Entry { seq, at: Time::default(), turn: String::new(), body: Body::Message { message, about } }
}

fn main() {
    let log: Vec<_> = (0..ENTRIES).map(entry).collect();
    let is_quoted = |url: &_| Link::new(url).is_quoted_in(&log, false);
    let facts =
        Facts { trusted: &[], approved: &[], request: "Что нового?", is_quoted: &is_quoted, worded: 0 };
    for (name, url) in [
        ("the newest link", "https://news.example/article/9997"),
        ("a made-up link", "https://other.example/c?d=pin4711"),
        ("a made-up link like all the others", "https://news.example/article"),
    ] {
        let Some(url) = web_address(url) else { continue };
        let action = Action::Open { url };
        let time = |_| {
            let began = Instant::now();
            black_box(judge(&action, &facts));
            began.elapsed()
        };
        let mut times: Vec<_> = (0..RUNS).map(time).collect();
        times.sort();
        println!("{name}: {:?} at the median, {:?}", times[RUNS / 2], judge(&action, &facts));
    }
}
