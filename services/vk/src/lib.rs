//! The VK channel.

pub fn main() -> std::process::ExitCode {
    service::run("vk", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
