//! Sends a prompt, with its pictures, to a model.

use std::borrow::Cow;

use async_trait::async_trait;
use domain::{
    chat::{Completion, Message, ModelError, OnProgress, Prompt},
    settings::{Model, Provider},
};

use crate::pictures::Pictures;

pub(crate) struct Models {
    client: llm::Client,
    pictures: Pictures,
}

impl Models {
    pub(crate) fn new(pictures: Pictures) -> Self {
        Self { client: llm::Client::default(), pictures }
    }
}

#[async_trait]
impl engine::ports::Models for Models {
    async fn complete(
        &self,
        provider: &Provider,
        model: &Model,
        prompt: &Prompt,
        on_progress: OnProgress<'_>,
    ) -> Result<Completion, ModelError> {
        let wanted: Vec<_> = prompt.messages.iter().flat_map(Message::images).collect();
        let images = self.pictures.load(wanted.clone()).await;
        let mut prompt = Cow::Borrowed(prompt);
        if wanted.iter().any(|image| !images.contains_key(&image.id)) {
            for message in &mut prompt.to_mut().messages {
                if let Message::User { text, images: own } | Message::Tool { text, images: own, .. } = message {
                    let gone = own.extract_if(.., |image| !images.contains_key(&image.id));
                    text.extend(gone.map(|_| "\n[A picture is no longer kept.]"));
                }
            }
        }
        self.client.complete(llm::Request { provider, model, prompt: &prompt, images: &images }, on_progress).await
    }
}
