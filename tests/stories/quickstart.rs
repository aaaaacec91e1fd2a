//! `deploy/quickstart`, with the binaries under test in place of its own build.

use llmagent_tests::{Home, Output, binaries, eventually, model::FakeModel, repository, skipped};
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
