//! Telling secrets from other values, and hiding them.

use serde_json::Value;

use crate::{
    conform::secret_file,
    schema::Shape,
    variables::named_in,
    yaml::{Kind, Node, plain_value},
};

/// Stands for a secret in what is shown.
pub const HIDDEN: &str = "[secret]";

/// The whole file without its literal secrets. References are no secret, so they stay.
pub(crate) fn hidden(tree: &Node) -> Value {
    hide(tree, Some(Shape::root()), "", false)
}

/// `shape` is `None` under an unknown key, which may be a misspelt `botToken`.
fn hide(node: &Node, shape: Option<Shape>, name: &str, suspect: bool) -> Value {
    match &node.kind {
        Kind::Scalar { text, .. } if named_in(text).is_empty() || text.contains(":-") => {
            let secret = shape.is_none_or(|shape| suspect && may_be_secret(shape) || is_secret(shape, name, text));
            if secret { HIDDEN.into() } else { node.to_json() }
        }
        Kind::List(items) => {
            let item = shape.map(|shape| if shape.kind() == "array" { shape.item() } else { shape });
            let after_flag = |index: usize| index > 0 && items[index - 1].text().is_some_and(is_secret_flag);
            items.iter().enumerate().map(|(index, node)| hide(node, item, name, after_flag(index))).collect()
        }
        Kind::Map(entries) if secret_file(node).is_none() => {
            let shape = shape.map(|shape| if shape.kind() == "array" { shape.item() } else { shape });
            let hidden = entries.iter().map(|(key, entry)| {
                let inner = shape.and_then(|shape| shape.child(key)).map(|(_, inner)| inner);
                (key.clone(), hide(&entry.value, inner, key, matches!(name, "env" | "headers")))
            });
            hidden.collect()
        }
        _ => node.to_json(),
    }
}

pub(crate) fn may_be_secret(shape: Shape) -> bool {
    shape.kind().is_empty() || matches!(shape.text("format"), Some("secret" | "private" | "private url" | "proxy"))
}

/// Certain for a key or a token; for a header, a variable, an argument or a URL, judged by its name and looks.
pub(crate) fn is_secret(shape: Shape, key: &str, text: &str) -> bool {
    let named = key.rsplit('.').next().is_some_and(sounds_secret) && !plain_value(text).is_boolean();
    // A password that breaks the URL is a password all the same.
    let has_login = shape.text("format") == Some("proxy") && text.contains('@');
    let is_in_arguments = key.ends_with("command")
        && text.split_whitespace().map(|word| word.trim_matches(['"', '\''])).any(|word| {
            is_secret_flag(word) || carries_secret(word) || word.split_once('=').is_some_and(|it| sounds_secret(it.0))
        });
    !text.trim().is_empty()
        && (shape.text("format") == Some("secret")
            || has_login
            || is_in_arguments
            || may_be_secret(shape) && named
            || carries_secret(text))
}

/// Whether `text` is a URL or a `--flag=value` with a credential in it.
pub fn carries_secret(text: &str) -> bool {
    let in_url = url::Url::parse(text.trim()).is_ok_and(|url| {
        url.password().is_some()
            || url.has_host() && !url.username().is_empty()
            || url.query_pairs().any(|(name, _)| sounds_secret(&name))
    });
    in_url || text.split_once('=').is_some_and(|(flag, _)| is_secret_flag(flag)) || text.contains("Bearer ")
}

/// Whether the argument after this one is a credential.
pub fn is_secret_flag(flag: &str) -> bool {
    flag.starts_with('-') && !flag.contains('=') && sounds_secret(flag)
}

/// Whether a header, a variable or a setting of this name is likely to hold a credential.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let endings = ["key", "token", "pass", "pwd", "_pat", "auth", "authorization", "cookie", "credentials"];
    endings.iter().any(|end| name.ends_with(end)) || ["secret", "password"].iter().any(|word| name.contains(word))
}
