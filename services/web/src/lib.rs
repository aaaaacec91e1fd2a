//! The console in a browser, and the HTTP API: a channel, a client of the core's reports, and a way in for programs.
//!
//! It has no database. A page is made from what the other services answer at that moment.

#[macro_use]
mod words;

mod app;
mod door;
mod files;
mod gate;
mod markdown;
mod pages;
mod routes;
mod scrollback;
mod server;

use std::{process::ExitCode, sync::Arc};

pub fn main() -> ExitCode {
    service::run(bus::names::WEB, async |service| {
        let app = Arc::new(app::App::new(service.config().await?, service));
        let receiving = scrollback::Receiver::subscribe(&app.service.bus).await?;
        let work = async { tokio::join!(receiving.run(&app), server::serve(&app)) };
        app.service.stopping.run_until_cancelled(work).await;
        Ok(())
    })
}
