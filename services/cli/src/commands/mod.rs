//! One module per command, each with a clap `Args` and a `run(args, home)`.
//!
//! A command's help is the doc comment of its `Args`, and its example is in `after_help`.

use ::config::Home;

pub(crate) mod agents;
pub(crate) mod ask;
pub(crate) mod backup;
pub(crate) mod channels;
pub(crate) mod chat;
pub(crate) mod config;
pub(crate) mod cron;
pub(crate) mod dashboard;
pub(crate) mod doctor;
pub(crate) mod gateway;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod logs;
pub(crate) mod manual;
pub(crate) mod mcp;
pub(crate) mod memory;
pub(crate) mod models;
pub(crate) mod pairing;
pub(crate) mod plugins;
pub(crate) mod probe;
pub(crate) mod provision;
pub(crate) mod reports;
pub(crate) mod sessions;
pub(crate) mod skills;
pub(crate) mod status;
pub(crate) mod up;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(Box<init::Args>),
    Up(up::Args),
    Chat(chat::Args),
    Ask(ask::Args),
    Dashboard(dashboard::Args),
    Status(status::Args),
    Logs(logs::Args),
    Why(reports::Why),
    Can(reports::Can),
    Usage(reports::Usage),
    Approvals(reports::Approvals),
    /// Allow an action that waits for an owner
    #[command(after_help = "Example:\n  llmagent approve")]
    Approve(reports::Approve),
    /// Refuse an action that waits for an owner
    #[command(after_help = "Example:\n  llmagent deny")]
    Deny(reports::Decision),
    Doctor(doctor::Args),
    Config(config::Args),
    Agents(agents::Args),
    Models(models::Args),
    Pairing(pairing::Args),
    Sessions(sessions::Args),
    Contacts(reports::Contacts),
    Skills(skills::Args),
    Plugins(plugins::Args),
    Channels(channels::Args),
    Gateway(gateway::Args),
    Mcp(mcp::Args),
    Cron(cron::Args),
    Memory(memory::Args),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Import(import::Args),
    Provision(provision::Args),
    Completions(manual::Completions),
    #[command(hide = true)]
    Man(manual::Man),
    #[command(hide = true)]
    Probe(probe::Args),
}

impl Command {
    /// The journal is root's to read, and the others make a home or need none.
    pub(crate) fn acts_on_a_home(&self) -> bool {
        use Command::{Completions, Import, Init, Logs, Man, Probe, Restore, Up};
        !matches!(self, Logs(_) | Init(_) | Import(_) | Restore(_) | Up(_) | Completions(_) | Man(_) | Probe(_))
    }

    pub(crate) async fn run(self, home: &Home) -> anyhow::Result<()> {
        match self {
            Self::Init(args) => init::run(*args, home).await,
            Self::Up(args) => up::run(args, home).await,
            Self::Chat(args) => chat::run(args, home).await,
            Self::Ask(args) => ask::run(args, home).await,
            Self::Dashboard(args) => dashboard::run(args, home).await,
            Self::Status(args) => status::run(args, home).await,
            Self::Logs(args) => logs::run(args, home).await,
            Self::Why(args) => reports::why(args, home).await,
            Self::Can(args) => reports::can(args, home).await,
            Self::Usage(args) => reports::usage(args, home).await,
            Self::Approvals(args) => reports::approvals(args, home).await,
            Self::Approve(args) => reports::decide(args.decision, true, args.always, home).await,
            Self::Deny(args) => reports::decide(args, false, false, home).await,
            Self::Doctor(args) => doctor::run(args, home).await,
            Self::Config(args) => config::run(args, home).await,
            Self::Agents(args) => agents::run(args, home).await,
            Self::Models(args) => models::run(args, home),
            Self::Pairing(args) => pairing::run(args, home).await,
            Self::Sessions(args) => sessions::run(args, home).await,
            Self::Contacts(args) => reports::contacts(args, home).await,
            Self::Skills(args) => skills::run(args, home).await,
            Self::Plugins(args) => plugins::run(args, home).await,
            Self::Channels(args) => channels::run(args, home).await,
            Self::Gateway(args) => gateway::run(args, home).await,
            Self::Mcp(args) => mcp::run(args, home).await,
            Self::Cron(args) => cron::run(args, home).await,
            Self::Memory(args) => memory::run(args, home).await,
            Self::Backup(args) => backup::backup(args, home).await,
            Self::Restore(args) => backup::restore(args, home).await,
            Self::Import(args) => import::run(args, home).await,
            Self::Provision(args) => provision::run(args, home).await,
            Self::Completions(args) => manual::completions(args),
            Self::Man(args) => manual::man(args),
            Self::Probe(args) => probe::run(args).await,
        }
    }
}
