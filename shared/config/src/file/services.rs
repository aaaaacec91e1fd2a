//! The services around the core.

use indexmap::IndexMap;

use super::values::{HostPort, Name, Private, PrivateUrl, Span, Url};

sections! {
    pub struct Memory {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Search by meaning, besides the search by words that always works.
        pub embeddings: Embeddings,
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
        #[schemars(extend("x-names" = true))]
        pub servers: IndexMap<String, McpServer>,
    }

    /// A server: either a `command` or a `url`.
    pub struct McpServer {
        /// Default: true.
        pub enabled: Option<bool>,
        /// The program that speaks MCP on its standard input and output.
        pub command: Option<String>,
        /// The program's arguments.
        pub args: Vec<Private>,
        /// The program's variables.
        pub env: IndexMap<String, Private>,
        /// The program's working folder.
        pub cwd: Option<String>,
        /// The address of a remote server.
        pub url: Option<PrivateUrl>,
        /// Default: stdio with a `command`, streamable-http with a `url`.
        pub transport: Option<Transport>,
        /// HTTP headers for each request.
        pub headers: IndexMap<String, Private>,
        /// The longest wait for one call. Default: 60s.
        pub timeout: Option<Span>,
        /// Believe the server when it calls a tool read-only or safe to repeat. Default: false.
        pub trust_annotations: bool,
    }

    /// A plugin.
    pub struct Plugin {
        /// Default: true.
        pub enabled: Option<bool>,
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

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    StreamableHttp,
    Sse,
}
