//! Really trying what is remote: models, messengers, MCP servers, the browser, KeePassXC and the collector.

use std::{collections::HashMap, time::Duration};

use bus::{
    browser::ProbeBrowser,
    channels::GetAccounts,
    mcp::{ListServers, State},
    names::{BROWSER, CORE, MCP, MEMORY, VAULT},
    slices,
    vault::ProbeVault,
};
use config::{Config, Home};
use domain::{
    chat::{Fault, Message, ModelError, Prompt},
    settings::{Model, Provider},
    tool::ToolSpec,
};
use http_body_util::{BodyExt, Limited};

use super::{Finding, services, slice};
use crate::stack::Stack;

const MAX_MODEL_LIST_BYTES: usize = 1 << 20;

/// Each model once for each key that it is used with.
pub(crate) async fn models(config: &Config) -> Vec<Finding> {
    let settings = &config.settings;
    let client = llm::Client::default();
    let mut uses: Vec<(Model, Provider)> = Vec::new();
    for agent in &settings.agents {
        for model in agent.models.iter().chain(&agent.image_model).filter_map(|name| settings.model(name)) {
            let Some(provider) = settings.provider_for(agent, &model) else { continue };
            let new = (model, provider);
            if !uses.contains(&new) {
                uses.push(new);
            }
        }
    }
    let mut findings =
        futures::future::join_all(uses.iter().map(|(model, provider)| ask(&client, model, provider))).await;
    let slices::Memory { embeddings, reranker, .. } = slice(config, MEMORY);
    if let Some(slices::ServedModel { provider, model }) = reranker {
        let name = format!("{}/{model}", provider.name);
        let scores = client.rerank(&provider, &model, "probe", &["probe".into()]).await;
        findings.push(
            scores.map_or_else(|error| failed(&name, &error), |_| Finding::ok("models", format!("{name} reranks"))),
        );
    }
    if let Some(slices::ServedModel { provider, model }) = embeddings {
        let name = format!("{}/{model}", provider.name);
        let vectors = client.embed(&provider, &model, &["probe".into()]).await;
        findings.push(
            vectors.map_or_else(|error| failed(&name, &error), |_| Finding::ok("models", format!("{name} embeds"))),
        );
    }
    findings
}

/// With a tool, as every turn's request has: some models refuse only those.
async fn ask(client: &llm::Client, model: &Model, provider: &Provider) -> Finding {
    const TOOL: &str = "look_up";
    let parameters = serde_json::json!({"type": "object", "properties": {"word": {"type": "string"}}});
    let tool = ToolSpec { name: TOOL.into(), description: "Look up a word.".into(), parameters, ..ToolSpec::default() };
    let messages = vec![Message::user("Say OK.")];
    let prompt = Prompt {
        system: "Be brief.".into(),
        tools: vec![tool.into()],
        messages,
        max_tokens: Some(16),
        recording: None,
    };
    let request = llm::Request { provider, model, prompt: &prompt, images: &HashMap::new() };
    let name = model.name();
    let sent = match client.complete(request, &|_| {}).await {
        Ok(completion) => completion.request,
        Err(error) => return failed(&name, &error),
    };
    let warning = |message: String, remedy| Finding::warning("models", message, remedy);
    if !sent.contains(TOOL) {
        let message = format!("{name} takes no tools, so it can only talk");
        return warning(message, "choose a model that calls tools, or turn them on in its server");
    }
    if model.temperature.is_some() && !sent.contains("\"temperature\"") {
        return warning(format!("{name} takes no temperature, and is asked without it"), "remove its `temperature`");
    }
    match ollama_window(model, provider).await.filter(|window| *window < model.context_window) {
        Some(window) => warning(
            format!("Ollama runs {} with a window of {window} tokens, not {}", model.id, model.context_window),
            "give the provider `api: ollama`, or lower the model's contextWindow",
        ),
        None => Finding::ok("models", format!("{name} answers")),
    }
}

/// The window with which Ollama has loaded the model. Its OpenAI-style API can neither set nor tell it.
async fn ollama_window(model: &Model, provider: &Provider) -> Option<u64> {
    let is_ollama = provider.name == "ollama" || provider.base_url.contains(":11434");
    let root = provider.base_url.strip_suffix("/v1").filter(|_| is_ollama && provider.proxy.is_none())?;
    let client = netguard::http::client(&provider.network, None, &root.parse().ok()?).ok()?;
    let client = client.timeout(Duration::from_secs(5)).build().ok()?;
    let body = reqwest::Body::from(client.get(format!("{root}/api/ps")).send().await.ok()?);
    let body = Limited::new(body, MAX_MODEL_LIST_BYTES).collect().await.ok()?.to_bytes();
    let loaded: serde_json::Value = serde_json::from_slice(&body).ok()?;
    let named = |entry: &&serde_json::Value| {
        entry["name"] == model.id.as_str() || entry["name"] == format!("{}:latest", model.id)
    };
    loaded["models"].as_array()?.iter().find(named)?["context_length"].as_u64()
}

fn failed(model: &str, error: &ModelError) -> Finding {
    let remedy = match error.fault {
        Fault::Auth => "check the provider's key in .env",
        Fault::Billing => "top up the account at the provider",
        Fault::RateLimited => "try again later",
        Fault::Unavailable | Fault::TimedOut => "check that the server runs, and the provider's baseUrl and proxy",
        Fault::Overflow | Fault::TooLarge | Fault::Rejected => {
            "check the model's name, and the provider's baseUrl and api"
        }
    };
    let status = error.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Finding::error("models", format!("{model} does not answer{status}: {}", error.detail), remedy)
}

pub(crate) async fn channels(home: &Home, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for channel in config.services().iter().filter(|service| service.is_messenger()).map(|service| &service.name) {
        for status in
            request(home, config, channel, &GetAccounts { probe: true }, &mut findings).await.unwrap_or_default()
        {
            findings.extend(status.checks.iter().map(|check| {
                let sentence = format!("{channel}/{} {}: {}", status.account, check.name, check.detail);
                match check.ok {
                    true => Finding::ok("channels", sentence),
                    false => Finding::error("channels", sentence, "check the account's token, apiRoot and proxy"),
                }
            }));
        }
    }
    findings
}

/// Starts what does not run yet, and has each service try what it works with.
pub(super) async fn stack(home: &Home, config: &Config) -> Vec<Finding> {
    let stack = match Stack::reach_with_tools(home).await {
        Ok(stack) => stack,
        Err(error) => {
            let message = format!("no service could be asked: {error:#}");
            return vec![Finding::error("start", message, "mend that, and probe again")];
        }
    };
    let mut findings = channels(home, config).await;
    findings.extend(tool_services(home, config).await);
    findings.extend(services::reports(&stack, config).await);
    findings
}

pub(super) async fn telemetry(config: &Config) -> Vec<Finding> {
    let slices::Telemetry { endpoint: Some(endpoint), headers, .. } = config.slice(CORE).telemetry else {
        return Vec::new();
    };
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.tls_certs_merge(netguard::http::certificates(&config.settings.network));
    let Ok(client) = client.timeout(Duration::from_secs(10)).build() else { return Vec::new() };
    let try_signal = async |signal: &str| {
        // No bytes are an export of nothing.
        let empty = client.post(format!("{}/v1/{signal}", endpoint.trim().trim_end_matches('/'))).body("");
        let empty = headers.iter().fold(empty, |request, (name, value)| request.header(name, value.expose()));
        let cause = match empty.header("content-type", "application/x-protobuf").send().await {
            Ok(response) if response.status().is_success() => {
                return Finding::ok("telemetry", format!("the collector takes {signal}"));
            }
            Ok(response) => format!("answers {}", response.status()),
            Err(_) => "cannot be reached".into(),
        };
        let message = format!("{signal} are dropped, because the collector {cause}");
        Finding::error("telemetry", message, "check telemetry.endpoint and telemetry.headers")
    };
    futures::future::join_all(["traces", "metrics", "logs"].map(try_signal)).await
}

async fn tool_services(home: &Home, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for server in request(home, config, MCP, &ListServers {}, &mut findings).await.unwrap_or_default() {
        let name = &server.name;
        let cause = server.last_error.as_deref().unwrap_or("it has not answered yet");
        findings.extend(match server.state {
            State::Disabled => None,
            State::Ready => Some(Finding::ok("mcp", format!("{name} offers {} tools", server.tools.len()))),
            State::NeedsLogin => {
                Some(Finding::error("mcp", format!("{name} needs a login"), format!("run `llmagent mcp login {name}`")))
            }
            State::Starting | State::Down => {
                Some(Finding::error("mcp", format!("{name} is down: {cause}"), "check its `command` or `url`"))
            }
        });
    }
    if let Some(stack) = reach(home, config, BROWSER, &mut findings).await {
        findings.push(match stack.bus.request(BROWSER, &ProbeBrowser {}).await {
            Ok(()) => Finding::ok("browser", "it starts, and opens a tab"),
            Err(error) => Finding::error(
                "browser",
                format!("it cannot start: {error}"),
                "check browser.executable, browser.args and browser.cdpUrl",
            ),
        });
    }
    if let Some(vault) = request(home, config, VAULT, &ProbeVault {}, &mut findings).await {
        findings.push(match &vault.problem {
            None => Finding::ok("vault", "KeePassXC is unlocked and associated"),
            // A locked database is an everyday state.
            Some(problem) if vault.reachable => Finding::warning("vault", problem, "unlock KeePassXC"),
            Some(problem) => Finding::error("vault", problem, "start and unlock KeePassXC"),
        });
    }
    findings
}

/// Asks a service, if the config has it. That it cannot be asked is a finding too.
async fn request<R: bus::Request>(
    home: &Home,
    config: &Config,
    service: &str,
    request: &R,
    findings: &mut Vec<Finding>,
) -> Option<R::Reply> {
    let reply = reach(home, config, service, findings).await?.request(service, request).await;
    reply.map_err(|error| findings.push(not_asked(service, &error))).ok()
}

async fn reach(home: &Home, config: &Config, service: &str, findings: &mut Vec<Finding>) -> Option<Stack> {
    config.services().iter().find(|spec| spec.name == service)?;
    Stack::reach(home, &[service]).await.map_err(|error| findings.push(not_asked(service, &error))).ok()
}

fn not_asked(service: &str, error: &anyhow::Error) -> Finding {
    Finding::error(services::CHECK, format!("{service} could not be asked: {error:#}"), "see `llmagent status`")
}
