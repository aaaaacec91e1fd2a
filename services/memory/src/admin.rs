//! Answers `llmagent memory`, and the core.

use std::sync::Arc;

use anyhow::{Context, ensure};
use bus::{
    Request,
    memory::{
        Add, Added, Content, Entry, Forget, GetBacklog, GetIndexed, Import, Imported, List, MAX_RESULTS, Page, Record,
        Search, Undo, View, When, Whose,
    },
};
use chrono::{TimeZone, Utc};
use domain::{text::shorten, tool::Scope};
use service::Service;

use crate::{
    Memory,
    audience::{Partition, Readable},
    notes::{Saved, Target},
    store::{self, Draft, Kind, Outcome, id_of},
};

/// Leaves room under the bus's limit for JSON's escapes.
const PAGE_BYTES: usize = 1 << 20;

pub(crate) async fn serve(service: &Service, memory: &Arc<Memory>) -> Result<(), bus::Error> {
    answer(service, memory, "added a note", async |memory, request| memory.add(request).await).await?;
    answer(service, memory, "answered a search", async |memory, request| memory.look_up(request).await).await?;
    answer(service, memory, "listed entries", async |memory, request| memory.list(request).await).await?;
    answer(service, memory, "forgot an entry", async |memory, Forget { space, id }| {
        let (reach, entry) = memory.any_entry(space, &id).await?;
        Ok(memory.forget(&reach.space, &entry, "").await?.to_string())
    })
    .await?;
    answer(service, memory, "undid a change", async |memory, Undo { space, id }| {
        let (reach, entry) = memory.any_entry(space, &id).await?;
        Ok(memory.undo(&reach, &entry).await?.to_string())
    })
    .await?;
    answer(service, memory, "answered /memory", async |memory, request| memory.command(request).await).await?;
    answer(service, memory, "chose lines to tidy", async |memory, request| memory.tidy_work(request).await).await?;
    answer(service, memory, "tidied", async |memory, request| memory.tidy(request).await).await?;
    answer(service, memory, "imported entries", async |memory, request| memory.import(request).await).await?;
    answer(service, memory, "listed its note files", async |memory, GetIndexed {}| Ok(memory.store.indexed().await?))
        .await?;
    answer(service, memory, "reported its backlog", async |memory, GetBacklog {}| memory.backlog().await).await
}

async fn answer<R: Request, F>(
    service: &Service,
    memory: &Arc<Memory>,
    what: &'static str,
    handler: impl Fn(Arc<Memory>, R) -> F + Send + 'static,
) -> Result<(), bus::Error>
where
    F: Future<Output = anyhow::Result<R::Reply>> + Send + 'static,
{
    let memory = memory.clone();
    let pulse = service.pulse.clone();
    let handler = move |request, _| {
        let work = handler(memory.clone(), request);
        let pulse = pulse.clone();
        async move { work.await.inspect(|_| pulse.worked(what)).map_err(|error| format!("{error:#}")) }
    };
    service.bus.serve(handler).await
}

impl Memory {
    pub(crate) async fn add(&self, Add { view, text, replaces }: Add) -> anyhow::Result<Added> {
        let (partition, warning) = self.partition(&view)?;
        let by = Scope { space: partition.space.clone(), ..Scope::default() };
        let old = match replaces {
            Some(id) => Some(self.any_entry(view.space, &id).await?.1),
            None => None,
        };
        let target = old.clone().map_or(Target::Notes(partition), |old| Target::PlaceOf(Box::new(old)));
        let Saved { id, is_new } = self.save(&target, &text, old.as_ref(), &by).await?;
        Ok(Added { id, new: is_new, warning })
    }

    pub(crate) async fn look_up(&self, Search { view, query, limit }: Search) -> anyhow::Result<Vec<Entry>> {
        let found = self.search(&self.reach(&view).await?, &query, limit.min(MAX_RESULTS)).await?;
        let best = found.first().map_or(1.0, |found| found.score);
        Ok(found.into_iter().map(|found| found.entry.shown(Some(found.score / best), self.zone())).collect())
    }

    pub(crate) async fn list(&self, List { view, conversations, history, from }: List) -> anyhow::Result<Page> {
        let mut page = Page::default();
        let mut bytes = 0;
        for entry in self.store.before(&self.reach(&view).await?, from.unwrap_or(i64::MAX), conversations).await? {
            bytes += entry.text.len();
            if bytes > PAGE_BYTES {
                break;
            }
            page.next = Some(entry.place);
            page.entries.extend((history || entry.retired.is_none()).then(|| entry.shown(None, self.zone())));
        }
        Ok(page)
    }

    /// Whoever's it is.
    async fn any_entry(&self, space: Option<String>, id: &str) -> anyhow::Result<(Readable, store::Entry)> {
        let everything = self.reach(&View { space, of: Whose::Everyone }).await?;
        let missing = || {
            format!("the space `{}` has no entry `{}`; `memory search` shows ids", everything.space, shorten(id, 80))
        };
        let entry = self.store.entry(&everything, id.trim()).await?.with_context(missing)?;
        Ok((everything, entry))
    }

    pub(crate) async fn import(&self, Import { view, content }: Import) -> anyhow::Result<Imported> {
        let (partition, warning) = self.partition(&view)?;
        let drafts: Vec<_> = match content {
            Content::Markdown { name, text } => self.notes_in(&partition, &name, &text, Utc::now()),
            Content::Records(records) => records.into_iter().map(|record| self.draft(&partition, record)).collect(),
        };
        let outcomes = self.store.add(&partition, &drafts, self.zone()).await?;
        let mut imported = Imported { warning, ..Imported::default() };
        for (draft, outcome) in drafts.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Added => imported.added += 1,
                Outcome::Present => imported.present += 1,
                Outcome::Taken => imported.conflicts.push(draft.id),
            }
        }
        Ok(imported)
    }

    fn draft(&self, partition: &Partition, Record { id, text, author, at, thread }: Record) -> Draft {
        let at = at.map(|at| match at {
            When::Instant(at) => at,
            // A time that the clocks skipped has no earliest reading.
            When::Local(at) => self.zone().from_local_datetime(&at).earliest().map_or(at.and_utc(), |at| at.to_utc()),
        });
        let stamp = at.map(|at| at.to_rfc3339()).unwrap_or_default();
        let derived = || id_of(&[&partition.audience, thread.as_deref().unwrap_or_default(), &author, &stamp, &text]);
        let id = id.unwrap_or_else(derived);
        let at = at.unwrap_or_else(Utc::now);
        Draft { id, kind: Kind::Import, text, author, at, thread, ..Draft::default() }
    }

    /// A space may be filled before the config names it, so an unknown one is only warned of.
    fn partition(&self, view: &View) -> anyhow::Result<(Partition, Option<String>)> {
        let partition = Partition::of_view(view, &self.config());
        ensure!(
            domain::address::is_name(&partition.space),
            "a space's name is up to 64 Latin letters, digits, `-` or `_`"
        );
        let known = self.config().spaces.contains(&partition.space);
        let warning = (!known).then(|| format!("no agent uses the space `{}` yet; {}", partition.space, self.spaces()));
        Ok((partition, warning))
    }

    async fn reach(&self, view: &View) -> anyhow::Result<Readable> {
        let reach = Readable::of_view(view, &self.config());
        let known = self.config().spaces.contains(&reach.space) || self.store.has_space(&reach.space).await?;
        ensure!(known, "there is no space `{}`; {}", shorten(&reach.space, 80), self.spaces());
        Ok(reach)
    }

    fn spaces(&self) -> String {
        format!("the config has: {}", self.config().spaces.join(", "))
    }
}
