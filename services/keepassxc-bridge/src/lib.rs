//! Hands KeePassXC's logins to the browser, from the desktop user's session.

mod associations;
mod password;
mod protocol;
mod sites;
mod vault;

use std::sync::Arc;

use bus::vault::{CreateLogin, FindLogins, PATIENCE, ProbeVault};
use service::{Pulse, Service};

use crate::{protocol::Error, vault::Vault};

pub fn main() -> std::process::ExitCode {
    service::run(bus::names::VAULT, serve)
}

/// For `doctor`: what the start reads from the state folder, with nothing changed.
pub fn check(state: &std::path::Path) -> anyhow::Result<()> {
    associations::Associations::stored(state).map(drop)
}

async fn serve(service: Service) -> anyhow::Result<()> {
    let vault = Arc::new(Vault::new(service.config().await?, &service.state)?);
    let held = (vault.clone(), service.pulse.clone());
    let find = move |FindLogins { origin }, _| {
        let (vault, pulse) = held.clone();
        answer(pulse, "looked up a site", async move { vault.find(&origin).await })
    };
    service.bus.serve(find).await?;
    let held = (vault.clone(), service.pulse.clone());
    let create = move |request: CreateLogin, _| {
        let (vault, pulse) = held.clone();
        answer(pulse, "stored a login", async move { vault.create(&request).await })
    };
    service.bus.serve(create).await?;
    let pulse = service.pulse.clone();
    let probe = move |ProbeVault {}, _| {
        let vault = vault.clone();
        let pulse = pulse.clone();
        async move {
            let state = vault.probe().await;
            if state.problem.is_none() {
                pulse.problem("vault", None);
            }
            Ok(state)
        }
    };
    service.bus.serve(probe).await?;
    service.pulse.ready();
    service.stopping.cancelled().await;
    Ok(())
}

/// The work outlives the wait, so an association that the owner confirms late is still kept.
async fn answer<T: Send + 'static>(
    pulse: Pulse,
    what: &str,
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, String> {
    let finished = tokio::time::timeout(PATIENCE, tokio::spawn(work)).await.ok().and_then(Result::ok);
    let outcome = finished.unwrap_or(Err(Error::Unanswered));
    // A locked database is how its owner wants it, and would stay in `status` long after it is unlocked.
    let lasting = outcome.as_ref().err().filter(|error| !matches!(error, Error::Locked | Error::BadRequest(_)));
    pulse.problem("vault", lasting.map(ToString::to_string));
    outcome.inspect(|_| pulse.worked(what)).map_err(|error| error.to_string())
}
