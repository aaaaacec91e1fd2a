//! The engine's way to the memory service.

use std::sync::Arc;

use async_trait::async_trait;
use bus::{
    Request,
    memory::{Command, GetTidyWork, Tidy},
    names::MEMORY,
};
use domain::{
    Phrase, Time,
    memory::{TidyInput, TidyWork},
    phrase,
    tool::Scope,
};

use crate::services::Services;

pub(crate) struct Memory {
    pub(crate) services: Arc<Services>,
    pub(crate) config: config::Source,
}

impl Memory {
    async fn ask<R: Request>(&self, request: R) -> Result<R::Reply, Phrase> {
        if !self.config.current().borrow().settings.tool_services.contains_key(MEMORY) {
            return Err(phrase!("memory-off"));
        }
        Ok(self.services.ask(MEMORY, &request, R::TIMEOUT).await.ok_or(bus::Error::Absent(MEMORY.into()))??)
    }
}

#[async_trait]
impl engine::ports::Memory for Memory {
    async fn command(&self, scope: &Scope, words: &str) -> Result<Phrase, Phrase> {
        self.ask(Command { scope: scope.clone(), words: words.into() }).await?
    }

    async fn tidy_work(&self, scope: &Scope, since: Time, bytes: usize) -> Result<Option<TidyWork>, Phrase> {
        self.ask(GetTidyWork { scope: scope.clone(), since, bytes }).await
    }

    async fn tidy(&self, scope: &Scope, shown: TidyInput, answer: String) -> Result<Phrase, Phrase> {
        self.ask(Tidy { scope: scope.clone(), shown, answer }).await
    }
}
