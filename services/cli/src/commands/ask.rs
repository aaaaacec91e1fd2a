//! `llmagent ask`

use anyhow::Context;
use config::Home;
use domain::inbound::MAX_TEXT_BYTES;
use futures::future::try_join_all;

use crate::{
    input,
    output::{Failed, Usage},
    stack::Stack,
    terminal::{self, Link, Options, Outcome, Screen, Upload},
};

/// Ask one question, or send one chat command, and print only its answer
///
/// Notices and approvals go to stderr. When there is no answer, the reason goes there too and the exit status is 1.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  llmagent ask \"What is on today?\"\n  \
    llmagent ask --file report.pdf \"Sum this up\"\n  git diff | llmagent ask Review this: -")]
pub(crate) struct Args {
    /// The message, of up to 256 KiB; `-` stands for what is on stdin
    #[arg(value_name = "TEXT", required_unless_present = "files", allow_negative_numbers = true)]
    words: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let words = args.words.into_iter().map(|word| if word == "-" { read_stdin() } else { Ok(word) });
    let text = words.collect::<anyhow::Result<Vec<_>>>()?.join(" ");
    let uploads: Vec<_> = args.options.files.iter().map(|path| Upload::read(path)).collect::<Result<_, _>>()?;
    if text.trim().is_empty() && uploads.is_empty() {
        return Err(Usage("the message is empty".into()).into());
    }
    let stack = Stack::reach_with_tools(home).await?;
    let attachments = try_join_all(uploads.into_iter().map(|upload| upload.store(&stack.bus))).await?;
    let mut link = Link::open(&stack, home, &args.options).await?;
    match terminal::exchange(&mut link, &mut Screen::new(false), text.trim(), attachments).await? {
        Outcome::Answered => Ok(()),
        Outcome::Failed => Err(Failed.into()),
    }
}

fn read_stdin() -> anyhow::Result<String> {
    let bytes = input::up_to(MAX_TEXT_BYTES, std::io::stdin()).context("cannot read stdin")?;
    let bytes = bytes.with_context(|| format!("the text is over {} KiB; send it with --file", MAX_TEXT_BYTES >> 10))?;
    domain::text::read(&bytes).context("stdin is not text; send it with --file")
}
