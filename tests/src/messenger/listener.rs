//! An HTTP server on loopback that can cut a connection, go dark and come back at the same address.

use std::{collections::HashMap, net::SocketAddr};

use axum::{
    Form, Json, Router,
    extract::{FromRequest, Multipart, Request},
    http::header::CONTENT_TYPE,
    response::Response,
};
use hyper::service::{Service, service_fn};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::TcpSocket,
    task::{JoinHandle, JoinSet},
};

use super::Upload;

pub(crate) struct Listener {
    /// Bound and never listening, so that nobody else gets the port while the server is dark.
    reservation: TcpSocket,
    router: Router,
    serving: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone)]
struct Cut;

/// In place of a response: the connection closes.
pub(crate) fn cut_connection() -> Response {
    let mut response = Response::default();
    response.extensions_mut().insert(Cut);
    response
}

impl Listener {
    pub(crate) fn start(router: Router) -> Self {
        let router = router.layer(axum::extract::DefaultBodyLimit::disable());
        let listener = Self { reservation: bound(([127, 0, 0, 1], 0).into()), router, serving: Mutex::default() };
        listener.open();
        listener
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.reservation.local_addr().unwrap()
    }

    pub(crate) fn open(&self) {
        let socket = bound(self.address()).listen(1024).unwrap();
        let router = self.router.clone();
        *self.serving.lock() = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                stream.set_nodelay(true).unwrap();
                let router = TowerToHyperService::new(router.clone());
                let service = service_fn(move |request| {
                    let answering = router.call(request);
                    async move {
                        let Ok(response) = answering.await;
                        if response.extensions().get::<Cut>().is_some() { Err("cut") } else { Ok(response) }
                    }
                });
                let serving =
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
                connections.spawn(serving.with_upgrades());
            }
        }));
    }

    pub(crate) async fn close(&self) {
        let serving = self.serving.lock().take();
        if let Some(serving) = serving {
            serving.abort();
            assert!(serving.await.is_err_and(|error| error.is_cancelled()));
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.serving.lock().iter().for_each(JoinHandle::abort);
    }
}

fn bound(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

/// The parameters of a query, a form, a JSON body or a multipart body, and the latter's files by field.
pub(crate) async fn read_params(request: Request) -> Option<(Value, HashMap<String, Upload>)> {
    let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let mut params = json!({});
    let mut files = HashMap::new();
    if kind.starts_with("application/json") {
        params = Json::<Value>::from_request(request, &()).await.ok()?.0;
    } else if kind.starts_with("multipart/") {
        let mut fields = Multipart::from_request(request, &()).await.ok()?;
        while let Some(field) = fields.next_field().await.ok()? {
            let name = field.name()?.to_owned();
            match field.file_name().map(str::to_owned) {
                Some(file) => drop(files.insert(name, Upload::document(&file, field.bytes().await.ok()?))),
                None => params[name] = field.text().await.ok()?.into(),
            }
        }
    } else if !kind.is_empty() || request.method() == "GET" {
        params = json!(Form::<HashMap<String, String>>::from_request(request, &()).await.ok()?.0);
    }
    Some((params, files))
}
