//! The headline figures, each beside that of a bare relay, which shows what the fakes and the machine cost.

use std::time::{Duration, Instant};

use futures::future::join_all;
use llmagent_tests::{OWNER, Running, Signal, Stack, model::Answer, process, repository, telegram};
use tokio::time::sleep;

/// The time of a reply, of 50 chats at once and of a restart, memory, idle processor time and the first request's size
#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many come one by one
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(20..))]
    messages: u16,
    /// For how many seconds it is watched at rest
    #[arg(long, default_value_t = 60)]
    rest: u64,
}

const RESTARTS: usize = 9;
const CHATS: i64 = 50;
const MODEL_TIME: Duration = Duration::from_millis(200);
const SETTLING: Duration = Duration::from_secs(30);
/// Longer than Telegram's pace for a chat.
const BETWEEN_MESSAGES: Duration = Duration::from_millis(1100);

pub(crate) async fn run(args: Args) {
    let own = measure(&args, |stack| stack.background(&mut stack.command(&["up"]))).await;
    let relay = measure(&args, |stack| {
        let mut python = stack.program("python3");
        python.arg(repository().join("tests/bench/relay.py"));
        stack.background(python.args([format!("{}/bot{}", stack.telegram.url(), telegram::TOKEN), stack.model.url()]))
    })
    .await;
    println!("{:32} {:>9} {:>9} {:>6}", "", "llmagent", "relay", "ratio");
    for ((name, own), (_, relay)) in own.into_iter().zip(relay) {
        println!("{name:32} {own:9.2} {relay:9.2} {:6.1}", own / relay);
    }
}

async fn measure(args: &Args, start: impl Fn(&Stack) -> Running) -> Vec<(&'static str, f64)> {
    let stack = Stack::prepare("channels: {telegram: {accounts: {default: {dmPolicy: open}}}}").await;
    let (chat, mut running) = (stack.telegram.user(OWNER), start(&stack));
    chat.asks("hi").await;
    let first_request = stack.model.last_request().sent().to_string().len() as f64 / 1000.0;
    let mut restarts = Vec::new();
    for number in 0..RESTARTS {
        // Or the last message would come again.
        stack.telegram.bot(telegram::TOKEN).all_confirmed().await;
        running.end(Signal::TERM).await;
        let began = Instant::now();
        running = start(&stack);
        chat.asks(&format!("Ты тут? {number}")).await;
        restarts.push(began.elapsed());
    }
    let at_rest = processor_share(&stack, Duration::from_secs(args.rest)).await;
    let (mut replies, mut memory) = (Vec::new(), 0.0);
    for number in 1..=args.messages {
        let began = Instant::now();
        chat.asks(&format!("Сообщение номер {number}")).await;
        replies.push(began.elapsed());
        sleep(BETWEEN_MESSAGES).await;
        if number == 20 {
            memory = print_memory(&stack);
        }
    }
    let think = async |held: llmagent_tests::model::Held| {
        held.reached().await;
        sleep(MODEL_TIME).await;
        held.release();
    };
    let answers: Vec<_> = (0..CHATS).map(|_| think(stack.model.will_hold(Answer::say("Да.")))).collect();
    let chats: Vec<_> = (1..=CHATS).map(|id| stack.telegram.user(id)).collect();
    let began = Instant::now();
    tokio::join!(join_all(answers), join_all(chats.iter().map(|chat| chat.asks("Привет"))));
    vec![
        ("50 chats at once, ms", began.elapsed().as_secs_f64() * 1000.0),
        ("to a reply, p50, ms", percentile(&mut replies, 50)),
        ("to a reply, p99, ms", percentile(&mut replies, 99)),
        ("restart to a reply, p50, ms", percentile(&mut restarts, 50)),
        ("PSS after 20 messages, MiB", memory),
        ("at rest, % of a core", at_rest),
        ("the first request, kB", first_request),
    ]
}

/// In milliseconds.
fn percentile(times: &mut [Duration], share: usize) -> f64 {
    times.sort();
    times[(times.len() * share).div_ceil(100) - 1].as_secs_f64() * 1000.0
}

async fn processor_share(stack: &Stack, window: Duration) -> f64 {
    sleep(SETTLING.min(window)).await;
    let burnt = || stack.processes().into_iter().map(|(pid, _)| process::processor_time(pid)).sum::<Duration>();
    let before = burnt();
    sleep(window).await;
    100.0 * burnt().saturating_sub(before).div_duration_f64(window)
}

/// Returns the sum.
fn print_memory(stack: &Stack) -> f64 {
    println!("   PSS  anonymous, MiB");
    let print = |(pid, command): (u32, String)| {
        let (all, anonymous) = (process::mebibytes(pid, "Pss"), process::mebibytes(pid, "Pss_Anon"));
        println!("{all:6.1} {anonymous:6.1}  {}", command.split(' ').next().unwrap().rsplit('/').next().unwrap());
        all
    };
    stack.processes().into_iter().map(print).sum()
}
