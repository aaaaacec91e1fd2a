//! Whose browser is whose, and when each starts and stops.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bus::slices;
use netguard::Guard;
use service::{Scope, Service, ToolError};
use tokio::{
    sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, sleep, sleep_until},
};

use crate::{browser::Browser, cookies, scope::is_private, secrets::Secrets, sites::Sites, storage};

const MAX_RUNNING: usize = 3;
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const START_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// How long a start that failed is not tried again with the same config.
const COOLDOWN: Duration = Duration::from_secs(30);
const KEPT: &str = "profiles";
/// Guests' profiles, uploads and downloads. Emptied at each start of the service.
const SCRATCH: &str = "scratch";
const SITES: &str = "sites.json";

pub(crate) fn stored_files(state: &Path) -> impl Iterator<Item = PathBuf> {
    let kept = std::fs::read_dir(state.join(KEPT)).into_iter().flatten().flatten();
    let kept = kept.map(|profile| profile.path()).filter(|profile| profile.is_dir());
    kept.flat_map(|profile| storage::stored_files(&profile).chain([profile.join(cookies::FILE)]))
        .chain([state.join(SITES)])
}

/// Relative to the service's state.
fn folder(scope: &Scope) -> PathBuf {
    if is_private(scope) && domain::address::is_name(&scope.space) {
        return [KEPT, &scope.space].iter().collect();
    }
    let mut hasher = DefaultHasher::new();
    (&scope.space, &scope.conversation, scope.owner && !scope.group, scope.group).hash(&mut hasher);
    [SCRATCH, &format!("{:016x}", hasher.finish())].iter().collect()
}

pub(crate) struct Profiles {
    pub(crate) service: Service,
    pub(crate) config: watch::Receiver<Arc<slices::Browser>>,
    pub(crate) guard: watch::Receiver<Guard>,
    /// Shared by all profiles, as a page in any of them may show a password back.
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) sites: Sites,
    profiles: parking_lot::Mutex<HashMap<PathBuf, Arc<Profile>>>,
    places: Arc<Semaphore>,
    failure: parking_lot::Mutex<Option<FailedLaunch>>,
}

struct FailedLaunch {
    at: Instant,
    config: Arc<slices::Browser>,
    folder: PathBuf,
    text: String,
}

pub(crate) struct Profile {
    folder: PathBuf,
    kept: bool,
    /// Held for a whole action, so a profile does one thing at a time.
    running: Mutex<Option<Running>>,
}

struct Running {
    browser: Browser,
    used: Instant,
    _place: OwnedSemaphorePermit,
}

/// A profile's running browser, for one action.
pub(crate) type Held<'a> = tokio::sync::MappedMutexGuard<'a, Browser>;

impl Profiles {
    pub(crate) fn new(
        service: Service,
        config: watch::Receiver<Arc<slices::Browser>>,
        guard: watch::Receiver<Guard>,
    ) -> anyhow::Result<Self> {
        // Absent at the first start.
        std::fs::remove_dir_all(service.state.join(SCRATCH)).ok();
        std::fs::create_dir_all(service.state.join(SCRATCH))?;
        let sites = Sites::open(service.state.join(SITES))?;
        Ok(Self {
            service,
            config,
            guard,
            secrets: Arc::default(),
            sites,
            places: Arc::new(Semaphore::new(MAX_RUNNING)),
            profiles: Default::default(),
            failure: Default::default(),
        })
    }

    pub(crate) fn of(&self, scope: &Scope) -> Arc<Profile> {
        let new = |folder: &PathBuf| {
            let kept = folder.starts_with(KEPT);
            let folder = self.service.state.join(folder);
            Arc::new(Profile { folder, kept, running: Mutex::default() })
        };
        self.profiles.lock().entry(folder(scope)).or_insert_with_key(new).clone()
    }

    /// Starts the profile's browser if it is stopped, has crashed, or was started with other settings.
    pub(crate) async fn running<'a>(&self, profile: &'a Arc<Profile>) -> Result<Held<'a>, ToolError> {
        let mut slot = profile.running.lock().await;
        let config = self.config.borrow().clone();
        if slot.as_ref().is_some_and(|running| !running.browser.serves(&config)) {
            profile.stop(&mut slot).await;
        }
        if slot.is_none() {
            let place = self.place(profile).await?;
            let browser = self.start(profile, &config).await?;
            tokio::spawn(profile.clone().stop_when_idle(browser.cdp.closed.clone(), self.config.clone()));
            *slot = Some(Running { browser, used: Instant::now(), _place: place });
        }
        let held = MutexGuard::try_map(slot, |slot| {
            let running = slot.as_mut()?;
            running.used = Instant::now();
            running.browser.tabs.limit(config.max_tabs);
            Some(&mut running.browser)
        });
        held.map_err(|_| crate::cdp::Error::Closed.into())
    }

    async fn start(&self, profile: &Profile, config: &Arc<slices::Browser>) -> Result<Browser, ToolError> {
        let recent = |f: &&FailedLaunch| f.at.elapsed() < COOLDOWN && f.config == *config && f.folder == profile.folder;
        if let Some(failure) = self.failure.lock().as_ref().filter(recent) {
            return Err(ToolError::new(&failure.text));
        }
        let scratch = self.service.state.join(SCRATCH);
        let mut pauses = START_PAUSES.iter();
        let started = loop {
            let started =
                Browser::start(config.clone(), &profile.folder, &scratch, self.guard.clone(), self.secrets.clone())
                    .await;
            match pauses.next() {
                Some(&pause) if started.is_err() => sleep(pause).await,
                _ => break started.map_err(|error| format!("The browser cannot start: {error:#}.")),
            }
        };
        let problem = started.as_ref().err().cloned();
        self.service.pulse.problem("start", problem.clone());
        *self.failure.lock() = problem.map(|text| FailedLaunch {
            at: Instant::now(),
            config: config.clone(),
            folder: profile.folder.clone(),
            text,
        });
        started.map_err(ToolError)
    }

    /// Starts a browser as an action would, apart from every profile, and opens an empty tab.
    pub(crate) async fn probe(&self) -> anyhow::Result<()> {
        let scratch = self.service.state.join(SCRATCH);
        let folder = tempfile::tempdir_in(&scratch)?;
        let (config, guard) = (self.config.borrow().clone(), self.guard.clone());
        let browser = Browser::start(config, folder.path(), &scratch, guard, self.secrets.clone()).await?;
        let opened = browser.open_tab("probe").await;
        browser.stop().await;
        opened.map(drop).map_err(|error| anyhow::anyhow!("it opens no tab: {}", error.0))
    }

    /// Stops the browser that has been idle longest if there is no room, and one with a half-filled form last.
    /// A guest never displaces an owner.
    async fn place(&self, wanting: &Profile) -> Result<OwnedSemaphorePermit, ToolError> {
        if self.places.available_permits() == 0 {
            let profiles = self.all();
            let free = profiles.iter().filter(|profile| wanting.kept || !profile.kept);
            let free = free.filter_map(|profile| Some((profile, profile.running.try_lock().ok()?)));
            let idle = free.filter(|(_, slot)| slot.as_ref().is_some_and(|running| !running.browser.is_needed()));
            let oldest = idle.min_by_key(|(profile, slot)| {
                (profile.kept, slot.as_ref().map(|running| (running.browser.has_half_filled_form(), running.used)))
            });
            if let Some((profile, mut slot)) = oldest {
                profile.stop(&mut slot).await;
            }
        }
        let place = self.places.clone().try_acquire_owned();
        place.map_err(|_| ToolError(format!("{MAX_RUNNING} browsers are in use, which is the most. Try again later.")))
    }

    fn all(&self) -> Vec<Arc<Profile>> {
        self.profiles.lock().values().cloned().collect()
    }

    pub(crate) fn end_turn(&self, scope: Scope) {
        let Some(profile) = self.profiles.lock().get(&folder(&scope)).cloned() else { return };
        tokio::spawn(async move {
            if let Some(running) = &mut *profile.running.lock().await {
                running.browser.end_turn(&scope);
            }
        });
    }

    pub(crate) async fn stop(&self) {
        let stop = |profile: Arc<Profile>| async move { profile.stop(&mut *profile.running.lock().await).await };
        futures::future::join_all(self.all().into_iter().map(stop)).await;
    }
}

impl Profile {
    async fn stop(&self, slot: &mut Option<Running>) {
        if let Some(running) = slot.take() {
            running.browser.stop().await;
            if !self.kept {
                // What is left goes at the service's next start.
                std::fs::remove_dir_all(&self.folder).ok();
            }
        }
    }

    /// Also clears up at once after a crash.
    async fn stop_when_idle(
        self: Arc<Self>,
        closed: tokio_util::sync::CancellationToken,
        config: watch::Receiver<Arc<slices::Browser>>,
    ) {
        let idle = || config.borrow().idle_timeout.unwrap_or(IDLE_TIMEOUT).max(Duration::from_secs(1));
        let mut due = Instant::now() + idle();
        loop {
            closed.run_until_cancelled(sleep_until(due)).await;
            let mut slot = self.running.lock().await;
            let Some(running) = slot.as_ref().filter(|running| running.browser.cdp.closed == closed) else { return };
            let since = running.used.max(running.browser.finished);
            let waits = running.browser.is_needed() || running.browser.has_half_filled_form();
            due = if waits { Instant::now() } else { since } + idle();
            if closed.is_cancelled() {
                tracing::warn!("Chromium has gone; the next action starts it again");
            } else if due > Instant::now() {
                continue;
            }
            return self.stop(&mut slot).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_owners_own_turn_gets_the_profile_of_its_space() {
        let owner = Scope { space: "main".into(), conversation: "me".into(), owner: true, ..Scope::default() };
        let job = Scope { unattended: true, ..owner.clone() };
        assert_eq!([folder(&owner), folder(&job)], ["profiles/main"; 2].map(PathBuf::from));
        assert_eq!(folder(&Scope { space: "work".into(), ..owner.clone() }), PathBuf::from("profiles/work"));
        let others = [
            Scope { owner: false, conversation: "anna".into(), ..owner.clone() },
            Scope { owner: false, conversation: "boris".into(), ..owner.clone() },
            Scope { group: true, conversation: "telegram:-1".into(), ..owner.clone() },
            Scope { ceiling: Some(vec!["browser".into()]), ..job },
        ];
        let folders: std::collections::HashSet<_> = others.iter().map(folder).collect();
        assert!(folders.len() == others.len() && folders.iter().all(|folder| folder.starts_with(SCRATCH)));
    }
}
