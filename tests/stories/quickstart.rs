//! `deploy/quickstart`, with the binaries under test in place of its own build.

use llmagent_tests::{Home, Output, Signal, binaries, eventually, model::FakeModel, repository, skipped};
use tokio::process::Command;

fn quickstart(home: &Home, servers: &str, arguments: &[&str]) -> Command {
    let mut command = home.program(repository().join("deploy/quickstart"));
    command.args(arguments).env("LLMAGENT_BIN", binaries()).env("LLMAGENT_MODEL_SERVERS", servers);
    command
}

#[tokio::test]
async fn a_server_on_this_machine_is_used_with_few_tools_and_the_config_is_then_left_alone() {
    let home = Home::new();
    let model = FakeModel::start().await;
    let servers = format!("{0}/absent {0}", model.url());
    let answer = Output::of(&mut quickstart(&home, &servers, &["ask", "привет"]), b"").await.ok();
    assert!(answer.starts_with("echo: ") && answer.contains("привет"), "{answer}");
    let request = model.last_request();
    assert!(request.model() == "fake" && request.has_tool("read") && request.tool_names().len() <= 5);
    assert!(request.system().contains("отвечай по-русски"));

    let config = home.read("config.yaml");
    Output::of(quickstart(&home, "", &["ask", "again"]).env("OPENAI_API_KEY", "unused"), b"").await.ok();
    assert_eq!(home.read("config.yaml"), config);
}

#[tokio::test]
async fn a_providers_key_comes_first_and_a_refused_one_leaves_no_config() {
    let home = Home::new();
    let provider = FakeModel::start().await;
    let local = FakeModel::start().await;
    provider.require_key("sk-right-key");
    let ask = async |key| {
        let mut command = quickstart(&home, &local.url(), &["ask", "hello"]);
        Output::of(command.env("OPENAI_API_KEY", key).env("OPENAI_BASE_URL", provider.url()), b"").await
    };
    assert!(ask("sk-wrong-key").await.fails(1).contains("correct or unset OPENAI_API_KEY"));
    assert!(!home.path("config.yaml").exists());
    assert!(ask("sk-right-key").await.ok().contains("hello"));
    assert!(!home.read("config.yaml").contains("sk-right-key") && local.requests().is_empty());
}

#[tokio::test]
async fn help_the_version_and_a_missing_rust_set_nothing_up() {
    let home = Home::new();
    let bare = async |arguments: &[&str]| {
        let mut command = home.program(repository().join("deploy/quickstart"));
        Output::of(command.args(arguments).env("PATH", "/usr/bin:/bin").env("CARGO_TARGET_DIR", home.root()), b"").await
    };
    assert!(bare(&["--version"]).await.ok().starts_with(concat!("llmagent ", env!("CARGO_PKG_VERSION"))));
    assert!(bare(&["ask", "--help"]).await.ok().contains("docs/commands.md"));
    assert!(Output::of(&mut quickstart(&home, "", &["ask", "--help"]), b"").await.ok().contains("Usage: llmagent ask"));
    if !std::path::Path::new("/usr/bin/cargo").exists() {
        assert!(bare(&["ask", "hello"]).await.fails(1).contains("sh.rustup.rs"));
    }
    assert!(!home.root().exists() && home.user_folder().read_dir().unwrap().next().is_none());
}

/// A home whose model is on the quickstart's own Ollama, and the port of that. The stand-in has only what was pulled.
fn with_own_ollama() -> (Home, u16) {
    let home = Home::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    home.write("cache/served/api/version", "{}");
    let ollama = format!(
        r#"cd "$HOME"; case $1 in
            serve) exec python3 -m http.server {port} -b 127.0.0.1 -d served ;;
            show) grep -qxF "$2" pulled ;;
            pull) test ! -e offline && echo "$2" >>pulled ;;
            *) exit 1 ;;
        esac"#
    );
    home.script("cache/bin/ollama", &ollama);
    home.set_env("PATH", format!("{}:{}", home.path("cache/bin").display(), std::env::var("PATH").unwrap()));
    home.set_env("LLMAGENT_CACHE", home.path("cache"));
    home.set_env("LLMAGENT_OLLAMA_PORT", port.to_string());
    let provider = format!("models: {{providers: {{local: {{baseUrl: 'http://127.0.0.1:{port}'}}}}}}");
    home.write("config.yaml", format!("{provider}\nagents: {{defaults: {{model: 'local/small:4b'}}}}"));
    (home, port)
}

#[tokio::test]
async fn a_model_that_is_gone_from_the_cache_is_downloaded_again_and_gets_no_unit() {
    let (home, _) = with_own_ollama();
    let run = async |arguments: &[&str]| {
        let output = Output::of(&mut quickstart(&home, "", arguments), b"").await;
        eventually("Ollama ends with the command", async || home.processes().is_empty()).await;
        output
    };
    let offline = home.write("cache/offline", "");
    let check = run(&["config", "check"]).await;
    assert!(check.stderr.contains("small:4b cannot be had now") && check.code == Some(0), "{}", check.stderr);
    std::fs::remove_file(offline).unwrap();
    run(&["config", "check"]).await.ok();
    assert!(run(&["gateway", "install"]).await.fails(1).contains("keep `deploy/quickstart up` running"));
    assert_eq!(home.read("cache/pulled"), "small:4b\n");

    home.set_env("DEEPSEEK_API_KEY", "unused");
    run(&["config", "set", "agents.defaults.model", "deepseek/deepseek-flash"]).await.ok();
    // The program itself refuses this flag, so the script has let the command through, and no unit is written.
    assert!(run(&["gateway", "install", "--no-such-flag"]).await.fails(2).contains("--no-such-flag"));
}

#[tokio::test]
async fn its_model_server_runs_until_the_last_command_has_ended() {
    let (home, port) = with_own_ollama();
    let listens = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();

    let chat = home.background(quickstart(&home, "", &["chat"]).stdin(std::process::Stdio::piped()));
    eventually("the chat has started it", async || listens()).await;
    let up = home.background(&mut quickstart(&home, "", &["up"]));
    let status = async || home.cli(&["status", "--json"]).await.stdout.parse::<serde_json::Value>().unwrap_or_default();
    eventually("`up` runs", async || status().await["supervisor"]["pid"] == up.pid()).await;
    chat.end(Signal::TERM).await;
    let users = || home.processes().iter().filter(|(_, command)| command.starts_with("sleep")).count();
    eventually("only `up` uses it", async || users() == 1).await;
    assert!(listens());

    up.end(Signal::TERM).await;
    eventually("nothing is left", async || home.processes().is_empty()).await;
}

#[tokio::test]
async fn a_real_local_model_reads_a_workspace_file() {
    if std::env::var_os("LLMAGENT_REAL_MODEL").is_none() {
        return skipped("it downloads and runs a model; set LLMAGENT_REAL_MODEL=1");
    }
    let home = Home::new();
    let run = async |arguments: &[&str]| {
        let mut command = quickstart(&home, "", arguments);
        // The user's cache, and what downloads need, but no provider's key.
        command.env("LLMAGENT_CACHE", std::env::home_dir().unwrap().join(".cache/llmagent"));
        let passed =
            ["LLMAGENT_CACHE", "LLMAGENT_LOCAL_", "LLMAGENT_OLLAMA_", "HF_", "SSL_", "CURL_", "CONDA_", "MAMBA_"];
        command.envs(std::env::vars().filter(|(name, _)| passed.iter().any(|start| name.starts_with(start))));
        let output = Output::from(command.output().await.unwrap());
        eventually("Ollama ends with the command", async || home.processes().is_empty()).await;
        output.ok()
    };
    run(&["config", "check"]).await;
    home.write("workspace/note.txt", "The door code is 4817.\n");
    let answer = run(&["ask", "Read the file note.txt and tell me what it says."]).await;
    println!("{answer}\n{}", home.cli(&["why"]).await.ok());
    assert!(answer.contains("4817"), "{answer}");
}
