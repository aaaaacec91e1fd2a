//! The smallest plugin: one tool that makes a UUID.

pub fn main() -> std::process::ExitCode {
    service::run("uuid", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
