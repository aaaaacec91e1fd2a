//! The tools that run in this process, and the way to those that services offer.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::{Bucket, browser::Lend, names::CORE, tools::GetNotes};
use domain::{
    Phrase, Secret, Settings,
    text::outside,
    tool::{File, Note, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
};
use engine::ports::{Caller, NoAnswer, Outcome, Received, Tool, ToolResult, Tools};
use workspace::Toolkit;

use crate::{services::Services, workspaces::Workspaces};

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
        if !bus::services::row(service).has_files {
            let output = self.services.call(service, call, limit).await?;
            return Ok(ToolOutput { files: Vec::new(), ..output }.into());
        }
        if !self.services.bus.is_connected() {
            return Err(NoAnswer::Absent);
        }
        let (bucket, call) = match self.hand_over(service, call).await {
            Ok(handed) => handed,
            Err(error) => return Ok(ToolOutput::failure(format!("The call was not made: {error}.")).into()),
        };
        let mut result = ToolResult::from(self.services.call(service, &call, limit).await?);
        let files = std::mem::take(&mut result.output.files);
        for file in files.iter().take(MAX_RESULT_FILES) {
            if let Err(error) = self.take_file(settings, &call.scope, &bucket, file, &mut result).await {
                result.output.text += &format!("\n[A file was not saved: {error}]");
            }
        }
        if files.len() > MAX_RESULT_FILES {
            result.output.text += &format!("\n[The rest were not saved: a result may have {MAX_RESULT_FILES} files]");
        }
        bucket.discard(&call.files).await;
        bucket.discard(&files[..files.len().min(MAX_RESULT_FILES)]).await;
        Ok(result)
    }

    async fn notes(&self, service: &str, scope: &Scope, text: &str) -> Option<Vec<Note>> {
        self.services.bus.request(service, &GetNotes { scope: scope.clone(), text: text.into() }).await.ok()
    }
}

impl Toolbox {
    /// The service's bucket, and the call with its files in there.
    async fn hand_over(&self, service: &str, call: &ToolCall) -> Result<(Bucket, ToolCall), bus::Error> {
        let theirs = self.services.bus.bucket_of(service).await?;
        let mut call = call.clone();
        for file in &mut call.files {
            *file = self.services.bus.bucket_of(CORE).await?.copy_to(&theirs, file).await?;
        }
        Ok((theirs, call))
    }

    /// A result's file is saved in the workspace. That of a question goes to the owner.
    async fn take_file(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        bucket: &Bucket,
        file: &File,
        result: &mut ToolResult,
    ) -> Result<(), Phrase> {
        let bytes = bucket.get(file).await?;
        if result.output.approval.is_some() {
            result.output.files.push(self.services.bus.put_file(&file.name, &file.mime, &bytes).await?);
            return Ok(());
        }
        let Received { path, text, images, .. } = self.workspaces.save(settings, scope, file, bytes).await?;
        result.images.extend(images);
        result.output.text += &format!("\n[Saved as {path}]");
        result.output.text.extend(text.map(|text| format!("\n{}", outside(&path, &text))));
        Ok(())
    }
}

#[async_trait]
impl Tool for Workspaces {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let workspace::Outcome { output, pictures } = self.toolkit.call(caller.settings, call, &*self.services).await;
        Ok(Outcome::Result(ToolResult { images: self.pictures.keep(pictures).await?, ..output.into() }))
    }
}

pub(crate) struct ConfigTools {
    pub(crate) home: config::Home,
    pub(crate) source: config::Source,
}

#[async_trait]
impl Tool for ConfigTools {
    /// The model's next step runs on the config that it has just set.
    async fn run(&self, call: &ToolCall, _: &Caller<'_>) -> Result<Outcome, ToolError> {
        let home = self.home.clone();
        let own = call.clone();
        let output = tokio::task::spawn_blocking(move || config::tools::call(&home, &own)).await;
        let output = output.map_err(|_| ToolError::new("The config tool broke; see the log."))?;
        if call.approved.is_some() && !output.failed {
            let not_applied = |errors| ToolError(format!("The file was changed, but cannot be applied: {errors}"));
            self.source.reload().await.map_err(not_applied)?;
        }
        Ok(output.into())
    }
}

#[async_trait]
impl workspace::BrowserLender for Services {
    async fn lend(&self, scope: &Scope, seconds: u64) -> Result<Secret, ToolError> {
        Ok(self.bus.request(bus::names::BROWSER, &Lend { scope: scope.clone(), seconds }).await?)
    }
}
