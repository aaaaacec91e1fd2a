//! OAuth logins. rmcp does discovery, PKCE and refreshing; the tokens stay in this service's database.

use std::sync::Arc;

use anyhow::{Context, bail};
use bus::mcp::BeginLogin;
use domain::Secret;
use reqwest::{Client, Url};
use rmcp::transport::auth::{
    AuthClient, AuthorizationManager, AuthorizationRequest, AuthorizationSession, OAuthClientConfig,
};

use crate::{
    store::{Login, ServerRows},
    transport::oauth_client::OAuthClient,
};

async fn manager(url: Url) -> anyhow::Result<AuthorizationManager> {
    let network = service::network();
    if network.is_empty() {
        return Ok(AuthorizationManager::new(url).await?);
    }
    let client = Arc::new(OAuthClient::new(network, &url));
    Ok(AuthorizationManager::new_with_oauth_http_client(url, client).await?)
}

/// A client that signs its requests, if there is a login for this server.
pub(crate) async fn signed(
    client: &Client,
    url: &Url,
    rows: &ServerRows,
) -> anyhow::Result<Option<AuthClient<Client>>> {
    let Some((client_secret, stored)) = rows.login().await? else { return Ok(None) };
    let mut manager = manager(url.clone()).await?;
    let found = manager.resolve_metadata().await?;
    // With the server down, discovery only guesses, and rmcp would discard a login that does not match the guess.
    if !found.source.is_discovered() {
        bail!("it does not answer with its OAuth settings; if it needs no login any more, run `llmagent mcp logout`");
    }
    manager.set_metadata(found.metadata);
    manager.set_credential_store(Login { rows: rows.clone(), client_secret: client_secret.clone().map(Secret::new) });
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) = client_secret {
        manager.configure_client(OAuthClientConfig::new(&stored.client_id, url.as_str()).with_client_secret(secret))?;
    }
    Ok(Some(AuthClient::new(client.clone(), manager)))
}

pub(crate) async fn begin(url: Url, rows: &ServerRows, request: BeginLogin) -> anyhow::Result<AuthorizationSession> {
    let mut manager = manager(url).await?;
    let found = manager.resolve_metadata().await.context("cannot read the server's OAuth settings")?;
    if !found.source.is_discovered() {
        bail!("the server is down or offers no OAuth login; a fixed token goes in its `headers`");
    }
    manager.set_metadata(found.metadata);
    let scopes = if request.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { request.scopes };
    let (client_id, client_secret) = match request.client_id {
        Some(id) => (id, request.client_secret),
        None => {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let registered = manager.register_client("llmagent", &request.redirect_uri, &scopes).await;
            let registered =
                registered.context("cannot register; register an application there and pass --client-id")?;
            (registered.client_id, registered.client_secret.map(Secret::new))
        }
    };
    let mut wanted = AuthorizationRequest::new(request.redirect_uri).with_preregistered_client(client_id);
    if let Some(secret) = &client_secret {
        wanted = wanted.with_client_secret(secret.expose());
    }
    manager.set_credential_store(Login { rows: rows.clone(), client_secret });
    Ok(AuthorizationSession::new(manager, wanted.with_scopes(scopes)).await.map_err(|(_, error)| error)?)
}
