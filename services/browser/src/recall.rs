//! Learns again, after a restart, the passwords that pages may show.

use std::time::Duration;

use bus::{names::VAULT, vault::FindLogins};

use crate::{page::Page, visit::Visit};

const RECALL_TIMEOUT: Duration = Duration::from_secs(10);

impl Visit<'_> {
    /// Cookies outlast the service and its knowledge of passwords does not. So a site that got a password earlier
    /// has it fetched again before the page is read, if the vault is open.
    pub(crate) async fn recall_passwords(&self, page: &Page<'_>) {
        let sites = &self.profiles.sites;
        if !sites.any_forgotten() || self.ensure_logins_allowed().is_err() {
            return;
        }
        for origin in page.origins().await.unwrap_or_default() {
            if !sites.is_forgotten(&origin) {
                continue;
            }
            let request = FindLogins { origin };
            let logins = match self.profiles.service.bus.request_within(VAULT, &request, RECALL_TIMEOUT).await {
                Ok(logins) => logins,
                // KeePassXC is asking the owner, and must not ask again at every action.
                Err(bus::Error::TimedOut(_)) => Vec::new(),
                Err(_) => return,
            };
            // One that cannot be learnt was never filled.
            logins.iter().for_each(|login| drop(page.secrets.learn(&login.password, false)));
            sites.recalled(&request.origin);
        }
    }
}
