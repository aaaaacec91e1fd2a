//! OpenAI's Chat Completions, and the servers that imitate it.

mod reply;
mod request;

pub(crate) use reply::Assembly;
pub(crate) use request::body;
