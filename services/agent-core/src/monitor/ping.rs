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
        let fetched = fetch(ping).await;
        self.last = fetched.is_ok().then(|| (ping.clone(), began));
        self.pulse.problem("ping", fetched.err().map(|cause| format!("monitor.pingUrl cannot be fetched: {cause:#}")));
    }
}

async fn fetch(ping: &Ping) -> anyhow::Result<()> {
    let url = ping.url.expose().parse()?;
    let client = netguard::http::client(&ping.network, None, &url)?.timeout(TIMEOUT).build()?;
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
    // The URL is the secret with which anyone could say that all is well.
    Ok(response.map(drop).map_err(reqwest::Error::without_url)?)
}
