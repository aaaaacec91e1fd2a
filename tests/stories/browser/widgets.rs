//! Widgets that others wrote, driven by snapshots alone. The tasks are in `tests/fixtures/widgets/tasks.yaml`.

use std::{collections::HashMap, process::Stdio, sync::Arc};

use axum::{Form, response::Html, routing::get};
use llmagent_tests::{Home, eventually, repository, soon};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    task::JoinSet,
};

use super::{
    driver::Driver,
    open, python_with,
    site::{Site, has_packaged_widgets, packaged_files},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    path: Option<String>,
    steps: Vec<HashMap<String, Value>>,
    sent: Vec<String>,
}

/// A server of forms, with each form that it has received as `name=value` pairs.
struct Server {
    address: String,
    received: Arc<Mutex<Vec<Vec<String>>>>,
    _running: JoinSet<()>,
}

fn fixture(name: &str) -> std::path::PathBuf {
    repository().join("tests/fixtures/widgets").join(name)
}

impl Server {
    async fn of_page(name: &str) -> Option<Self> {
        has_packaged_widgets().then_some(())?;
        let page = ["head", name].map(|part| std::fs::read_to_string(fixture(&format!("{part}.html"))).unwrap());
        let received = Arc::<Mutex<Vec<_>>>::default();
        let forms = received.clone();
        let receive = async move |Form(pairs): Form<Vec<(String, String)>>| {
            forms.lock().push(pairs.iter().map(|(name, value)| format!("{name}={value}")).collect());
            "Received"
        };
        let routes = packaged_files().route("/", get(async move || Html(page.concat())).post(receive));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mut running = JoinSet::new();
        running.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Some(Self { address, received, _running: running })
    }

    async fn of_program(name: &str, package: &str) -> Option<Self> {
        let home = Home::new();
        let mut command = home.program(python_with(package).await?);
        let mut program =
            command.arg(fixture(&format!("{name}.py"))).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(program.stdout.take().unwrap()).lines();
        let port = soon("the server listens", lines.next_line()).await.unwrap().expect("the server starts");
        let received = Arc::<Mutex<Vec<_>>>::default();
        let forms = received.clone();
        let mut running = JoinSet::new();
        running.spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                forms.lock().push(serde_json::from_str(&line).unwrap());
            }
            drop((program, home));
        });
        Some(Self { address: format!("127.0.0.1:{port}"), received, _running: running })
    }
}

/// The ref on the first line with these words, in the newest result that has one.
fn find(results: &[String], words: &str, after: &str) -> Option<String> {
    let reference = regex::Regex::new(r" \[ref=(e\d+)\]").unwrap();
    results.iter().rev().find_map(|result| {
        let lines = result.lines().filter(|line| !line.starts_with("- ")).skip_while(|line| !line.contains(after));
        let mut fitting = lines.filter(|line| reference.replace(line, "").contains(words));
        fitting.find_map(|line| Some(reference.captures(line)?[1].to_owned()))
    })
}

async fn perform(agent: &Driver, server: &Server, task: &Task) -> Result<(), String> {
    let url = format!("http://{}{}", server.address, task.path.as_deref().unwrap_or("/"));
    let mut results = vec![agent.does(open(url)).await];
    server.received.lock().clear();
    for step in &task.steps {
        let text = |key: &str| step.get(key).and_then(Value::as_str);
        let actions = [("click", ""), ("hover", ""), ("type", "text"), ("select", "values"), ("press", "key")];
        let (action, argument) = actions.into_iter().find(|(action, _)| step.contains_key(*action)).unwrap();
        let mut call = json!({"action": action});
        if let Some(words) = text(action).filter(|words| !words.is_empty()) {
            let found = find(&results, words, text("after").unwrap_or_default());
            call["ref"] = found.ok_or(format!("no ref reads {words}"))?.into();
        }
        if let Some(with) = step.get("with") {
            call[argument] = if action == "select" && with.is_string() { json!([with]) } else { with.clone() };
        }
        let output = agent.output(call).await;
        if output.failed || !output.text.contains(text("sees").unwrap_or_default()) {
            return Err(format!("{step:?} gave {}", output.text));
        }
        results.push(output.text);
    }
    let mut sent = eventually("the server has the form", async || server.received.lock().pop()).await;
    let name = |pair: &str| pair.split('=').next().map(String::from);
    sent.retain(|pair| task.sent.iter().any(|wanted| name(wanted) == name(pair)));
    let wanted = task.sent.iter().filter(|pair| pair.contains('='));
    if sent.iter().eq(wanted) { Ok(()) } else { Err(format!("the server has {sent:?}")) }
}

async fn all_tasks_of(group: &str, server: Option<Server>) {
    let Some(server) = server else { return };
    let tasks = std::fs::read_to_string(fixture("tasks.yaml")).unwrap();
    let tasks = &serde_saphyr::from_str::<HashMap<String, Vec<Task>>>(&tasks).unwrap()[group];
    let agent = Driver::start(&Site::start().await, json!({"allowPrivate": [server.address]})).await;
    let mut failures = Vec::new();
    for task in tasks {
        failures.extend(perform(&agent, &server, task).await.err().map(|why| format!("{}: {why}", task.name)));
    }
    assert!(failures.is_empty(), "{} of {} failed:\n{}", failures.len(), tasks.len(), failures.join("\n"));
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn jquery_ui() {
    all_tasks_of("jquery-ui", Server::of_page("jquery-ui").await).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn select2_chosen_and_selectize() {
    all_tasks_of("lists", Server::of_page("lists").await).await;
}

#[tokio::test]
async fn bootstrap() {
    all_tasks_of("bootstrap", Server::of_page("bootstrap").await).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn the_admin_site_of_django() {
    all_tasks_of("django_admin", Server::of_program("django_admin", "django").await).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn the_react_components_of_dash() {
    all_tasks_of("dash_app", Server::of_program("dash_app", "dash").await).await;
}
