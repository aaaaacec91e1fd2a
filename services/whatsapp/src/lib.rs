//! The WhatsApp channel: a linked device, through `whatsapp-rust`. WhatsApp does not offer or allow such a client.

mod connection;
mod device;
mod events;
mod inbox;
mod markup;
mod network;

pub fn main() -> std::process::ExitCode {
    service::run("whatsapp", |service| {
        let state = service.state.clone();
        channel::serve(service, move |account| device::connect(&state, account))
    })
}
