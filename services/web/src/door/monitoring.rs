//! `/healthz` and `/metrics`

use std::{fmt::Write, sync::Arc};

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use bus::{
    console::GetMetrics,
    lifecycle::{Family, GetHealth, Sample},
};

use super::Refusal;
use crate::app::App;

/// Whether the core takes messages. A blocked messenger does not count: a proxy that checks this must go on serving
/// the console then.
pub(crate) async fn health(State(app): State<Arc<App>>) -> StatusCode {
    let is_well = app.ask_core(&GetHealth {}).await.is_ok_and(|health| health.ready);
    if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

pub(crate) async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Refusal> {
    let families = app.ask_core(&GetMetrics {}).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], exposition(&families)))
}

fn exposition(families: &[Family]) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n");
    let mut text = String::new();
    for Family { name, about, kind, samples } in families {
        let _ = writeln!(text, "# HELP {name} {}\n# TYPE {name} {kind}", escape(about));
        for Sample { suffix, labels, value } in samples {
            let label = |(key, value): (&String, &String)| format!("{key}=\"{}\"", escape(value).replace('"', "\\\""));
            let _ =
                writeln!(text, "{name}{suffix}{{{}}} {value}", labels.iter().map(label).collect::<Vec<_>>().join(","));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_start_a_series_of_its_own() {
        let sample =
            Sample { suffix: String::new(), labels: [("model".into(), "a\"} 1\nb\\".into())].into(), value: 0.5 };
        let family =
            Family { name: "cost".into(), about: "Spent".into(), kind: "counter".into(), samples: vec![sample] };
        assert_eq!(
            exposition(&[family]),
            "# HELP cost Spent\n# TYPE cost counter\ncost{model=\"a\\\"} 1\\nb\\\\\"} 0.5\n"
        );
    }
}
