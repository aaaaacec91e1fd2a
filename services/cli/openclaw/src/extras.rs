//! MCP servers, skills, web search, the browser, embeddings, telemetry and the gateway.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Import, duration, files::Copy, name, part::Part, policy::Limits, some};

const GATEWAY_PORT: u16 = 18789;

impl Import {
    pub(crate) fn extras(&mut self, root: &mut Part, tools: &mut Part, defaults: &mut Part) {
        let mut limits = Limits::default();
        for (id, server) in root.take("mcp").take("servers").entries() {
            self.mcp_server(&name(&id), server, &mut limits);
        }
        self.skills(root.take("skills"));
        self.web(tools.take("web"), &root.peek()["plugins"]["entries"], &mut limits);
        self.browser(root.take("browser"));
        let legacy = defaults.take("memorySearch").value();
        self.memory(root.take("memory").take("search").over(&legacy), &mut limits);
        self.telemetry(root.take("diagnostics"));
        self.gateway(root.take("gateway"));
        self.config["tools"]["deny"] = limits.denied(false).into();
        if root.take("cron").take("enabled").flag() == Some(false) {
            self.config["scheduler"]["enabled"] = false.into();
        }
    }

    fn mcp_server(&mut self, id: &str, mut given: Part, limits: &mut Limits) {
        let key = format!("mcp.servers.{id}");
        let what = format!("MCP server {id}");
        let command = given.take("command").text().map(|command| self.rebase(&command));
        let ends_in_mcp = given.peek()["url"].as_str().is_some_and(|url| url.trim_end_matches('/').ends_with("/mcp"));
        let url = if command.is_none() { self.private(&format!("{key}.url"), given.take("url"), false) } else { None };
        if command.is_none() && url.is_none() {
            given.value();
            return self.left(what, "it has neither a command nor a url");
        }
        let transport =
            given.take("transport").one_of(&["stdio", "sse", "streamable-http"]).filter(|kind| *kind != "stdio");
        let mut args = Vec::new();
        let mut after_flag = false;
        for (index, arg) in given.take("args").list().into_iter().enumerate() {
            let is_flag = arg.peek().as_str().is_some_and(config::secrets::is_secret_flag);
            args.extend(self.private(&format!("{key}.arg{index}"), arg, std::mem::replace(&mut after_flag, is_flag)));
        }
        let mut filter = given.take("toolFilter");
        limits.deny.extend(filter.take("exclude").texts().iter().flatten().map(|tool| format!("{id}__{tool}")));
        let mut enabled = given.take("enabled").flag() != Some(false);
        if filter.take("include").texts().is_some()
            || filter.peek().as_object().map_or(filter.is_set(), |rest| !rest.is_empty())
        {
            enabled = false;
            self.changed(&what, format!("it is off, because its toolFilter has no counterpart; deny the unwanted mcp_{id}_* tools, then enable it"));
        } else {
            self.carried(
                &what,
                if command.is_some() { "its program is not copied, and runs from where it is" } else { "by its url" },
            );
        }
        self.config["mcp"]["servers"][id] = json!({
            "enabled": (!enabled).then_some(false),
            "command": command,
            "args": some(args),
            "env": self.private_map(&format!("{key}.env"), given.take("env")),
            "cwd": given.take("cwd").text().map(|path| self.rebase(&path)),
            "url": url,
            "transport": url.as_ref().map(|_| transport.unwrap_or(if ends_in_mcp { "streamable-http" } else { "sse" })),
            "headers": self.private_map(&format!("{key}.headers"), given.take("headers")),
            "timeout": given.take("requestTimeoutMs").count().map(duration),
        });
    }

    fn skills(&mut self, mut given: Part) {
        let extra = given.take("load").take("extraDirs").texts().unwrap_or_default();
        let folders: Vec<_> =
            [self.folder.join("skills")].into_iter().chain(extra.iter().map(|path| self.locate(path))).collect();
        for (index, from) in folders.into_iter().enumerate() {
            if from.is_dir() && !self.home.root().starts_with(&from) {
                let to = if index == 0 { "skills".into() } else { Path::new("skills").join(format!("extra-{index}")) };
                self.carried(format!("skills in {}", self.short(&from)), format!("copied to {}", to.display()));
                self.plan.copies.push(Copy { from, to, except: Vec::new() });
            } else if index > 0 {
                self.left(format!("skills in {}", from.display()), "it is not a folder that can be copied");
            }
        }
        for (skill, mut entry) in given.take("entries").entries() {
            let key = format!("skills.entries.{skill}");
            self.config["skills"]["entries"][skill] = json!({
                "enabled": entry.take("enabled").flag(),
                "apiKey": self.secret(&format!("{key}.apiKey"), entry.take("apiKey")),
                "env": self.private_map(&format!("{key}.env"), entry.take("env")),
            });
        }
        self.left("OpenClaw's bundled skills", "they are not in its folder; copy those that you use into skills/");
    }

    fn web(&mut self, mut given: Part, plugins: &Value, limits: &mut Limits) {
        let mut search = given.take("search");
        for (tool, switch) in
            [("web_fetch", given.take("fetch").take("enabled")), ("web_search", search.take("enabled"))]
        {
            limits.deny.extend((switch.flag() == Some(false)).then(|| tool.into()));
        }
        let stated = !search.peek()["provider"].is_null();
        let Some(provider) = search
            .take("provider")
            .one_of(&["brave", "perplexity", "tavily", "searxng", "duckduckgo"])
            .or((!stated).then_some("brave"))
        else {
            return;
        };
        let key = format!("{provider}.apiKey");
        // The newer generation keeps these settings with the provider's plugin.
        let mut own = search.take(provider).over(&plugins[provider]["config"]["webSearch"]);
        let api_key = self.secret(&key, own.take("apiKey")).or_else(|| self.secret(&key, search.take("apiKey")));
        let in_variable =
            || self.secrets.get("SEARXNG_BASE_URL").or(self.environment.get("SEARXNG_BASE_URL")).map(Into::into);
        let root = own.take("baseUrl").formed("url").or_else(|| in_variable().filter(|_| provider == "searxng"));
        if provider == "searxng" && root.is_none() {
            self.left("web search", "the address of its SearXNG is not known; set tools.web.search");
        } else if stated || api_key.is_some() {
            self.carried("web search", provider);
            self.config["tools"]["web"]["search"] = json!({"provider": provider, "apiKey": api_key, "baseUrl": root});
        }
    }

    fn browser(&mut self, mut given: Part) {
        if !given.is_set() {
            return self.changed("browser", "it is off until `browser.enabled` is set");
        }
        self.changed("browser", "it starts with a new profile, logged in nowhere");
        self.config["browser"] = json!({
            "enabled": given.take("enabled").flag().unwrap_or(true),
            "executable": given.take("executablePath").text(),
            "headless": given.take("headless").flag(),
            "cdpUrl": self.private("browser.cdpUrl", given.take("cdpUrl"), false),
        });
    }

    /// Programs that called OpenClaw's chat API find the console's at the same port, with the same token.
    fn gateway(&mut self, mut given: Part) {
        let port = given.take("port").read(|port| u16::try_from(port.as_u64()?).ok()).unwrap_or(GATEWAY_PORT);
        let mut auth = given.take("auth");
        let is_password = auth.take("mode").text().is_some_and(|mode| mode == "password");
        let written = auth.take(if is_password { "password" } else { "token" }).value();
        let token = self.reveal(&written).ok().filter(|token| config::variables::named_in(token).is_empty());
        if given.take("mode").text().is_some_and(|mode| mode == "remote") {
            return self.left("gateway", "it ran on another machine; `llmagent dashboard` turns the console on here");
        }
        match token.filter(|token| token.trim().chars().count() >= config::MIN_WEB_TOKEN_CHARS) {
            Some(token) => {
                self.config["web"] =
                    json!({"listen": format!("127.0.0.1:{port}"), "token": self.keep("web.token", &token)});
                self.carried(
                    "gateway",
                    format!("as the console, with its token, at port {port}; see `llmagent dashboard`"),
                );
            }
            None => {
                self.left("gateway", "its token is missing or too short; `llmagent dashboard` turns the console on")
            }
        }
    }

    fn memory(&mut self, mut given: Part, limits: &mut Limits) {
        if given.take("enabled").flag() == Some(false) {
            limits.deny.push("memory_search".into());
        }
        let provider = given.take("provider").text().unwrap_or_default();
        let model = given.take("model").text();
        let usual = (provider == "openai").then(|| "text-embedding-3-small".into());
        let speaks_openai = ["openai", "ollama", "mistral"].contains(&provider.as_str())
            || self.config["models"]["providers"][&provider]["api"]
                .as_str()
                .is_some_and(|api| api != "anthropic-messages");
        match model.or(usual).filter(|_| speaks_openai) {
            Some(model) => {
                self.config["memory"]["embeddings"]["model"] = json!(self.model(&format!("{provider}/{model}")))
            }
            None if ["", "none"].contains(&provider.as_str()) => {}
            None => self.left(
                format!("embeddings by {provider}"),
                "memory is searched by words until `memory.embeddings.model` is set",
            ),
        }
    }

    fn telemetry(&mut self, mut given: Part) {
        let mut otel = given.take("otel");
        if [given.take("enabled").flag(), otel.take("enabled").flag()] == [Some(true); 2] {
            let headers: Value = json!(self.private_map("telemetry.headers", otel.take("headers")));
            self.config["telemetry"] = json!({"endpoint": otel.take("endpoint").formed("url"), "headers": headers});
            self.changed("telemetry", "the endpoint is the same, but spans and metrics have other names");
        }
    }
}
