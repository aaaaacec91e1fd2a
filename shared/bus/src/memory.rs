//! The terminal's requests to the memory.
