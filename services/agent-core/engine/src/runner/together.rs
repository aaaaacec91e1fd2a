//! Calls that only read and need nobody's yes run at the same time.

use domain::{
    policy::Access,
    tool::{Effect, ToolCall, ToolOutput},
};
use futures::future::join_all;
use tokio::time::Instant;
use tracing::Instrument;

use super::{OpenCall, ToolRunner, file_arguments, guard::declared_action, progress_line};
use crate::{error::TurnError, ports::Outcome, state::TurnState};

const MAX_AT_ONCE: usize = 8;

impl ToolRunner {
    /// Takes the reply's next calls up to the first of another kind, which they must not overtake.
    pub(crate) async fn run_reads_together(&self, state: &mut TurnState) -> Result<(), TurnError> {
        let registry = self.catalog.registry();
        loop {
            let ready = |open: OpenCall| {
                let tool = registry.get(&open.call.name).filter(|tool| tool.spec.effect == Effect::ReadOnly)?;
                let (arguments, access) = self.check(state, tool, &open.call).ok()?;
                let passes = || declared_action(tool, &arguments).is_none_or(|it| self.passes(state, &open, tool, &it));
                (access != Access::Ask && file_arguments(tool, &arguments).is_empty() && passes())
                    .then_some((open, tool, arguments))
            };
            let calls: Vec<_> = self.open_calls(state).take(MAX_AT_ONCE).map_while(ready).collect();
            let [(first, _, arguments), _, ..] = &calls[..] else { return Ok(()) };
            state.progress.working_on(format!("{} +{}", progress_line(&first.call.name, arguments), calls.len() - 1));
            let settings = self.env.settings();
            let caller = &self.caller(&settings, state.turn(), Vec::new());
            let guard = &self.guarded(&settings, state, &[]);
            let running = calls.into_iter().map(|(open, tool, arguments)| async move {
                open.begin(tool, &arguments);
                let call = ToolCall { guard: guard.clone(), ..open.to_tool_call(caller, arguments) };
                let outcome = tool.tool.run(&call, caller).instrument(open.span.clone()).await;
                (open.began.elapsed(), open, outcome.unwrap_or_else(|error| ToolOutput::from(error).into()))
            });
            for (took, open, outcome) in join_all(running).await {
                self.check_repeats(state, &open)?;
                match outcome {
                    Outcome::Result(result) if result.output.approval.is_none() && result.output.actions.is_empty() => {
                        self.record(state, OpenCall { began: Instant::now() - took, ..open }, result).await;
                    }
                    // It is run again by itself, which does no harm.
                    _ => return Ok(()),
                }
            }
        }
    }
}
