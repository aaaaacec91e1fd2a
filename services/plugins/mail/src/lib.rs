//! Notices new mail, and lets owners search and read it.

pub fn main() -> std::process::ExitCode {
    service::run("mail", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
