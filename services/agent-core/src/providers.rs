//! Calls a provider's tool, and notices when no answer can come.

use std::{collections::HashMap, time::Duration};

use bus::{Bus, Error, providers::Cancel};
use domain::tool::{ToolCall, ToolOutput};
use engine::ports::Silence;
use tokio::sync::watch;

/// A provider that is being restarted gets this long to come back before a call fails.
const COMEBACK: Duration = Duration::from_secs(1);
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// The process that last announced itself under each name.
#[derive(Default)]
pub(crate) struct Instances(watch::Sender<HashMap<String, String>>);

impl Instances {
    pub(crate) fn note(&self, provider: &str, instance: &str) {
        self.0.send_modify(|instances| drop(instances.insert(provider.into(), instance.into())));
    }

    pub(crate) async fn call(
        &self,
        bus: &Bus,
        provider: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<ToolOutput, Silence> {
        let give_up = tokio::time::Instant::now() + COMEBACK;
        loop {
            match self.attempt(bus, provider, call, limit).await {
                Err(Silence::Absent) if tokio::time::Instant::now() < give_up => {
                    tokio::time::sleep(COMEBACK / 10).await
                }
                outcome => return outcome,
            }
        }
    }

    async fn attempt(
        &self,
        bus: &Bus,
        provider: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<ToolOutput, Silence> {
        let mut cancel = CancelOnDrop(Some((bus.clone(), provider.into(), call.id.clone())));
        let answer = tokio::select! {
            biased;
            answer = bus.request_within(provider, call, limit) => Some(answer),
            () = self.replaced(bus, provider) => None,
            () = crate::channels::gone(bus, provider) => None,
        };
        let Some(answer) = answer else {
            // The call may be repeated at once under the same id, which a cancellation sent later would hit.
            if bus.is_connected() {
                let _ = bus.request(provider, &Cancel { id: call.id.clone() }).await;
                cancel.0 = None;
            }
            return Err(Silence::Lost);
        };
        if !matches!(answer, Err(Error::TimedOut(_))) {
            cancel.0 = None;
        }
        match answer {
            Ok(output) => Ok(output),
            Err(Error::Absent(_)) => Err(Silence::Absent),
            Err(Error::TimedOut(_)) => Err(Silence::TimedOut),
            Err(error) => Ok(ToolOutput::failure(format!("The call failed: {error}."))),
        }
    }

    /// For a plugin that answers no health request: it announces itself as a new process, or has stopped listening.
    async fn replaced(&self, bus: &Bus, provider: &str) {
        let mut instances = self.0.subscribe();
        let called = instances.borrow().get(provider).cloned();
        // A process that has just started may take a call before it announces itself.
        let another = instances.wait_for(|now| called.is_some() && now.get(provider) != called.as_ref());
        let deaf = async {
            let mut listened = false;
            loop {
                let absent = matches!(bus.request(provider, &Cancel::default()).await, Err(Error::Absent(_)));
                if absent && listened {
                    return;
                }
                listened |= !absent;
                tokio::time::sleep(PROBE_EVERY).await;
            }
        };
        if bus::names::BUILT_IN.contains(&provider) {
            return std::future::pending().await;
        }
        tokio::select! {
            _ = another => {}
            () = deaf => {}
        }
    }
}

struct CancelOnDrop(Option<(Bus, String, String)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((bus, provider, id)) = self.0.take() {
            tokio::spawn(async move {
                if let Err(error) = bus.publish(&provider, &Cancel { id }).await {
                    tracing::warn!(%error, provider, "a call could not be cancelled");
                }
            });
        }
    }
}
