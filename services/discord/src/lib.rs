//! The Discord channel: the gateway for what comes in, and REST for what goes out.
//!
//! twilight's own connections know no SOCKS or HTTP proxy, so only its rate limiter is used.

mod api;
mod bot;
mod directory;
mod events;
mod gateway;
mod intake;
mod markup;
mod probe;

pub fn main() -> std::process::ExitCode {
    service::run("discord", |service| channel::serve(service, bot::connect))
}

/// Why the account could not start, for `doctor`. Nothing is contacted.
pub fn check(account: &bus::slices::Account) -> Result<(), String> {
    bot::connect(account).map(drop)
}
