//! What passes between every service and those who run it: config, health and restarts.

use std::{collections::BTreeMap, time::Duration};

use domain::{Phrase, Time, network::Network};
use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Bus, Error, Message, Request,
    names::{CLI, CORE, MCP, MEMORY, SCHEDULER},
    slices::Telemetry,
};

/// Empty and unproven: it only makes services ask for their config and announce themselves again.
pub(crate) const CORE_CHANGED: &str = "core.changed";

impl Bus {
    /// The core has started, or its config has changed.
    pub async fn tell_core_changed(&self) -> Result<(), Error> {
        self.nats.publish(CORE_CHANGED, "".into()).await.map_err(Error::transport)
    }

    /// Yields whenever the core may have forgotten this process or may have a new config for it.
    pub async fn core_changes(&self) -> Result<impl Stream<Item = ()> + Send + Unpin + use<>, Error> {
        let told = self.nats.subscribe(CORE_CHANGED).await.map_err(Error::transport)?.map(drop);
        let rejoined = futures::stream::unfold(self.reconnects(), async |mut reconnects| {
            reconnects.changed().await.ok().map(|()| ((), reconnects))
        });
        Ok(futures::stream::select(told, rejoined.boxed()))
    }
}

/// A service asks the core for its own part of the config.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetConfig {}

impl Message for GetConfig {
    const SUBJECT: &'static str = "config.{from}";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for GetConfig {
    type Reply = Slice;
    const TIMEOUT: Duration = Duration::from_secs(5);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Slice {
    pub telemetry: Telemetry,
    #[serde(skip_serializing_if = "Network::is_empty")]
    pub network: Network,
    /// The service's type in [`crate::slices`]; for a plugin, its `config` block. Always an object.
    pub config: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetHealth {}

impl Message for GetHealth {
    const SUBJECT: &'static str = "admin.{to}.health";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for GetHealth {
    type Reply = Health;
    const TIMEOUT: Duration = Duration::from_secs(2);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    pub name: String,
    pub version: String,
    pub pid: u32,
    pub started_at: Time,
    pub uptime: Duration,
    /// It has its config and listens for its work.
    pub ready: bool,
    pub last_work: Option<Work>,
    /// What is wrong now, each with its remedy.
    pub problems: Vec<String>,
    /// The one among them that says why its config does not fit. It waits for another.
    pub config_mistake: Option<String>,
    /// Those among them that keep it from its work.
    pub faults: Vec<Fault>,
    /// The services whose answer it waits for, each with the age of the oldest request.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub waits_for: BTreeMap<String, Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// What does not work, for the owners. It stays the same while the cause changes.
    pub what: Phrase,
    pub cause: String,
}

/// Tells the core of a process's end. It comes from the process itself, or from `up`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub service: String,
    /// None: it was asked to end.
    pub cause: Option<String>,
}

impl Message for Ended {
    const SUBJECT: &'static str = "ended.{from}";
    const SENDERS: &'static [&'static str] = &[];
}

/// Has the core tell every owner, each in their language. It is answered once that is stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Alert {
    /// One that the sender has used before is ignored.
    pub id: String,
    pub text: Phrase,
}

impl Message for Alert {
    const SUBJECT: &'static str = "alert.{from}";
    const SENDERS: &'static [&'static str] = &[CLI, MCP, MEMORY, SCHEDULER];
}

impl Request for Alert {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(10);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub what: String,
    pub at: Time,
}

/// The service stops in good order, and whatever supervises it starts it again.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Restart {}

impl Message for Restart {
    const SUBJECT: &'static str = "admin.{to}.restart";
    const SENDERS: &'static [&'static str] = &[CLI, CORE];
}

impl Request for Restart {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(2);
}

/// What the service has measured since its start. It keeps that only while [`Telemetry::scraped`] is set.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetMeasures {}

requests! {
    from &[CORE], within Duration::from_secs(2);
    GetMeasures => Vec<Family>, "admin.{to}.measures";
}

/// One metric, in Prometheus's terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: String,
    pub about: String,
    /// `counter`, `gauge` or `histogram`.
    pub kind: String,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// After the family's name, such as `_bucket`.
    pub suffix: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}
