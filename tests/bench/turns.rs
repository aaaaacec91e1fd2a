//! What one turn costs, and that it stays so as a conversation, the load and the store grow.

use std::time::{Duration, Instant};

use bus::{
    core::CatchUp,
    names::{CORE, MEMORY},
};
use domain::{
    admin::{ImportedEntry, ImportedSession},
    chat::Message,
    inbound::PeerKind,
};
use futures::future::join_all;
use llmagent_tests::{OWNER, Stack, messenger::Chat, model::Answer, process};
use serde_json::json;

/// The time of a turn early and late in one long conversation, which is compacted as it goes
#[derive(clap::Args)]
pub(crate) struct Conversation {
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(400..))]
    turns: u32,
    #[arg(long, default_value_t = 16_000)]
    window: u64,
}

/// The cost of a turn in an empty installation, and in one with many messages, jobs and chats at once
#[derive(clap::Args)]
pub(crate) struct Scale {
    #[arg(long, default_value_t = 500)]
    chats: i64,
    #[arg(long, default_value_t = 1_000_000)]
    messages: usize,
    #[arg(long, default_value_t = 1000)]
    jobs: usize,
}

/// What is stored of a turn's request in one long session, and in two that take turns
#[derive(clap::Args)]
pub(crate) struct Requests {
    /// The length of each session
    #[arg(long, default_value_t = 300)]
    kib: usize,
}

const WORDS: &str = "встреча проект отчёт билеты врач школа ремонт машина дача книга подарок отпуск договор счёт \
    оплата доставка рецепт погода поезд самолёт гостиница соседи ключи кошка собака тренировка концерт музей банк";

fn sentence(rng: &mut fastrand::Rng) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let common = (0..8).map(|_| words[rng.usize(..words.len())].to_owned()).collect::<Vec<_>>().join(" ");
    format!("{common} номер{}", rng.u32(..50_000))
}

/// The median time to the reply, and the core's processor time for each turn.
async fn measure(stack: &Stack, chat: &Chat, rng: &mut fastrand::Rng, turns: u32) -> (Duration, Duration) {
    let core = stack.pid(CORE).await;
    let before = process::processor_time(core);
    let mut times = Vec::new();
    for _ in 0..turns {
        let text = sentence(rng);
        let began = Instant::now();
        assert_eq!(chat.asks(&text).await, "Записал.");
        times.push(began.elapsed());
    }
    times.sort();
    (times[times.len() / 2], (process::processor_time(core) - before) / turns)
}

pub(crate) async fn conversation(args: Conversation) {
    const SAMPLE: u32 = 200;
    let model = json!({"models": [{"id": "model", "contextWindow": args.window}]});
    let stack = Stack::start(json!({"channels": {"telegram": {}}, "models": {"providers": {"fake": model}}})).await;
    stack.model.set_brain(|_| Answer::say("Записал.")).set_context_window(args.window);
    let chat = stack.telegram.user(OWNER);
    let mut rng = fastrand::Rng::with_seed(1);
    println!("turns         median to the reply   core's processor time");
    // A sample spans several compactions, since a turn's cost rises and falls with the history in its window.
    for first in (0..args.turns / SAMPLE).map(|sample| sample * SAMPLE) {
        let (median, core) = measure(&stack, &chat, &mut rng, SAMPLE).await;
        println!("{:5} to {:5} {median:>18.2?} {core:>23.2?}", first + 1, first + SAMPLE);
    }
    println!("{} model calls", stack.model.requests().len());
}

pub(crate) async fn requests(args: Requests) {
    for sessions in [1, 2] {
        let stored = llmagent_tests::stored_requests::per_turn(sessions, args.kib, 200).await;
        println!("{sessions} of {} KiB: {:.1} KiB a turn", args.kib, stored as f64 / 1024.0);
    }
}

pub(crate) async fn scale(args: Scale) {
    let stack = Stack::start("channels: {telegram: {accounts: {default: {dmPolicy: open, allowFrom: ['*']}}}}").await;
    stack.model.set_brain(|_| Answer::say("Записал."));
    let owner = stack.telegram.user(OWNER);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut report = async |store: &str, first_chat: i64| {
        owner.asks("/new").await;
        let (median, core) = measure(&stack, &owner, &mut rng, 50).await;
        println!("{store}: one chat: median {median:.2?} to the reply, {core:.2?} of the core's processor time a turn");
        for (first, count) in [(first_chat, args.chats / 10), (first_chat + args.chats, args.chats)] {
            let (took, core) = all_at_once(&stack, first, count).await;
            println!(
                "{store}: {count} chats at once: {took:.2?} in all, {core:.2?} of the core's processor time a turn"
            );
        }
    };
    report("empty", 100_000).await;
    fill(&stack, &args).await;
    report(&format!("{} messages, {} jobs", args.messages, args.jobs), 200_000).await;
}

async fn all_at_once(stack: &Stack, first: i64, count: i64) -> (Duration, Duration) {
    let core = stack.pid(CORE).await;
    let chats = (first..first + count).map(|id| stack.telegram.user(id)).collect::<Vec<_>>();
    let before = process::processor_time(core);
    let began = Instant::now();
    join_all(chats.iter().map(|chat| chat.asks("Привет"))).await;
    (began.elapsed(), (process::processor_time(core) - before) / count.max(1) as u32)
}

/// Ten people's past sessions, the owner among them, which the memory indexes too.
async fn fill(stack: &Stack, args: &Scale) {
    const SESSION: usize = 1000;
    let bus = stack.bus().await;
    let mut rng = fastrand::Rng::with_seed(2);
    for session in 0..args.messages / SESSION {
        let entry = |index: usize| {
            let message = if index.is_multiple_of(2) {
                Message::user(sentence(&mut rng))
            } else {
                Message::assistant(sentence(&mut rng))
            };
            ImportedEntry::Message { at: chrono::Utc::now(), message }
        };
        let chat = format!("telegram:{}", OWNER + session as i64 % 10).parse().unwrap();
        let name = Some(format!("past-{session}"));
        let entries = (0..SESSION).map(entry).collect();
        let imported = ImportedSession { agent: "main".into(), chat, kind: PeerKind::Direct, name, offset: 0, entries };
        bus.request(CORE, &imported).await.unwrap();
    }
    while !bus.request(CORE, &CatchUp { listener: MEMORY.into() }).await.unwrap() {}
    let jobs: Vec<_> = (0..args.jobs)
        .map(|n| json!({"name": format!("job{n}"), "every": format!("{}m", 600 + n), "text": "tick"}))
        .collect();
    stack.write("jobs.yaml", json!({"jobs": jobs}).to_string());
    llmagent_tests::eventually("the jobs are known", async || {
        stack.cli_json(&["cron", "list"]).await.as_array().unwrap().len() == args.jobs
    })
    .await;
}
