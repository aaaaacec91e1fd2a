//! The workspaces' prompt files and skills, and the files that enter or leave them.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::{Request, channels::Fetch};
use domain::{
    Address, Phrase, Settings,
    guard::Destination,
    inbound::Attachment,
    settings::Agent,
    tool::{File, Scope, ToolError},
    workspace::{Confinement, Skill},
};
use engine::ports::{self, PromptFile, Received};
use workspace::Toolkit;

use crate::{
    files::Files, local_tools::ConfigTools, on_disk, pictures::Pictures, profiles::Profiles, services::Services,
};

/// A download outlasts a restart of the channel or the bus.
const FETCH_ATTEMPTS: u32 = 20;
const FETCH_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Workspaces {
    pub(crate) toolkit: Arc<Toolkit>,
    pub(crate) pictures: Pictures,
    pub(crate) profiles: Profiles,
    pub(crate) services: Arc<Services>,
    pub(crate) files: Arc<Files>,
    pub(crate) config: Arc<ConfigTools>,
}

#[async_trait]
impl ports::Workspaces for Workspaces {
    async fn prompt_files(&self, workspace: &Path, names: &[&'static str]) -> Vec<PromptFile> {
        let workspace = workspace.to_owned();
        let names = names.to_vec();
        let toolkit = self.toolkit.clone();
        let settings = self.config.source.current().borrow().settings.clone();
        on_disk(move || {
            let keys = toolkit.keys(&settings, &workspace);
            names.iter().map(|name| workspace::workspace_text(&workspace, name, &keys)).collect()
        })
        .await
    }

    async fn profile(&self, scope: &Scope) -> PromptFile {
        let (profiles, scope) = (self.profiles.clone(), scope.clone());
        on_disk(move || profiles.read(&scope)).await
    }

    async fn skills(&self, settings: &Arc<Settings>, agent: &Agent, space: &str) -> Vec<Skill> {
        self.found_skills(settings, agent, space).await.into_iter().map(|skill| skill.listing).collect()
    }

    async fn skill_body(
        &self,
        settings: &Arc<Settings>,
        agent: &Agent,
        space: &str,
        name: &str,
    ) -> Result<String, ToolError> {
        let mut skills = self.found_skills(settings, agent, space).await.into_iter();
        let skill = skills.find(|skill| skill.listing.name == name && skill.listing.inactive.is_none());
        let skill = skill.ok_or_else(|| ToolError::new("The skill has been removed meanwhile."))?;
        let toolkit = self.toolkit.clone();
        on_disk(move || toolkit.skill_body(&skill)).await
    }

    async fn receive(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Received, Phrase> {
        if let Some(file) = attachment.stored.as_ref().filter(|_| chat.is_terminal()) {
            return self.save(settings, scope, file, self.files.store.read(file).await?).await;
        }
        let (file, bytes) = self.download(chat, attachment, settings.language_of(&scope.person)).await?;
        self.save(settings, scope, &file, bytes).await
    }

    async fn share(&self, settings: &Arc<Settings>, scope: &Scope, path: &str) -> Result<File, ToolError> {
        let blob = self.toolkit.load(settings, scope, path).await?;
        Ok(self.files.hold(&scope.turn, &blob.name, &blob.mime, blob.bytes).await?)
    }

    fn release_shared(&self, turn: &str) {
        self.files.call_ended(turn);
    }

    async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement {
        self.toolkit.confinement(settings, scope).await
    }

    async fn trust(&self, destination: &Destination) -> Result<(), ToolError> {
        let (home, destination) = (self.config.home.clone(), destination.clone());
        on_disk(move || config::edit::trust(&home, &destination)).await?;
        self.config.source.reload().await?;
        Ok(())
    }

    async fn undo(&self, settings: &Arc<Settings>, scope: &Scope) -> Result<Phrase, Phrase> {
        self.toolkit.undo(settings, scope).await
    }
}

impl Workspaces {
    pub(crate) async fn save(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        file: &File,
        bytes: Vec<u8>,
    ) -> Result<Received, Phrase> {
        let workspace::Received { path, text, pictures, unreadable, recording } =
            self.toolkit.receive(settings, scope, &file.name, &file.mime, bytes).await?;
        let images = self.pictures.keep(pictures).await.map_err(|error| error.0)?;
        Ok(Received { path, text, images, unreadable, recording })
    }

    async fn found_skills(&self, settings: &Arc<Settings>, agent: &Agent, space: &str) -> Vec<workspace::Skill> {
        let toolkit = self.toolkit.clone();
        let settings = settings.clone();
        let agent = agent.clone();
        let space = space.to_owned();
        on_disk(move || toolkit.skills(&settings, &agent, &space)).await
    }

    async fn download(
        &self,
        chat: &Address,
        attachment: &Attachment,
        language: domain::Language,
    ) -> Result<(File, Vec<u8>), bus::Error> {
        let request = Fetch { account: chat.account().into(), attachment: attachment.clone(), language };
        let mut attempts = 1;
        loop {
            match self.download_once(&chat.channel, &request).await {
                Err(bus::Error::Absent(_)) if attempts < FETCH_ATTEMPTS => tokio::time::sleep(FETCH_PAUSE).await,
                outcome => return outcome,
            }
            attempts += 1;
        }
    }

    async fn download_once(&self, channel: &str, request: &Fetch) -> Result<(File, Vec<u8>), bus::Error> {
        let absent = || bus::Error::Absent(channel.into());
        let file = self.services.ask(channel, request, Fetch::TIMEOUT).await.ok_or_else(absent)??;
        let bytes = self.files.store.take(channel, &file).await?;
        Ok((file, bytes))
    }
}
