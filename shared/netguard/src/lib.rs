//! Keeps the agent's requests away from private addresses.
