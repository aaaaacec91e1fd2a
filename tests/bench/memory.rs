//! How well the memory finds, and how fast.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bus::{
    memory::{Search, View},
    names::{CORE, MEMORY},
    tools::GetNotes,
};
use domain::tool::Scope;
use llmagent_tests::{
    Stack,
    memory::{self, Question},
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
    /// 0 skips the timing, which never uses embeddings
    #[arg(long, default_value_t = 100_000)]
    entries: usize,
}

pub(crate) async fn run(args: Args) {
    let (notes, questions) = memory::russian_set();
    report("Russian set", &measure(&args, &notes, &questions).await);
    if let Some(path) = &args.locomo {
        let mut recalls = Vec::new();
        for (turns, questions) in locomo(path) {
            recalls.extend(measure(&args, &turns, &questions).await);
        }
        report("LoCoMo", &recalls);
    }
    if args.entries > 0 {
        at_scale(args.entries).await;
    }
}

async fn measure(args: &Args, records: &[Value], questions: &[Question]) -> Vec<[f64; 2]> {
    let dense = |url| {
        json!({"models": {"providers": {"dense": {"baseUrl": url}}},
            "memory": {"embeddings": {"model": format!("dense/{}", args.model)}}})
    };
    let stack = Stack::start(args.embeddings.as_ref().map_or(json!({}), dense)).await;
    memory::import(&stack, "main", records).await;
    memory::recalls(&stack, "main", questions).await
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
    let (stack, mut random) = (Stack::start("").await, fastrand::Rng::with_seed(1));
    let record = |n: usize| {
        let (at, author) = (1_600_000_000 + n * 1500, ["Анна", "Борис"][n % 2]);
        json!({"id": n, "text": phrase(&mut random, 8 + n % 25), "author": author, "at": at, "thread": n / 30})
    };
    let (records, started) = ((0..entries).map(record).collect::<Vec<_>>(), Instant::now());
    memory::import(&stack, "main", &records).await;
    println!("imported {entries} entries in {:.1?}", started.elapsed());
    print_memory(&stack, "after the import").await;
    let (terminal, core) = (stack.bus().await, stack.bus_as(CORE).await);
    let scope = Scope { space: "main".into(), person: "me".into(), owner: true, ..Scope::default() };
    let (mut searches, mut recalls) = (Vec::new(), Vec::new());
    for n in 0..400 {
        let query = format!("{} {}", phrase(&mut random, 2 + n % 9), ["", "", "Анна", "в марте 2022"][n % 4]);
        let search = Search { view: View::default(), query: query.clone(), limit: 10 };
        let started = Instant::now();
        terminal.request(MEMORY, &search).await.unwrap();
        searches.push(started.elapsed());
        let (notes, started) = (GetNotes { scope: scope.clone(), text: query }, Instant::now());
        core.request_within(MEMORY, &notes, Duration::from_secs(60)).await.unwrap();
        recalls.push(started.elapsed());
    }
    for (what, mut times) in [("search", searches), ("automatic recall", recalls)] {
        times.sort();
        let [median, p95, worst] = [50, 95, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
        println!("{what}, over the bus: median {median:.1?}, p95 {p95:.1?}, worst {worst:.1?}");
    }
    print_memory(&stack, "after the searches").await;
    stack.restart().await;
    print_memory(&stack, "after a restart").await;
}

async fn print_memory(stack: &Stack, when: &str) {
    let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", stack.pid(MEMORY).await)).unwrap();
    let mib = |name| {
        let kib = rollup.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().trim_end_matches(" kB");
        kib.parse::<f64>().unwrap() / 1024.0
    };
    println!("idle {when}: PSS {:.1} MiB, RSS {:.1} MiB", mib("Pss:"), mib("Rss:"));
}
