//! Takes what is typed in the chat, with its files.

use axum::{
    extract::{Multipart, multipart::MultipartError},
    http::StatusCode,
    response::Response,
};
use domain::{
    address::DEFAULT_ACCOUNT,
    inbound::{Arrival, MAX_TEXT_BYTES},
};

use super::{View, frame::Section};
use crate::{app, scrollback::What};

pub(crate) const MAX_FILES: usize = 10;
pub(super) const MAX_FILE_BYTES: usize = 50 << 20;
pub(crate) const MAX_BODY_BYTES: usize = MAX_FILES * MAX_FILE_BYTES + (1 << 20);

pub(crate) async fn message(view: View, form: Multipart) -> Response {
    view.done(Section::Chat, submit(&view, form).await)
}

pub(super) fn limits(view: &View) -> String {
    say!(view, "chat-limits", text = MAX_TEXT_BYTES >> 10, files = MAX_FILES, size = MAX_FILE_BYTES >> 20)
}

async fn submit(view: &View, mut form: Multipart) -> Result<(), bus::Error> {
    let too_much = || bus::Error::Refused(limits(view));
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_much(),
        _ => bus::Error::Refused(say!(view, "chat-broke-off")),
    };
    let mut message = app::message(DEFAULT_ACCOUNT);
    let mut shown_in = String::new();
    while let Some(mut field) = form.next_field().await.map_err(broken)? {
        let file_name = field.file_name().map(String::from);
        let mut bytes = Vec::new();
        while let Some(part) = field.chunk().await.map_err(broken)? {
            bytes.extend(part);
            if bytes.len() > if file_name.is_some() { MAX_FILE_BYTES } else { MAX_TEXT_BYTES } {
                return Err(too_much());
            }
        }
        // A browser sends each line break as CRLF.
        let text = || String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        match (field.name().unwrap_or_default(), file_name) {
            // An input with no file chosen.
            (_, Some(name)) if name.is_empty() => {}
            (_, Some(_)) if message.attachments.len() >= MAX_FILES => return Err(too_much()),
            (_, Some(name)) => {
                let mime = field.content_type().unwrap_or_default().to_owned();
                message.attachments.push(view.app.attach(name, mime, &bytes).await?);
            }
            ("text", None) => message.text = text().trim().into(),
            ("agent", None) => message.agent = Some(text()),
            ("session", None) => message.session = Some(text()),
            ("in", None) => shown_in = text(),
            // The page's, so that a message that is sent again after a lost reply counts once.
            ("id", None) if domain::address::is_name(&text()) => message.id = text(),
            _ => {}
        }
    }
    if message.is_empty() {
        return Ok(());
    }
    let id = message.id.clone();
    let files = message.attachments.iter().map(|file| file.name.clone()).collect();
    // First, since a command's reply may come before the core's acknowledgement.
    view.app.scrollback.add(id.clone(), shown_in, What::Typed { text: message.text.clone(), files });
    view.app.submit(Arrival::Message(Box::new(message))).await.inspect_err(|_| view.app.scrollback.remove(&id))
}
