//! The digest of a JSON value. Stored rows and tool names hold it, so it must stay the same between releases.

use ring::digest::SHA256;
use serde_json::Value;

pub(crate) fn digest(value: &Value) -> String {
    hex::encode(ring::digest::digest(&SHA256, value.to_string().as_bytes()))
}
