//! Pure functions over a session's log.

mod calls;
mod forgetting;
mod origins;
mod repeats;
mod size;
mod summaries;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use self::{calls::*, repeats::*, size::*, summaries::*, view::*};
pub(crate) use self::{
    forgetting::{apply_forgetting, forget},
    origins::complete_origins,
};
