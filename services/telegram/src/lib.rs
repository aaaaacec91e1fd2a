//! The Telegram channel.

mod api;
mod bot;
mod files;
mod rich;
mod updates;
mod wire;

pub fn main() -> std::process::ExitCode {
    service::run("telegram", |service| channel::serve(service, bot::connect))
}
