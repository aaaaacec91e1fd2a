//! Hands KeePassXC logins to the browser.

pub fn main() -> std::process::ExitCode {
    service::run("keepassxc-bridge", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
