//! A server on loopback that answers too much. A path's first part chooses how, so any of them can be a base URL.

use std::{convert::Infallible, io::Write};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::Path,
    http::{StatusCode, Uri},
    response::{Html, IntoResponse, Redirect, Response},
    routing::post,
};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

/// Returns its `host:port`. It ends with the test's runtime.
pub(super) async fn start() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let routes = Router::new().route("/tools/{count}/{bytes}/{pages}", post(tool_list)).fallback(answer);
    tokio::spawn(async { axum::serve(listener, routes).await });
    address
}

async fn answer(uri: Uri) -> Response {
    let mut parts = uri.path().split('/').skip(1);
    let kind = parts.next().unwrap();
    let count = parts.next().and_then(|part| part.parse().ok()).unwrap_or(0);
    let letters = "x".repeat(1 << 16);
    let download = [("content-disposition", "attachment; filename=big.txt")];
    match kind {
        "text" => "x".repeat(count).into_response(),
        "endless" => endless("", letters).into_response(),
        "error" => (StatusCode::BAD_REQUEST, endless("", letters)).into_response(),
        "events" => {
            endless("", format!("data: {}\n\n", json!({"choices": [{"delta": {"content": letters}}]}))).into_response()
        }
        "bomb" => ([("content-encoding", "gzip")], bomb()).into_response(),
        "redirects" if count > 0 => Redirect::temporary(&format!("/redirects/{}", count - 1)).into_response(),
        "redirects" => "arrived".into_response(),
        "nested" => Html(format!("{}deep", "<span>".repeat(count))).into_response(),
        "frames" => Html("<iframe srcdoc=Framed></iframe>".repeat(count)).into_response(),
        "download" => (download, "x".repeat(count)).into_response(),
        "downloads" => Html("<iframe src=/download/1></iframe>".repeat(count)).into_response(),
        "endless-download" => (download, endless("", letters)).into_response(),
        "label" => {
            Html(format!("<input><script>document.body.dataset.big = 'x'.repeat({count})</script>")).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

fn endless(first: impl Into<Bytes>, again: impl Into<Bytes>) -> Body {
    let chunks = std::iter::once(first.into()).chain(std::iter::repeat(again.into()));
    Body::from_stream(futures::stream::iter(chunks.map(Ok::<_, Infallible>)))
}

/// A gzip stream with no end, each kilobyte of which unpacks to about a megabyte.
fn bomb() -> Body {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    let [first, again] = [(); 2].map(|()| {
        packer.write_all(&vec![b'x'; 1 << 18]).and_then(|()| packer.flush()).unwrap();
        std::mem::take(packer.get_mut())
    });
    endless(first, again)
}

/// An MCP server that lists `pages` of `count` tools, each with a schema of about `bytes`.
async fn tool_list(Path((count, bytes, pages)): Path<(usize, usize, usize)>, Json(request): Json<Value>) -> Response {
    let result = match request["method"].as_str().unwrap() {
        "initialize" => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
            "serverInfo": {"name": "flood", "version": "1"}}),
        "tools/list" => {
            let page = request["params"]["cursor"].as_str().map_or(1, |cursor| cursor.parse().unwrap());
            let schema = json!({"type": "object", "properties": {"a": {"enum": ["x".repeat(bytes)]}}});
            let tools: Value =
                (0..count).map(|n| json!({"name": format!("t{page}_{n}"), "inputSchema": schema})).collect();
            json!({"tools": tools, "nextCursor": (page < pages).then(|| (page + 1).to_string())})
        }
        _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        _ => {
            let error = json!({"code": -32601, "message": "Method not found"});
            return Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})).into_response();
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}
