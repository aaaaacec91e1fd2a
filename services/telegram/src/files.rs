//! Files both ways, through the account's own proxy and base address.

use std::path::Path;

use channel::{Failure, Upload, http};
use reqwest012::multipart::{Form, Part};
use serde_json::Value;
use teloxide::{
    payloads::GetFile,
    types::{ChatId, FileId, ThreadId},
};

use crate::api::{Api, CLOUD_UPLOAD_MIB, Error};

const PHOTO_MIB: u64 = 10;

pub(crate) async fn upload(
    api: &Api,
    chat: ChatId,
    thread: Option<ThreadId>,
    file: Upload<'_>,
) -> Result<Value, Error> {
    let (method, field, mib) =
        if file.picture { ("sendPhoto", "photo", PHOTO_MIB) } else { ("sendDocument", "document", CLOUD_UPLOAD_MIB) };
    if (file.picture || api.is_cloud()) && file.bytes.len() as u64 > mib << 20 {
        return Err(Failure::TooLarge { mib }.into());
    }
    let mut form = Form::new().text("chat_id", chat.to_string());
    if let Some(thread) = thread {
        form = form.text("message_thread_id", thread.to_string());
    }
    let content = Part::bytes(file.bytes.to_vec()).file_name(file.name.to_owned());
    api.execute(api.post(method).multipart(form.part(field, content))).await
}

pub(crate) async fn download(api: &Api, file_id: &str) -> Result<Vec<u8>, Failure> {
    if file_id.is_empty() {
        return Err(Failure::Refused("Telegram does not give bots this kind of content".into()));
    }
    let file = api.call(GetFile::new(FileId(file_id.into()))).await?;
    let path = file["file_path"].as_str().ok_or_else(|| Failure::Refused("Telegram no longer has the file".into()))?;
    if path.starts_with('/') && !api.is_cloud() {
        return read_local(Path::new(path), api.token.expose()).await;
    }
    http::download(&api.client, &api.url(&format!("file/bot{}/{path}", api.token.expose()))).await
}

/// A server started with `--local` names a file on its own disk, in a folder that is called after the token.
/// No other file is read, so a server cannot have the agent read this machine's secrets.
async fn read_local(path: &Path, token: &str) -> Result<Vec<u8>, Failure> {
    let unreadable = |error: std::io::Error| {
        Failure::Refused(format!("the local Bot API server's folder cannot be read here ({}); share it", error.kind()))
    };
    let path = tokio::fs::canonicalize(path).await.map_err(unreadable)?;
    // The server writes a tilde where a file system forbids the colon.
    if !path.iter().any(|folder| folder.to_string_lossy().replacen('~', ":", 1) == token) {
        return Err(Failure::Refused("the Bot API server named a file outside this bot's folder".into()));
    }
    http::check_size(tokio::fs::metadata(&path).await.map_err(unreadable)?.len())?;
    tokio::fs::read(path).await.map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_files_in_the_bots_own_folder_are_read() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("1:key");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("photo"), "picture").unwrap();
        std::fs::write(root.path().join("other"), "private").unwrap();
        assert_eq!(read_local(&folder.join("photo"), "1:key").await.unwrap(), b"picture");
        assert!(read_local(&folder.join("../other"), "1:key").await.is_err());
        let missing = read_local(&folder.join("missing"), "1:key").await.unwrap_err();
        assert!(!missing.to_string().contains("1:key"));
    }
}
