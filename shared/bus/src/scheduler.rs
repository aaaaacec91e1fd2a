//! The terminal's requests to the scheduler.
