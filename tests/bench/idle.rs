//! What the stack holds and burns while it waits, and what a message then costs.

use std::time::{Duration, Instant};

use llmagent_tests::{OWNER, Stack, process};
use tokio::time::sleep;

/// Memory and processor time at rest, the time of messages that come one by one, and the memory after them
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(2..))]
    messages: u16,
}

const SETTLE: Duration = Duration::from_secs(30);
const WINDOW: Duration = Duration::from_secs(60);
/// Longer than Telegram's pace for a chat.
const BETWEEN_MESSAGES: Duration = Duration::from_millis(1100);

pub(crate) async fn run(args: Args) {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    chat.asks("Привет").await;
    sleep(SETTLE).await;
    let burnt = || stack.processes().into_iter().map(|(pid, _)| process::processor_time(pid)).sum::<Duration>();
    let before = burnt();
    sleep(WINDOW).await;
    println!("at rest: {:.2}% of a core", 100.0 * burnt().saturating_sub(before).div_duration_f64(WINDOW));
    print_memory(&stack);

    let mut times = Vec::new();
    for number in 0..args.messages {
        let began = Instant::now();
        chat.asks(&format!("Сообщение номер {number}")).await;
        times.push(began.elapsed());
        sleep(BETWEEN_MESSAGES).await;
    }
    let first = times.remove(0);
    times.sort();
    println!("to the reply: {first:.1?} for the first message, then a median of {:.1?}", times[times.len() / 2]);
    print_memory(&stack);
}

fn print_memory(stack: &Stack) {
    let mut all = 0.0;
    let mut all_anonymous = 0.0;
    println!("   PSS  anonymous, MiB");
    for (pid, command) in stack.processes() {
        let own = process::mebibytes(pid, "Pss");
        let anonymous = process::mebibytes(pid, "Pss_Anon");
        (all, all_anonymous) = (all + own, all_anonymous + anonymous);
        println!("{own:6.1} {anonymous:6.1}  {}", command.split(' ').next().unwrap().rsplit('/').next().unwrap());
    }
    println!("{all:6.1} {all_anonymous:6.1}  in all");
}
