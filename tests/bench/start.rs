//! From `llmagent up` to the first answer.

use std::time::Instant;

use llmagent_tests::{OWNER, Signal, Stack};

/// Time from a restart to the first answer in Telegram
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

pub(crate) async fn run(args: Args) {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    stack.stop().await;
    let mut times = Vec::new();
    for _ in 0..args.runs {
        chat.writes("Are you there?");
        let started = Instant::now();
        let up = stack.background(&mut stack.command(&["up"]));
        chat.next_reply().await;
        times.push(started.elapsed());
        up.end(Signal::TERM).await;
    }
    times.sort();
    println!("restart to first answer: median {:.0?}, worst {:.0?}", times[times.len() / 2], times[times.len() - 1]);
}
