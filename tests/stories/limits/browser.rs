//! What a page makes Chromium send.

use serde_json::json;

use super::{flood, is_unharmed, running, sparse, tools_say};
use crate::browser::FENCE;

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn pages_and_downloads() {
    let address = flood::start().await;
    let stack = running(json!({"browser": {"args": FENCE}, "network": {"allowPrivate": [address]}})).await;
    sparse(&stack, "workspace/huge", 1 << 40);
    let open = |path: &str| json!({"action": "navigate", "url": format!("http://{address}/{path}")});
    let cases = [
        ("browser", open("label/1000000"), "textbox"),
        ("browser", open("label/70000000"), "over 64 MiB to describe; open a smaller one"),
        ("browser", open("nested/30000"), "deep"),
        ("browser", open("frames/31"), "not read"),
        ("browser", json!({"action": "upload", "ref": "e1", "path": "huge"}), "the limit is 50.0 MiB"),
        ("browser", open("download/52428800"), "Saved as inbox/big.txt"),
        ("browser", open("endless-download"), "is over 50 MiB"),
        ("browser", open("downloads/30"), "A download was refused, as 10 are waiting"),
        ("browser", json!({"action": "type", "ref": "e1", "text": "x".repeat(2 << 20)}), "longer than 1 MiB. Upload"),
    ];
    tools_say(&stack, cases).await;

    stack.edit_config(json!({"browser": {"cdpUrl": format!("http://{address}/endless")}})).await;
    tools_say(&stack, [("browser", open("text/1"), "is over 64 KiB; check its port")]).await;
    is_unharmed(&stack).await;
}
