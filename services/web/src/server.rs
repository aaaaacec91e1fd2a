//! Listens where the config says, and bounds what a connection may hold.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::Router;
use hyper::{server::conn::http1, service::Service as _};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
};

use crate::{app::App, routes};

const MAX_CONNECTIONS: usize = 256;
/// Also how long an unused connection stays open.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
const RETRY: Duration = Duration::from_secs(1);
const FULL: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// The other end of the connection, which behind a proxy is the proxy.
#[derive(Clone, Copy)]
pub(crate) struct Caller(pub(crate) IpAddr);

pub(crate) async fn serve(app: &Arc<App>) {
    let router = routes::router(app.clone());
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut configs = app.configs.clone();
    // In a container, the place is the compose file's to choose.
    let fixed = std::env::var("LLMAGENT_WEB_LISTEN").ok();
    loop {
        let listen = configs.borrow_and_update().listen.clone();
        let place = fixed.as_ref().unwrap_or(&listen);
        let bound = TcpListener::bind(place).await;
        let cause = bound.as_ref().err().map(|error| format!("cannot listen on {place}: {error}; change web.listen"));
        app.service.pulse.fault("listen", domain::phrase!("fault-down", name = bus::names::WEB), cause);
        let Ok(listener) = bound else {
            tokio::time::sleep(RETRY).await;
            continue;
        };
        app.service.pulse.ready();
        tokio::select! {
            () = accept(&listener, &router, &room) => {}
            moved = configs.wait_for(|config| config.listen != listen) => if moved.is_err() { return },
        }
    }
}

async fn accept(listener: &TcpListener, router: &Router, room: &Arc<Semaphore>) {
    loop {
        let (stream, caller) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "a connection was not taken");
                tokio::time::sleep(RETRY).await;
                continue;
            }
        };
        let Ok(place) = room.clone().try_acquire_owned() else {
            // If this fails, the closed connection says the same.
            let _ = stream.into_std().and_then(|mut stream| std::io::Write::write(&mut stream, FULL));
            continue;
        };
        let router = router.clone();
        // A fault in one request must not end the others.
        tokio::spawn(domain::panics::contain(async move {
            converse(stream, Caller(caller.ip().to_canonical()), router).await;
            drop(place);
        }));
    }
}

async fn converse(stream: TcpStream, caller: Caller, router: Router) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(caller);
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
        tracing::debug!(%error, "a connection ended badly");
    }
}
