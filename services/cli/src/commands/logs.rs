//! `llmagent logs`

mod journal;
mod since;

use std::{collections::VecDeque, time::Duration};

use anyhow::{Context, bail, ensure};
use bus::services;
use config::Home;
use domain::Time;

use crate::{
    output::{self, Usage},
    provision::{self, nats},
    supervisor::{self, control::Client, launch::BACKUP, log::OWN_NAME, log_files::LogFiles},
};

/// How many earlier lines `--follow` begins with.
const RECENT_LINES: usize = 100;
const POLL: Duration = Duration::from_millis(200);

/// Show the log, from the files that `up` keeps or from systemd's journal
///
/// It starts nothing. Under compose it names the command to run on the host.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  llmagent logs --follow\n  llmagent logs telegram --since 2h")]
pub(crate) struct Args {
    /// Only this one's lines: a name from `llmagent status`, `up` or `backup`
    service: Option<String>,
    /// Begin with the last 100 lines, unless --since is given, and go on as more are written
    #[arg(long, short)]
    follow: bool,
    /// Begin at this time: `10m`, `09:30`, `yesterday`, `2027-01-31` or `2027-01-31 09:30`
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
}

struct Wanted {
    service: Option<String>,
    follow: bool,
    since: Option<Time>,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    // A broken config is a good reason to read the log.
    let config = supervisor::load_config(home).ok();
    let zone = config.as_ref().map(|config| config.settings.timezone);
    let since = args.since.map(|typed| since::parse(&typed, zone)).transpose()?;
    let wanted = Wanted { service: args.service.as_deref().map(supervisor::service_name), follow: args.follow, since };
    if provision::container_host().is_some() {
        bail!("under compose, Docker keeps the log; run this on the host: {}", compose_command(&wanted));
    }
    let files = LogFiles::of(home);
    let has_files = files.paths().iter().any(|path| path.exists());
    if is_under_systemd(home, has_files).await {
        return journal::show(&wanted);
    }
    ensure!(has_files || wanted.follow, "{} has no log yet; `llmagent up` writes it", home.root().display());
    let configured = config.iter().flat_map(|config| config.services()).map(|spec| spec.name);
    let known: Vec<_> = configured.chain([nats::NAME, OWN_NAME, BACKUP].map(String::from)).collect();
    show_files(files, &wanted, &known).await
}

fn compose_command(wanted: &Wanted) -> String {
    let mut words = vec!["docker compose logs".to_owned()];
    words.extend(wanted.follow.then(|| "--follow".into()));
    words.extend(wanted.since.map(|since| format!("--since {}", since.format("%FT%TZ"))));
    words.extend(wanted.service.iter().map(|name| if name == nats::NAME { "bus".into() } else { name.clone() }));
    words.join(" ")
}

async fn is_under_systemd(home: &Home, has_files: bool) -> bool {
    let overview = async { Client::connect(home).await?.ask(&supervisor::control::Request::Look).await.ok() };
    // An `up` that is stopped does not answer, and is still the one that runs the home.
    match tokio::time::timeout(Duration::from_secs(2), overview).await {
        Ok(Some(overview)) if overview.private => journal::has_units_for(home),
        Ok(Some(_)) | Err(_) => false,
        Ok(None) => {
            // An administrator who has no home of their own means the system's.
            let means_the_system = !has_files && !home.config_file().exists() && journal::has_units();
            means_the_system || journal::has_units_for(home) || journal::is_there() && provision::is_served(home).await
        }
    }
}

async fn show_files(files: LogFiles, wanted: &Wanted, known: &[String]) -> anyhow::Result<()> {
    let unreadable = format!("cannot read {}", files.newest().display());
    let mut reader = files.reader();
    let mut at = Time::MIN_UTC;
    // A service that has left the config may still have lines.
    let mut is_known = wanted.service.as_ref().is_none_or(|it| known.contains(it) || services::built_in(it).is_some());
    let mut recent = (wanted.follow && wanted.since.is_none()).then(VecDeque::new);
    loop {
        while let Some(line) = reader.next_line().with_context(|| unreadable.clone())? {
            let source;
            // Anything else is what a private `up` printed as it crashed.
            (at, source) = heading(&line).unwrap_or((at, OWN_NAME));
            let is_theirs = wanted.service.as_ref().is_none_or(|name| name == source || is_about(name, source, &line));
            is_known |= wanted.service.as_deref() == Some(source);
            match &mut recent {
                _ if !is_theirs || wanted.since.is_some_and(|since| at < since) => {}
                Some(recent) => {
                    recent.drain(..recent.len().saturating_sub(RECENT_LINES - 1));
                    recent.push_back(line);
                }
                None => output::line(line)?,
            }
        }
        if let Some(name) = wanted.service.as_ref().filter(|_| !is_known) {
            return Err(Usage(format!("`{name}` is not a service; there are: {}", known.join(", "))).into());
        }
        recent.take().into_iter().flatten().try_for_each(output::line)?;
        if !wanted.follow {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

/// The time and the source of `TIME SOURCE | TEXT`.
fn heading(line: &str) -> Option<(Time, &str)> {
    let (at, rest) = line.split_once(' ')?;
    Some((at.parse().ok()?, rest.split_once(" |")?.0.trim_end()))
}

/// What `up` says of a service, such as why it ended, belongs to that service's log.
fn is_about(service: &str, source: &str, line: &str) -> bool {
    source == OWN_NAME && line.rsplit_once(" service=").is_some_and(|(_, name)| name == service)
}
