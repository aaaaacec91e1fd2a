//! What waits for an owner's word: calls, and strangers.

use axum::{Form, response::Response};
use domain::admin::{
    Decide,
    replies::{Approval, PendingPairing},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{View, frame::Section};

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Yes,
    Always,
    No,
}

#[derive(Deserialize)]
pub(crate) struct Decision {
    id: String,
    answer: Answer,
}

pub(crate) async fn decide(view: View, Form(Decision { id, answer }): Form<Decision>) -> Response {
    let request = Decide { id: Some(id), approve: answer != Answer::No, always: answer == Answer::Always };
    view.done(Section::Can, view.app.ask_core(&request).await)
}

pub(super) fn call(view: &View, approval: &Approval) -> Markup {
    let Approval { id, tool, agent, person, summary, expires, always } = approval;
    html! {
        section.question id={ "question-" (id) } {
            h3 { (say!(view, "approval", agent = agent, tool = tool, person = person)) }
            pre tabindex="0" { (summary) }
            (answers(view, id, *always, *expires))
        }
    }
}

pub(super) fn stranger(view: &View, PendingPairing { code, address, name, agent, expires }: &PendingPairing) -> Markup {
    html! {
        section.question id={ "question-" (code) } {
            h3 { (say!(view, "pairing", address = address.identity(), agent = agent)) }
            p { bdi { (name) } " · " (say!(view, "pairing-code")) " " code { (code) } }
            (answers(view, code, false, *expires))
        }
    }
}

fn answers(view: &View, id: &str, may_be_always: bool, expires: domain::Time) -> Markup {
    html! {
        form.buttons method="post" action="/decide" {
            input type="hidden" name="id" value=(id);
            button.main name="answer" value="yes" { (say!(view, "approve")) }
            @if may_be_always { button name="answer" value="always" { (say!(view, "approve-always")) } }
            button name="answer" value="no" { (say!(view, "deny")) }
            small { (say!(view, "until")) " " (view.time(expires)) }
        }
    }
}
