//! What of a model's replies is shown, and the files that go with it.

use domain::{
    Phrase,
    chat::{Call, Completion, Message, Reply},
    event::Happening,
    markdown::{FileLine, file_lines},
    phrase,
    session::{About, Entry},
    text::{clip, shorten},
    tool::File,
};

use super::Turns;
use crate::{
    error::TurnError,
    history,
    ports::Said,
    records::{Purpose, Turn},
    silence::{NO_REPLY, is_silence, remark_beside_silence},
    state::TurnState,
    tools::MAX_FILES,
};

/// Fits one bus message, however JSON escapes it.
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_REPEATED_LINES: usize = 200;

/// A reply that is not in the log yet.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) reply: Reply,
    pub(super) about: About,
    /// The reply's text as its reader gets it.
    pub(super) shown: String,
    pub(super) files: Vec<File>,
    /// Of those files.
    paths: Vec<String>,
}

impl Turns {
    /// An answer that no call of the model gave.
    pub(super) async fn answer_with(&self, state: &TurnState, text: String) -> Answer {
        let shown = self.take_files(state, &text).await;
        Answer { reply: Reply { text, ..Reply::default() }, ..shown }
    }

    pub(super) async fn accept(&self, state: &TurnState, completion: Completion) -> Result<Answer, TurnError> {
        let Completion { mut reply, cut_short, usage, .. } = completion;
        let turn = state.turn();
        reply.text = clip(&reply.text, MAX_ANSWER_BYTES);
        let is_last = reply.calls.is_empty();
        // A job that has sent a message has itself chosen what its reader gets.
        let is_unheard = is_last && !matches!(turn.purpose, Purpose::Chat) && turn.said.is_empty();
        let earlier = if is_unheard { unshown(state) } else { Vec::new() };
        if is_last && reply.text.trim().is_empty() {
            if cut_short {
                return Err(TurnError::NoRoomToAnswer);
            }
            let has_answered = turn.actor.unattended || !turn.said.is_empty();
            reply.text =
                earlier.last().cloned().or(has_answered.then(|| NO_REPLY.into())).ok_or(TurnError::EmptyReply)?;
        }
        if is_last && cut_short {
            reply.text += "\n\n";
            reply.text += &phrase!("cut-off").in_language(turn.actor.language(&self.env.settings()));
        }
        history::make_ids_unique(state.log(), &mut reply.calls);
        let about = About { tokens: usage.map(|usage| usage.input + usage.output), ..About::default() };
        let text = match turn.purpose {
            Purpose::Delegated { .. } => {
                return Ok(Answer { shown: reply.text.clone(), reply, about, ..Answer::default() });
            }
            // Nobody watches a job at work, so what it wrote on its way comes with its answer.
            Purpose::Wake { .. } if is_last && remark_beside_silence(&reply.text).is_none() => {
                let others = earlier.into_iter().filter(|earlier| !reply.text.contains(earlier.trim()));
                clip(&others.chain([reply.text.clone()]).collect::<Vec<_>>().join("\n\n"), MAX_ANSWER_BYTES)
            }
            Purpose::Wake { .. } if !is_last => String::new(),
            _ => reply.text.clone(),
        };
        let mut answer = Answer { reply, about, ..self.take_files(state, &text).await };
        answer.shown = match not_said_yet(turn, &answer.shown) {
            "" if is_last && answer.files.is_empty() => NO_REPLY.into(),
            rest => rest.into(),
        };
        Ok(answer)
    }

    /// Sends what a reply says beside its calls, and logs the reply.
    pub(super) fn say_on_the_way(&self, state: &mut TurnState, Answer { reply, about, shown, files, paths }: Answer) {
        let has_words = !shown.trim().is_empty() && !is_silence(&shown);
        // A reply whose call went wrong is written again.
        let stands =
            matches!(state.turn().purpose, Purpose::Chat) && reply.calls.iter().all(|call| call.name != Call::IN_TEXT);
        if stands && (has_words || !files.is_empty()) {
            let mut item = self.outbox.on_the_way(state.turn(), Phrase::by_model(&shown));
            item.delivery.files = files;
            state.stage([item]);
            state.stage(self.catalog.event(Happening::said_by_agent(state.turn().scope(&self.env.settings()), &shown)));
            state.note_said(Said { text: shown, paths });
        }
        state.push(Message::Assistant(reply), about);
    }

    /// The text without its `MEDIA:` lines and its images from the workspace, and those files.
    async fn take_files(&self, state: &TurnState, text: &str) -> Answer {
        let (settings, turn) = (self.env.settings(), state.turn());
        let mut shown = String::new();
        let mut files: Vec<(String, File)> = Vec::new();
        let mut done = 0;
        for FileLine { place, path, is_image } in file_lines(text) {
            let shared = match files.len() {
                _ if turn.sent_files.contains(&path) || files.iter().any(|(taken, _)| *taken == path) => Ok(None),
                _ if !self.catalog.registry().may_attach(&settings, &turn.actor) => Err(phrase!("file-not-allowed")),
                MAX_FILES.. => Err(phrase!("file-one-too-many", limit = MAX_FILES)),
                _ => self
                    .workspaces
                    .share(&settings, &turn.scope(&settings), &path)
                    .await
                    .map(Some)
                    .map_err(|it| it.0.into()),
            };
            shown += &text[done..place.start];
            done = place.end;
            match shared {
                Ok(file) => files.extend(file.map(|file| (path, file))),
                Err(_) if is_image => shown += &text[place],
                Err(why) => {
                    let line = phrase!("file-not-sent", name = shorten(&path, 200), why = why);
                    shown += &(line.in_language(turn.actor.language(&settings)) + "\n");
                }
            }
        }
        shown += &text[done..];
        let (paths, files) = files.into_iter().unzip();
        Answer { shown: if done == 0 { shown } else { shown.trim().into() }, files, paths, ..Answer::default() }
    }
}

/// A model often begins its answer with what it has just said beside a call.
fn not_said_yet<'a>(turn: &Turn, text: &'a str) -> &'a str {
    let ends = text.match_indices('\n').map(|(at, _)| at).take(MAX_REPEATED_LINES).chain([text.len()]);
    let repeated = ends.filter(|end| !turn.said.is_empty() && turn.has_said(&text[..*end])).last();
    repeated.map_or(text, |end| text[end..].trim_start_matches('\n'))
}

/// What the turn has written beside its calls and has not sent.
fn unshown(state: &TurnState) -> Vec<String> {
    let replies = state.own_entries().filter_map(Entry::message).filter_map(|(message, _)| match message {
        Message::Assistant(reply) => Some(reply.text.clone()),
        _ => None,
    });
    replies.filter(|text| !text.trim().is_empty() && !is_silence(text)).collect()
}
