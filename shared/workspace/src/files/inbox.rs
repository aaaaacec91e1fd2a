//! Files that come in from a chat or a tool, and files that go out.

use std::{io, path::Path, sync::Arc};

use domain::{
    Phrase, Settings,
    chat::Recording,
    phrase,
    text::head,
    tool::{Scope, ToolError},
};
use unicode_normalization::UnicodeNormalization;

use super::{CHANGING, MAX_FILE_BYTES, disk, failed};
use crate::{
    Picture, Toolkit,
    documents::{self, Job, Window},
    paths::{Access, PathRules, audience},
    sha256,
};

/// How much of a received file rides on the message. The model reads the rest if it needs it.
const EXCERPT_BYTES: usize = 16 << 10;
const MAX_STEM_BYTES: usize = 120;
const OWNER_TOTAL_BYTES: u64 = 10 << 30;
const GUEST_TOTAL_BYTES: u64 = 256 << 20;
/// What even an empty file takes of a disk.
const LEAST_FILE_BYTES: u64 = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Received {
    /// Relative to the workspace.
    pub path: String,
    /// The start of its text, ending in how to read on if there is more.
    pub text: Option<String>,
    pub pictures: Vec<Picture>,
    /// It is saved, but cannot be read for this reason.
    pub unreadable: Option<Phrase>,
    /// It is sound or video, which a model for speech may still read.
    pub recording: Option<Recording>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blob {
    pub name: String,
    pub mime: String,
    pub bytes: Vec<u8>,
}

impl Toolkit {
    /// Saves a file under `inbox/` and reads it. The same file received again gets the same path.
    pub async fn receive(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        name: &str,
        mime: &str,
        bytes: Vec<u8>,
    ) -> Result<Received, Phrase> {
        if bytes.len() > MAX_FILE_BYTES {
            let (size, limit) = (bytes.len().div_ceil(1 << 20), MAX_FILE_BYTES >> 20);
            return Err(phrase!("file-over-limit", name = name, size = size, limit = limit));
        }
        let name = name.to_owned();
        let mime = mime.to_owned();
        let job = Job::for_file(&bytes, Window::start(EXCERPT_BYTES));
        let is_document = job.is_some();
        let (total, key) = match audience(scope) {
            None => (settings.owner_files_total.unwrap_or(OWNER_TOTAL_BYTES), "files.ownerTotal"),
            Some(_) => (settings.guest_files_total.unwrap_or(GUEST_TOTAL_BYTES), "files.guestTotal"),
        };
        let saved = self.with_paths(settings, scope, move |paths| {
            let Some(path) = save(&paths, &name, &bytes, total).map_err(|error| failed("save", &name, error))? else {
                let folder = paths.show(&paths.inbox);
                return Ok(Err(phrase!("file-over-total", mib = total >> 20, folder = folder, key = key)));
            };
            let mut received = Received { path, ..Received::default() };
            if !is_document {
                let text = domain::text::read(&bytes).filter(|_| !mime.starts_with("audio/"));
                received.text = text.and_then(|text| Window::start(EXCERPT_BYTES).lines(&text).ok());
                received.unreadable = received.text.is_none().then(|| documents::why_unreadable(&bytes, &mime));
            }
            Ok(Ok((received, bytes, mime)))
        });
        let (mut received, bytes, mime) = saved.await.map_err(|error| error.0)??;
        if let Some(job) = job {
            match self.parse(&job, &bytes).await {
                Ok(parsed) => {
                    received.text = (!matches!(job, Job::Picture)).then_some(parsed.text);
                    received.pictures = parsed.pictures;
                }
                Err(why) => received.unreadable = Some(why),
            }
        } else if received.text.is_none() {
            received.recording = recording(&received.path, &mime, bytes);
        }
        Ok(received)
    }

    /// A file that this scope may read, for sending or uploading.
    pub async fn load(&self, settings: &Arc<Settings>, scope: &Scope, path: &str) -> Result<Blob, ToolError> {
        let given = path.to_owned();
        self.with_paths(settings, scope, move |paths| {
            let path = paths.locate(&given, Access::Read)?;
            let bytes = disk::read(&path, MAX_FILE_BYTES).map_err(|error| failed("read", &given, error))?;
            let sniffed = infer::get(&bytes);
            let named = mime_guess::from_path(&path).first_raw();
            // An office file is a zip inside, so only a picture's content outranks its name.
            let picture = sniffed.filter(|kind| kind.matcher_type() == infer::MatcherType::Image);
            let mime = picture.map(|kind| kind.mime_type()).or(named).or(sniffed.map(|kind| kind.mime_type()));
            let name = path.file_name().unwrap_or_default().to_string_lossy().into();
            Ok(Blob { name, mime: mime.unwrap_or("application/octet-stream").into(), bytes })
        })
        .await
    }
}

/// Servers go by the ending of its name, and know Opus only as Ogg.
fn recording(path: &str, declared: &str, bytes: Vec<u8>) -> Option<Recording> {
    let (mime, ending) = match infer::get(&bytes).map(|kind| (kind.mime_type(), kind.extension())) {
        Some((_, "opus")) => ("audio/ogg", "ogg"),
        kind => kind.unwrap_or((declared, path.rsplit('.').next().unwrap_or_default())),
    };
    let name = format!("recording.{}", ending.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
    documents::is_recording(mime).then(|| Recording { name, mime: mime.into(), bytes: bytes.into() })
}

/// None: with it, the files in this audience's folder would take up more than `total`.
fn save(paths: &PathRules, name: &str, bytes: &[u8], total: u64) -> io::Result<Option<String>> {
    let (stem, extension) = plain_name(name, bytes);
    let _alone = CHANGING.lock();
    let tags = [0, 6, 64].into_iter().map(|n| if n == 0 { String::new() } else { format!("-{}", &sha256(bytes)[..n]) });
    for tag in tags {
        let path = paths.inbox.join(format!("{stem}{tag}{extension}"));
        match disk::read(&path, bytes.len()) {
            Ok(existing) if existing == bytes => return Ok(Some(paths.show(&path))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let sizes = paths.inboxes().flat_map(|inbox| disk::list(inbox).unwrap_or_default()).map(|it| it.size);
                if sizes.chain([bytes.len() as u64]).map(|size| size.max(LEAST_FILE_BYTES)).sum::<u64>() > total {
                    return Ok(None);
                }
                return disk::write(&path, bytes).map(|()| Some(paths.show(&path)));
            }
            _ => {}
        }
    }
    Err(io::Error::other("inbox/ in the workspace must be a plain folder that the agent can write to"))
}

/// The sender's name for a file, without folders, controls or a leading dot, as a stem and `.extension`.
fn plain_name(name: &str, bytes: &[u8]) -> (String, String) {
    let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let unsafe_in_text = |c: char| c.is_control() || "<>\"\u{202d}\u{202e}".contains(c);
    let clean = last.nfc().collect::<String>().replace(unsafe_in_text, "_");
    let clean = Path::new(clean.trim_matches(['.', ' ']).trim_start_matches('-'));
    let stem = clean.file_stem().and_then(|stem| stem.to_str()).map_or("file", |stem| head(stem, MAX_STEM_BYTES));
    let extension = clean.extension().and_then(|e| e.to_str()).or_else(|| Some(infer::get(bytes)?.extension()));
    (stem.into(), extension.map(|extension| format!(".{}", head(extension, 24))).unwrap_or_default())
}
