//! How well the memory finds, and how fast.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bus::{
    Bus,
    memory::{GetBacklog, Search, View},
    names::{CORE, MEMORY},
    tools::GetNotes,
};
use domain::tool::{Note, Scope};
use llmagent_tests::{
    Stack,
    memory::{self, Question},
    merge,
};
use serde_json::{Value, json};

/// Recall on the Russian set and on LoCoMo, then search time and idle memory with many entries
#[derive(clap::Args)]
pub(crate) struct Args {
    /// LoCoMo's JSON file
    #[arg(long)]
    locomo: Option<PathBuf>,
    /// The baseUrl of an OpenAI-compatible endpoint, to measure recall with embeddings
    #[arg(long)]
    embeddings: Option<String>,
    #[arg(long, default_value = "embed")]
    model: String,
    /// The baseUrl of a reranker
    #[arg(long)]
    rerank: Option<String>,
    #[arg(long, default_value = "rerank")]
    rerank_model: String,
    /// 0 skips the timing, which uses neither of those servers
    #[arg(long, default_value_t = 100_000)]
    entries: usize,
}

/// The ranking's weights were last chosen on so many of LoCoMo's first conversations.
const TUNED_ON: usize = 3;

pub(crate) async fn run(args: Args) {
    for (name, kind) in [("Russian set", "questions"), ("Russian set, in other words", "inOtherWords")] {
        let (notes, questions) = memory::russian_set(kind);
        let stack = filled(&args, &notes).await;
        report(name, &memory::recalls(&stack, "main", &questions).await);
        report_automatic_recall(&stack, &questions).await;
    }
    if let Some(path) = &args.locomo {
        let mut recalls = Vec::new();
        for (turns, questions) in locomo(path) {
            recalls.push(memory::recalls(&*filled(&args, &turns).await, "main", &questions).await);
        }
        let (tuned_on, others) = recalls.split_at(TUNED_ON.min(recalls.len()));
        report("LoCoMo, tuned on", &tuned_on.concat());
        report("LoCoMo, the others", &others.concat());
        report("LoCoMo, all", &recalls.concat());
    }
    if args.entries > 0 {
        at_scale(args.entries).await;
    }
}

async fn filled(args: &Args, records: &[Value]) -> Stack {
    let mut config = json!({});
    for (part, url, model) in
        [("embeddings", &args.embeddings, &args.model), ("rerank", &args.rerank, &args.rerank_model)]
    {
        url.iter().for_each(|url| merge(&mut config, served(part, url, model)));
    }
    let stack = Stack::start(config).await;
    memory::import(&stack, "main", records).await;
    stack
}

fn served(part: &str, url: &str, model: &str) -> Value {
    json!({"models": {"providers": {part: {"baseUrl": url}}}, "memory": {part: {"model": format!("{part}/{model}")}}})
}

async fn recall(core: &Bus, message: &str) -> Vec<Note> {
    let scope = Scope { space: "main".into(), person: "me".into(), owner: true, ..Scope::default() };
    core.request_within(MEMORY, &GetNotes { scope, text: message.into() }, Duration::from_secs(60)).await.unwrap()
}

async fn report_automatic_recall(stack: &Stack, questions: &[Question]) {
    let core = stack.bus_as(CORE).await;
    let mut found = 0;
    for Question { text, evidence } in questions {
        found += usize::from(recall(&core, text).await.iter().any(|note| evidence.contains(&note.id)));
    }
    let unrelated: Vec<_> = include_str!("../data/memory-ru-unrelated.txt").lines().collect();
    let mut disturbed = 0;
    for message in &unrelated {
        disturbed += usize::from(!recall(&core, message).await.is_empty());
    }
    println!(
        "  automatic recall: {found} get their note; {disturbed} of {} unrelated messages get any",
        unrelated.len()
    );
}

fn report(set: &str, recalls: &[[f64; 2]]) {
    let [five, ten] = memory::mean(recalls);
    println!("{set}: {} questions, recall@5 {five:.1}, recall@10 {ten:.1}", recalls.len());
}

/// Each conversation's turns, with its questions of categories 1 to 4 that name a turn as evidence.
fn locomo(path: &Path) -> Vec<(Vec<Value>, Vec<Question>)> {
    let samples: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let read = |sample: &Value| {
        let turns = turns(&sample["conversation"]);
        let answerable = sample["qa"].as_array().unwrap().iter().filter(|qa| qa["category"].as_u64() <= Some(4));
        let questions = answerable.map(|qa| {
            let known = |id: &String| turns.iter().any(|turn| turn["id"] == *id);
            let evidence = turn_ids(&qa["evidence"].to_string()).into_iter().filter(known).collect();
            Question { text: qa["question"].as_str().unwrap().into(), evidence }
        });
        let questions = questions.filter(|question| !question.evidence.is_empty()).collect();
        (turns, questions)
    };
    samples.iter().map(read).collect()
}

fn turns(conversation: &Value) -> Vec<Value> {
    let sessions = (1..).map_while(|n| Some((n, conversation[format!("session_{n}")].as_array()?)));
    let turns = sessions.flat_map(|(session, turns)| {
        let at = conversation[format!("session_{session}_date_time")].as_str().unwrap();
        let at = chrono::NaiveDateTime::parse_from_str(at, "%I:%M %P on %d %B, %Y").unwrap().and_utc();
        turns.iter().map(move |turn| {
            let text = ["text", "blip_caption"].map(|field| turn[field].as_str().unwrap_or_default()).join(" ");
            json!({"id": turn["dia_id"], "text": text, "author": turn["speaker"], "at": at, "thread": session})
        })
    });
    turns.collect()
}

/// The data spells them loosely: `D8:6; D9:17`, `D30:05`, `D:11:26`.
fn turn_ids(evidence: &str) -> BTreeSet<String> {
    let id = |mention: &str| {
        let mut numbers = mention.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<u32>().ok());
        Some(format!("D{}:{}", numbers.next()?, numbers.next()?))
    };
    evidence.split('D').filter_map(id).collect()
}

/// Words of 30,000 kinds, as unevenly frequent as in speech: the commonest is in most entries, and none is a stop word.
fn phrase(random: &mut fastrand::Rng, words: usize) -> String {
    const SYLLABLES: [&str; 12] = ["ба", "ве", "го", "ду", "жи", "зо", "ка", "ло", "му", "не", "пи", "ру"];
    let word = |rank: usize| (0..5).map(|digit| SYLLABLES[rank / 12_usize.pow(digit) % 12]).collect::<String>() + "д";
    (0..words).map(|_| word(30_000_f64.powf(random.f64()) as usize)).collect::<Vec<_>>().join(" ")
}

async fn at_scale(entries: usize) {
    let stack = Stack::start("").await;
    let mut random = fastrand::Rng::with_seed(1);
    let record = |n: usize| {
        let at = 1_600_000_000 + n * 1500;
        let author = ["Анна", "Борис"][n % 2];
        json!({"id": n, "text": phrase(&mut random, 8 + n % 25), "author": author, "at": at, "thread": n / 30})
    };
    let records = (0..entries).map(record).collect::<Vec<_>>();
    let started = Instant::now();
    memory::import(&stack, "main", &records).await;
    println!("imported {entries} entries in {:.1?}", started.elapsed());
    print_memory(&stack, "after the import").await;
    time_queries(&stack, "by words", &mut random).await;
    stack.restart().await;
    print_memory(&stack, "after a restart").await;

    stack.edit_config(served("embeddings", &random_embedder().await, "random")).await;
    stack.restart().await;
    let terminal = stack.bus().await;
    while terminal.request(MEMORY, &GetBacklog {}).await.unwrap().entries > 0 {}
    time_queries(&stack, "with vectors", &mut random).await;
}

async fn time_queries(stack: &Stack, how: &str, random: &mut fastrand::Rng) {
    let terminal = stack.bus().await;
    let core = stack.bus_as(CORE).await;
    let mut searches = Vec::new();
    let mut recalls = Vec::new();
    for n in 0..400 {
        let query = format!("{} {}", phrase(random, 2 + n % 9), ["", "", "Анна", "в марте 2022"][n % 4]);
        let started = Instant::now();
        recall(&core, &query).await;
        recalls.push(started.elapsed());
        let started = Instant::now();
        terminal.request(MEMORY, &Search { view: View::default(), query, limit: 10 }).await.unwrap();
        searches.push(started.elapsed());
    }
    for (what, mut times) in [("search", searches), ("automatic recall", recalls)] {
        times.sort();
        let [median, p95, worst] = [50, 95, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
        println!("{what} {how}, over the bus: median {median:.1?}, p95 {p95:.1?}, worst {worst:.1?}");
    }
    print_memory(stack, &format!("after the searches {how}")).await;
}

/// The baseUrl of an endpoint that takes next to no time. Each vector is 384 random numbers, written out beforehand.
async fn random_embedder() -> String {
    let part = |_| (0..32).map(|_| fastrand::i8(..).to_string()).collect::<Vec<_>>().join(",");
    let parts: Vec<_> = (0..4096).map(part).collect();
    let parts = std::sync::Arc::new(parts);
    let embed = move |axum::Json(request): axum::Json<Value>| async move {
        let vector = || [(); 12].map(|()| parts[fastrand::usize(..parts.len())].as_str()).join(",");
        let item = |index| format!(r#"{{"index":{index},"embedding":[{}]}}"#, vector());
        let items: Vec<_> = (0..request["input"].as_array().unwrap().len()).map(item).collect();
        format!(r#"{{"data":[{}]}}"#, items.join(","))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/v1/embeddings", axum::routing::post(embed));
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

async fn print_memory(stack: &Stack, when: &str) {
    let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", stack.pid(MEMORY).await)).unwrap();
    let mib = |name| {
        let kib = rollup.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().trim_end_matches(" kB");
        kib.parse::<f64>().unwrap() / 1024.0
    };
    println!("idle {when}: PSS {:.1} MiB, RSS {:.1} MiB", mib("Pss:"), mib("Rss:"));
}
