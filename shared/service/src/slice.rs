//! A service's part of the config, kept current.

use std::{sync::Arc, time::Duration};

use bus::{
    lifecycle::{GetConfig, Slice},
    names::CORE,
};
use futures::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::{Service, telemetry};

const BAD_CONFIG: &str = "its config has a mistake";
const RETRY: Duration = Duration::from_secs(2);

/// The service was told to stop before it had begun, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stopped before the config arrived")]
pub(crate) struct Stopped;

impl Service {
    /// Waits for the core to hand over a config that fits `T`. The receiver changes whenever that config or
    /// [`crate::network`] does.
    pub async fn config<T>(&self) -> anyhow::Result<watch::Receiver<Arc<T>>>
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        let mut changes = self.bus.core_changes().await?;
        let first = self.stopping.run_until_cancelled(self.next_config(&mut changes, None)).await;
        let (mut slice, config) = first.ok_or(Stopped)?;
        let (sender, receiver) = watch::channel(config);
        let service = self.clone();
        tokio::spawn(async move {
            while changes.next().await.is_some() {
                let (next, config) = service.next_config(&mut changes, Some(&slice)).await;
                slice = next;
                sender.send_replace(config);
            }
        });
        Ok(receiver)
    }

    /// Returns the first config that fits and differs from `current`.
    async fn next_config<T: DeserializeOwned>(
        &self,
        changes: &mut (impl Stream<Item = ()> + Unpin),
        current: Option<&Slice>,
    ) -> (Slice, Arc<T>) {
        loop {
            let Ok(slice) = self.bus.request(CORE, &GetConfig {}).await else {
                let _ = tokio::time::timeout(RETRY, changes.next()).await;
                continue;
            };
            telemetry::configure(&slice);
            crate::network::adopt(&slice.network);
            let parsed = read_config::<T>(&slice.config);
            self.pulse.config_mistake(parsed.as_ref().err().cloned());
            let is_new = current.is_none_or(|old| old.config != slice.config || old.network != slice.network);
            match parsed {
                Ok(config) if is_new => return (slice, Arc::new(config)),
                _ => changes.next().await,
            };
        }
    }
}

/// Reads a config or a part of one. The error names the key, and quotes no value.
pub fn read_config<T: DeserializeOwned>(config: &serde_json::Value) -> Result<T, String> {
    serde_path_to_error::deserialize(config).map_err(|error| describe(&error))
}

/// serde quotes a wrong value, which may be a secret.
fn describe(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let text = error.inner().to_string();
    if text.starts_with("missing field") || text.starts_with("unknown field") {
        return format!("{BAD_CONFIG}: {text}");
    }
    let expected = text.rsplit_once(", expected ").map_or("another value", |(_, expected)| expected);
    format!("{BAD_CONFIG}: `{}` must be {expected}", error.path())
}
