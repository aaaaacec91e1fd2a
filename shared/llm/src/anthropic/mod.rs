//! Anthropic's Messages API.

mod reply;
mod request;

pub(crate) use reply::Assembly;
pub(crate) use request::body;
