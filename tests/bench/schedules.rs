//! What stored jobs cost while none is due, and how punctual a reminder is.

use std::time::{Duration, Instant};

use bus::{
    names::SCHEDULER,
    scheduler::{AddJob, JobSpec, ListJobs},
};
use llmagent_tests::{OWNER, Stack, eventually};

/// A turn's time and the scheduler's idle CPU with and without many jobs, and a reminder's delay
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 1000)]
    jobs: usize,
    #[arg(long, default_value_t = 30)]
    idle_seconds: u64,
}

pub(crate) async fn run(args: Args) {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let bus = stack.bus().await;
    let pid = stack.pid(SCHEDULER).await;
    for count in [0, args.jobs] {
        let jobs = (0..count).map(|n| format!("- {{name: j{n}, cron: '{} 3 29 2 *', text: Hello}}\n", n % 60));
        stack.write("jobs.yaml", format!("jobs:\n{}", jobs.collect::<String>()));
        let listed = async || bus.request(SCHEDULER, &ListJobs::default()).await.unwrap().jobs.len() == count;
        eventually("the jobs are stored", listed).await;

        let job = JobSpec { name: "now".into(), at: Some("2s".into()), text: Some("Now".into()), ..JobSpec::default() };
        let due = bus.request(SCHEDULER, &AddJob { job }).await.unwrap().next_run.unwrap();
        chat.next_reply().await;
        let delay = (chrono::Utc::now() - due).num_milliseconds();

        chat.asks("/new").await;
        let before = cpu_time(pid);
        let mut times = Vec::new();
        for _ in 0..21 {
            let started = Instant::now();
            chat.asks("Hello").await;
            times.push(started.elapsed());
        }
        times.sort();
        let turn = times[10];
        let busy = (cpu_time(pid) - before) / 21;
        let before = cpu_time(pid);
        tokio::time::sleep(Duration::from_secs(args.idle_seconds)).await;
        let idle = (cpu_time(pid) - before).as_secs_f64() / args.idle_seconds as f64 * 100.0;
        println!(
            "{count} jobs: median turn {turn:.1?}, scheduler CPU {busy:.0?} a turn and {idle:.4}% of a core idle, \
             reminder {delay} ms after its time"
        );
    }
}

fn cpu_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    Duration::from_nanos(stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
}
