//! The agent: journal, bus, built-in tools, delivery and config source.

pub fn main() -> std::process::ExitCode {
    service::run("agent-core", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
