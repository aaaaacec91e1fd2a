//! Which sentences of a turn tell a fact. The closer the turn is tied to the fact, the fewer words it takes.

use std::collections::BTreeSet;

use super::Forgotten;
use crate::terms;

/// Stands where forgotten words were.
pub const MARK: &str = "[forgotten]";

/// A long text is recognised by its start.
const MAX_SENTENCES: usize = 200;
/// How a model calls the person that a note is about. The person says "I", which is no term.
const THE_PERSON: &str = "owner user person владелец владельца пользователь собеседник";
const NEGATIONS: &[&str] = &["не", "нет", "ни", "not", "no", "t"];
const NEGATION: &str = "-";

/// What is known of a turn, besides its words. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    None,
    /// Another turn of its session had the fact in view.
    SameSession,
    /// The fact was recalled or found in it.
    Shown,
    Discussed,
    /// The fact was noted down from it.
    Noted,
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub is_persons: bool,
    pub text: &'a str,
}

pub struct Fact {
    /// The keys of each sentence that says it.
    sentences: Vec<Keys>,
    /// Its own sentences and those of its retellings, as a search or a recall quotes them.
    quotes: Vec<String>,
}

type Keys = BTreeSet<String>;

impl Fact {
    pub fn new(entry: &Forgotten) -> Self {
        let own = sentences(&entry.text).take(MAX_SENTENCES).map(|sentence| Keys::from_iter(keys(sentence)));
        let own = own.filter(|keys| keys.iter().any(|key| key != NEGATION)).collect();
        let quotes = sentences(&entry.text).take(MAX_SENTENCES).chain(entry.retellings.iter().map(String::as_str));
        Self { sentences: own, quotes: quotes.filter(|it| !keys(it).is_empty()).map(Into::into).collect() }
    }

    /// For each line of one turn, the sentences that tell the fact.
    pub fn told_in<'a>(&self, lines: &[Line<'a>], tie: Tie) -> Vec<Vec<&'a str>> {
        let of_person = |line: &Line<'a>| -> Vec<&'a str> {
            let tells = |sentence: &&str| self.is_in(sentence) || (tie >= Tie::Discussed && self.touches(sentence));
            sentences(line.text).filter(|sentence| line.is_persons && tells(sentence)).collect()
        };
        let mut told: Vec<_> = lines.iter().map(of_person).collect();
        let persons = || lines.iter().enumerate().filter(|(_, line)| line.is_persons);
        // They told it in other words, or in another language.
        if tie == Tie::Noted && persons().all(|(at, line)| told[at].is_empty() && !line.text.contains(MARK)) {
            persons().for_each(|(at, line)| told[at] = sentences(line.text).collect());
        }
        let kept = persons().flat_map(|(at, line)| sentences(line.text).map(move |sentence| (at, sentence)));
        let brought: Keys = kept.filter(|(at, it)| !told[*at].contains(it)).flat_map(|(_, it)| keys(it)).collect();
        let as_told = told.iter().flatten().map(|sentence| Keys::from_iter(keys(sentence)));
        let wordings: Vec<_> = self.sentences.iter().cloned().chain(as_told).collect();
        for (line, told) in lines.iter().zip(&mut told).filter(|(line, _)| !line.is_persons) {
            let tells = |it: &&str| self.is_in(it) || self.is_quoted(it) || gives_away(it, &wordings, &brought, tie);
            told.extend(sentences(line.text).filter(tells));
        }
        told
    }

    /// A result of a search has its date and its source in front.
    fn is_quoted(&self, sentence: &str) -> bool {
        let quotes = |quote: &String| {
            sentence.strip_suffix(quote.as_str()).is_some_and(|lead| lead.is_empty() || lead.ends_with("): "))
        };
        self.quotes.iter().any(quotes)
    }

    /// The sentence says the fact, or most of it, and little else. That holds wherever it stands.
    fn is_in(&self, sentence: &str) -> bool {
        let list = keys(sentence);
        let own = Keys::from_iter(list.iter().cloned());
        let says = |fact: &Keys| {
            let shared = fact.intersection(&own).count();
            let is_whole =
                shared == fact.len() && (shared * 4 >= own.len() * 3 || (shared >= 4 && is_run(&list, fact)));
            // What is left out may be whom it is about, so a part counts only with a code in it.
            let is_part =
                shared == own.len() && shared >= 2 && shared * 2 > fact.len() && own.iter().any(|it| is_code(it));
            (is_whole || is_part) && fact.contains(NEGATION) == own.contains(NEGATION)
        };
        self.sentences.iter().any(says)
    }

    /// For a turn that is about the fact.
    fn touches(&self, sentence: &str) -> bool {
        let own = Keys::from_iter(keys(sentence));
        self.sentences.iter().any(|fact| {
            let shared: Vec<_> = fact.intersection(&own).filter(|key| *key != NEGATION).collect();
            shared.iter().any(|key| is_code(key))
                || (!shared.is_empty() && shared.len() * 2 >= fact.len().min(own.len()))
        })
    }
}

/// For the agent's words. What the person has `brought` up in this turn did not come from the fact.
fn gives_away(sentence: &str, wordings: &[Keys], brought: &Keys, tie: Tie) -> bool {
    let list = keys(sentence);
    let own = Keys::from_iter(list.iter().cloned());
    wordings.iter().any(|fact| {
        let unsaid: Vec<_> = fact.difference(brought).filter(|key| *key != NEGATION).collect();
        let given: Vec<_> = unsaid.iter().filter(|key| own.contains(**key)).collect();
        let has_code = given.iter().any(|key| is_code(key));
        let is_on_its_subject = fact.iter().filter(|key| own.contains(*key) || brought.contains(*key)).count() >= 2;
        match tie {
            _ if given.is_empty() => false,
            Tie::None => false,
            Tie::SameSession => is_on_its_subject && (has_code || is_run(&list, fact)),
            _ => has_code || given.len() * 2 >= unsaid.len(),
        }
    })
}

/// `text` with `mark` in place of each of these sentences of it.
pub fn without(text: &str, told: &[impl AsRef<str>], mark: &str) -> String {
    let piece = |piece: &str| match piece.trim() {
        sentence if told.iter().any(|it| it.as_ref() == sentence) => piece.replacen(sentence, mark, 1),
        _ => piece.to_owned(),
    };
    pieces(text).map(piece).collect()
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// Each sentence with the blank after it.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut before = ' ';
    text.split_inclusive(move |c: char| {
        let ends = c == '\n' || (c.is_whitespace() && ".!?…]".contains(before));
        before = c;
        ends
    })
}

/// What is compared of each word that matters, in their order.
fn keys(sentence: &str) -> Vec<String> {
    static IGNORED: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| terms::subject(THE_PERSON));
    let key = |word: &String| {
        if NEGATIONS.contains(&word.as_str()) {
            return Some(NEGATION.into());
        }
        let term = terms::term(word);
        (!term.filler && !IGNORED.contains(&term.stem)).then(|| term.root.unwrap_or(term.stem))
    };
    terms::words(sentence).iter().filter_map(key).collect()
}

/// Whether all of the fact stands close together.
fn is_run(list: &[String], fact: &Keys) -> bool {
    let width = (fact.len() + fact.len() / 2 + 1).min(list.len()).max(1);
    list.windows(width).any(|run| fact.iter().all(|key| run.contains(key)))
}

/// A number or a password. A root spells two sounds with digits, but it has at most five letters.
fn is_code(key: &str) -> bool {
    let is_year = key.parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
    let digits = key.bytes().filter(u8::is_ascii_digit).count();
    !is_year && ((key.len() >= 3 && digits >= 3) || (key.len() > 5 && digits > 0))
}
