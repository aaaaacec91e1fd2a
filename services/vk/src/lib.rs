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
