//! Answers the other processes.

use std::sync::Arc;

use bus::{
    Request,
    console::{Examine, FindMessages, GetMetrics, GetSpending, ListServices, ListTurns, RestartService},
    core::{CatchUp, Reload},
    lifecycle::Alert,
    memory::{ChangeNoteFile, FindShowings, Withhold},
    names::MEMORY,
};
use domain::{Phrase, admin, session::SessionRow, tool::Announcement};
use engine::{Admin, Engine, ports::JournalError};
use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};

use crate::{
    events::Listeners, journal::Sqlite, note_files::NoteFiles, oversight::Oversight, pictures::Pictures,
    reload::Reloader, services::Services,
};

type Answer<'a, R> = BoxFuture<'a, Result<<R as Request>::Reply, Phrase>>;

/// Passes each request to the part that it is for.
pub(crate) struct Requests {
    pub(crate) engine: Arc<Engine>,
    pub(crate) reloader: Arc<Reloader>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) note_files: Arc<NoteFiles>,
    pub(crate) journal: Arc<Sqlite>,
    pub(crate) pictures: Pictures,
    pub(crate) services: Arc<Services>,
    pub(crate) oversight: Oversight,
}

impl Requests {
    pub(crate) async fn answer(self: Arc<Self>) -> Result<(), bus::Error> {
        self.answer_the_terminal().await?;
        self.answer_the_memory().await?;
        self.answer_the_console().await?;
        self.serve(async |core, request, _| core.delete_session(request).await.map_err(|why| why.to_string())).await?;
        self.serve(async |core, Reload {}, _| core.reloader.reload().await).await?;
        self.serve(async |core, Alert { id, text }, sender| {
            core.engine.alert(&sender, &id, &text).await;
            Ok(())
        })
        .await?;
        self.serve(async |core, CatchUp { listener }, _| {
            core.note_files.send_changes().await;
            Ok(core.listeners.caught_up(&listener).await)
        })
        .await?;
        self.serve(async |core, announcement: Announcement, service| {
            core.services.note_instance(&service, &announcement.instance);
            let left_out = core.engine.announce(&service, announcement).await;
            core.listeners.follow_offers();
            if service == MEMORY {
                tokio::spawn(core.note_files.clone().compare_with_index(core.services.bus.clone()));
            }
            Ok(left_out)
        })
        .await
    }

    async fn answer_the_memory(self: &Arc<Self>) -> Result<(), bus::Error> {
        self.serve_admin(|admin, FindShowings { space, ids }| {
            async move { admin.erasing().showings(&space, &ids).await }.boxed()
        })
        .await?;
        self.serve_admin(|admin, Withhold { space, entry, sessions, is_in_file }| {
            async move { admin.erasing().withhold(&space, entry, &sessions, is_in_file).await }.boxed()
        })
        .await?;
        self.serve(async |core, change: ChangeNoteFile, _| {
            let outcome = core.note_files.change(change).await?;
            core.listeners.caught_up(MEMORY).await;
            Ok(outcome)
        })
        .await
    }

    async fn answer_the_console(self: &Arc<Self>) -> Result<(), bus::Error> {
        let unread = |error: JournalError| error.to_string();
        self.serve(async |core, request, _| core.chat(request).await.map_err(|why| why.to_string())).await?;
        self.serve_admin(|admin, request: admin::GetRights| admin.rights(request).boxed()).await?;
        self.serve(async |core, ListServices {}, _| Ok(core.oversight.services().await)).await?;
        self.serve(async |core, RestartService { name }, _| core.oversight.restart(&name).await).await?;
        self.serve(async |core, GetMetrics {}, _| Ok(core.oversight.metrics().await)).await?;
        self.serve(async |core, Examine {}, _| core.oversight.examine().await).await?;
        self.serve(move |core, ListTurns { before }, _| async move {
            core.journal.latest_turns(before).await.map_err(unread)
        })
        .await?;
        self.serve(move |core, FindMessages { words }, _| async move {
            core.journal.find_messages(&words).await.map_err(unread)
        })
        .await?;
        self.serve(move |core, GetSpending { since }, _| async move {
            let midnight = since.and_time(chrono::NaiveTime::MIN);
            let start = midnight.and_local_timezone(core.engine.settings().timezone).earliest();
            core.journal.spending(since, start.map_or(midnight.and_utc(), |it| it.to_utc())).await.map_err(unread)
        })
        .await
    }

    async fn chat(&self, request: admin::GetChat) -> Result<admin::replies::Chat, Phrase> {
        let named = match request.session {
            Some(id) => Some(self.journal.session_by_id(id).await?.ok_or("there is no such session")?),
            None => None,
        };
        self.engine.admin().chat(request, named).await
    }

    /// With those of its pictures that no other session has.
    async fn delete_session(&self, request: admin::DeleteSession) -> Result<admin::Report<SessionRow>, Phrase> {
        let admin = self.engine.admin();
        let found = admin.delete_session(admin::DeleteSession { session: request.session, confirmed: false }).await?;
        if request.confirmed {
            let own = self.journal.pictures(Some(&found.data.key)).await?;
            admin.delete_session(admin::DeleteSession { session: found.data.id.to_string(), confirmed: true }).await?;
            let kept = if own.is_empty() { Default::default() } else { self.journal.pictures(None).await? };
            let removed = self.pictures.remove(own.difference(&kept)).await;
            removed.map_err(|error| format!("the session is deleted, but a picture of it is not: {error}"))?;
        }
        Ok(found)
    }

    async fn answer_the_terminal(self: &Arc<Self>) -> Result<(), bus::Error> {
        self.serve_admin(|admin, admin::GetStatus {}| admin.status().boxed()).await?;
        self.serve_admin(|admin, request: admin::GetWhy| admin.why(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::GetCan| admin.can(request).boxed()).await?;
        self.serve_admin(|admin, admin::GetUsage {}| ready(admin.usage()).boxed()).await?;
        self.serve_admin(|admin, admin::ListContacts {}| ready(admin.contacts()).boxed()).await?;
        self.serve_admin(|admin, request: admin::ListSkills| admin.skills(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::ListSessions| admin.sessions(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::GetTranscript| admin.transcript(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::ListPairings| ready(admin.pairings(request)).boxed()).await?;
        self.serve_admin(|admin, request: admin::ApprovePairing| admin.approve_pairing(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::RevokePairing| admin.revoke_pairing(request).boxed()).await?;
        self.serve_admin(|admin, admin::ListApprovals {}| ready(admin.approvals()).boxed()).await?;
        self.serve_admin(|admin, request: admin::Decide| admin.decide(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::ImportGrant| admin.import_grant(request).boxed()).await?;
        self.serve_admin(|admin, request: admin::ImportedSession| admin.import_session(request).boxed()).await?;
        self.serve_admin(|admin, admin::ListOffers {}| ready(Ok(admin.offered_tools())).boxed()).await
    }

    async fn serve_admin<R: Request>(
        self: &Arc<Self>,
        answer: fn(&Admin, R) -> Answer<'_, R>,
    ) -> Result<(), bus::Error> {
        self.serve(move |core, request, _| async move {
            answer(core.engine.admin(), request).await.map_err(|refusal| refusal.to_string())
        })
        .await
    }

    async fn serve<R, F>(
        self: &Arc<Self>,
        handler: impl Fn(Arc<Self>, R, String) -> F + Send + 'static,
    ) -> Result<(), bus::Error>
    where
        R: Request,
        F: Future<Output = Result<R::Reply, String>> + Send + 'static,
    {
        let core = self.clone();
        self.services.bus.serve(move |request, sender| handler(core.clone(), request, sender)).await
    }
}
