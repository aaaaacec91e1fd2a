//! A guarded Chromium for the agent.
//!
//! Invariants: every page's traffic passes netguard's proxy, and whatever leaves this service as text or as a picture
//! has been cleared of the values that came from the vault.

mod actions;
mod aim;
mod approval;
mod arguments;
mod browser;
mod cdp;
mod chromium;
mod cookies;
mod entered;
mod guard;
mod lend;
mod logins;
mod outline;
mod page;
mod profiles;
mod recall;
mod report;
mod scope;
mod secrets;
mod sites;
mod storage;
mod stored;
mod tab;
mod tabs;
mod ticket;
mod tool;
mod visit;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use bus::{
    browser::{Lend, ProbeBrowser},
    slices,
};
use netguard::Guard;
use service::{Event, Happening, Offer, Provider, Service};
use tokio::sync::watch;

use crate::profiles::Profiles;

pub fn main() -> std::process::ExitCode {
    service::run(bus::names::BROWSER, serve)
}

/// For `doctor`: the program that the service would start, if it finds one.
pub fn program(config: &slices::Browser) -> Option<PathBuf> {
    chromium::executable(config).ok()
}

/// For `doctor`: what the service reads from its state folder, with nothing changed.
pub fn check(state: &Path) -> anyhow::Result<()> {
    profiles::stored_files(state).try_for_each(|path| stored::items(&path).map(drop))
}

async fn serve(service: Service) -> anyhow::Result<()> {
    let mut config = service.config::<slices::Browser>().await?;
    let first = config.borrow_and_update().clone();
    let (guards, guard) = watch::channel(guard_of(&first));
    let (offers, offered) = watch::channel(offer(&first));
    let profiles = Arc::new(Profiles::new(service.clone(), config.clone(), guard)?);
    tokio::spawn(async move {
        while config.changed().await.is_ok() {
            let config = config.borrow_and_update().clone();
            guards.send_replace(guard_of(&config));
            offers.send_replace(offer(&config));
        }
    });
    let lender = profiles.clone();
    service.bus.serve(move |request: Lend, _| lend::lend(lender.clone(), request)).await?;
    let probed = profiles.clone();
    let probe = move |ProbeBrowser {}, _| {
        let profiles = probed.clone();
        async move { profiles.probe().await.map_err(|error| format!("{error:#}")) }
    };
    service.bus.serve(probe).await?;
    let provider = Provider::new(profiles.clone()).tool::<arguments::Call>().offering(offered);
    let served = provider.events(&["turnEnded"], end_turns).serve(service).await;
    profiles.stop().await;
    served
}

async fn end_turns(profiles: Arc<Profiles>, events: Vec<Event>) -> anyhow::Result<()> {
    for event in events {
        if let Happening::TurnEnded { scope } = event.what {
            profiles.end_turn(*scope);
        }
    }
    Ok(())
}

fn guard_of(config: &slices::Browser) -> Guard {
    Guard::new(&config.allow_private).through(service::network())
}

fn offer(config: &slices::Browser) -> Offer {
    let browser = match config.cdp_url {
        Some(_) => "browser: a guarded context of its own in a running Chromium (browser.cdpUrl)",
        None => "browser: its own guarded Chromium, with a profile for each space (browser.enabled)",
    };
    let logins = if config.vault {
        "logins: fills and adds KeePassXC entries for owners in direct chats, and never sees a password (keepassxc.enabled)"
    } else {
        "logins: none (keepassxc.enabled is off)"
    };
    Offer { abilities: vec![browser.into(), logins.into()], ..Offer::default() }
}
