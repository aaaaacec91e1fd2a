//! Notes, their search and automatic recall.

pub fn main() -> std::process::ExitCode {
    service::run("memory", async |service| {
        service.stopping.cancelled().await;
        Ok(())
    })
}
