//! The tools that run in this process: on the workspace, and on the config.

use async_trait::async_trait;
use bus::browser::Lend;
use domain::{
    Secret,
    tool::{Scope, ToolCall, ToolError},
};
use engine::ports::{Caller, Outcome, Tool, ToolResult};

use crate::{on_disk, workspaces::Workspaces};

#[async_trait]
impl Tool for Workspaces {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let turn = workspace::Caller { skills_read: &caller.skills_read, core: self };
        let workspace::Outcome { output, pictures, always, skill, started, seen_ended, is_unshaped, refused } =
            self.toolkit.call(caller.settings, call, &turn).await;
        let images = self.pictures.keep(pictures).await?;
        Ok(Outcome::Result(ToolResult {
            images,
            always,
            skill,
            started,
            seen_ended,
            is_unshaped,
            refused,
            ..output.into()
        }))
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
impl workspace::Core for Workspaces {
    async fn lend_browser(&self, scope: &Scope, seconds: u64) -> Result<Secret, ToolError> {
        Ok(self.services.bus.request(bus::names::BROWSER, &Lend { scope: scope.clone(), seconds }).await?)
    }

    async fn allow_programs(&self, agent: &str, programs: &[String]) -> Result<(), ToolError> {
        let home = self.config.home.clone();
        let agent = agent.to_owned();
        let programs = programs.to_vec();
        on_disk(move || config::edit::allow_programs(&home, &agent, &programs)).await?;
        self.config.source.reload().await?;
        Ok(())
    }
}
