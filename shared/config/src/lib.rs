//! The configuration file: its types, loading, checking and editing.
