//! Pins one feature set for every dependency, so that partial builds share artifacts.
