//! Every model call goes through here: `fallback` picks the model, `call` retries and records, and `meter` counts.

mod call;
mod fallback;
mod meter;

use std::{collections::HashMap, sync::Arc};

pub(crate) use call::{CallPurpose, Patience};
use domain::{
    Phrase, Settings,
    chat::{Image, Message, Prompt, Recording},
    phrase,
    session::SessionKey,
    settings::Model,
    text::outside,
};
pub(crate) use fallback::{Attempt, Prompts};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    budget::Budget, env::Env, error::TurnError, outbox::Outbox, ports::Models, state::TurnState, store::Store,
};

const DESCRIBE: &str = "Describe these images in detail for someone who cannot see them. Transcribe all text in them, in its own language.";

/// What it knows of the models' health need not survive a restart.
pub(crate) struct ModelGateway {
    env: Env,
    store: Arc<Store>,
    budget: Arc<Budget>,
    outbox: Arc<Outbox>,
    models: Arc<dyn Models>,
    /// A model that has failed goes to the back of the line until then.
    cooldowns: Mutex<HashMap<String, Instant>>,
    /// The sessions whose person has been told that a fallback answers.
    announced: Mutex<HashMap<SessionKey, fallback::Announced>>,
}

/// Pictures as the turn's model can take them: themselves, or else in words.
#[derive(Default)]
pub(crate) struct Shown {
    pub(crate) images: Vec<Image>,
    pub(crate) description: String,
}

impl ModelGateway {
    pub(crate) fn new(
        env: Env,
        store: Arc<Store>,
        budget: Arc<Budget>,
        outbox: Arc<Outbox>,
        models: Arc<dyn Models>,
    ) -> Self {
        Self { env, store, budget, outbox, models, cooldowns: Mutex::default(), announced: Mutex::default() }
    }

    /// Has `imageModel` describe the pictures if the turn's own model cannot see. The error says why there is neither.
    pub(crate) async fn show(&self, state: &mut TurnState, images: Vec<Image>) -> Result<Shown, Phrase> {
        let settings = self.env.settings();
        if images.is_empty() || models_of(&settings, state).is_ok_and(|models| models[0].sees_images) {
            return Ok(Shown { images, description: String::new() });
        }
        let describer = state.agent(&settings).ok().and_then(|agent| settings.model(agent.image_model.as_ref()?));
        let describer = describer.ok_or_else(|| phrase!("model-no-images"))?;
        let prompt = Prompt { messages: vec![Message::User { text: DESCRIBE.into(), images }], ..Prompt::default() };
        let described = self.call(state, &describer, prompt, CallPurpose::Image, Patience::Full).await;
        let text = described.map_err(|error| error.explain(&settings, false))?.reply.text;
        let source = format!("the picture, as {} describes it", describer.name());
        Ok(Shown { images: Vec::new(), description: format!("\n{}", outside(&source, &text)) })
    }

    /// The words of a recording, by `audioModel`. The error says why there are none.
    pub(crate) async fn hear(&self, state: &mut TurnState, recording: Recording) -> Result<String, Phrase> {
        let settings = self.env.settings();
        let listener = state.agent(&settings).ok().and_then(|agent| settings.model(agent.audio_model.as_ref()?));
        let listener = listener.ok_or_else(|| phrase!("file-is-recording"))?;
        let prompt = Prompt { recording: Some(recording), ..Prompt::default() };
        let heard = self.call(state, &listener, prompt, CallPurpose::Speech, Patience::Full).await;
        let is_private = state.turn().actor.is_private(&settings);
        let words = heard.map_err(|error| error.explain(&settings, is_private))?.reply.text;
        if words.is_empty() { Err(phrase!("recording-has-no-words")) } else { Ok(words) }
    }
}

/// The chosen model, if any, and then the agent's. Never empty.
pub(crate) fn models_of(settings: &Settings, state: &TurnState) -> Result<Vec<Model>, TurnError> {
    let mut names = state.turn().actor.model.iter().chain(&state.agent(settings)?.models);
    let mut models = Vec::new();
    for mut model in names.clone().filter_map(|name| settings.model(name)) {
        model.effort = state.turn().actor.effort.or(model.effort);
        if !models.contains(&model) {
            models.push(model);
        }
    }
    if models.is_empty() { Err(TurnError::UnknownModel(names.next().cloned().unwrap_or_default())) } else { Ok(models) }
}
