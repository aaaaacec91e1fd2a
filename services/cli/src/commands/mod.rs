//! One module per command, each with a clap `Args` and a `run(args, home)`.
//!
//! A command's help is the doc comment of its `Args`, and its example is in `after_help`.

use config::Home;

pub(crate) mod provision;
pub(crate) mod status;
pub(crate) mod up;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Up(up::Args),
    Status(status::Args),
    Provision(provision::Args),
}

impl Command {
    pub(crate) async fn run(self, home: &Home) -> anyhow::Result<()> {
        match self {
            Self::Up(args) => up::run(args, home).await,
            Self::Status(args) => status::run(args, home).await,
            Self::Provision(args) => provision::run(args, home).await,
        }
    }
}
