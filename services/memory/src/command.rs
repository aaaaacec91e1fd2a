//! `/memory`: a person looks at what is known about them, and sets it right.

use bus::memory::Command;
use domain::{
    Phrase,
    origin::{Kind, Origin},
    phrase,
    text::shorten,
    tool::Scope,
};

use crate::{
    Memory,
    audience::{Readable, SHARED},
    notes::Target,
    store::Entry,
};

const PAGE: usize = 20;
const LINE_CHARS: usize = 300;

impl Memory {
    /// The inner error is the answer to a command that was wrong.
    pub(crate) async fn command(&self, Command { scope, words }: Command) -> anyhow::Result<Result<Phrase, Phrase>> {
        match self.obey(scope, &words).await {
            Ok(answer) => Ok(Ok(answer)),
            Err(error) => error.downcast().map(Err),
        }
    }

    async fn obey(&self, mut scope: Scope, words: &str) -> anyhow::Result<Phrase> {
        let (verb, rest) = first_word(words);
        let (id, text) = first_word(rest);
        let page = |word: &str| if word.is_empty() { Some(1) } else { word.parse().ok().filter(|page| *page > 0) };
        let reach = Readable::of_turn(&scope, &self.config());
        match (verb.to_lowercase().as_str(), page(verb), page(id)) {
            (_, Some(page), _) => self.show(&scope, &reach, false, page).await,
            ("history" | "история", _, Some(page)) => self.show(&scope, &reach, true, page).await,
            ("forget" | "забудь", ..) if !id.is_empty() && text.is_empty() => {
                self.forget(&scope.space, &self.own_entry(&scope, id).await?, "").await
            }
            ("undo" | "отмени", ..) if !id.is_empty() => {
                self.undo(&reach, &self.own_entry(&scope, id).await?).await
            }
            ("correct" | "исправь", ..) if !text.is_empty() => {
                let old = self.own_entry(&scope, id).await?;
                scope.origin = if scope.owner { Origin::default() } else { Origin::of(Kind::Person, &scope.person) };
                let saved = self.save(&Target::PlaceOf(Box::new(old.clone())), text, Some(&old), &scope).await?;
                Ok(phrase!("memory-corrected", id = saved.id))
            }
            _ => Err(phrase!("memory-usage").into()),
        }
    }

    async fn show(&self, scope: &Scope, reach: &Readable, history: bool, page: u16) -> anyhow::Result<Phrase> {
        let start = usize::from(page - 1) * PAGE;
        let (mut entries, total) = self.store.notes(reach, history, start..start + PAGE).await?;
        let left = total.saturating_sub(start + entries.len());
        entries.retain(|entry| !self.is_anothers_profile(scope, entry));
        if entries.is_empty() && left == 0 {
            return Ok(if history || page > 1 { phrase!("memory-no-more") } else { phrase!("memory-empty") });
        }
        let section = |entries: &[Entry]| {
            let title = match (history, entries[0].is_in_profile(), scope.group) {
                (true, ..) => phrase!("memory-history"),
                (_, true, _) => phrase!("memory-profile"),
                (_, _, true) => phrase!("memory-group-notes"),
                _ => phrase!("memory-notes"),
            };
            Phrase::join([title].into_iter().chain(entries.iter().map(|entry| self.line(entry))), "\n- ")
        };
        let next = format!("/memory {}{}", if history { "history " } else { "" }, u32::from(page) + 1);
        let more = (left > 0).then(|| phrase!("memory-more", count = left, next = next));
        let how = if history { phrase!("memory-how-to-undo") } else { phrase!("memory-how") };
        let sections = entries.chunk_by(|a, b| a.is_in_profile() == b.is_in_profile()).map(section);
        Ok(Phrase::join(sections.chain(more).chain([how]), "\n\n"))
    }

    fn line(&self, entry: &Entry) -> Phrase {
        let outside = entry.outside();
        let remarks = [
            (!entry.is_in_profile()).then(|| entry.at().with_timezone(&self.zone()).date_naive().to_string().into()),
            (!entry.is_in_profile() && !entry.file.is_empty()).then(|| entry.file.as_str().into()),
            (!entry.drawn_from.is_empty()).then(|| phrase!("memory-by-tidying")),
            (entry.audience == SHARED).then(|| phrase!("memory-shared")),
            (!outside.is_empty()).then(|| phrase!("memory-after", origin = outside.words())),
        ];
        let remarks: Vec<_> = remarks.into_iter().flatten().collect();
        let line = Phrase::code(&entry.id) + " " + shorten(&entry.text, LINE_CHARS);
        if remarks.is_empty() { line } else { line + " (" + Phrase::join(remarks, ", ") + ")" }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
