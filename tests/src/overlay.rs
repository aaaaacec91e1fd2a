//! A piece of config that is laid over another.

use serde_json::Value;

/// YAML text, which may be indented, or a JSON value.
pub trait Overlay {
    fn value(self) -> Value;
}

impl Overlay for Value {
    fn value(self) -> Value {
        self
    }
}

impl Overlay for &str {
    fn value(self) -> Value {
        if self.trim().is_empty() {
            return serde_json::json!({});
        }
        // Otherwise `off` would be read as false.
        let options = serde_saphyr::options! { strict_booleans: true };
        serde_saphyr::from_str_with_options(self, options).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Overlay for &String {
    fn value(self) -> Value {
        self.as_str().value()
    }
}

impl Overlay for String {
    fn value(self) -> Value {
        self.as_str().value()
    }
}

/// Maps are merged key by key, `null` removes a key, and anything else replaces what was there.
pub fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                if value.is_null() {
                    base.shift_remove(&key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, overlay) => *base = overlay,
    }
}
