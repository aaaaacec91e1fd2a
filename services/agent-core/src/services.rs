//! Asks the other processes, and notices when no answer can come, so that nobody waits out a time limit.

use std::{collections::HashMap, time::Duration};

use bus::{Bus, Error, Request, lifecycle::GetHealth, tools::Cancel};
use domain::tool::{ToolCall, ToolOutput};
use engine::ports::NoAnswer;
use service::{Pulse, Service};
use tokio::{sync::watch, time::Instant};

/// A service that is being restarted gets this long to come back before a call fails.
const RESTART_GRACE: Duration = Duration::from_secs(1);
/// How often a service that is slow to answer is checked for having died.
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Services {
    pub(crate) bus: Bus,
    pulse: Pulse,
    config: config::Source,
    /// The process that last announced itself under each name.
    instances: watch::Sender<HashMap<String, String>>,
}

impl Services {
    pub(crate) fn new(service: &Service, config: config::Source) -> Self {
        Self { bus: service.bus.clone(), pulse: service.pulse.clone(), config, instances: watch::Sender::default() }
    }

    pub(crate) fn note_instance(&self, service: &str, instance: &str) {
        self.instances.send_modify(|instances| drop(instances.insert(service.into(), instance.into())));
    }

    /// None: the service or the bus went away before it answered.
    pub(crate) async fn ask<R: Request>(
        &self,
        to: &str,
        request: &R,
        limit: Duration,
    ) -> Option<Result<R::Reply, Error>> {
        let _waiting = self.pulse.wait_for(to);
        tokio::select! {
            biased;
            answer = self.bus.request_within(to, request, limit) => Some(answer),
            () = self.gone(to) => None,
        }
    }

    pub(crate) async fn call(&self, service: &str, call: &ToolCall, limit: Duration) -> Result<ToolOutput, NoAnswer> {
        let give_up = Instant::now() + RESTART_GRACE;
        loop {
            match self.call_once(service, call, limit).await {
                Err(NoAnswer::Absent) if Instant::now() < give_up => tokio::time::sleep(RESTART_GRACE / 10).await,
                outcome => return outcome,
            }
        }
    }

    async fn call_once(&self, service: &str, call: &ToolCall, limit: Duration) -> Result<ToolOutput, NoAnswer> {
        let mut cancel = CancelOnDrop(Some((self.bus.clone(), service.into(), call.id.clone())));
        let answer = tokio::select! {
            biased;
            answer = self.ask(service, call, limit) => answer,
            () = self.replaced(service), if !self.answers_health(service) => None,
        };
        let Some(answer) = answer else {
            // The call may be repeated at once under the same id, which a cancellation sent later would hit.
            if self.bus.is_connected() {
                let _ = self.bus.request(service, &Cancel { id: call.id.clone() }).await;
                cancel.0 = None;
            }
            return Err(NoAnswer::Lost);
        };
        if !matches!(answer, Err(Error::TimedOut(_))) {
            cancel.0 = None;
        }
        match answer {
            Ok(output) => Ok(output),
            Err(Error::Absent(_)) => Err(NoAnswer::Absent),
            Err(Error::TimedOut(_)) => Err(NoAnswer::TimedOut),
            Err(error) => Ok(ToolOutput::failure(format!("The call failed: {error}."))),
        }
    }

    /// A plugin need not.
    fn answers_health(&self, service: &str) -> bool {
        bus::services::built_in(service).is_some() && !self.config.current().borrow().file.plugins.contains_key(service)
    }

    /// Resolves when a request just sent to `service` can no longer be answered.
    async fn gone(&self, service: &str) {
        let sent = Instant::now();
        let mut reconnects = self.bus.reconnects();
        let died = async {
            let mut has_health = self.answers_health(service);
            loop {
                tokio::time::sleep(CHECK_EVERY).await;
                // Ages are compared, because the service may run on a host with another clock.
                let waited = sent.elapsed();
                match self.bus.request(service, &GetHealth {}).await {
                    // A plugin need not tell its uptime.
                    Ok(health) if !health.uptime.is_zero() && health.uptime < waited => return,
                    Ok(_) => has_health = true,
                    Err(Error::Absent(_)) if has_health => return,
                    Err(_) => {}
                }
            }
        };
        tokio::select! {
            () = died, if service != bus::names::CLI => {}
            // The reply may have been buffered through the gap.
            _ = reconnects.changed() => tokio::time::sleep(CHECK_EVERY * 2).await,
        }
    }

    /// Resolves when a plugin announces itself as a new process, or has stopped listening.
    async fn replaced(&self, plugin: &str) {
        let mut instances = self.instances.subscribe();
        let called = instances.borrow().get(plugin).cloned();
        // A process that has just started may take a call before it announces itself.
        let another = instances.wait_for(|now| called.is_some() && now.get(plugin) != called.as_ref());
        let stopped_listening = async {
            let mut listened = false;
            loop {
                let absent = matches!(self.bus.request(plugin, &Cancel::default()).await, Err(Error::Absent(_)));
                if absent && listened {
                    return;
                }
                listened |= !absent;
                tokio::time::sleep(CHECK_EVERY).await;
            }
        };
        tokio::select! {
            _ = another => {}
            () = stopped_listening => {}
        }
    }
}

struct CancelOnDrop(Option<(Bus, String, String)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((bus, service, id)) = self.0.take() {
            tokio::spawn(async move {
                if let Err(error) = bus.publish(&service, &Cancel { id }).await {
                    tracing::warn!(%error, service, "a call could not be cancelled");
                }
            });
        }
    }
}
