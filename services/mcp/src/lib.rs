//! Tools of MCP servers.

pub fn main() -> std::process::ExitCode {
    service::run("mcp", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
