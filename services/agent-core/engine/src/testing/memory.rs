//! The memory service's side of tidying.

use async_trait::async_trait;
use domain::{
    Phrase, Time,
    memory::{TidyInput, TidyWork},
    tool::Scope,
};
use parking_lot::Mutex;

use super::Port;
use crate::ports::Memory;

#[derive(Default)]
pub(crate) struct Notebook {
    /// The session of each tidying, with the model's answer.
    tidied: Mutex<Vec<(String, String)>>,
}

impl Notebook {
    pub(crate) fn tidied(&self) -> Vec<(String, String)> {
        self.tidied.lock().clone()
    }
}

#[async_trait]
impl Memory for Port<Notebook> {
    async fn command(&self, scope: &Scope, words: &str) -> Result<Phrase, Phrase> {
        Ok(format!("{} asks for {words}", scope.person).into())
    }

    async fn tidy_work(&self, scope: &Scope, _: Time, _: usize) -> Result<Option<TidyWork>, Phrase> {
        let work =
            TidyWork { instructions: "Tidy.".into(), text: format!("lines of {}", scope.person), ..Default::default() };
        self.while_alive(async { Ok(Some(work)) }).await
    }

    async fn tidy(&self, scope: &Scope, _: TidyInput, answer: String) -> Result<Phrase, Phrase> {
        self.while_alive(async { self.part.tidied.lock().push((scope.session.clone(), answer)) }).await;
        Ok("Tidied.".into())
    }
}
