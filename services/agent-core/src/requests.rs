//! Answers the other processes, and keeps them up with the config.

use std::sync::Arc;

use bus::{
    Request,
    core::{CatchUp, Reload},
    lifecycle::GetConfig,
};
use domain::{Phrase, admin, tool::Announcement};
use engine::Admin;
use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};

use crate::Core;

impl Core {
    pub(crate) async fn answer_requests(self: Arc<Self>) -> Result<(), bus::Error> {
        self.serve(async |core, GetConfig {}, service| Ok(core.config.current().borrow().slice(&service))).await?;
        self.answer_the_terminal().await?;
        self.serve(async |core, Reload {}, _| {
            core.config.reload().await.map_err(|errors| errors.to_string())?;
            core.apply_config();
            Ok(())
        })
        .await?;
        self.serve(async |core, CatchUp { listener }, _| {
            core.send_note_files().await;
            Ok(core.caught_up(&listener).await)
        })
        .await?;
        self.serve(async |core, announcement: Announcement, service| {
            core.services.note_instance(&service, &announcement.instance);
            let left_out = core.engine.announce(&service, announcement).await;
            core.serve_listeners();
            Ok(left_out)
        })
        .await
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
        self.serve_admin(|admin, admin::ListOffers {}| ready(Ok(admin.offers())).boxed()).await
    }

    async fn serve_admin<R: Request>(
        self: &Arc<Self>,
        answer: fn(&Admin, R) -> BoxFuture<'_, Result<R::Reply, Phrase>>,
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
        self.service.bus.serve(move |request, sender| handler(core.clone(), request, sender)).await
    }

    fn apply_config(self: &Arc<Self>) {
        let config = self.config.current().borrow().clone();
        self.engine.apply(config.settings.clone());
        self.serve_listeners();
        service::telemetry::configure(&config.slice(bus::names::CORE).telemetry);
        self.service.pulse.problem("warnings", (!config.warnings.is_empty()).then(|| config.warnings.join("; ")));
    }

    /// Also after a reconnect: a service that rejoined the bus sooner has asked in vain.
    pub(crate) async fn follow_config(self: Arc<Self>) {
        let (mut current, mut problem, mut reconnects) =
            (self.config.current(), self.config.problem(), self.service.bus.reconnects());
        loop {
            current.mark_unchanged();
            self.apply_config();
            let mistake = problem.borrow_and_update().clone();
            self.engine.report_config(mistake.as_deref());
            self.service
                .pulse
                .problem("config", mistake.map(|mistake| format!("running on the last good config: {mistake}")));
            if let Err(error) = self.service.bus.tell_core_changed().await {
                tracing::warn!(%error, "the services were not told of the config");
            }
            tokio::select! {
                Ok(()) = current.changed() => tracing::info!("applied a new config"),
                Ok(()) = problem.changed() => {}
                Ok(()) = reconnects.changed() => {}
                else => return,
            }
        }
    }
}
