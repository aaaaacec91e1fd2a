//! Keeps the engine and the other processes up with the config.

use std::sync::Arc;

use engine::Engine;
use service::Service;

use crate::events::Listeners;

pub(crate) struct Reloader {
    pub(crate) config: config::Source,
    pub(crate) service: Service,
    pub(crate) engine: Arc<Engine>,
    pub(crate) listeners: Arc<Listeners>,
}

impl Reloader {
    /// Returns once the files as they are now have been applied.
    pub(crate) async fn reload(&self) -> Result<(), String> {
        self.config.reload().await.map_err(|errors| errors.to_string())?;
        self.apply_config();
        Ok(())
    }

    fn apply_config(&self) {
        let config = self.config.current().borrow().clone();
        self.engine.apply(config.settings.clone());
        self.listeners.follow_offers();
        service::telemetry::configure(&config.slice(bus::names::CORE));
        self.service.pulse.problem("warnings", (!config.warnings.is_empty()).then(|| config.warnings.join("; ")));
    }

    fn tell_of_damaged_register(&self) {
        let path = self.service.state.join(config::DAMAGED_REGISTER);
        if let Some(changed) = path.metadata().and_then(|file| file.modified()).ok().filter(|_| !self.service.private) {
            let (engine, text) =
                (self.engine.clone(), domain::phrase!("register-damaged", path = path.display().to_string()));
            let id = format!("register {}", domain::Time::from(changed).timestamp_millis());
            tokio::spawn(async move { engine.alert(bus::names::CORE, &id, &text).await });
        }
    }

    /// Also after a reconnect: a service that rejoined the bus sooner has asked in vain.
    pub(crate) async fn follow_config(self: Arc<Self>) {
        let mut current = self.config.current();
        let mut problem = self.config.problem();
        let mut reconnects = self.service.bus.reconnects();
        loop {
            current.mark_unchanged();
            self.apply_config();
            self.tell_of_damaged_register();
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
