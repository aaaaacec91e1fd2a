//! What breaks is mended, or told, and nothing is lost meanwhile.

mod files;
mod handover;
mod telling;

use llmagent_tests::{Stack, eventually};

/// Waits until `status` fails with these words, and returns all that it gives as causes.
async fn status_fails(stack: &Stack, words: &str) -> String {
    eventually(&format!("status fails with {words:?}"), async || {
        let status = stack.cli(&["status", "--quiet"]).await;
        if status.code == Some(1) && status.stdout.contains(words) { Ok(status.stdout) } else { Err(status) }
    })
    .await
}

async fn status_passes(stack: &Stack) {
    eventually("status passes", async || {
        let status = stack.cli(&["status", "--quiet"]).await;
        if status.code == Some(0) && status.stdout.is_empty() { Ok(()) } else { Err(status) }
    })
    .await;
}
