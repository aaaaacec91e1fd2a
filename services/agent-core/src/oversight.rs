//! The other processes, as the console sees them. It has no key for any of them, so the core asks in its place.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use bus::{
    Bus,
    channels::GetAccounts,
    console::{Finding, ServiceState},
    lifecycle::{Family, GetHealth, GetMeasures, Restart},
    services,
};
use config::ServiceSpec;
use futures::future::join_all;
use serde::Deserialize;

const PATIENCE: Duration = Duration::from_secs(2);
const DOCTOR_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Oversight {
    pub(crate) bus: Bus,
    pub(crate) config: config::Source,
}

impl Oversight {
    fn configured(&self) -> Vec<ServiceSpec> {
        self.config.current().borrow().services()
    }

    pub(crate) async fn services(&self) -> Vec<ServiceState> {
        let state = async |spec: ServiceSpec| {
            let health = self.bus.request(&spec.name, &GetHealth {}).await.ok();
            let accounts = match health.is_some() && spec.is_messenger() {
                true => {
                    self.bus.request_within(&spec.name, &GetAccounts::default(), PATIENCE).await.unwrap_or_default()
                }
                false => Vec::new(),
            };
            ServiceState { name: spec.name, is_plugin: spec.is_plugin, health, accounts }
        };
        join_all(self.configured().into_iter().map(state)).await
    }

    pub(crate) async fn restart(&self, name: &str) -> Result<(), String> {
        let spec =
            self.configured().into_iter().find(|spec| spec.name == name).ok_or("the config has no such service")?;
        self.bus.request(&spec.name, &Restart {}).await.map_err(|error| error.to_string())
    }

    /// A service that does not answer has no samples, which is how Prometheus learns of it.
    pub(crate) async fn metrics(&self) -> Vec<Family> {
        let specs = self.configured();
        let answers = join_all(specs.iter().map(|spec| self.bus.request(&spec.name, &GetMeasures {}))).await;
        let mut all = BTreeMap::<String, Family>::new();
        for (spec, families) in specs.iter().zip(answers) {
            for mut family in families.unwrap_or_default() {
                for sample in &mut family.samples {
                    sample.labels.insert("job".into(), services::binary(&spec.name));
                }
                let samples = std::mem::take(&mut family.samples);
                all.entry(family.name.clone()).or_insert(family).samples.extend(samples);
            }
        }
        all.into_values().collect()
    }

    /// The checks need the code of every service, which only the `llmagent` command has.
    pub(crate) async fn examine(&self) -> Result<Vec<Finding>, String> {
        #[derive(Deserialize)]
        struct Printed {
            findings: Vec<Finding>,
        }
        let failed = |cause: &dyn std::fmt::Display| format!("`llmagent doctor` did not run here: {cause}");
        let program = std::env::current_exe().map_err(|error| failed(&error))?.with_file_name("llmagent");
        let mut doctor = tokio::process::Command::new(program);
        doctor.args(["doctor", "--json", "--as-core"]).env_remove("NOTIFY_SOCKET").stdin(Stdio::null());
        let output = tokio::time::timeout(DOCTOR_TIMEOUT, doctor.kill_on_drop(true).output()).await;
        let output = output.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let printed: Printed = serde_json::from_slice(&output.stdout).map_err(|_| failed(&output.status))?;
        Ok(printed.findings)
    }
}
