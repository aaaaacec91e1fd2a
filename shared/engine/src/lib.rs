//! The agent's use cases, over traits.
