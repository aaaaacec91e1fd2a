//! `llmagent channels login`

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use bus::channels::{Link, Linking};
use config::{Home, file::values};
use domain::address::DEFAULT_ACCOUNT;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

use crate::{output, stack::Stack, supervisor};

/// WhatsApp gives up sooner.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(250);
/// A camera needs dark on light, whatever the terminal's colours.
const BLACK_ON_WHITE: &str = "\x1b[30;107m";
const USUAL_COLOURS: &str = "\x1b[0m";

/// Link a WhatsApp account to a phone, which scans the code that this shows
///
/// This way of connecting is unofficial, and WhatsApp may ban the number.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent channels login whatsapp")]
pub(super) struct Args {
    /// whatsapp
    #[arg(value_parser = values::name)]
    channel: String,
    /// One of the channel's `accounts`
    #[arg(long, value_parser = values::name, default_value = DEFAULT_ACCOUNT)]
    account: String,
    /// First unlink the phone that it has
    #[arg(long)]
    anew: bool,
}

pub(super) async fn run(Args { channel, account, anew }: Args, home: &Home) -> anyhow::Result<()> {
    let is_device = bus::services::row(&channel).as_messenger().is_some_and(|messenger| messenger.is_device());
    ensure!(is_device, "only whatsapp has a login; any other channel's token goes into the config");
    ensure!(
        supervisor::load_config(home)?.settings.channels.contains_key(&channel),
        "{channel} is not in the config; first run `llmagent config set channels.{channel}.allowFrom '[\"+YOUR_NUMBER\"]'`"
    );
    let stack = Stack::reach(home, &[&channel]).await?;
    let mut request = Link { account, anew };
    let (began, mut shown) = (Instant::now(), String::new());
    while began.elapsed() < PATIENCE {
        match stack.request(&channel, &request).await.context("it was not linked")? {
            Linking::Linked { number } => return output::line(format!("Linked to {number}.")),
            Linking::Scan { code } if code != shown => {
                output::remark("On the phone, open WhatsApp → Linked devices → Link a device, and scan this:");
                output::line(picture(&code)?)?;
                shown = code;
            }
            Linking::Scan { .. } | Linking::Connecting => {}
        }
        request.anew = false;
        tokio::time::sleep(POLL).await;
    }
    bail!("no phone scanned the code within five minutes; run the command again")
}

fn picture(code: &str) -> anyhow::Result<String> {
    let drawn = QrCode::with_error_correction_level(code, EcLevel::L)?.render::<Dense1x2>().build();
    Ok(drawn.lines().map(|line| format!("{BLACK_ON_WHITE}{line}{USUAL_COLOURS}")).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_of_the_usual_length_fits_a_terminal_of_eighty_columns() {
        let drawn = picture(&"2@Ab3/+=,".repeat(30)).unwrap().replace(BLACK_ON_WHITE, "").replace(USUAL_COLOURS, "");
        assert!(drawn.lines().all(|line| line.chars().count() <= 80), "{drawn}");
        assert!(
            drawn.lines().nth(2).unwrap().starts_with("    █▀▀▀▀▀█"),
            "no margin, or no mark in the corner:\n{drawn}"
        );
    }
}
