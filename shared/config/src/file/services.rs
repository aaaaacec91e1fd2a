//! The services around the core.

use indexmap::IndexMap;

use super::values::{HostPort, Key, Name, Private, PrivateUrl, Span, Url, Wait};

sections! {
    pub struct Memory {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Search by meaning, besides the search by words that always works.
        pub embeddings: Embeddings,
        /// Put the best results of a search in a better order.
        pub rerank: Rerank,
        /// Draw lasting facts out of conversations, merge twins and mark what is outdated. Each run is a model call.
        pub tidy: Tidy,
    }

    pub struct Rerank {
        /// A reranker, as an alias or `provider/model`. Its provider must answer `POST {baseUrl}/rerank`.
        pub model: Option<String>,
    }

    pub struct Tidy {
        /// Default: true once another key here is set.
        pub enabled: Option<bool>,
        /// How long a session must have been quiet. Default: 30m.
        pub after: Option<Span>,
        /// Default: the session's own.
        pub model: Option<String>,
    }

    pub struct Embeddings {
        /// An embedding model, as an alias or `provider/model`.
        pub model: Option<String>,
    }

    pub struct Scheduler {
        /// Default: true.
        pub enabled: Option<bool>,
    }

    pub struct Browser {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Default: the first Chromium on the PATH.
        pub executable: Option<String>,
        /// Default: true.
        pub headless: Option<bool>,
        /// Attach to a running browser instead of starting one.
        pub cdp_url: Option<PrivateUrl>,
        /// More of Chromium's own flags.
        pub args: Vec<String>,
        /// Stop the browser after this long without use. Default: 10m.
        pub idle_timeout: Option<Span>,
        /// The most tabs that stay open. Default: 8.
        #[schemars(range(min = 1, max = 1000))]
        pub max_tabs: Option<usize>,
    }

    pub struct Vault {
        /// Default: true.
        pub enabled: Option<bool>,
        /// KeePassXC's browser socket. Default: where KeePassXC puts it.
        pub socket: Option<String>,
    }

    pub struct Mcp {
        /// Servers by name. Their tools are called `mcp_<server>_<tool>`.
        #[schemars(extend("x-names" = true, "x-also" = "mcpServers"))]
        pub servers: IndexMap<String, McpServer>,
    }

    /// A server: either a `command` or a `url`.
    pub struct McpServer {
        /// Default: true.
        pub enabled: Option<bool>,
        /// The same as `enabled: false`.
        pub disabled: bool,
        /// A note for yourself.
        pub description: Option<String>,
        /// The program that speaks MCP on its standard input and output.
        pub command: Option<String>,
        /// The program's arguments.
        pub args: Vec<Private>,
        /// The program's variables.
        #[schemars(extend("x-also" = "environment"))]
        pub env: IndexMap<String, Private>,
        /// The program's working folder.
        pub cwd: Option<String>,
        /// The address of a remote server.
        #[schemars(extend("x-also" = ["serverUrl", "httpUrl"]))]
        pub url: Option<PrivateUrl>,
        /// Default: stdio with a `command`, streamable-http (or `http`) with a `url`.
        #[schemars(extend("x-also" = ["type", "transportType"], "x-synonyms" = {
            "local": "stdio", "http": "streamable-http", "remote": "streamable-http",
            "streamablehttp": "streamable-http", "streamable_http": "streamable-http"
        }))]
        pub transport: Option<Transport>,
        /// HTTP headers for each request.
        pub headers: IndexMap<String, Private>,
        /// The longest wait for one call. A number is seconds up to 3600, and milliseconds above. Default: 60s.
        pub timeout: Option<Wait>,
        /// Has no effect: a tool runs unasked unless `tools.ask` names it.
        #[schemars(extend("x-also" = "alwaysAllow"))]
        pub auto_approve: Vec<String>,
        /// Tools to leave out, by the server's own names for them.
        #[schemars(extend("x-also" = "excludeTools"))]
        pub disabled_tools: Vec<String>,
        /// The only tools to offer, by the server's own names or globs. Default: all.
        #[schemars(extend("x-also" = "includeTools"))]
        pub tools: Option<Vec<String>>,
        /// Believe the server when it calls a tool read-only or safe to repeat. Default: false.
        pub trust_annotations: bool,
        /// The guard lets its tools be sent anything. Default: false.
        pub trust: bool,
    }

    /// A plugin.
    pub struct Plugin {
        /// Default: true.
        pub enabled: Option<bool>,
        /// The guard lets its tools be sent anything. Default: false.
        pub trust: bool,
        /// Its program. Default: `llmagent-<name>`.
        pub command: Option<String>,
        /// The program's arguments.
        pub args: Vec<Private>,
        /// The program's variables.
        pub env: IndexMap<String, Private>,
        /// The plugin's own settings, handed to it as they are.
        pub config: serde_json::Map<String, serde_json::Value>,
        /// The tools that an agent may use when this plugin wakes it. Default: none.
        pub tools: Vec<String>,
    }

    pub struct Console {
        /// Where it listens. Default: 127.0.0.1:8787.
        pub listen: Option<HostPort>,
        /// Its address behind a proxy or under a name of its own, such as `https://agent.example.org`.
        pub url: Option<Url>,
        /// Required, with at least 16 characters. Whoever has it is an owner.
        pub token: Option<Key>,
        /// Hooks by name. A POST to `/hooks/NAME` wakes an agent, with the body as outside text.
        #[schemars(extend("x-names" = true))]
        pub hooks: IndexMap<String, Hook>,
    }

    /// A hook.
    pub struct Hook {
        /// Required, with at least 16 characters. It opens this hook and nothing else.
        pub token: Option<Key>,
        /// What the agent is to do with the body. Default: say what matters in it.
        pub prompt: Option<String>,
        /// The contact or address that gets the answer. Default: the first owner.
        pub to: Option<String>,
        /// The agent that is woken. Default: the default one.
        pub agent: Option<Name>,
        /// The only tools that it may use. Default: none.
        pub tools: Vec<String>,
    }

    pub struct Bus {
        /// Where the bus listens. Unset: a free loopback port, then kept.
        pub listen: Option<HostPort>,
        /// A NATS server that runs elsewhere, such as `nats://host:4222`, in place of `listen`.
        pub url: Option<String>,
        /// The address by which other hosts reach the bus. Default: `listen`.
        pub advertise: Option<String>,
        /// Encrypt the bus on loopback too. With `listen` on any other address, TLS is always on. Default: false.
        pub tls: bool,
        /// Services that run on other hosts, so that `up` does not start them.
        pub remote: Vec<Name>,
    }

    pub struct Telemetry {
        /// The root of an OTLP/HTTP receiver. Unset: the OTEL_* variables decide, and without them nothing is sent.
        pub endpoint: Option<Url>,
        /// HTTP headers for each export.
        pub headers: IndexMap<String, Private>,
    }
}

impl super::File {
    /// Each with the dotted key of its block, and its name.
    pub fn mcp_servers(&self) -> impl Iterator<Item = (String, &String, &McpServer)> {
        let sections = [("mcp.servers", &self.mcp.servers), ("mcpServers", &self.pasted_mcp_servers)].into_iter();
        sections.flat_map(|(key, servers)| servers.iter().map(move |(name, it)| (format!("{key}.{name}"), name, it)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    StreamableHttp,
    Sse,
}
