//! Reminders, scheduled turns and heartbeats.

pub fn main() -> std::process::ExitCode {
    service::run("scheduler", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
