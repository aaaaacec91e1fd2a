//! From a waiting input to an entry in the log: attachments, notes and the time.

use std::{fmt::Write, sync::Arc};

use domain::{
    Settings,
    chat::{Image, Message},
    event::Happening,
    inbound::{Attachment, AttachmentKind, Inbound},
    text::{clip, outside, shorten},
    tool::Note,
};
use futures::future::join_all;

use super::{Failure, Run};
use crate::{
    records::{About, Change, Input, Task},
    wake,
    words::{escape, say},
};

const MAX_ATTACHMENTS: usize = 20;
const MAX_QUOTE_BYTES: usize = 8 << 10;
/// From each provider, for one message.
const MAX_NOTE_BYTES: usize = 4 << 10;

/// What a message's attachments come to.
#[derive(Default)]
struct Enclosed {
    text: String,
    images: Vec<Image>,
    readable: bool,
    /// For the sender.
    problems: Vec<String>,
}

impl Run {
    /// Takes in the turn's own input at its start, and then the same person's further messages.
    pub(super) async fn take_messages(&mut self) -> Result<(), Failure> {
        let (engine, session) = (self.engine.clone(), self.turn.session.clone());
        while let Some(Ok(wait)) =
            engine.sessions.album_ends(&session, &self.held).map(|end| (end - self.engine.now()).to_std())
            && !wait.is_zero()
        {
            tokio::time::sleep(wait).await;
        }
        // Messages that were waiting before the turn began each get their own answer, unless they make one album.
        let album = self.held.iter().any(|input| input.task.message().is_some_and(|message| message.album.is_some()));
        if self.turn.steps > 0 || album {
            let joining = engine.sessions.take_joining(&session, &self.turn.actor);
            self.turn.answers.extend(joining.iter().filter_map(|input| Some(input.task.message()?.id.clone())));
            self.held.extend(joining);
        }
        if self.held.is_empty() {
            return Ok(());
        }
        let problems = self.take_held().await.join("\n");
        if self.own_entries().next().is_none() {
            return Err(Failure::Declined(problems));
        }
        if !problems.is_empty() {
            self.notify(problems);
        }
        Ok(())
    }

    /// Returns what the sender should know about attachments that could not be read.
    pub(super) async fn take_held(&mut self) -> Vec<String> {
        let (settings, mut problems) = (self.engine.settings(), Vec::new());
        while let Some(input) = self.held.first().cloned() {
            match &input.task {
                Task::Chat { message, skill } => {
                    problems.extend(self.take_chat(&settings, &input, message, skill).await)
                }
                Task::Delegate { message, .. } => {
                    problems.extend(self.take_chat(&settings, &input, message, &None).await)
                }
                Task::Wake { source, wake, .. } => {
                    let mut about = self.about(&settings, &input, wake.outside.as_ref().unwrap_or(&wake.text)).await;
                    about.context += &wake::briefing(source, wake);
                    self.push(self.entry(Message::user(wake::request(source, wake)), about));
                }
                Task::Sent { occasion, text } => self.take_sent(&settings, occasion, text),
                Task::Compact { .. } => {}
            }
            self.held.remove(0);
            self.unsaved.push(Change::InputTaken(input.id));
        }
        problems
    }

    /// A turn that ends early still owes the log what was sent to the person meanwhile.
    pub(super) fn log_held_notices(&mut self) {
        for input in self.held.clone() {
            if let Task::Sent { occasion, text } = &input.task {
                self.take_sent(&self.engine.settings(), occasion, text);
            }
        }
    }

    fn take_sent(&mut self, settings: &Settings, occasion: &str, text: &str) {
        let about =
            About { context: format!("[{}] {occasion}", stamp(settings, self.engine.now())), ..About::default() };
        for mut entry in [self.entry(Message::user(""), about), self.entry(Message::assistant(text), About::default())]
        {
            entry.turn.clear();
            self.push(entry);
        }
        let (scope, author) = (Box::new(self.scope(settings)), self.turn.actor.agent.clone());
        let said = Happening::Message { scope, from_agent: true, author, text: text.into(), attachments: Vec::new() };
        self.unsaved.extend(self.engine.event(said));
    }

    async fn take_chat(
        &mut self,
        settings: &Arc<Settings>,
        input: &Input,
        message: &Inbound,
        skill: &Option<String>,
    ) -> Vec<String> {
        let enclosed = self.enclose(settings, input, &message.attachments).await;
        let worded = !message.text.trim().is_empty() || !message.forwards.is_empty() || message.quote.is_some();
        if !worded && !enclosed.readable {
            return enclosed.problems;
        }
        let mut about = self.about(settings, input, &message.text).await;
        about.context += &references(message);
        about.context += &enclosed.text;
        if let Some(name) = skill {
            let (workspaces, space) = (&self.engine.ports.workspaces, &input.actor.space);
            let body = self.agent(settings).ok().map(|agent| workspaces.skill_body(settings, agent, space, name));
            let body = body.map_or_else(String::new, |body| body.unwrap_or_else(|error| error.0));
            about.context += &format!("\n[Follow the skill “{name}” for this message.]\n<skill>\n{body}\n</skill>");
            about.skill = Some(name.clone());
        }
        self.push(self.entry(Message::User { text: message.text.clone(), images: enclosed.images }, about));
        let (scope, author, text) = (Box::new(self.scope(settings)), input.actor.name.clone(), message.text.clone());
        let attachments = message.attachments.iter().map(|attachment| attachment.name.clone()).collect();
        self.unsaved.extend(self.engine.event(Happening::Message {
            scope,
            from_agent: false,
            author,
            text,
            attachments,
        }));
        enclosed.problems
    }

    /// What changes from one message to the next rides on the message, so that the rest of the prompt caches.
    async fn about(&self, settings: &Settings, input: &Input, text: &str) -> About {
        let actor = &input.actor;
        let mut about = About { context: format!("[{}", stamp(settings, input.at)), ..About::default() };
        if !actor.unattended {
            let name = actor.name.replace(['[', ']'], " ");
            let role = if actor.is_owner(settings) { "owner" } else { "guest" };
            let _ = write!(about.context, ", {}, {role} {}", actor.chat.channel, name.trim());
        }
        about.context = format!("{}]", about.context.trim_end());
        self.engine.await_announcements(settings).await;
        let mut providers = self.engine.facts.providers.filter(|offer| offer.notes);
        providers.retain(|(name, offer)| settings.tool_services.contains_key(name) && self.may_hear(settings, offer));
        let (scope, query) = (self.scope(settings), domain::text::head(text, MAX_QUOTE_BYTES));
        let answers =
            join_all(providers.iter().map(|(name, _)| self.engine.ports.tools.notes(name, &scope, query))).await;
        for ((provider, _), notes) in providers.iter().zip(answers) {
            match notes {
                Some(notes) => self.add_notes(settings, &mut about, provider, notes),
                None => about.unheard.push(provider.clone()),
            }
        }
        about
    }

    fn add_notes(&self, settings: &Settings, about: &mut About, provider: &str, notes: Vec<Note>) {
        let in_view = |note: &Note| {
            let shown = |(message, about): (&Message, &About)| {
                message.text().contains(&note.text) || about.notes.iter().any(|earlier| earlier.text == note.text)
            };
            // A plugin's note may be about this very message, however often it says the same.
            !note.id.is_empty() && self.log.iter().filter_map(|entry| entry.message()).any(shown)
        };
        let mut lines = String::new();
        for mut note in notes.into_iter().filter(|note| !note.text.trim().is_empty() && !in_view(note)) {
            let room = MAX_NOTE_BYTES.saturating_sub(lines.len());
            if room < 100 {
                break;
            }
            note.text = clip(&note.text, room);
            let date = note.at.map(|at| format!("({}) ", at.with_timezone(&settings.timezone).date_naive()));
            // A line means little without its speaker, or a list item without its heading.
            let source =
                if note.source.is_empty() { String::new() } else { format!(" [{}]", shorten(&note.source, 120)) };
            let _ = writeln!(lines, "- {}{}{source}", date.unwrap_or_default(), note.text);
            note.source = if note.source.is_empty() { provider.into() } else { format!("{provider}: {}", note.source) };
            about.notes.push(note);
        }
        if !lines.is_empty() {
            about.context += &format!("\n{}", outside(&format!("notes from {provider}"), lines.trim_end()));
        }
    }

    async fn enclose(&mut self, settings: &Arc<Settings>, input: &Input, attachments: &[Attachment]) -> Enclosed {
        let (engine, scope, language) = (self.engine.clone(), self.scope(settings), settings.language);
        let mut all = Enclosed::default();
        if attachments.len() > MAX_ATTACHMENTS {
            all.problems.push(say!(
                language,
                "I read only the first {MAX_ATTACHMENTS} files of a message. Send the rest separately.",
                "Я читаю только первые {MAX_ATTACHMENTS} файлов сообщения. Пришлите остальные отдельно."
            ));
        }
        for attachment in attachments.iter().take(MAX_ATTACHMENTS) {
            let name = escape(&shorten(&attachment.name, 80));
            let problem = match attachment.kind {
                AttachmentKind::Voice => {
                    say!(
                        language,
                        "I can't listen to voice messages; please write.",
                        "Я не слушаю голосовые сообщения; напишите текстом."
                    )
                }
                AttachmentKind::Video => {
                    say!(
                        language,
                        "I can't watch video; send a photo or text.",
                        "Я не смотрю видео; пришлите фото или текст."
                    )
                }
                AttachmentKind::Other => say!(
                    language,
                    "I can't read this kind of attachment; I read text, photos and PDFs.",
                    "Такие вложения я не читаю; я понимаю текст, фото и PDF."
                ),
                AttachmentKind::Photo | AttachmentKind::Document => {
                    match engine.ports.workspaces.receive(settings, &scope, &input.actor.chat, attachment).await {
                        Err(error) => say!(
                            language,
                            "I could not get the file {name}: {}",
                            "Не удалось получить файл {name}: {}",
                            escape(&error.0)
                        ),
                        Ok(received) => match self.read_out(received, &mut all).await {
                            None => continue,
                            Some((path, why)) => say!(
                                language,
                                "I saved the file as `{path}`, but cannot read it: {why}",
                                "Я сохранил файл как `{path}`, но прочитать его не могу: {why}"
                            ),
                        },
                    }
                }
            };
            all.text += &format!("\n[An attachment was not read. The person has been told: {problem}]");
            all.problems.push(problem);
        }
        all
    }

    /// Adds a saved file's content. If it has none that can be read, returns its path and the reason.
    async fn read_out(&mut self, received: crate::ports::Received, all: &mut Enclosed) -> Option<(String, String)> {
        let (images, description) = match self.present(received.images).await {
            Ok(presented) => presented,
            Err(why) if received.text.is_none() => return Some((received.path, why)),
            Err(why) => (Vec::new(), format!("\n[Its pictures were not read: {why}]")),
        };
        if let Some(why) = received.unreadable.filter(|_| received.text.is_none() && images.is_empty()) {
            return Some((received.path, escape(&why)));
        }
        all.text += &format!("\n[Attached, and saved as {}]", received.path);
        all.text.extend(received.text.map(|text| format!("\n{}", outside(&received.path, &text))));
        all.text += &description;
        all.images.extend(images);
        all.readable = true;
        None
    }
}

pub(super) fn stamp(settings: &Settings, at: domain::Time) -> String {
    format!("{} {}", at.with_timezone(&settings.timezone).format("%a %Y-%m-%d %H:%M"), settings.timezone)
}

fn references(message: &Inbound) -> String {
    let mut text = String::new();
    if message.edited {
        text += "\n[This is an edit of their earlier message.]";
    }
    if let Some(quote) = &message.quote {
        text += &format!("\n[In reply to:]\n{}", outside(&quote.author, &clip(&quote.text, MAX_QUOTE_BYTES)));
    }
    for forward in &message.forwards {
        text += &format!("\n[Forwarded:]\n{}", outside(&forward.author, &forward.text));
    }
    text
}
