//! From `llmagent up` to the first answer, and the memory that the stack then holds.

use std::time::Instant;

use llmagent_tests::{OWNER, Signal, Stack};

/// Time from a restart to the first answer in Telegram, and the idle stack's memory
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
    for run in 1..=args.runs {
        chat.writes("Are you there?");
        let started = Instant::now();
        let up = stack.background(&mut stack.command(&["up"]));
        chat.next_reply().await;
        times.push(started.elapsed());
        if run == args.runs {
            print_memory(&stack);
        }
        up.end(Signal::TERM).await;
    }
    times.sort();
    println!("restart to first answer: median {:.0?}, worst {:.0?}", times[times.len() / 2], times[times.len() - 1]);
}

fn print_memory(stack: &Stack) {
    let mut total = 0.0;
    for (pid, command) in stack.processes() {
        let mib = llmagent_tests::process::mebibytes(pid, "Pss");
        total += mib;
        println!("{mib:6.1} MiB  {}", command.split(' ').next().unwrap().rsplit('/').next().unwrap());
    }
    println!("{total:6.1} MiB  in all (PSS)");
}
