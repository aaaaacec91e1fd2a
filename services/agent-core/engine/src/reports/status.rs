//! What runs and what waits: in one conversation, and in the whole core.

use domain::{
    Language, Phrase, Settings,
    admin::replies::{AccountQueue, BackgroundCommand, Status, Undelivered},
    model::Effort,
    phrase,
    session::SessionKey,
};

use super::Reports;
use crate::{
    background::Started,
    format::{count, local},
    history,
    ports::JournalError,
    records::Actor,
    sheet::Sheet,
};

const MAX_UNDELIVERED_SHOWN: usize = 10;

impl Reports {
    pub(crate) async fn conversation(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
    ) -> Result<Sheet, JournalError> {
        let mut sheet = Sheet::titled(format!("llmagent {}", env!("CARGO_PKG_VERSION")));
        sheet.row(phrase!("label-agent"), phrase!("in-space", name = actor.agent, space = actor.space));
        self.add_model(&mut sheet, settings, actor, session).await?;
        sheet.row(phrase!("label-session"), session.name.as_str());
        let state = match self.queue.running_in(session).map(|turn| self.approvals.awaited_by(&turn)) {
            None => phrase!("status-idle"),
            Some(None) => phrase!("status-working", count = self.queue.waiting_in(session)),
            Some(Some(_)) => phrase!("status-asking"),
        };
        sheet.row(phrase!("status-state"), state);
        let is_here = |it: &Started| it.actor.conversation == actor.conversation && it.actor.group == actor.group;
        let commands = self.commands.list(|it| actor.is_private(settings) || is_here(it));
        let line = |it: &BackgroundCommand| {
            phrase!("status-command", command = it.command, since = local(settings, it.started), id = it.id)
        };
        sheet.rows(phrase!("status-background"), commands.iter().map(line));
        if actor.is_private(settings) {
            let approvals = self.approvals.open().into_iter().map(|(id, pending)| format!("{id}: {}", pending.tool));
            sheet.rows(phrase!("status-approvals"), approvals);
            let stuck = |queue: AccountQueue| {
                Some(format!("{}/{}: {} ({})", queue.channel, queue.account, queue.waiting, queue.problem?))
            };
            sheet.rows(
                phrase!("status-undelivered"),
                self.outbox.waiting(actor.language(settings)).into_iter().filter_map(stuck),
            );
        }
        Ok(sheet)
    }

    /// How full the window is, and what the session's latest request was made of.
    pub(crate) async fn context(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
    ) -> Result<Sheet, JournalError> {
        let mut sheet = Sheet::default();
        self.add_model(&mut sheet, settings, actor, session).await?;
        let last = self.journal.last_turn(Some(&actor.conversation)).await?;
        let own = last.filter(|turn| turn.session == *session && turn.actor.person == actor.person);
        let parts =
            own.into_iter().flat_map(|turn| turn.prompt).map(|part| format!("{}: {}", part.name, count(part.tokens)));
        sheet.rows(phrase!("context-parts"), parts);
        Ok(sheet)
    }

    pub(crate) fn who(settings: &Settings, actor: &Actor) -> Sheet {
        let mut sheet = Sheet::default();
        let role = if actor.is_owner(settings) { phrase!("why-owner") } else { phrase!("why-guest") };
        let name = if actor.name.is_empty() { String::new() } else { format!("{}, ", actor.name) };
        sheet.row(phrase!("why-who"), Phrase::from(name) + role);
        sheet.row(phrase!("whoami-address"), actor.sender.identity());
        sheet.rows(phrase!("whoami-group"), actor.group.then(|| actor.chat.to_string()));
        sheet.row(phrase!("label-agent"), phrase!("in-space", name = actor.agent, space = actor.space));
        sheet
    }

    async fn add_model(
        &self,
        sheet: &mut Sheet,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
    ) -> Result<(), JournalError> {
        let name = actor.model.as_ref().or_else(|| settings.agent(&actor.agent)?.models.first());
        let Some(model) = name.and_then(|name| settings.model(name)) else { return Ok(()) };
        let log = self.journal.window(session).await?;
        let used = history::counted_tokens(&log)
            .max(history::size(&history::project(&log, "", history::most_pictures(&model)).messages));
        let percent = used * 100 / model.context_window.max(1);
        sheet.row(phrase!("label-model"), model.name());
        sheet.rows(phrase!("label-thinking"), actor.effort.or(model.effort).map(Effort::name));
        sheet.row(
            phrase!("status-context"),
            phrase!("status-tokens", used = count(used), window = count(model.context_window), percent = percent),
        );
        Ok(())
    }

    /// From memory alone, so without what has been given up on.
    pub(crate) fn load(&self) -> Status {
        Status {
            turns: self.queue.count_running(),
            waiting: self.queue.count_waiting(),
            approvals: self.approvals.open().len(),
            outbox: self.outbox.waiting(Language::ENGLISH),
            undelivered: Vec::new(),
            background: self.commands.list(|_| true),
        }
    }

    pub(crate) async fn status(&self, settings: &Settings) -> Result<(Sheet, Status), JournalError> {
        let mut status = self.load();
        for (item, reason) in self.journal.undelivered().await? {
            status.undelivered.push(Undelivered { to: item.delivery.to, created: item.created, reason });
        }
        let Status { turns, waiting, approvals, outbox, undelivered, background } = &status;
        let mut sheet = Sheet::default();
        sheet.row("Turns", format!("{turns} running, {waiting} waiting"));
        sheet.rows(
            "Approvals",
            (*approvals > 0).then(|| format!("{approvals} waiting; `llmagent approvals` lists them")),
        );
        let command = |it: &BackgroundCommand| {
            format!("{} of {}, since {}: {}", it.id, it.agent, local(settings, it.started), it.command)
        };
        sheet.rows("Background", background.iter().map(command));
        let queue = |AccountQueue { channel, account, waiting, oldest, problem }: &AccountQueue| {
            let problem = problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
            format!("{channel}/{account}: {waiting} waiting since {}{problem}", local(settings, *oldest))
        };
        sheet.rows("Outbox", outbox.iter().map(queue).chain(outbox.is_empty().then(|| "empty".into())));
        let given_up =
            undelivered.iter().map(|it| format!("{} to {}: {}", local(settings, it.created), it.to, it.reason));
        sheet.rows("Given up", given_up.take(MAX_UNDELIVERED_SHOWN));
        Ok((sheet, status))
    }
}
