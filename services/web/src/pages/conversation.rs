//! A session's log and the scrollback as one list. What both have is shown from the log.

use std::sync::Arc;

use domain::{
    Time,
    admin::replies::Chat,
    chat::{Call, Message, Reply},
    markdown::{as_meant, file_lines},
    outbound::{Delivery, DeliveryKind},
    session::{Body, Entry},
};
use maud::{Markup, html};

use super::{
    View,
    chat::Target,
    parts::{Icon, empty},
};
use crate::{
    files::Kept,
    markdown,
    scrollback::{Item, Preview, What},
};

pub(super) fn rows(view: &View, chat: &Chat, items: &[Arc<Item>], target: &Target) -> Markup {
    let since = chat.entries.first().filter(|_| chat.earlier.is_some()).map_or(Time::MIN_UTC, |first| first.at);
    let logged =
        (0..chat.entries.len()).filter_map(|index| Some((chat.entries[index].at, logged(view, chat, index, items)?)));
    let passed = items
        .iter()
        .filter(|item| item.at >= since)
        .filter_map(|item| Some((item.at, passed(view, chat, (item, items), target)?)));
    let mut rows: Vec<_> = logged.chain(passed).collect();
    rows.sort_by_key(|(at, _)| *at);
    html! {
        @if rows.is_empty() && chat.running.is_none() { (empty(&say!(view, "chat-empty"), &say!(view, "chat-empty-next"))) }
        @for (_, row) in rows { (row) }
    }
}

pub(super) fn preview(view: &View, Preview { turn, text, progress }: &Preview) -> Markup {
    html! {
        div.agent.preview id={ "preview-" (turn) } {
            div.prose { (markdown::render(&as_meant(text))) }
            p.working { @if progress.is_empty() { (say!(view, "chat-working")) } @else { (progress) } }
        }
    }
}

fn logged(view: &View, chat: &Chat, index: usize, items: &[Arc<Item>]) -> Option<Markup> {
    let (entry, later) = (&chat.entries[index], &chat.entries[index + 1..]);
    let id = format!("entry-{}", entry.seq);
    let (message, about) = match &entry.body {
        Body::Summary { .. } => return Some(html! { p.divider id=(id) { (say!(view, "chat-summary")) } }),
        Body::Message { message, about } => (message, about),
    };
    let is_shown = |entry: &&Entry| !matches!(entry.message(), Some((Message::Tool { .. }, _)));
    let ends_turn = later.iter().find(is_shown).is_none_or(|next| next.turn != entry.turn);
    let has_why = ends_turn
        && !["", Entry::UNREADABLE].contains(&entry.turn.as_str())
        && chat.running.as_ref() != Some(&entry.turn);
    let foot = html! {
        footer { (view.time(entry.at)) @if has_why { a href={ "/why/" (entry.turn) } { (say!(view, "chat-why")) } } }
    };
    match message {
        Message::Tool { .. } => None,
        Message::User { text, .. } if text.is_empty() && about.files.is_empty() => None,
        Message::User { text, .. } => Some(html! { div.person id=(id) { (bubble(text, &about.files)) (foot) } }),
        Message::Assistant(Reply { text, calls, .. }) => {
            let (words, files) = without_file_lines(text);
            let is_here = |item: &Arc<Item>| matches!(&item.what, What::Delivered(it, kept) if !kept.is_empty() && it.turn.as_ref() == Some(&entry.turn));
            Some(html! {
                div.agent id=(id) {
                    div.prose { (markdown::render(&as_meant(&words))) }
                    @if !items.iter().any(is_here) { @for name in &files { span.file { (Icon::FILE) (name) } } }
                    @for call in calls { (step(view, call, later)) }
                    @if calls.is_empty() || has_why { (foot) }
                }
            })
        }
    }
}

fn bubble(text: &str, files: &[String]) -> Markup {
    html! {
        @for name in files { span.file { (Icon::FILE) (name) } }
        @if !text.is_empty() { p.bubble { (text) } }
    }
}

fn step(view: &View, call: &Call, later: &[Entry]) -> Markup {
    let result = later.iter().filter_map(Entry::message).find_map(|(message, about)| match message {
        Message::Tool { call_id, text, failed, .. } if *call_id == call.id => Some((text, *failed, about.millis)),
        _ => None,
    });
    html! {
        details.step.failed[result.is_some_and(|(_, failed, _)| failed)] {
            summary {
                strong { (call.name) } code { (call.arguments) }
                @if let Some((_, failed, millis)) = result {
                    small { @if failed { (say!(view, "failed")) " · " } (view.took(millis.unwrap_or_default())) }
                }
            }
            pre { (call.arguments) @if let Some((text, ..)) = result { "\n→ " (text) } }
        }
    }
}

/// The words, and the names of the files that went with them.
fn without_file_lines(text: &str) -> (String, Vec<String>) {
    let (mut words, mut names) = (text.to_owned(), Vec::new());
    for line in file_lines(text).into_iter().rev().filter(|line| !line.is_image) {
        words.replace_range(line.place, "");
        names.insert(0, line.path.rsplit('/').next().unwrap_or_default().to_owned());
    }
    (words, names)
}

fn passed(view: &View, chat: &Chat, (item, items): (&Item, &[Arc<Item>]), target: &Target) -> Option<Markup> {
    let buttons = |item: &Item| match &item.what {
        What::Delivered(delivery, _) => delivery.buttons.clone(),
        What::Typed { .. } => Vec::new(),
    };
    match &item.what {
        What::Typed { text, files } => {
            let is_it = |entry: &Entry| {
                let is_same =
                    |message: &Message| matches!(message, Message::User { .. }) && message.text().starts_with(text);
                entry.at + chrono::TimeDelta::seconds(2) >= item.at
                    && entry.message().is_some_and(|(it, _)| is_same(it))
            };
            let pressed = items.iter().flat_map(|other| buttons(other)).find(|button| button.command == *text);
            let text = pressed.as_ref().map_or(text, |button| &button.label);
            let row =
                html! { div.person id={ "item-" (item.id) } { (bubble(text, files)) footer { (view.time(item.at)) } } };
            (!chat.entries.iter().any(is_it)).then_some(row)
        }
        What::Delivered(delivery, kept) => {
            let presses = |other: &Arc<Item>| matches!(&other.what, What::Typed { text, .. } if delivery.buttons.iter().any(|it| it.command == *text));
            // A press takes the buttons away, as in a messenger.
            delivered(view, chat, item, (delivery, kept), Some(target).filter(|_| !items.iter().any(presses)))
        }
    }
}

fn delivered(
    view: &View,
    chat: &Chat,
    item: &Item,
    (delivery, kept): (&Delivery, &[Arc<Kept>]),
    target: Option<&Target>,
) -> Option<Markup> {
    let is_failure = delivery.kind == DeliveryKind::Failure;
    // An approval is shown from the core's own list, for as long as it waits.
    let is_question = delivery.kind == DeliveryKind::Approval;
    let has_words = !is_question && !delivery.text.is_empty() && !is_logged(chat, delivery);
    let buttons = &delivery.buttons;
    let target = target.filter(|_| !is_question && !buttons.is_empty());
    (has_words || !kept.is_empty() || !delivery.files.is_empty() || target.is_some()).then(|| {
        html! {
            div.agent.sequel[!has_words] id={ "item-" (item.id) } {
                @if has_words { div.prose.notice.problem[is_failure] { (markdown::render(&delivery.text)) } }
                @for file in kept { (download(view, file)) }
                @for file in &delivery.files { p.problem { (say!(view, "chat-file-lost", name = &file.name)) } }
                @if let Some(target) = target {
                    (target.commands(html! { @for button in buttons { button name="text" value=(button.command) { (button.label) } } }))
                }
            }
        }
    })
}

/// A delivery is worded for a chat and the log for a model, so all but a turn's answer is told by its letters.
fn is_logged(chat: &Chat, delivery: &Delivery) -> bool {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).take(200).collect::<String>();
    let own = letters(&delivery.text);
    let is_it = |entry: &Entry| match entry.message() {
        Some((Message::Assistant(reply), _)) if !reply.text.is_empty() => {
            (delivery.kind == DeliveryKind::Answer && delivery.turn.as_ref() == Some(&entry.turn))
                || letters(&as_meant(&without_file_lines(&reply.text).0)).starts_with(&own)
        }
        _ => false,
    };
    delivery.kind != DeliveryKind::Failure && chat.entries.iter().any(is_it)
}

fn download(view: &View, file: &Kept) -> Markup {
    let path = format!("/files/{}", file.id);
    html! {
        @if file.picture.is_some() { a.picture href=(path) target="_blank" { img src=(path) alt=(file.name); } }
        a.file href=(path) download=(file.name) { (Icon::FILE) (file.name) small { (view.bytes(file.size)) } }
    }
}
