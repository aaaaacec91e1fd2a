//! Notices new mail, and lets owners search and read it.

pub mod check;
mod config;
mod connect;
mod cursor;
mod html;
mod imap;
mod letter;
mod reader;
mod tools;
mod wakes;
mod watch;

use std::sync::Arc;

use parking_lot::Mutex;
use service::{Provider, Service};
use tokio::sync::Notify;

use crate::{config::Config, cursor::Cursor};

struct Mail {
    service: Service,
    config: tokio::sync::watch::Receiver<Arc<Config>>,
    cursor: Mutex<Cursor>,
    turn_ended: Notify,
}

pub fn main() -> std::process::ExitCode {
    if std::env::args().nth(1).as_deref() == Some(reader::FLAG) {
        return reader::main();
    }
    service::run("mail", async |service| {
        let cursor = Mutex::new(Cursor::load(&service.state)?);
        let config = service.config().await?;
        let mail = Arc::new(Mail { service: service.clone(), config, cursor, turn_ended: Notify::new() });
        let provider = Provider::new(mail.clone()).tool::<tools::Search>().tool::<tools::Read>();
        tokio::select! {
            outcome = provider.events(&["wakeEnded"], Mail::take_events).serve(service) => outcome,
            () = mail.watch() => Ok(()),
        }
    })
}
