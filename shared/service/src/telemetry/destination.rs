//! Where each signal goes, by the config and the standard variables.

use std::collections::BTreeMap;

use bus::slices::Telemetry;
use domain::{Secret, network::Network};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Destination {
    /// A URL may hold a password. Unset: the signal is off.
    pub(super) traces: Option<Secret>,
    pub(super) metrics: Option<Secret>,
    pub(super) logs: Option<Secret>,
    pub(super) headers: BTreeMap<String, Secret>,
    /// It has no proxy.
    pub(super) trust: Network,
}

impl Destination {
    pub(super) fn new(config: &Telemetry, variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable =
            |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let is = |name: &str, value| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        let url = |signal: &str| {
            let name = signal.to_uppercase();
            let under = |root: String| format!("{}/v1/{signal}", root.trim().trim_end_matches('/'));
            let own = || variable(&format!("OTEL_EXPORTER_OTLP_{name}_ENDPOINT"));
            let common = || variable("OTEL_EXPORTER_OTLP_ENDPOINT").map(under);
            let off = is("OTEL_SDK_DISABLED", "true") || is(&format!("OTEL_{name}_EXPORTER"), "none");
            config.endpoint.clone().map(under).or_else(own).or_else(common).filter(|_| !off).map(Secret::new)
        };
        Self {
            traces: url("traces"),
            metrics: url("metrics"),
            logs: url("logs"),
            headers: config.headers.clone(),
            trust: Network::default(),
        }
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        [&self.traces, &self.metrics, &self.logs].into_iter().flatten().map(Secret::expose)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(endpoint: Option<&str>, variables: &[(&str, &str)]) -> Vec<String> {
        let config = Telemetry { endpoint: endpoint.map(Into::into), ..Telemetry::default() };
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).into());
        Destination::new(&config, variable).urls().map(Into::into).collect()
    }

    #[test]
    fn the_config_comes_before_a_signals_variable_and_that_before_the_common_one() {
        let common = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://all/");
        let variables = [common, ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://t/x"), ("OTEL_LOGS_EXPORTER", "None")];
        assert_eq!(urls(None, &variables), ["http://t/x", "http://all/v1/metrics"]);
        assert_eq!(urls(Some("http://own"), &variables), ["http://own/v1/traces", "http://own/v1/metrics"]);
    }

    #[test]
    fn nothing_goes_anywhere_by_default() {
        assert!(urls(None, &[("OTEL_EXPORTER_OTLP_ENDPOINT", " ")]).is_empty());
        assert!(urls(Some("http://own"), &[("OTEL_SDK_DISABLED", "TRUE")]).is_empty());
    }
}
