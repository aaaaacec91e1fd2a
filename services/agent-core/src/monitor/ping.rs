//! Fetches `monitor.pingUrl` while all is well. Its silence is what tells of a machine that is off.

use std::time::Duration;

use config::Ping;
use service::Pulse;
use tokio::time::Instant;

const TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Pinger {
    pulse: Pulse,
    /// The last that succeeded.
    last: Option<(Ping, Instant)>,
}

impl Pinger {
    pub(super) fn new(pulse: Pulse) -> Self {
        Self { pulse, last: None }
    }

    /// One that fails is tried again at the next round.
    pub(super) async fn ping_if_due(&mut self, ping: Option<&Ping>, all_is_well: bool) {
        let Some(ping) = ping else { return self.pulse.problem("ping", None) };
        if !all_is_well || self.last.as_ref().is_some_and(|(last, at)| last == ping && at.elapsed() < ping.every) {
            return;
        }
        let began = Instant::now();
        let fetched = fetch(ping.url.expose()).await;
        self.last = fetched.is_ok().then(|| (ping.clone(), began));
        // The URL is the secret with which anyone could say that all is well.
        let cause = fetched.err().map(|error| anyhow::Error::from(error.without_url()));
        self.pulse.problem("ping", cause.map(|cause| format!("monitor.pingUrl cannot be fetched: {cause:#}")));
    }
}

async fn fetch(url: &str) -> reqwest::Result<()> {
    let client = reqwest::Client::builder().timeout(TIMEOUT).build()?;
    client.get(url).send().await?.error_for_status().map(drop)
}
