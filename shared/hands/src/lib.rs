//! Confined files, sandboxed programs, the web, documents and skills.
