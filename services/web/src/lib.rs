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
    give_back_large_buffers();
    service::run(bus::names::WEB, async |service| {
        let app = Arc::new(app::App::new(service.config().await?, service));
        let receiving = scrollback::Receiver::subscribe(&app.service.bus).await?;
        let work = async { tokio::join!(receiving.run(&app), server::serve(&app)) };
        app.service.stopping.run_until_cancelled(work).await;
        Ok(())
    })
}

/// Left to itself, glibc raises this threshold at the first upload, and then keeps as much for good.
fn give_back_large_buffers() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "no safe call sets it")]
    // SAFETY: it only sets a number in the allocator, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
