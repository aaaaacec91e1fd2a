//! The Telegram channel.

pub fn main() -> std::process::ExitCode {
    service::run("telegram", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
