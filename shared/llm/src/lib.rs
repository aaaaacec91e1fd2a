//! Streamed clients for OpenAI-compatible and Anthropic models.
