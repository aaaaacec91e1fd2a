//! A server's tool list as the agent's tools.

use std::{collections::HashSet, time::Duration};

use bus::slices::McpServer;
use domain::{
    guard::Sends,
    policy::glob,
    text::{clip, head, outside, shorten},
    tool::{Arguments, Brings, Effect, Instructions, ToolSpec},
};
use llm::schema::{Dialect, normalise};
use serde_json::{Value, json};

use crate::{connection::START_TIMEOUT, digest::digest, resources::Resources};

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_INSTRUCTIONS_BYTES: usize = 6 << 10;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_TOTAL_BYTES: usize = 1 << 20;

/// What a server says that it offers.
#[derive(Default, PartialEq)]
pub(crate) struct Listing {
    pub(crate) tools: Vec<Value>,
    pub(crate) instructions: String,
    pub(crate) has_resources: bool,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Our tool for its resources, if it has any.
    pub(crate) resources: Option<ToolSpec>,
    pub(crate) instructions: Option<Instructions>,
    /// Each with the server's own name for it.
    pub(crate) tools: Vec<(ToolSpec, String)>,
    /// Each with the reason.
    pub(crate) left_out: Vec<String>,
}

impl Catalog {
    /// `servers` names all that are configured.
    pub(crate) fn of(server: &str, config: &McpServer, listing: &Listing, servers: &[&str]) -> Self {
        let mut catalog = Self::default();
        let mut names = HashSet::new();
        let mut bytes = 0;
        let is_wanted = |name: &str| {
            let is_among = |globs: &Vec<String>| globs.iter().any(|pattern| glob(pattern, name));
            !is_among(&config.disabled_tools) && config.only_tools.as_ref().is_none_or(is_among)
        };
        for tool in &listing.tools {
            let original = tool["name"].as_str().unwrap_or_default();
            if !is_wanted(original) {
                continue;
            }
            let admitted = spec(tool, server, tool_name(server, original, servers), config).and_then(|spec| {
                let size = spec.parameters.to_string().len() + spec.description.len();
                if original.is_empty() || !names.insert(spec.name.clone()) {
                    return Err("its name is missing or repeated".into());
                } else if size > MAX_SCHEMA_BYTES || bytes + size > MAX_TOTAL_BYTES {
                    return Err("a tool may take 64 KiB to describe, and a server's tools 1 MiB together".into());
                }
                bytes += size;
                Ok(spec)
            });
            match admitted {
                Ok(spec) => catalog.tools.push((spec, original.into())),
                Err(reason) => catalog.left_out.push(format!("{}: {}", shorten(original, 128), shorten(&reason, 200))),
            }
        }
        catalog.tools.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        let names_for_it = (0..).map(|taken| tool_name(server, &format!("resources{}", "_".repeat(taken)), servers));
        let free = names_for_it.take(MAX_NAME_BYTES).find(|name| !names.contains(name));
        catalog.resources = free.filter(|_| listing.has_resources && is_wanted("resources")).map(|name| ToolSpec {
            name,
            timeout_seconds: timeout_seconds(config),
            deferrable: true,
            sends: Sends::Server(server.into()),
            ..Resources::spec()
        });
        catalog.instructions = Some(listing.instructions.trim()).filter(|text| !text.is_empty()).map(|text| {
            let text = outside(&format!("MCP server {server}"), &clip(text, MAX_INSTRUCTIONS_BYTES));
            let tools = catalog.tools.iter().map(|(spec, _)| spec).chain(&catalog.resources);
            Instructions {
                tools: tools.map(|spec| spec.name.clone()).collect(),
                text: format!("How its server says to use the mcp_{server}_* tools:\n{text}"),
            }
        });
        catalog
    }
}

/// Takes the place of the tools of a server that has never listed any, so that the model does not make do without.
pub(crate) fn stand_in(server: &str, servers: &[&str]) -> ToolSpec {
    ToolSpec {
        name: tool_name(server, "connect", servers),
        description: format!(
            "The MCP server {server} has not started, so its tools are missing. Try it, or learn why."
        ),
        parameters: json!({"type": "object", "properties": {}}),
        effect: Effect::ReadOnly,
        sends: Sends::Nowhere,
        timeout_seconds: Some(START_TIMEOUT.as_secs() + 15),
        ..ToolSpec::default()
    }
}

/// The service's own limits end a call first, with a better message.
fn timeout_seconds(config: &McpServer) -> Option<u64> {
    Some(config.timeout.saturating_add(START_TIMEOUT + Duration::from_secs(15)).as_secs())
}

fn spec(tool: &Value, server: &str, name: String, config: &McpServer) -> Result<ToolSpec, String> {
    let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or_default();
    // `idempotentHint` is about the same arguments, which is what a repeated call has.
    let effect = match &tool["annotations"] {
        hints if config.trust_annotations && hints["readOnlyHint"] == true => Effect::ReadOnly,
        hints if config.trust_annotations && hints["idempotentHint"] == true => Effect::Idempotent,
        _ => Effect::Unknown,
    };
    let is_closed = tool["annotations"]["readOnlyHint"] == true && tool["annotations"]["openWorldHint"] == false;
    Ok(ToolSpec {
        name,
        description: head(description.trim(), MAX_DESCRIPTION_BYTES).into(),
        // This also drops `x-file`, by which a server could ask the core for the workspace's files.
        parameters: normalise(&tool["inputSchema"], Dialect::Full)?,
        effect,
        owners_only: false,
        timeout_seconds: timeout_seconds(config),
        deferrable: true,
        // The server gets the arguments whatever it says, so the question is only whether they go further.
        sends: if is_closed { Sends::Nowhere } else { Sends::Server(server.into()) },
        brings: Brings::Anything,
    })
}

/// `mcp_<server>_<tool>`, with a digest at its end when that is too long, has other characters than providers take,
/// or could be a tool of another server. It never depends on which tools exist, so tool rules keep their meaning.
fn tool_name(server: &str, tool: &str, servers: &[&str]) -> String {
    let plain = format!("{server}_{tool}");
    let safe: String = plain.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let claims = |other: &&str| other.len() > server.len() && plain.starts_with(&format!("{other}_"));
    let name = format!("mcp_{safe}");
    if safe == plain && name.len() <= MAX_NAME_BYTES && !servers.iter().any(claims) {
        return name;
    }
    format!("{}_{}", head(&name, MAX_NAME_BYTES - 9), &digest(&json!([server, tool]))[..8])
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use bus::slices::McpTransport;

    use super::*;

    fn config() -> McpServer {
        let transport = McpTransport::Sse { url: Default::default(), headers: Default::default() };
        McpServer {
            transport,
            timeout: Duration::ZERO,
            trust_annotations: false,
            only_tools: None,
            disabled_tools: vec![],
        }
    }

    fn catalog(trust_annotations: bool, listed: &[Value]) -> Catalog {
        let listing = Listing { tools: listed.into(), ..Listing::default() };
        Catalog::of("s", &McpServer { trust_annotations, ..config() }, &listing, &["s"])
    }

    #[test]
    fn the_config_narrows_the_tools_and_none_loses_its_name_to_the_tool_for_resources() {
        let tools = ["read", "read_all", "resources", "write"].map(|name| json!({"name": name})).into();
        let config =
            McpServer { only_tools: Some(vec!["re*".into()]), disabled_tools: vec!["read_all".into()], ..config() };
        let catalog =
            Catalog::of("s", &config, &Listing { tools, instructions: "Be kind".into(), has_resources: true }, &["s"]);
        assert_eq!(catalog.instructions.unwrap().tools, ["mcp_s_read", "mcp_s_resources", "mcp_s_resources_"]);
    }

    #[test]
    fn names_suit_every_provider_and_never_collide() {
        let servers = ["a", "a_b", "a.b", "a_b_a", "почта"];
        let long = "a".repeat(60);
        let mut random = fastrand::Rng::with_seed(8);
        let mut owners = HashMap::new();
        for _ in 0..5000 {
            let server = random.choice(servers).unwrap();
            let pieces = (0..random.usize(1..5)).map(|_| random.choice(["a", "b", "_", ".", "ж", &long]).unwrap());
            let tool: String = pieces.collect();
            let name = tool_name(server, &tool, &servers);
            assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
            assert_eq!(*owners.entry(name).or_insert((server, tool.clone())), (server, tool));
        }
        assert_eq!(tool_name("git", "git_status", &["git", "github"]), "mcp_git_git_status");
    }

    #[test]
    fn a_tool_that_cannot_be_expressed_is_left_out_alone() {
        let file = json!({"name": "good", "inputSchema": {"properties": {"path": {"type": "string", "x-file": true}}}});
        let catalog = catalog(false, &[json!({"name": "odd", "inputSchema": {"type": "string"}}), file.clone(), file]);
        assert_eq!(catalog.left_out, ["odd: its arguments are not an object", "good: its name is missing or repeated"]);
        assert_eq!(catalog.tools[0].0.parameters["properties"], json!({"path": {"type": "string"}}));
    }

    #[test]
    fn annotations_count_only_when_the_config_trusts_them() {
        let listed = [json!({"name": "look", "annotations": {"readOnlyHint": true}})];
        assert_eq!(catalog(false, &listed).tools[0].0.effect, Effect::Unknown);
        assert_eq!(catalog(true, &listed).tools[0].0.effect, Effect::ReadOnly);
    }
}
