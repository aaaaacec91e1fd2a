//! MCP servers as other clients write them.

use bus::slices::Mcp;

use super::{Folder, MODEL};

fn servers(block: &str) -> Result<Mcp, String> {
    let config = Folder::with(&format!("{MODEL}{block}"), "KEY=sesame").load()?;
    Ok(serde_json::from_value(config.slice("mcp").config).unwrap())
}

#[test]
fn each_spelling_gives_the_same_server() {
    let local =
        servers("mcp: {servers: {a: {command: npx, args: [-y, pkg], env: {K: sesame}, timeout: 30s}}}").unwrap();
    for block in [
        "\"mcpServers\": {\n  \"a\": {\n    \"type\": \"stdio\",\n    \"command\": \"npx\",\n    \"args\": [\n      \"-y\",\n      \
         \"pkg\"\n    ],\n    \"env\": {\"K\": \"${KEY}\"},\n    \"timeout\": 30\n  }\n}\n",
        r#"servers: {"A": {"command": "npx -y pkg", "env": {"K": "${env:KEY}"}, "timeout": 30000, "description": "x"}}"#,
        r#"mcp: {mcpServers: {a: {type: local, command: npx, args: [-y, pkg], environment: {K: sesame}, timeout: 30,
            disabled: false, autoApprove: [look]}}}"#,
    ] {
        assert_eq!(servers(block), Ok(local.clone()), "{block}");
    }
    let whole = servers("mcpServers: {a: {command: '/bin/sh serve'}}");
    assert_eq!(whole, servers("mcpServers: {a: {command: /bin/sh, args: [serve]}}"));
    assert!(format!("{:?}", servers("mcpServers: {a: {command: /opt/My Tools/x}}")).contains("/opt/My Tools/x"));
    let remote = servers("mcp: {servers: {a: {url: 'https://example.org/mcp'}}}").unwrap();
    for keys in ["type: http, url", "type: streamableHttp, alwaysAllow: [], url", "serverUrl", "httpUrl"] {
        assert_eq!(servers(&format!("mcpServers: {{a: {{{keys}: 'https://example.org/mcp'}}}}")), Ok(remote.clone()));
    }
    assert_eq!(servers("mcpServers: {a: {command: x, disabled: true}}"), Ok(Mcp::default()));
}

#[test]
fn what_cannot_be_honoured_is_named() {
    for (block, expected) in [
        ("mcpServers: {a: {command: x, env: {K: '${input:key}'}}}", "mcpServers.a.env: nothing asks for"),
        ("mcpServers: {a: {url: 'https://a.example/mcp?key=${input:key}'}}", "mcpServers.a.url: nothing asks for"),
        ("mcpServers: {a: {command: 'x --key ${input:key}'}}", "mcpServers.a.command: nothing asks for"),
        ("mcpServers: {a: {command: x}}\nmcp: {servers: {a: {command: y}}}", "has a server of this name too"),
        ("mcpServers: {a: {type: ws, url: 'https://example.org'}}", "mcpServers.a.transport: unknown value"),
    ] {
        let mistake = servers(block).unwrap_err();
        assert!(mistake.contains(expected), "{mistake}");
    }
    assert!(servers("mcpServers: {a: {command: x, env: {K: '${UNSET}'}}}").unwrap().disabled["a"].contains("UNSET"));
}
