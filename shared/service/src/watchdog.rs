//! Tells the supervisor, be it systemd or `llmagent up`, that this process still works.

use std::{
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            ffi::OsStrExt,
            net::{SocketAddr, UnixDatagram},
        },
    },
};

use sd_notify::NotifyState;

/// Pings for as long as the runtime runs. The one thread that does the work also does this, so the pings end when
/// that thread is stuck, and go on while it waits for the bus or for another service.
pub fn keep_pinging() {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    tokio::spawn(async move {
        loop {
            notify(NotifyState::Watchdog);
            tokio::time::sleep(limit / 3).await;
        }
    });
}

/// Unlike `sd_notify::notify` it never waits, so a supervisor that is stopped holds nobody up.
pub(crate) fn notify(state: NotifyState) {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = || -> io::Result<usize> {
        let address = match socket.as_bytes() {
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
            _ => SocketAddr::from_pathname(&socket)?,
        };
        let sender = UnixDatagram::unbound()?;
        sender.set_nonblocking(true)?;
        sender.send_to_addr(format!("{state}\n").as_bytes(), &address)
    };
    if let Err(error) = send() {
        tracing::debug!(%error, "the supervisor did not take a notice");
    }
}
