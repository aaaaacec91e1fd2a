//! The VK channel, on the Bots Long Poll API.

mod api;
mod catch_up;
mod community;
mod events;
mod files;
mod long_poll;
mod probe;

pub fn main() -> std::process::ExitCode {
    service::run("vk", |service| channel::serve(service, community::connect))
}

/// Why the account could not start, for `doctor`. Nothing is contacted.
pub fn check(account: &bus::slices::Account) -> Result<(), String> {
    community::connect(account).map(drop)
}
