//! What the console holds, and whether a long session slows its page.

use std::time::{Duration, Instant};

use bus::names::{CORE, WEB};
use domain::admin::ImportedSession;
use llmagent_tests::{Stack, process};
use serde_json::json;

/// The time to open a short and a long session's page, and the console's memory at rest
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 10_000)]
    messages: usize,
}

const TOKEN: &str = "the-token-of-the-benchmark";
const SHORT: usize = 100;
const ROUNDS: usize = 200;
const PAGES: [&str; 7] = ["/sessions?q=x", "/overview", "/why", "/can", "/memory", "/jobs", "/spending"];

pub(crate) async fn run(args: Args) {
    let place = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let stack = Stack::start(json!({"web": {"listen": place, "token": TOKEN}})).await;
    print_memory(&stack, "after its start").await;
    for length in [SHORT, args.messages] {
        fill(&stack, length).await;
    }
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let open = async |path: &str| {
        let began = Instant::now();
        let response = http.get(format!("http://{place}{path}")).bearer_auth(TOKEN).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap();
        began.elapsed()
    };
    // In turns, so that whatever else the machine does slows both alike.
    let mut times: [Vec<Duration>; 2] = Default::default();
    for round in 0..2 * ROUNDS {
        times[round % 2].push(open(&format!("/?session={}", 1 + round % 2)).await);
    }
    for (length, mut times) in [SHORT, args.messages].into_iter().zip(times) {
        times.sort();
        println!("a page of {length} messages: median {:.1?}, p95 {:.1?}", times[ROUNDS / 2], times[ROUNDS * 95 / 100]);
    }
    for path in PAGES {
        println!("{path}: {:.1?}", open(path).await);
    }
    print_memory(&stack, "after every page").await;
    for mebibytes in [20, 8, 12] {
        let file = reqwest::multipart::Part::bytes(vec![0; mebibytes << 20]).file_name("zeros.bin");
        let form = reqwest::multipart::Form::new().part("file", file);
        let sent = http.post(format!("http://{place}/send")).bearer_auth(TOKEN).multipart(form).send().await;
        sent.unwrap().error_for_status().unwrap();
    }
    print_memory(&stack, "after three large files").await;
}

async fn fill(stack: &Stack, length: usize) {
    let entry = |n: usize| {
        let text = format!("Сообщение {n}. {}", "Немного **обычных** слов о делах и погоде. ".repeat(1 + n % 5));
        let role = ["user", "assistant"][n % 2];
        json!({"kind": "message", "at": "2027-01-01T00:00:00Z", "message": {"role": role, "text": text}})
    };
    let terminal = stack.bus().await;
    for offset in (0..length).step_by(1000) {
        let entries: Vec<_> = (offset..length.min(offset + 1000)).map(entry).collect();
        let page = json!({"agent": "main", "chat": "cli:local", "kind": "direct", "name": length.to_string(),
            "offset": offset, "entries": entries});
        terminal.request(CORE, &serde_json::from_value::<ImportedSession>(page).unwrap()).await.unwrap();
    }
    while !terminal.request(CORE, &bus::core::CatchUp { listener: bus::names::MEMORY.into() }).await.unwrap() {}
}

async fn print_memory(stack: &Stack, when: &str) {
    let pid = stack.pid(WEB).await;
    let [all, own] = ["Pss", "Pss_Anon"].map(|field| process::mebibytes(pid, field));
    println!("{when}: PSS {all:.1} MiB, of which {own:.1} are its own data");
}
