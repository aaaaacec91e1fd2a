//! What an agent may do for a person, by which line of the config, and what waits for an owner.

use axum::{extract::Query, response::Response};
use domain::admin::{
    GetRights, ListApprovals, ListPairings,
    replies::{Grant, Rights, ToolRight},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View, approvals,
    frame::Section,
    parts::{Tone, card, choice, empty, heading, named},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    agent: Option<String>,
    person: String,
}

pub(crate) async fn page(view: View, Query(wanted): Query<Wanted>) -> Response {
    view.show(Section::Can, content(&view, wanted).await)
}

async fn content(view: &View, Wanted { agent, person }: Wanted) -> Result<Markup, bus::Error> {
    let request =
        GetRights { agent, sender: Some(person.clone()).filter(|it| !it.is_empty()), language: view.words.language() };
    let (rights, waiting, pairings) = tokio::join!(
        view.app.ask_core(&request),
        view.app.ask_core(&ListApprovals {}),
        view.app.ask_core(&ListPairings { agent: None })
    );
    let (waiting, pairings) = (waiting?.data, pairings?.data);
    let mut paired: Vec<_> = pairings.grants.iter().map(|grant| grant.address.to_string()).collect();
    paired.sort();
    paired.dedup();
    let me = say!(view, "can-me");
    let people = [vec![("", me.as_str())], named(&view.config.contacts), named(&paired)].concat();
    let agent = rights.as_ref().ok().map(|it| &it.can.agent).or(request.agent.as_ref()).map_or("", String::as_str);
    let choices = html! {
        form {
            (choice(&say!(view, "agent"), "agent", &named(&view.config.agents), agent))
            (choice(&say!(view, "person"), "person", &people, &person))
        }
    };
    Ok(html! {
        div #can data-events="/events" data-parts {
            (heading(&say!(view, "section-can"), choices))
            @for approval in &waiting { (approvals::call(view, approval)) }
            @for pairing in &pairings.pending { (approvals::stranger(view, pairing)) }
            @match &rights {
                Ok(rights) => (self::rights(view, rights)),
                Err(error) => p.problem { (view.explain(error).1) },
            }
            (card(&say!(view, "can-paired"), grants(view, &pairings.grants)))
        }
    })
}

fn rights(view: &View, Rights { can, title, rows }: &Rights) -> Markup {
    let (asking, free): (Vec<_>, Vec<_>) = can.tools.iter().partition(|tool| tool.ask);
    let groups = [
        (Tone::Good, say!(view, "can-free"), free),
        (Tone::Warning, say!(view, "can-asks"), asking),
        (Tone::Plain, say!(view, "can-denied"), can.denied.iter().collect()),
    ];
    let tools = html! {
        dl {
            @for (tone, label, tools) in groups.iter().filter(|(.., tools)| !tools.is_empty()) {
                dt { (label) }
                dd.chips { @for tool in tools { (chip(*tone, tool)) } }
            }
        }
    };
    let rules = html! { dl.rules { @for (label, lines) in rows { dt { (label) } dd { @for line in lines { p { (with_places(line)) } } } } } };
    html! {
        (card(title, tools))
        @if !rows.is_empty() { (card(&say!(view, "can-rules"), rules)) }
    }
}

fn chip(tone: Tone, tool: &ToolRight) -> Markup {
    let place = tool.key.as_ref().zip(tool.line).map(|(key, line)| format!("{key}, config.yaml:{line}"));
    html! { span class={ "badge " (tone) } title=[place] { (tool.name) } }
}

/// Each `(key, config.yaml:12)` stands out.
fn with_places(line: &str) -> Markup {
    html! {
        @for part in line.trim().split_inclusive(')') {
            @match part.strip_suffix(')').and_then(|part| part.rsplit_once('(')).filter(|(_, it)| it.contains("config.yaml:")) {
                Some((words, place)) => { (words) code.place { (place) } }
                None => (part),
            }
        }
    }
}

fn grants(view: &View, grants: &[Grant]) -> Markup {
    html! {
        @if grants.is_empty() { (empty(&say!(view, "can-nobody-paired"), &say!(view, "can-nobody-paired-next"))) }
        @for Grant { address, agent, granted, name } in grants {
            div.row { div { strong { (address.identity()) " → " (agent) } small { (name) } } (view.time(*granted)) }
        }
    }
}
