//! A turn's calls, with its delegates', each as a bar on one axis of time.

use chrono::TimeDelta;
use domain::{
    Time,
    admin::replies::{ToolCallMade, Why},
    guard::{Decision, Reason},
    session::ModelCall,
    text::{clip, shorten},
};
use maud::{Markup, html};

use super::{
    View,
    figures::percent,
    parts::{Tone, badge, bar},
};

const MAX_RESULT_BYTES: usize = 64 << 10;

struct Step {
    id: String,
    ended: Time,
    millis: u64,
    /// The class of its bar.
    kind: &'static str,
    name: String,
    remark: Markup,
    details: Markup,
}

impl Step {
    fn began(&self) -> Time {
        self.ended - TimeDelta::milliseconds(self.millis as i64)
    }
}

pub(super) fn steps(view: &View, why: &Why) -> Markup {
    let mut steps = Vec::new();
    gather(view, why, "", &mut steps);
    steps.sort_by_key(Step::began);
    let whole = why.millis.max(1) as f64;
    html! {
        @if steps.is_empty() { p.aside { (say!(view, "why-no-steps")) } }
        @for step in &steps {
            details.moment id=(step.id) {
                summary {
                    div { strong { (step.name) } small { (step.remark) } }
                    (bar(step.kind, (step.began() - why.started).num_milliseconds() as f64 / whole, step.millis as f64 / whole))
                    span { (view.took(step.millis)) }
                }
                (step.details)
            }
        }
    }
}

fn gather(view: &View, why: &Why, prefix: &str, steps: &mut Vec<Step>) {
    let models = why.model_calls.iter().enumerate().map(|(index, made)| model(view, &why.turn, index, &made.call));
    let tools = why.tool_calls.iter().enumerate().map(|(index, call)| tool(view, &why.turn, index, call));
    steps.extend(models.chain(tools).map(|step| Step { name: format!("{prefix}{}", step.name), ..step }));
    for nested in &why.delegates {
        gather(view, nested, &format!("{prefix}↳ {}: ", nested.agent), steps);
    }
}

/// As the catalogs select on it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn model(view: &View, turn: &str, index: usize, call: &ModelCall) -> Step {
    let usage = &call.usage;
    let input = format!("{}{}", if call.estimated { "≈" } else { "" }, view.count(usage.input));
    let remark = html! {
        @if call.purpose != ModelCall::ANSWER { (say!(view, "why-purpose", purpose = &call.purpose)) " · " }
        @match call.fault {
            Some(fault) => (badge(Tone::Bad, &say!(view, "why-fault", fault = word(fault)))),
            None => { (say!(view, "why-tokens", input = input, output = view.count(usage.output))) " · " (view.dollars(call.cost)) }
        }
    };
    let details = html! {
        p {
            (say!(view, "why-window", share = percent(usage.input as f64, call.context_window as f64))) " · "
            (say!(view, "why-cached", share = percent(usage.cache_read as f64, usage.input as f64))) " · "
            a href={ "/why/" (turn) "/request/" (index) } { (say!(view, "why-request")) }
        }
    };
    Step {
        id: format!("model-{turn}-{index}"),
        ended: call.at,
        millis: call.millis,
        kind: if call.fault.is_some() { "bad" } else { "model" },
        name: format!("{}/{}", call.provider, call.model),
        remark,
        details,
    }
}

fn tool(view: &View, turn: &str, index: usize, call: &ToolCallMade) -> Step {
    let remark = html! {
        code.line { (shorten(&call.arguments.to_string(), 160)) }
        @if call.failed { (badge(Tone::Bad, &say!(view, "failed"))) }
        @for Decision { about, reason } in &call.guard {
            @let tone = if [Reason::Denied, Reason::Unattended].contains(reason) { Tone::Bad } else { Tone::Good };
            (badge(tone, &say!(view, "why-guard", about = shorten(about, 100), reason = word(reason))))
        }
        (view.origin(&call.origin))
    };
    let details = html! {
        h4 { (say!(view, "why-arguments")) }
        pre tabindex="0" { (clip(&format!("{:#}", call.arguments), MAX_RESULT_BYTES)) }
        h4 { (say!(view, "why-result")) }
        pre tabindex="0" { (clip(&call.result, MAX_RESULT_BYTES)) }
    };
    let kind = if call.failed { "bad" } else { "tool" };
    Step {
        id: format!("tool-{turn}-{index}"),
        ended: call.at,
        millis: call.millis,
        kind,
        name: call.name.clone(),
        remark,
        details,
    }
}
