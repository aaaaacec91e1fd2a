//! The Slack channel: Socket Mode for what comes in, and the Web API for what goes out.

mod api;
mod app;
mod blocks;
mod directory;
mod events;
mod intake;
mod probe;

pub fn main() -> std::process::ExitCode {
    service::run("slack", |service| channel::serve(service, app::connect))
}

/// Why the account could not start, for `doctor`. Nothing is contacted.
pub fn check(account: &bus::slices::Account) -> Result<(), String> {
    app::connect(account).map(drop)
}
