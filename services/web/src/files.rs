//! The files that the agent has lately sent here. They have no name on disk, so they end with the process.

use std::{
    collections::VecDeque,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path as FilePath, PathBuf},
    sync::Arc,
};

use axum::{
    body::Body,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use bus::Bus;
use domain::tool::File;
use parking_lot::Mutex;

use crate::{app::App, pages::encoded};

const KEPT_FILES: usize = 100;
const KEPT_BYTES: u64 = 512 << 20;
const PART_BYTES: u64 = 64 << 10;
/// No browser runs anything in these.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) struct Kept {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) size: u64,
    /// By its content, whatever its sender calls it.
    pub(crate) picture: Option<&'static str>,
}

type Content = Arc<std::fs::File>;

pub(crate) struct Files {
    folder: PathBuf,
    kept: Mutex<VecDeque<(Arc<Kept>, Content)>>,
}

impl Files {
    pub(crate) fn new(folder: &FilePath) -> Self {
        Self { folder: folder.into(), kept: Mutex::default() }
    }

    /// The error is for a receipt.
    pub(crate) async fn keep(&self, bus: &Bus, file: &File) -> Result<Arc<Kept>, String> {
        let bytes = bus.get_file(file).await.map_err(|error| error.to_string())?;
        let picture = infer::get(&bytes).map(|kind| kind.mime_type()).filter(|mime| PICTURES.contains(mime));
        let new =
            Arc::new(Kept { id: bus::join::random_id(), name: file.name.clone(), size: bytes.len() as u64, picture });
        let folder = self.folder.clone();
        let content =
            on_disk(move || tempfile::tempfile_in(folder).and_then(|mut it| it.write_all(&bytes).map(|()| it)));
        let content = content.await.map_err(|error| format!("the console cannot keep the file: {error}"))?;
        let mut kept = self.kept.lock();
        kept.push_back((new.clone(), Arc::new(content)));
        while kept.len() > KEPT_FILES || kept.iter().map(|(file, _)| file.size).sum::<u64>() > KEPT_BYTES {
            kept.pop_front();
        }
        Ok(new)
    }
}

pub(crate) async fn download(State(app): State<Arc<App>>, Path(id): Path<String>) -> Response {
    let Some((file, content)) = app.files.kept.lock().iter().find(|(file, _)| file.id == id).cloned() else {
        return (StatusCode::NOT_FOUND, "This file is no longer kept here. Ask the agent to send it again.")
            .into_response();
    };
    let (mime, manner) = file.picture.map_or(("application/octet-stream", "attachment"), |mime| (mime, "inline"));
    let headers = [
        (header::CONTENT_TYPE, mime.to_owned()),
        (header::CONTENT_LENGTH, file.size.to_string()),
        (header::CONTENT_DISPOSITION, format!("{manner}; filename*=UTF-8''{}", encoded(&file.name))),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
    ];
    let size = file.size;
    let parts = futures::stream::iter((0..size).step_by(PART_BYTES as usize));
    let parts = futures::StreamExt::then(parts, move |offset| {
        let content = content.clone();
        let mut part = vec![0; PART_BYTES.min(size - offset) as usize];
        on_disk(move || content.read_exact_at(&mut part, offset).map(|()| part))
    });
    (headers, Body::from_stream(parts)).into_response()
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
