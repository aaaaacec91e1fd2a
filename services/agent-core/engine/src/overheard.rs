//! What admitted members say in a group without naming the bot, for as long as a mention may still want it.

use chrono::TimeDelta;
use domain::{
    Time,
    inbound::{Inbound, Quote},
    text::clip,
};
use serde::{Deserialize, Serialize};

use crate::{
    burst::Piece,
    records::{Actor, Change},
    table::{Facts, Table},
};

const MAX_LINE_BYTES: usize = 2000;
/// Of one group. Telegram forwards at most a hundred messages at once.
const MAX_PIECES: usize = 100;
/// An album's pieces still find each other after a restart.
const PIECES_KEPT: TimeDelta = TimeDelta::minutes(10);
const LINES_KEPT: TimeDelta = TimeDelta::days(7);

pub(crate) struct Overheard {
    /// By chat and then in order of arrival.
    lines: Table<Line>,
    /// The latest piece that was for the bot, by chat and sender.
    addressed: Table<Piece>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    chat: String,
    sender: String,
    words: Quote,
    piece: Piece,
    /// Kept while it may turn out to be the start of a burst that names the bot later.
    whole: Option<Box<Inbound>>,
    until: Time,
}

/// What comes with a mention.
#[derive(Default)]
pub(crate) struct Before {
    pub(crate) lines: Vec<Quote>,
    /// The start of its own burst, in order.
    pub(crate) pieces: Vec<Inbound>,
    pub(crate) changes: Vec<Change>,
}

impl Overheard {
    pub(crate) fn new(facts: &Facts<'_>) -> Self {
        Self { lines: facts.table("overheard"), addressed: facts.table("addressed") }
    }

    /// Whether it belongs to a burst of which an earlier piece named the bot.
    pub(crate) fn continues_a_mention(&self, actor: &Actor, piece: &Piece) -> bool {
        self.addressed.read(&speaker(actor), |last| last.is_followed_by(piece)) == Some(true)
    }

    /// `limit` is the account's `historyLimit`.
    pub(crate) fn note(&self, actor: &Actor, message: &Inbound, now: Time, limit: usize) -> Vec<Change> {
        let mut changes = self.forget_the_old(now);
        let piece = Piece::of(message, now);
        let whole = piece.waits_until().map(|_| Box::new(message.clone()));
        if message.is_empty() || (limit == 0 && whole.is_none()) {
            return changes;
        }
        let chat = actor.chat.to_string();
        let earlier = self.lines.filter(|line| line.chat == chat);
        let kept = if whole.is_some() { limit.max(MAX_PIECES) } else { limit };
        changes.extend(earlier.iter().rev().skip(kept - 1).filter_map(|(key, _)| self.lines.remove(key)));
        let number =
            earlier.last().and_then(|(key, _)| key.rsplit(' ').next()?.parse::<u64>().ok()).map_or(0, |last| last + 1);
        let key = format!("{chat} {number:020}");
        let words = Quote { author: actor.name.clone(), text: words(message), written: message.written.or(Some(now)) };
        let until = now + if limit == 0 { PIECES_KEPT } else { LINES_KEPT };
        changes
            .push(self.lines.put(&key, Line { chat, sender: actor.sender.peer.clone(), words, piece, whole, until }));
        changes
    }

    /// For a message that the bot will answer. Each line is given once, since the session keeps it from then on.
    pub(crate) fn take(&self, actor: &Actor, piece: Piece, limit: usize) -> Before {
        let mut before = Before { changes: self.forget_the_old(piece.at), ..Before::default() };
        let chat = actor.chat.to_string();
        let mut next = piece.clone();
        for (key, line) in self.lines.filter(|line| line.chat == chat).into_iter().rev() {
            before.changes.extend(self.lines.remove(&key));
            match line.whole.filter(|_| line.sender == actor.sender.peer && line.piece.is_followed_by(&next)) {
                Some(whole) => {
                    before.pieces.insert(0, *whole);
                    next = line.piece;
                }
                None if before.lines.len() < limit => before.lines.insert(0, line.words),
                None => {}
            }
        }
        before.changes.push(self.addressed.put(&speaker(actor), piece));
        before
    }

    fn forget_the_old(&self, now: Time) -> Vec<Change> {
        let mut changes = self.lines.remove_if(|line| line.until < now);
        changes.extend(self.addressed.remove_if(|piece| piece.at + PIECES_KEPT < now));
        changes
    }
}

fn speaker(actor: &Actor) -> String {
    format!("{} {}", actor.chat, actor.sender.peer)
}

fn words(message: &Inbound) -> String {
    let forwards =
        message.forwards.iter().map(|forward| format!("[forwarded from {}] {}", forward.author, forward.text));
    let files = message.attachments.iter().map(|file| format!("[{}, not shown]", file.name));
    let all: Vec<_> = [message.text.clone()].into_iter().chain(forwards).chain(files).collect();
    // A line must not pass for somebody else's.
    clip(all.join(" ").trim(), MAX_LINE_BYTES).replace('\n', "\n  ")
}
