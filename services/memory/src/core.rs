//! What only the core can do for the memory, since it holds the sessions and the workspaces.

use async_trait::async_trait;
use bus::{
    Bus,
    memory::{ChangeNoteFile, FindShowings, NoteFileChange, Withhold},
    names::CORE,
};
use domain::memory::Showing;

#[async_trait]
pub(crate) trait Core: Send + Sync {
    async fn showings(&self, request: FindShowings) -> anyhow::Result<Vec<Showing>>;
    async fn withhold(&self, request: Withhold) -> anyhow::Result<()>;
    async fn change_file(&self, request: ChangeNoteFile) -> anyhow::Result<NoteFileChange>;
}

#[async_trait]
impl Core for Bus {
    async fn showings(&self, request: FindShowings) -> anyhow::Result<Vec<Showing>> {
        Ok(self.request(CORE, &request).await?)
    }

    async fn withhold(&self, request: Withhold) -> anyhow::Result<()> {
        Ok(self.request(CORE, &request).await?)
    }

    async fn change_file(&self, request: ChangeNoteFile) -> anyhow::Result<NoteFileChange> {
        Ok(self.request(CORE, &request).await?)
    }
}
