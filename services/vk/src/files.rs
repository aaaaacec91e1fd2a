//! Uploads a photo or a document, in VK's three steps.

use channel::{Failure, Upload};
use reqwest012::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::api::{ACCESS_DENIED, Api, Error, exchange};

/// Returns the name to attach it by.
pub(crate) async fn upload(api: &Api, peer: i64, file: Upload<'_>) -> Result<String, Failure> {
    // Nothing reaches the chat in these steps, whatever becomes of a call.
    let saved = save(api, peer, file).await.map_err(Error::in_a_chat);
    let (kind, saved) = saved.map_err(|Error { code, failure }| match failure {
        Failure::Unknown(reason) => Failure::Unreachable(reason),
        // A token without the right to files must not hold up the chat's text.
        Failure::Denied(reason) if code == Some(ACCESS_DENIED) => Failure::Refused(reason),
        failure => failure,
    })?;
    let key = saved["access_key"].as_str().map(|key| format!("_{key}")).unwrap_or_default();
    Ok(format!("{kind}{}_{}{key}", saved["owner_id"], saved["id"]))
}

async fn save(api: &Api, peer: i64, file: Upload<'_>) -> Result<(&'static str, Value), Error> {
    if file.picture {
        let server = api.call("photos.getMessagesUploadServer", json!({"peer_id": peer})).await?;
        let sent = transfer(api, &server, "photo", file).await?;
        let params = json!({"server": sent["server"], "photo": sent["photo"], "hash": sent["hash"]});
        return Ok(("photo", api.call("photos.saveMessagesPhoto", params).await?[0].clone()));
    }
    let server = api.call("docs.getMessagesUploadServer", json!({"peer_id": peer, "type": "doc"})).await?;
    let sent = transfer(api, &server, "file", file).await?;
    Ok(("doc", api.call("docs.save", json!({"file": sent["file"], "title": file.name})).await?["doc"].clone()))
}

async fn transfer(api: &Api, server: &Value, field: &'static str, file: Upload<'_>) -> Result<Value, Failure> {
    let url = server["upload_url"].as_str().ok_or_else(|| Failure::Unknown("VK named no upload server".into()))?;
    let form = Form::new().part(field, Part::bytes(file.bytes.to_vec()).file_name(file.name.to_owned()));
    let body = exchange(api.client.post(url).multipart(form)).await?;
    let answer: Value =
        serde_json::from_slice(&body).map_err(|_| Failure::Unknown("VK's upload server is failing".into()))?;
    if answer[field].as_str().is_none_or(|receipt| receipt.is_empty() || receipt == "[]") {
        let reason = domain::text::shorten(answer["error"].as_str().unwrap_or("no reason given"), 100);
        return Err(Failure::Refused(format!("VK does not take this file ({reason})")));
    }
    Ok(answer)
}
