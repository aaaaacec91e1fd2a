//! The reminders that have been sent, for as long as their buttons work.

use std::sync::Arc;

use chrono::TimeDelta;
use domain::{Phrase, Time, event::Happening, inbound::Wake, origin::Origin, phrase, session::SessionKey, tool::Scope};
use serde::{Deserialize, Serialize};

use crate::{
    catalog::Catalog,
    env::Env,
    format::local,
    ids::random_code,
    outbox::Outbox,
    records::{Actor, Change, OutboxItem},
    table::{Facts, Table},
    wake_texts,
};

const USUAL_DELAY: TimeDelta = TimeDelta::hours(1);
const OPEN_FOR: TimeDelta = TimeDelta::weeks(1);
const OPEN_FOR_EACH_READER: usize = 20;
/// No delay begins with it, so the word after `/later` is never taken for the wrong one of the two.
const CODE_PREFIX: char = 'R';

#[derive(Clone, Serialize, Deserialize)]
struct Open {
    source: String,
    name: String,
    text: String,
    /// The key of a person, or a group's address.
    reader: String,
    /// The order of its outbox item.
    order: i64,
    sent: Time,
    #[serde(default)]
    origin: Origin,
}

pub(crate) struct Reminders {
    env: Env,
    outbox: Arc<Outbox>,
    catalog: Arc<Catalog>,
    /// By the code on its buttons.
    open: Table<Open>,
}

impl Reminders {
    pub(crate) fn new(env: Env, facts: &Facts<'_>, outbox: Arc<Outbox>, catalog: Arc<Catalog>) -> Self {
        Self { env, outbox, catalog, open: facts.table("open-reminder") }
    }

    /// Gives the reminder's message its buttons.
    pub(crate) fn open(&self, source: &str, wake: &Wake, item: &mut OutboxItem) -> Vec<Change> {
        let (settings, sent) = (self.env.settings(), self.env.now());
        let reader =
            item.person.as_ref().map_or_else(|| item.delivery.to.identity(), |it| settings.filed_under(it).into());
        let code = format!("{CODE_PREFIX}{}", random_code(9));
        self.outbox.add_button(item, &phrase!("reminder-done-button"), format!("/done {code}"));
        self.outbox.add_button(item, &phrase!("reminder-later-button"), format!("/later {code}"));
        let mut changes = self.open.remove_if(|open| sent - open.sent > OPEN_FOR);
        let crowded_out = self.newest_first(&reader).into_iter().skip(OPEN_FOR_EACH_READER - 1);
        changes.extend(crowded_out.filter_map(|(code, _)| self.open.remove(&code)));
        let (name, text, origin) = (wake.name.clone(), wake.text.clone(), wake_texts::origin(source, wake));
        changes.push(
            self.open.put(&code, Open { source: source.into(), name, text, reader, order: item.order, sent, origin }),
        );
        changes
    }

    /// `/done [CODE]`
    pub(crate) fn close(&self, actor: &Actor, code: &str, changes: &mut Vec<Change>) -> Phrase {
        changes.extend(self.find(actor, code).and_then(|(code, _)| self.open.remove(&code)));
        "✓".into()
    }

    /// `/later [CODE] [DELAY]`. The reminder's source keeps the time.
    pub(crate) fn postpone(
        &self,
        actor: &Actor,
        session: &SessionKey,
        words: &str,
        changes: &mut Vec<Change>,
    ) -> Result<Phrase, Phrase> {
        let settings = self.env.settings();
        let (code, delay) = match words.to_uppercase().starts_with(CODE_PREFIX) {
            true => words.split_once(char::is_whitespace).unwrap_or((words, "")),
            false => ("", words),
        };
        let until = self.env.now() + read_delay(delay).ok_or_else(|| phrase!("reminder-bad-delay"))?;
        let (code, Open { source, name, text, origin, .. }) =
            self.find(actor, code).ok_or_else(|| phrase!("reminder-unknown"))?;
        let is_off = phrase!("wake-source-off", source = source);
        let is_on = settings.tool_services.contains_key(&source);
        // A job whose maker names no turn counts as set up in the terminal, and may go to any agent.
        let scope = Box::new(Scope { origin, ..actor.scope(&settings, session, &code) });
        let event = self.catalog.event(Happening::Postponed { source, code: code.clone(), name, text, until, scope });
        changes.push(event.filter(|_| is_on).ok_or(is_off)?);
        changes.extend(self.open.remove(&code));
        Ok(phrase!("reminder-postponed", until = local(&settings, until)))
    }

    /// Only among those that were sent to the actor, or to their group. With no code, the newest.
    fn find(&self, actor: &Actor, code: &str) -> Option<(String, Open)> {
        let reader =
            if actor.group { actor.chat.identity() } else { self.env.settings().filed_under(&actor.person).into() };
        let is_meant = |(own, open): &(String, Open)| {
            (code.is_empty() || own.eq_ignore_ascii_case(code)) && self.env.now() - open.sent <= OPEN_FOR
        };
        self.newest_first(&reader).into_iter().find(is_meant)
    }

    fn newest_first(&self, reader: &str) -> Vec<(String, Open)> {
        let mut theirs = self.open.filter(|open| open.reader == reader);
        theirs.sort_by_key(|(_, open)| std::cmp::Reverse(open.order));
        theirs
    }
}

fn read_delay(text: &str) -> Option<TimeDelta> {
    if text.trim().is_empty() {
        return Some(USUAL_DELAY);
    }
    let delay = TimeDelta::from_std(humantime::parse_duration(&text.trim().to_lowercase()).ok()?).ok()?;
    (TimeDelta::minutes(1)..=OPEN_FOR).contains(&delay).then_some(delay)
}
