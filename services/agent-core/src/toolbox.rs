//! The engine's way to the tools: it lists the local ones, and carries calls and their files to the services.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::tools::GetNotes;
use domain::{
    Phrase, Settings,
    text::outside,
    tool::{File, Note, Scope, ToolCall, ToolError, ToolSpec},
};
use engine::ports::{NoAnswer, Received, Tool, ToolResult, Tools};
use workspace::Toolkit;

use crate::{local_tools::ConfigTools, services::Services, workspaces::Workspaces};

const MAX_RESULT_FILES: usize = 10;

pub(crate) struct Toolbox {
    pub(crate) workspaces: Arc<Workspaces>,
    pub(crate) services: Arc<Services>,
    pub(crate) config_tools: Arc<ConfigTools>,
}

#[async_trait]
impl Tools for Toolbox {
    fn built_in(&self, settings: &Settings) -> Vec<(ToolSpec, Arc<dyn Tool>)> {
        let on_files = Toolkit::specs(settings).into_iter().map(|spec| (spec, self.workspaces.clone() as _));
        on_files.chain(config::tools::specs().into_iter().map(|spec| (spec, self.config_tools.clone() as _))).collect()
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

    async fn call_service(
        &self,
        settings: &Arc<Settings>,
        service: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<ToolResult, NoAnswer> {
        let mut result = ToolResult::from(self.services.call(service, call, limit).await?);
        let files = std::mem::take(&mut result.output.files);
        for file in files.iter().take(MAX_RESULT_FILES) {
            if let Err(error) = self.take_file(settings, &call.scope, service, file, &mut result).await {
                result.output.text += &format!("\n[A file was not saved: {error}]");
            }
        }
        if files.len() > MAX_RESULT_FILES {
            result.output.text += &format!("\n[The rest were not saved: a result may have {MAX_RESULT_FILES} files]");
        }
        Ok(result)
    }

    async fn notes(&self, service: &str, scope: &Scope, text: &str) -> Option<Vec<Note>> {
        self.services.bus.request(service, &GetNotes { scope: scope.clone(), text: text.into() }).await.ok()
    }
}

impl Toolbox {
    /// A result's file is saved in the workspace. That of a question goes to the owner.
    async fn take_file(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        service: &str,
        file: &File,
        result: &mut ToolResult,
    ) -> Result<(), Phrase> {
        let files = &self.workspaces.files;
        let bytes = files.store.take(service, file).await?;
        if result.output.approval.is_some() {
            result.output.files.push(files.hold(&scope.turn, &file.name, &file.mime, bytes).await?);
            return Ok(());
        }
        let Received { path, text, images, .. } = self.workspaces.save(settings, scope, file, bytes).await?;
        result.images.extend(images);
        result.output.text += &format!("\n[Saved as {path}]");
        result.output.text.extend(text.map(|text| format!("\n{}", outside(&path, &text))));
        Ok(())
    }
}
