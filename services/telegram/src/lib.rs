//! The Telegram channel.

mod api;
mod bot;
mod content;
mod files;
mod rich;
mod updates;
mod wire;

pub fn main() -> std::process::ExitCode {
    service::run("telegram", |service| channel::serve(service, bot::connect))
}

/// Why the account could not start, for `doctor`. Nothing is contacted.
pub fn check(account: &bus::slices::Account) -> Result<(), String> {
    bot::connect(account).map(drop)
}
