//! A server's resources, through one tool that lists and reads them.

use std::time::Duration;

use domain::tool::{Arguments, Effect};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        ClientRequest, ListResourceTemplatesRequest, ListResourcesRequest, PaginatedRequestParams, ReadResourceRequest,
        ReadResourceRequestParams,
    },
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Of a server that declares resources and does not answer about them, the tools still come.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Read one of this server's resources, or list them.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Resources {
    /// Leave out to list
    uri: Option<String>,
    cursor: Option<String>,
}

impl Arguments for Resources {
    const NAME: &'static str = "resources";
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Resources {
    /// The answer has the form of a tool's result.
    pub(crate) async fn ask(&self, peer: &Peer<RoleClient>) -> Result<Value, ServiceError> {
        let given =
            |value: &Option<String>| value.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(String::from);
        let Some(uri) = given(&self.uri) else {
            let lines = list(peer, given(&self.cursor)).await?;
            let text = if lines.is_empty() { "There are none.".into() } else { lines.join("\n") };
            return Ok(json!({"content": [{"text": text}]}));
        };
        let request = ClientRequest::ReadResourceRequest(ReadResourceRequest::new(ReadResourceRequestParams::new(uri)));
        Ok(json!({"content": send(peer, request).await?.get("contents").ok_or(ServiceError::UnexpectedResponse)?}))
    }
}

/// The official SDKs declare resources for every server, so it takes a look to know. None: the look failed.
pub(crate) async fn exist(peer: &Peer<RoleClient>) -> Option<bool> {
    if peer.peer_info().is_none_or(|info| info.capabilities.resources.is_none()) {
        return Some(false);
    }
    tokio::time::timeout(PROBE_TIMEOUT, list(peer, None)).await.ok()?.ok().map(|lines| !lines.is_empty())
}

/// One page. The first also has the templates.
async fn list(peer: &Peer<RoleClient>, cursor: Option<String>) -> Result<Vec<String>, ServiceError> {
    let mut lines = Vec::new();
    if cursor.is_none() {
        let request = ListResourceTemplatesRequest::with_param(PaginatedRequestParams::default());
        match send(peer, ClientRequest::ListResourceTemplatesRequest(request)).await {
            // Many servers lack this method.
            Err(ServiceError::McpError(_)) => {}
            page => lines.extend(describe(&page?["resourceTemplates"])),
        }
    }
    let request = ListResourcesRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
    let page = send(peer, ClientRequest::ListResourcesRequest(request)).await?;
    lines.extend(describe(&page["resources"]));
    let next = page["nextCursor"].as_str().filter(|next| !next.is_empty());
    lines.extend(next.map(|next| format!("There are more, from cursor {next}")));
    Ok(lines)
}

fn describe(entries: &Value) -> Vec<String> {
    let line = |entry: &Value| {
        let facts = ["uri", "uriTemplate", "name", "mimeType"].map(|key| entry[key].as_str().map(String::from));
        let about = entry["description"].as_str().map(|text| domain::text::shorten(text, 300));
        facts.into_iter().chain([about]).flatten().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" | ")
    };
    entries.as_array().into_iter().flatten().map(line).collect()
}

async fn send(peer: &Peer<RoleClient>, request: ClientRequest) -> Result<Value, ServiceError> {
    serde_json::to_value(peer.send_request(request).await?).map_err(|_| ServiceError::UnexpectedResponse)
}
