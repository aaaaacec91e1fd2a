//! From a waiting input to an entry in the log, with the time and the services' notes.

use std::{fmt::Write, sync::Arc};

use chrono::TimeDelta;
use domain::{
    Phrase, Settings,
    chat::Message,
    event::Happening,
    inbound::{Inbound, Quote},
    origin::{Kind, Origin},
    session::{About, Entry},
    text::{clip, head, outside, shorten},
    tool::Note,
};
use futures::future::join_all;

use super::Context;
use crate::{
    error::TurnError,
    format::{local, stamp},
    records::{Input, Task},
    state::TurnState,
    tools::READ,
    wake_texts,
};

const MAX_QUOTE_BYTES: usize = 8 << 10;
/// From each service, for one message.
const MAX_NOTE_BYTES: usize = 4 << 10;
/// A message that came this long after it was written says when that was.
const LATE: TimeDelta = TimeDelta::minutes(2);
const AFTER_A_COMMAND: &str = "[No person wrote this. Go on with the task, and tell them the result.]";
const FORGOTTEN: &str = "[A note was forgotten, and its words were taken out of this conversation.]";

impl Context {
    /// Logs what the turn holds, and tells the sender of attachments that could not be read. If they were all that
    /// the turn had, it ends there.
    pub(crate) async fn take_in(&self, state: &mut TurnState) -> Result<(), TurnError> {
        let problems = self.log_held(state).await;
        if problems.is_empty() {
            return Ok(());
        }
        let problems = Phrase::join(problems, "\n");
        if state.own_entries().next().is_none() {
            return Err(TurnError::Declined(problems));
        }
        self.notify(state, problems);
        Ok(())
    }

    /// Returns what the sender should know about attachments that could not be read.
    pub(crate) async fn log_held(&self, state: &mut TurnState) -> Vec<Phrase> {
        let settings = self.env.settings();
        let mut problems = Vec::new();
        // An input stays held until it is in the log, so that a stop in between finds it.
        while let Some(input) = state.held().first().cloned() {
            match &input.task {
                Task::Chat { message, skill, .. } => {
                    problems.extend(self.log_message(state, &settings, &input, message, skill.as_deref()).await);
                }
                Task::Delegate { message, .. } => {
                    problems.extend(self.log_message(state, &settings, &input, message, None).await);
                }
                Task::Wake { source, wake, .. } => {
                    let mut about =
                        self.about(state, &settings, &input, wake.outside.as_ref().unwrap_or(&wake.text)).await;
                    about.context += &wake_texts::briefing(source, wake);
                    let earlier = wake.earlier.iter().map(|result| &result.origin);
                    let others = [wake_texts::origin(source, wake), input.origin.clone()];
                    about.origin = Some(about.origin.iter().chain(earlier).chain(&others).collect());
                    about.unshaped_from = input.origin.is_empty().then_some(about.context.len());
                    about.is_request = input.origin.is_empty() && wake.outside.is_none();
                    state.push(Message::user(wake_texts::request(source, wake)), about);
                }
                Task::CommandEnded { report } => {
                    let context = format!("[{}] {AFTER_A_COMMAND}", stamp(&settings, input.at));
                    state.push(
                        Message::user(report),
                        About { context, origin: Some(input.origin.clone()), ..About::default() },
                    );
                }
                Task::Sent { occasion, text } => self.log_sent(state, occasion, text, &input.origin),
                Task::Forget { entry } => {
                    let own = Box::new(state.own_part_of(entry));
                    if state.forget(&own) {
                        let about = About { context: FORGOTTEN.into(), forgotten: Some(own), ..About::default() };
                        state.push_aside(Message::user(""), about);
                    }
                }
                Task::Compact { .. } | Task::Tidy(_) => {}
            }
            state.first_held_is_logged();
        }
        problems
    }

    /// Logs what was sent to the person from outside this session.
    pub(crate) fn log_sent(&self, state: &mut TurnState, occasion: &str, text: &str, origin: &Origin) {
        let settings = self.env.settings();
        let context = format!("[{}] {occasion}", stamp(&settings, self.env.now()));
        // After the first line stands what somebody else wrote, such as a letter.
        let unshaped_from = context.find('\n');
        state.push_aside(
            Message::user(""),
            About { context, origin: Some(origin.clone()), unshaped_from, ..About::default() },
        );
        state.push_aside(Message::assistant(text), About::default());
        state.stage(self.catalog.event(Happening::said_by_agent(state.turn().scope(&settings), text)));
    }

    async fn log_message(
        &self,
        state: &mut TurnState,
        settings: &Arc<Settings>,
        input: &Input,
        message: &Inbound,
        skill: Option<&str>,
    ) -> Vec<Phrase> {
        let attached = self.read_attachments(state, settings, &input.actor.chat, message).await;
        if !message.has_words() && !attached.readable {
            return attached.problems;
        }
        let words = [&message.text].into_iter().chain(&attached.spoken).filter(|words| !words.is_empty());
        let text = words.cloned().collect::<Vec<_>>().join("\n");
        let mut about = self.about(state, settings, input, &text).await;
        let brought = [origin_of(settings, input, message), attached.origin];
        about.origin = Some(about.origin.iter().chain(&brought).collect());
        (about.unshaped_from, about.is_request) = (Some(about.context.len()), true);
        about.context += &references(settings, input, message);
        // A guest is offered the tool only once they have a file to use it on.
        about.loaded.extend(attached.readable.then(|| READ.into()));
        about.context += &attached.text;
        about.files = message.attachments.iter().map(|attachment| attachment.name.clone()).collect();
        if let (Some(name), Ok(agent)) = (skill, state.agent(settings)) {
            let body = self.workspaces.skill_body(settings, agent, &input.actor.space, name).await;
            let body = body.unwrap_or_else(|error| error.0);
            about.context += &format!("\n[Follow the skill “{name}” for this message.]\n<skill>\n{body}\n</skill>");
            about.skill = Some(name.into());
        }
        state.push(Message::User { text: text.clone(), images: attached.images }, about);
        state.stage(self.catalog.event(Happening::Message {
            scope: Box::new(state.turn().scope(settings)),
            from_agent: false,
            author: input.actor.name.clone(),
            text,
            attachments: message.attachments.iter().map(|attachment| attachment.name.clone()).collect(),
        }));
        attached.problems
    }

    /// What changes from one message to the next rides on the message, so that the rest of the prompt caches.
    async fn about(&self, state: &TurnState, settings: &Settings, input: &Input, text: &str) -> About {
        let actor = &input.actor;
        let mut heading = stamp(settings, input.at);
        if !actor.unattended {
            let role = if actor.is_owner(settings) { "owner" } else { "guest" };
            let _ = write!(heading, ", {}, {role} {}", actor.chat.channel, actor.name.replace(['[', ']'], " ").trim());
        }
        let mut about = About { context: format!("[{}]", heading.trim_end()), ..About::default() };
        let services = self.catalog.note_givers(settings, &state.turn().actor).await;
        let scope = state.turn().scope(settings);
        let answers = join_all(services.iter().map(|name| self.tools.notes(name, &scope, head(text, MAX_QUOTE_BYTES))));
        for (service, notes) in services.iter().zip(answers.await) {
            match notes {
                Some(notes) => add_notes(&mut about, settings, state.log(), service, notes),
                None => about.unheard.push(service.clone()),
            }
        }
        about.origin = Some(about.notes.iter().map(|note| &note.origin).collect());
        about
    }
}

fn add_notes(about: &mut About, settings: &Settings, log: &[Entry], service: &str, notes: Vec<Note>) {
    let in_view = |note: &Note| {
        let shown = |(message, about): (&Message, &About)| {
            message.text().contains(&note.text) || about.notes.iter().any(|earlier| earlier.text == note.text)
        };
        // A plugin's note may be about this very message, however often it says the same.
        !note.id.is_empty() && log.iter().filter_map(Entry::message).any(shown)
    };
    let mut lines = String::new();
    for mut note in notes.into_iter().filter(|note| !note.text.trim().is_empty() && !in_view(note)) {
        let room = MAX_NOTE_BYTES.saturating_sub(lines.len());
        if room < 100 {
            break;
        }
        note.text = clip(&note.text, room);
        if settings.tool_services.get(service).is_some_and(|it| it.outside_tools) {
            note.origin.add(&Origin::of(Kind::Tool, service));
        }
        let date = note.at.map(|at| format!("({}) ", at.with_timezone(&settings.timezone).date_naive()));
        // A line means little without its speaker, or a list item without its heading.
        let source = if note.source.is_empty() { String::new() } else { format!(" [{}]", shorten(&note.source, 120)) };
        let _ = writeln!(lines, "- {}{}{source}", date.unwrap_or_default(), note.text);
        note.source = if note.source.is_empty() { service.into() } else { format!("{service}: {}", note.source) };
        about.notes.push(note);
    }
    if !lines.is_empty() {
        about.context += &format!("\n{}", outside(&format!("notes from {service}"), lines.trim_end()));
    }
}

fn origin_of(settings: &Settings, input: &Input, message: &Inbound) -> Origin {
    let mut origin = Origin::default();
    if !input.actor.is_owner(settings) {
        origin.add(&Origin::of(Kind::Person, &input.actor.person));
    }
    let has_overheard = matches!(&input.task, Task::Chat { earlier, .. } if !earlier.is_empty());
    if has_overheard || message.quote.is_some() || !message.forwards.is_empty() {
        origin.add(&Origin::of(Kind::Forward, ""));
    }
    origin
}

fn references(settings: &Settings, input: &Input, message: &Inbound) -> String {
    let when = |quote: &Quote| quote.written.map(|at| format!(", written {}", local(settings, at))).unwrap_or_default();
    let mut text = String::new();
    if let Some(written) = message.written.filter(|written| input.at - *written > LATE) {
        text += &format!("\n[It was held up on its way. They wrote it on {}.]", stamp(settings, written));
    }
    if let Task::Chat { earlier, .. } = &input.task
        && !earlier.is_empty()
    {
        let lines: Vec<_> =
            earlier.iter().map(|line| format!("{}{}: {}", line.author, when(line), line.text)).collect();
        text += &format!("\n[Said in the group before this:]\n{}", outside("the group", &lines.join("\n")));
    }
    if message.edited {
        text += "\n[This is an edit of their earlier message.]";
    }
    if let Some(quote) = &message.quote {
        text += &format!("\n[In reply to:]\n{}", outside(&quote.author, &clip(&quote.text, MAX_QUOTE_BYTES)));
    }
    for forward in &message.forwards {
        text += &format!("\n[Forwarded{}:]\n{}", when(forward), outside(&forward.author, &forward.text));
    }
    text
}
