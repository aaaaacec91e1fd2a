//! What is kept for each authorization key: its token, and the pictures that have been uploaded with it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use domain::{Secret, Time, chat::Fault, settings::Provider};
use reqwest::multipart::{Form, Part};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    history::Picture,
    http,
    protocol::{Headers, key_of, under_version},
};

const AUTH_URL: &str = "https://ngw.devices.sberbank.ru:9443/api/v2/oauth";
const SCOPE: &str = "GIGACHAT_API_PERS";
const RENEWED_BEFORE: TimeDelta = TimeDelta::minutes(1);
const PATIENCE: Duration = Duration::from_secs(60);
/// What the API takes in one request.
const MAX_PICTURES: usize = 10;
const MAX_REMEMBERED_PICTURES: usize = 1000;

/// From a picture's id to GigaChat's own.
pub(super) type Uploaded = HashMap<String, String>;

#[derive(Default)]
pub(super) struct Accounts(parking_lot::Mutex<HashMap<Key, Arc<Account>>>);

/// The key, the address of the login, and the scope.
type Key = (Option<Secret>, Option<String>, Option<String>);

#[derive(Default)]
struct Account {
    /// With its expiry. It is locked during a login, so that calls at once share one.
    token: Mutex<Option<(Secret, Time)>>,
    uploaded: Mutex<Uploaded>,
}

impl Accounts {
    fn of(&self, provider: &Provider) -> Arc<Account> {
        let key = (provider.api_key.clone(), provider.auth_url.clone(), provider.scope.clone());
        self.0.lock().entry(key).or_default().clone()
    }

    pub(super) async fn headers(&self, via: &Connections, provider: &Provider) -> Result<Headers, ErrorResponse> {
        let account = self.of(provider);
        let mut kept = account.token.lock().await;
        let fresh = kept.take().filter(|(_, expires)| Utc::now() + RENEWED_BEFORE < *expires);
        let (token, _) = kept.insert(match fresh {
            Some(token) => token,
            None => log_in(via, provider).await?,
        });
        Ok(vec![("authorization", format!("Bearer {}", token.expose()))])
    }

    /// Whether there was one.
    pub(super) async fn forget_token(&self, provider: &Provider) -> bool {
        self.of(provider).token.lock().await.take().is_some()
    }

    /// The newest of the request's pictures. Each is uploaded once.
    pub(super) async fn upload_pictures(
        &self,
        via: &Connections,
        request: Request<'_>,
    ) -> Result<Uploaded, ErrorResponse> {
        let images = request.prompt.messages.iter().rev().flat_map(|message| message.images());
        let pictures: Vec<_> = images.filter_map(|image| request.picture(image)).take(MAX_PICTURES).collect();
        let mut wanted = Uploaded::new();
        for picture in pictures {
            let account = self.of(request.provider);
            let mut uploaded = account.uploaded.lock().await;
            if !uploaded.contains_key(picture.id) {
                let id = match self.upload(via, request.provider, &picture).await {
                    Err(failure) if failure.status == Some(401) && self.forget_token(request.provider).await => {
                        self.upload(via, request.provider, &picture).await?
                    }
                    outcome => outcome?,
                };
                if uploaded.len() == MAX_REMEMBERED_PICTURES {
                    uploaded.clear();
                }
                uploaded.insert(picture.id.into(), id);
            }
            wanted.extend(uploaded.get(picture.id).map(|id| (picture.id.into(), id.clone())));
        }
        Ok(wanted)
    }

    async fn upload(
        &self,
        via: &Connections,
        provider: &Provider,
        picture: &Picture<'_>,
    ) -> Result<String, ErrorResponse> {
        let name = format!("picture.{}", picture.mime.trim_start_matches("image/"));
        let file = Part::bytes(picture.bytes.to_vec()).file_name(name).mime_str(picture.mime)?;
        let url = http::endpoint(provider, |base| under_version(base, "files"))?;
        let headers = self.headers(via, provider).await?;
        let request =
            via.post(provider, url, &headers)?.multipart(Form::new().text("purpose", "general").part("file", file));
        let sent = http::send(request, PATIENCE).await.map_err(|failure| failure.without_bearer(&headers));
        field(&sent?.only().await?, "id", "the upload of a picture")
    }
}

async fn log_in(via: &Connections, provider: &Provider) -> Result<(Secret, Time), ErrorResponse> {
    let key = key_of(provider).ok_or_else(|| ErrorResponse::new(Fault::Auth, "set apiKey to the authorization key"))?;
    let headers = vec![
        ("authorization", format!("Basic {}", key.trim_start_matches("Basic "))),
        ("rquid", uuid::Uuid::new_v4().to_string()),
        ("content-type", "application/x-www-form-urlencoded".into()),
        ("accept", "application/json".into()),
    ];
    let url = http::web_url(provider.auth_url.as_deref().unwrap_or(AUTH_URL), "authUrl")?;
    let request =
        via.post(provider, url, &headers)?.body(format!("scope={}", provider.scope.as_deref().unwrap_or(SCOPE)));
    let answer = http::send(request, PATIENCE).await.map_err(ErrorResponse::at_login)?.only().await?;
    let expires = answer["expires_at"].as_i64().and_then(Time::from_timestamp_millis).unwrap_or_default();
    Ok((Secret::new(field(&answer, "access_token", "the login at authUrl")?), expires))
}

fn field(answer: &Value, name: &str, step: &str) -> Result<String, ErrorResponse> {
    let missing = || ErrorResponse::new(Fault::Unavailable, format!("{step} gave no `{name}`"));
    answer[name].as_str().map(Into::into).ok_or_else(missing)
}
