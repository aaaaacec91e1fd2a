//! `llmagent doctor`

use config::Home;
use serde_json::json;

use crate::{
    doctor::{self, Level},
    output::{Failed, Format},
};

/// Check the installation, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  llmagent doctor --probe\n\nThe exit status is 1 if there is an error; warnings do not count."
)]
pub(crate) struct Args {
    /// Also try the models (a few tokens each), channels, MCP servers and KeePassXC
    #[arg(long)]
    probe: bool,
    /// Tighten permissions, create missing folders, and move literal secrets to .env
    #[arg(long)]
    fix: bool,
    /// Only the checks that hold wherever the core runs, for the console
    #[arg(long, hide = true, conflicts_with_all = ["probe", "fix"])]
    as_core: bool,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let mut findings =
        if args.as_core { doctor::examine_as_core(home).await } else { doctor::examine(home, args.probe).await };
    if args.fix {
        findings.iter_mut().for_each(|finding| finding.repair(home));
    }
    findings.sort_by_key(|finding| finding.level);
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let errors = count(Level::Error);
    let warnings = count(Level::Warning);
    args.format.show(&json!({"ok": errors == 0, "findings": findings}), || {
        let lines: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
        let fixable = findings.iter().filter(|finding| finding.fix.is_some()).count();
        let offer =
            if fixable > 0 { format!(" `llmagent doctor --fix` mends {fixable} of them.") } else { String::new() };
        format!("{lines}Errors: {errors}. Warnings: {warnings}.{offer}")
    })?;
    if errors > 0 { Err(Failed.into()) } else { Ok(()) }
}
