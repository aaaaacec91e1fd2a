//! `llmagent provision`

use std::path::PathBuf;

use anyhow::bail;
use config::Home;

use crate::{
    output::{self, Format},
    provision,
    supervisor::{self, control},
};

/// Write the bus's config and each service's join file
///
/// `up` does this itself; systemd and compose run it before they start the bus. It changes only what is out of date.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  llmagent provision\n  \
    llmagent provision --export telegram --to telegram.join.json")]
pub(crate) struct Args {
    /// Print a join file, with which this service can run on another host or as another user
    #[arg(long, value_name = "SERVICE")]
    export: Option<String>,
    /// Write that join file here, readable only by you
    #[arg(long, value_name = "FILE", requires = "export")]
    to: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let config = supervisor::load_config(home)?;
    let bus = provision::provision(home, &config).await?;
    reload(home).await?;
    if let Some(service) = args.export.as_deref().map(supervisor::service_name) {
        if !config.services().iter().any(|spec| spec.name == service && spec.remote) {
            bail!("`{service}` must be configured, and listed in `bus.remote` so that it is not also started here");
        }
        let join = provision::export(home, &config, &bus, &service)?;
        if bus.server.is_some() && !bus.tls {
            output::remark(
                "This join file works only on this host. For another, set `bus.listen` and `bus.advertise`.",
            );
        }
        let Some(file) = args.to else { return output::json(&join) };
        provision::write_private(&file, &serde_json::to_string_pretty(&join)?)?;
        let report = serde_json::json!({"service": service, "url": join.url, "file": file});
        return args.format.show(&report, || format!("{} lets {service} join {}", file.display(), join.url));
    }
    let report = serde_json::json!({"url": bus.url, "natsConfig": bus.config_file, "tls": bus.tls});
    args.format.show(&report, || format!("The bus is {}, configured in {}", bus.url, bus.config_file.display()))
}

/// Makes a running `up` take the new files.
async fn reload(home: &Home) -> anyhow::Result<()> {
    if let Some(mut supervisor) = control::Client::connect(home).await {
        supervisor.ask(&control::Request::Reload).await?;
    } else if provision::is_served(home).await {
        output::remark("The bus runs under another supervisor; reload it to apply any change.");
    }
    Ok(())
}
