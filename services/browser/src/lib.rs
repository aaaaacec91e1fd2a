//! A guarded Chromium for the agent.

pub fn main() -> std::process::ExitCode {
    service::run("browser", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
