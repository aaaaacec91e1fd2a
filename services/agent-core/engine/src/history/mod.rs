//! Pure functions over a session's log.

mod calls;
mod origins;
mod repeats;
mod size;
mod summaries;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use self::origins::complete_origins;
pub(crate) use self::{calls::*, repeats::*, size::*, summaries::*, view::*};
