//! The built-in tools, the providers' tools and the workspaces, as the engine sees them.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::{Bus, browser::Lend, channels::Fetch, providers::GetNotes};
use domain::{
    Address, Secret, Settings,
    inbound::Attachment,
    settings::Agent,
    text::outside,
    tool::{File, Note, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
    workspace::{Confinement, Skill},
};
use engine::ports::{Ran, Received, Silence, Tools, Workspaces};
use workspace::Toolkit;

use crate::{pictures::Pictures, providers::Instances};

const MAX_RESULT_FILES: usize = 10;
/// A download outlasts a restart of the channel or the bus.
const FETCH_ATTEMPTS: u32 = 20;

pub(crate) struct Toolbox {
    pub(crate) toolkit: Toolkit,
    pub(crate) home: config::Home,
    pub(crate) config: config::Source,
    pub(crate) bus: Bus,
    pub(crate) pictures: Pictures,
    pub(crate) instances: Arc<Instances>,
}

#[async_trait]
impl Tools for Toolbox {
    fn built_in(&self, settings: &Settings) -> Vec<ToolSpec> {
        [Toolkit::specs(settings), config::tools::specs()].concat()
    }

    fn check(&self, spec: &ToolSpec, arguments: &serde_json::Value) -> Result<(), ToolError> {
        // A schema that cannot be compiled leaves the check to its own server.
        let Ok(validator) = jsonschema::validator_for(&spec.parameters) else { return Ok(()) };
        // Many models write `null` for an argument that they mean to leave out.
        let mut given = arguments.clone();
        given.as_object_mut().into_iter().for_each(|given| given.retain(|_, value| !value.is_null()));
        if validator.is_valid(arguments) || validator.is_valid(&given) {
            return Ok(());
        }
        let mistakes = validator.iter_errors(&given).take(3).map(|error| format!("{} {error}", error.instance_path()));
        let mistakes = mistakes.map(|mistake| domain::text::shorten(&mistake, 300)).collect::<Vec<_>>().join("; ");
        Err(ToolError(format!("Bad arguments for {}: {mistakes}.", spec.name)))
    }

    async fn run_built_in(&self, settings: &Arc<Settings>, call: &ToolCall) -> Ran {
        if call.name.starts_with("config_") {
            return self.configure(call).await.into();
        }
        let workspace::Outcome { output, pictures } = self.toolkit.call(settings, call, self).await;
        match self.pictures.keep(pictures).await {
            Ok(images) => Ran { output, images },
            Err(error) => ToolOutput::from(error).into(),
        }
    }

    async fn run_provided(
        &self,
        settings: &Arc<Settings>,
        provider: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<Ran, Silence> {
        let mut ran = Ran::from(self.instances.call(&self.bus, provider, call, limit).await?);
        // A plugin has no access to the object store, so it has no business naming an object.
        if !bus::names::BUILT_IN.contains(&provider) {
            ran.output.files.clear();
        }
        if ran.output.approval.is_some() {
            return Ok(ran);
        }
        for (index, file) in std::mem::take(&mut ran.output.files).iter().enumerate() {
            let saved = match index < MAX_RESULT_FILES {
                true => self.save(settings, &call.scope, file).await,
                false => Err(ToolError(format!("a result may have {MAX_RESULT_FILES} files"))),
            };
            ran.output.text += &match saved {
                Ok(Received { path, text, images, .. }) => {
                    ran.images.extend(images);
                    format!(
                        "\n[Saved as {path}]{}",
                        text.map(|text| format!("\n{}", outside(&path, &text))).unwrap_or_default()
                    )
                }
                Err(error) => format!("\n[A file was not saved: {}]", error.0),
            };
        }
        Ok(ran)
    }

    async fn notes(&self, provider: &str, scope: &Scope, text: &str) -> Option<Vec<Note>> {
        self.bus.request(provider, &GetNotes { scope: scope.clone(), text: text.into() }).await.ok()
    }
}

impl Toolbox {
    /// The model's next step runs on the config that it has just set.
    async fn configure(&self, call: &ToolCall) -> ToolOutput {
        let (home, own) = (self.home.clone(), call.clone());
        let output = tokio::task::spawn_blocking(move || config::tools::call(&home, &own)).await;
        let output = output.unwrap_or_else(|_| ToolOutput::failure("The config tool broke; see the log."));
        if call.approved.is_some()
            && !output.failed
            && let Err(errors) = self.config.reload().await
        {
            return ToolOutput::failure(format!("The file was changed, but cannot be applied: {errors}"));
        }
        output
    }

    async fn save(&self, settings: &Arc<Settings>, scope: &Scope, file: &File) -> Result<Received, ToolError> {
        let bytes = self.bus.get_file(file).await?;
        let workspace::Received { path, text, pictures, unreadable } =
            self.toolkit.receive(settings, scope, &file.name, &file.mime, bytes).await?;
        Ok(Received { path, text, images: self.pictures.keep(pictures).await?, unreadable })
    }

    async fn fetch(&self, chat: &Address, attachment: &Attachment) -> Result<File, bus::Error> {
        let request = Fetch { account: chat.account().into(), attachment: attachment.clone() };
        let mut attempts = 0;
        loop {
            let fetched = tokio::select! {
                fetched = self.bus.request(&chat.channel, &request) => fetched,
                () = crate::channels::gone(&self.bus, &chat.channel) => Err(bus::Error::Absent(chat.channel.clone())),
            };
            attempts += 1;
            match fetched {
                Err(bus::Error::Absent(_)) if attempts < FETCH_ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(500)).await
                }
                fetched => return fetched,
            }
        }
    }
}

#[async_trait]
impl Workspaces for Toolbox {
    fn text(&self, workspace: &Path, name: &str) -> Result<Option<String>, String> {
        workspace::workspace_text(workspace, name)
    }

    fn skills(&self, settings: &Settings, agent: &Agent, space: &str) -> Vec<Skill> {
        self.toolkit.skills(settings, agent, space).into_iter().map(|skill| skill.listing).collect()
    }

    fn skill_body(&self, settings: &Settings, agent: &Agent, space: &str, name: &str) -> Result<String, ToolError> {
        let skill = self
            .toolkit
            .skills(settings, agent, space)
            .into_iter()
            .find(|skill| skill.listing.name == name && skill.listing.inactive.is_none());
        self.toolkit.skill_body(&skill.ok_or_else(|| ToolError::new("The skill has been removed meanwhile."))?)
    }

    async fn receive(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Received, ToolError> {
        if let Some(file) = attachment.stored.as_ref().filter(|_| chat.is_terminal()) {
            return self.save(settings, scope, file).await;
        }
        let file = self.fetch(chat, attachment).await?;
        let received = self.save(settings, scope, &file).await;
        // It can be downloaded again, and what is not deleted expires.
        let _ = self.bus.delete_file(&file).await;
        received
    }

    async fn share(&self, settings: &Arc<Settings>, scope: &Scope, path: &str) -> Result<File, ToolError> {
        let blob = self.toolkit.load(settings, scope, path).await?;
        Ok(self.bus.put_file(&blob.name, &blob.mime, &blob.bytes).await?)
    }

    async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement {
        self.toolkit.confinement(settings, scope).await
    }
}

#[async_trait]
impl workspace::BrowserLender for Toolbox {
    async fn lend(&self, scope: &Scope, seconds: u64) -> Result<Secret, ToolError> {
        Ok(self.bus.request(bus::names::BROWSER, &Lend { scope: scope.clone(), seconds }).await?)
    }
}
