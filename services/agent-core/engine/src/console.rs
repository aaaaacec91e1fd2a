//! Answers what only the console asks.

use domain::{
    Address, Phrase,
    admin::{
        GetChat, GetRights,
        replies::{Chat, Rights},
    },
    chat::Message,
    session::{About, Body, Entry, SessionKey},
    text::shorten,
};

use crate::admin::Admin;

const PAGE_ENTRIES: u64 = 80;
const PAGE_BYTES: usize = 1 << 20;
/// Of a call's arguments and of its result. `why` has them whole.
const STEP_CHARS: usize = 200;

impl Admin {
    /// `named` is the session whose id the request has, with its length. Only one page is read, however long it is.
    pub async fn chat(&self, request: GetChat, named: Option<(SessionKey, u64)>) -> Result<Chat, Phrase> {
        let settings = self.env.settings();
        let known = named.as_ref().and_then(|(key, _)| settings.agent(&key.agent)).map(|agent| agent.id.clone());
        let actor = self.actor(&settings, known.or(request.agent), None, Address::console())?;
        let (session, length) = match named {
            Some(named) => named,
            None => {
                let current = self.people.current_session(&actor);
                let rows = self.store.journal().sessions(Some(&current.conversation)).await?;
                let length = rows.iter().find(|row| row.key == current).map_or(0, |row| row.entries);
                (current, length)
            }
        };
        // Before the entries are read, so that no page lacks both a turn's answer and the sign that it runs.
        let running = self.queue.running_in(&session);
        let end = request.before.map_or(length, |before| before.min(length));
        let from = end.saturating_sub(PAGE_ENTRIES);
        let most = if request.before.is_some() { end - from } else { 2 * PAGE_ENTRIES };
        let mut entries = self.store.journal().entries(&session, from, most).await?;
        entries.iter_mut().for_each(trim);
        let mut bytes = 0;
        let too_far_back = entries.iter().rposition(|entry| {
            let is_full = bytes > PAGE_BYTES;
            bytes += entry.message().map_or(0, |(message, _)| message.text().len());
            is_full
        });
        entries.drain(..too_far_back.map_or(0, |last| last + 1));
        let earlier = entries.first().map(|first| first.seq).filter(|first| *first > 0);
        Ok(Chat { is_own: session == actor.session(&session.name), session, entries, earlier, running })
    }

    pub async fn rights(&self, GetRights { agent, sender, language }: GetRights) -> Result<Rights, Phrase> {
        let settings = self.env.settings();
        let actor = self.actor(&settings, agent, sender, Address::console())?;
        let (sheet, can) = self.reports.can(&settings, &actor).await;
        Ok(Rights { can, title: sheet.title(language), rows: sheet.worded(language) })
    }
}

fn trim(entry: &mut Entry) {
    match &mut entry.body {
        Body::Summary { text, request, .. } => (*text, *request) = Default::default(),
        Body::Message { message, about } => {
            *about = About { files: std::mem::take(&mut about.files), millis: about.millis, ..About::default() };
            match message {
                Message::User { .. } => {}
                Message::Tool { text, .. } => *text = shorten(text, STEP_CHARS),
                Message::Assistant(reply) => {
                    reply.reasoning = None;
                    for call in &mut reply.calls {
                        (call.arguments, call.opaque) = (shorten(&call.arguments, STEP_CHARS), None);
                    }
                }
            }
        }
    }
}
