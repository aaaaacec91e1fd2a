//! Builds a request that fits the model's window, and gets a reply to it.

use domain::{
    Settings,
    chat::{Completion, Fault, Image, Message, Prompt},
    outbound::DeliveryKind,
    settings::Model,
    text::{clip, outside},
};

use super::{Failure, Run, model::Errand};
use crate::{
    history::{self, tokens},
    prompt,
    records::{About, Entry, PromptPart, SessionKey},
    words::say,
};

/// Compaction starts when history takes this share of its room.
const COMPACT_AT: f64 = 0.85;
const LEAST_ROOM: u64 = 100;
const MAX_OVERFLOWS: u32 = 3;
/// Fits one bus message, however JSON escapes it.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// What is kept free for the reply.
pub(super) fn output_room(model: &Model) -> u64 {
    model.max_tokens.unwrap_or(8192).min(model.context_window / 4)
}

impl Run {
    /// Asks the conversation's model, and then its fallbacks.
    pub(super) async fn ask_model(&mut self) -> Result<Entry, Failure> {
        let settings = self.engine.settings();
        let models = self.models(&settings)?;
        let mut order = self.engine.model_health.in_order_of_health(&models);
        let mut first_failure = None;
        while let Some(model) = order.pop_front() {
            match self.ask_within_window(&settings, model, !order.is_empty()).await {
                Ok(completion) => {
                    self.announce_model(&settings, &models[0], model);
                    return self.accept(&settings, completion);
                }
                Err(failure @ (Failure::Model { .. } | Failure::PromptTooLarge { .. })) => {
                    self.engine.model_health.note(model, &failure);
                    first_failure.get_or_insert(failure);
                }
                Err(failure) => return Err(failure),
            }
        }
        Err(first_failure.unwrap_or(Failure::Internal))
    }

    /// The chosen model, if any, and then the agent's. Never empty.
    pub(super) fn models(&self, settings: &Settings) -> Result<Vec<Model>, Failure> {
        let mut names = self.turn.actor.model.iter().chain(&self.agent(settings)?.models);
        let mut models = Vec::new();
        for model in names.clone().filter_map(|name| settings.model(name)) {
            if !models.contains(&model) {
                models.push(model);
            }
        }
        if models.is_empty() {
            Err(Failure::UnknownModel(names.next().cloned().unwrap_or_default()))
        } else {
            Ok(models)
        }
    }

    /// A provider's overflow error outranks our estimate: history then gets half of what it had.
    /// A picture that the last model refuses is left out, or it would fail every later turn of the session.
    async fn ask_within_window(
        &mut self,
        settings: &Settings,
        model: &Model,
        has_fallback: bool,
    ) -> Result<Completion, Failure> {
        let (mut model, mut limit, mut overflows) = (model.clone(), u64::MAX, 0);
        loop {
            let prompt = self.prompt(settings, &model, limit).await?;
            let may_go_blind = !has_fallback && prompt.messages.iter().any(|message| !message.images().is_empty());
            match self.call_model(&model, prompt.clone(), Errand::Answer, has_fallback).await {
                Err(Failure::Model { error, .. }) if error.fault == Fault::Rejected && may_go_blind => {
                    tracing::warn!(model = model.name(), "a refused request is sent again without its pictures");
                    model.sees_images = false;
                }
                Err(Failure::Model { error, .. }) if error.fault == Fault::Overflow && overflows < MAX_OVERFLOWS => {
                    (limit, overflows) = (history::size(&prompt.messages) / 2, overflows + 1);
                }
                outcome => return outcome,
            }
        }
    }

    async fn prompt(&mut self, settings: &Settings, model: &Model, limit: u64) -> Result<Prompt, Failure> {
        let (tools, tool_bytes) = self.offered_tools(settings)?;
        let (system, mut parts) = prompt::system(&self.engine, settings, self.agent(settings)?, &self.turn, &tools);
        let (fixed, window) = (tokens(system.len() + tool_bytes), model.context_window - output_room(model));
        let room = window.saturating_sub(fixed);
        if room < LEAST_ROOM {
            return Err(Failure::PromptTooLarge { model: model.name(), tokens: fixed, window: model.context_window });
        }
        let room = room.min(limit.max(LEAST_ROOM));
        let mut view = history::project(&self.log, &self.turn.id, model.sees_images);
        let counted = history::counted_tokens(&self.log);
        let full = history::size(&view.messages) as f64 > room as f64 * COMPACT_AT;
        if full || limit < u64::MAX || counted as f64 > window as f64 * COMPACT_AT {
            let keep = if full { room / 3 } else { history::size(&view.messages) / 3 };
            self.compact_to_fit(model, keep, room / 4).await?;
            view = history::project(&self.log, &self.turn.id, model.sees_images);
        }
        let messages = history::fit(view, room);
        parts.push(PromptPart { name: format!("tools ({})", tools.len()), tokens: tokens(tool_bytes) });
        parts.push(PromptPart { name: format!("messages ({})", messages.len()), tokens: history::size(&messages) });
        self.turn.prompt = parts;
        Ok(Prompt { system, tools, messages, max_tokens: model.max_tokens })
    }

    fn accept(&mut self, settings: &Settings, completion: Completion) -> Result<Entry, Failure> {
        let mut reply = completion.reply;
        reply.text = clip(&reply.text, MAX_ANSWER_BYTES);
        if reply.calls.is_empty() && reply.text.trim().is_empty() {
            // Some models say their piece beside a tool call, and have nothing to add after its result.
            let earlier = self.own_entries().rev().filter_map(Entry::message).find_map(|(message, _)| match message {
                Message::Assistant(reply) if !reply.text.trim().is_empty() => Some(reply.text.clone()),
                _ => None,
            });
            let quiet = self.turn.actor.unattended.then(|| crate::wake::SILENCE.to_owned());
            reply.text = earlier.or(quiet).ok_or(Failure::EmptyReply)?;
        }
        if completion.cut_short && reply.calls.is_empty() {
            reply.text +=
                &say!(settings.language, "\n\n[cut off at the output limit]", "\n\n[оборвано на пределе длины ответа]");
        }
        history::make_ids_unique(&self.log, &mut reply.calls);
        let about = About { tokens: completion.usage.map(|usage| usage.input + usage.output), ..About::default() };
        Ok(self.entry(Message::Assistant(reply), about))
    }

    /// Says once that a fallback answers, and once that the primary is back.
    fn announce_model(&mut self, settings: &Settings, primary: &Model, used: &Model) {
        if self.turn.actor.unattended {
            return;
        }
        // A conversation's delegates count as one, since none of them ever runs again.
        let mut session = self.turn.session.clone();
        if session.name.starts_with(SessionKey::ONE_OFF) {
            session.name = SessionKey::ONE_OFF.into();
        }
        let (primary, used, language) = (primary.name(), used.name(), settings.language);
        let stand_in = (used != primary).then(|| used.clone());
        let before = self.engine.model_health.swap_stand_in(&session, &primary, stand_in.clone());
        let text = match stand_in {
            _ if stand_in == before => return,
            Some(_) => say!(
                language,
                "`{primary}` is unavailable, so the fallback `{used}` answers for now.",
                "`{primary}` недоступна, пока отвечает запасная модель `{used}`."
            ),
            None => say!(language, "`{primary}` is back.", "`{primary}` снова отвечает."),
        };
        self.unsaved.push(self.engine.parcel_for(&self.turn.actor, DeliveryKind::Notice, text).into());
    }

    /// The pictures themselves for a model that sees, or else `imageModel`'s description of them.
    /// The error says why there is neither.
    pub(crate) async fn present(&mut self, images: Vec<Image>) -> Result<(Vec<Image>, String), String> {
        if images.is_empty() {
            return Ok(Default::default());
        }
        let settings = self.engine.settings();
        if self.models(&settings).is_ok_and(|models| models[0].sees_images) {
            return Ok((images, String::new()));
        }
        let describer = self.agent(&settings).ok().and_then(|agent| settings.model(agent.image_model.as_ref()?));
        let describer = describer.ok_or_else(|| {
            say!(
                settings.language,
                "my model does not see images. Set `imageModel`, or `input: [text, image]` on a model that does.",
                "моя модель не видит изображений. Задайте `imageModel` или `input: [text, image]` у модели, которая видит."
            )
        })?;
        let text = "Describe these images in detail for someone who cannot see them. Transcribe all text in them, in its own language.";
        let prompt = Prompt { messages: vec![Message::User { text: text.into(), images }], ..Prompt::default() };
        let described = self.call_model(&describer, prompt, Errand::Image, false).await;
        let description = described.map_err(|failure| failure.explain(&settings, false))?.reply.text;
        Ok((
            Vec::new(),
            format!("\n{}", outside(&format!("the picture, as {} describes it", describer.name()), &description)),
        ))
    }
}
