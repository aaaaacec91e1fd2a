//! Lends an approved skill's script a DevTools endpoint.
//!
//! The script gets a context of its own behind the proxy, with a copy of the profile's cookies. It sees none of the
//! agent's tabs. What it changes in the cookies goes back to the profile when it disconnects.

mod relay;
mod rules;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{WebSocketUpgrade, ws::WebSocket},
    routing::get,
};
use bus::browser::Lend;
use chromiumoxide::cdp::browser_protocol::target::DisposeBrowserContextParams;
use domain::Secret;
use serde_json::Value;
use service::{Scope, ToolError};
use tokio::{net::TcpListener, sync::mpsc};

use self::rules::LentTargets;
use crate::{browser::guarded_context, cdp::BROWSER, cookies, profiles::Profiles};

const MAX_SECONDS: u64 = 6 * 3600;

/// The endpoint's address. It takes one connection at a time, until the script's time is up.
pub(crate) async fn lend(profiles: Arc<Profiles>, Lend { scope, seconds }: Lend) -> Result<Secret, String> {
    let profile = profiles.of(&scope);
    // Started now, so that the script's first call is not the one that finds it broken.
    drop(profiles.running(&profile).await.map_err(|ToolError(why)| why)?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(|error| error.to_string())?;
    let path = format!("/{}", bus::join::random_id());
    let url = format!("ws://{}{path}", listener.local_addr().map_err(|error| error.to_string())?);
    let (connected, mut connections) = mpsc::channel(1);
    let accept = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |socket| drop(connected.send(socket).await))
    };
    let server = axum::serve(listener, Router::new().route(&path, get(accept))).into_future();
    let until = tokio::time::Instant::now() + Duration::from_secs(seconds.min(MAX_SECONDS));
    tokio::spawn(tokio::time::timeout_at(until, server));
    profiles.service.pulse.worked("lent an endpoint to a script");
    tokio::spawn(async move {
        while let Ok(Some(socket)) = tokio::time::timeout_at(until, connections.recv()).await {
            if serve(&profiles, &scope, socket, until).await.is_err() {
                tracing::warn!("the browser stopped while a script was using it");
            }
        }
    });
    Ok(Secret::new(url))
}

async fn serve(
    profiles: &Profiles,
    scope: &Scope,
    socket: WebSocket,
    until: tokio::time::Instant,
) -> Result<(), ToolError> {
    let profile = profiles.of(scope);
    let (cdp, proxy, own, _loan) = {
        let browser = profiles.running(&profile).await?;
        (browser.cdp.clone(), browser.proxy.url(), browser.context.clone(), browser.loans.token())
    };
    let made = cdp.call(BROWSER, guarded_context(&proxy)).await?;
    let home = made.browser_context_id.inner();
    relay::deny_downloads(&cdp, home);
    cookies::write(&cdp, home, &cookies::read(&cdp, &own).await?).await;
    let given = cookies::read(&cdp, home).await?;
    let reach = LentTargets { proxy, home: home.into(), contexts: [home.to_owned()].into(), ..LentTargets::default() };
    let carrying = tokio::time::timeout_at(until, relay::carry(socket, cdp.clone(), reach));
    cdp.closed.run_until_cancelled(carrying).await;
    let mut changed: Vec<Value> = cookies::read(&cdp, home).await?;
    cdp.tell(BROWSER, DisposeBrowserContextParams::new(home.clone()));
    changed.retain(|cookie| !given.contains(cookie));
    cookies::write(&cdp, &own, &changed).await;
    profiles.running(&profile).await?.keep_cookies().await;
    Ok(())
}
