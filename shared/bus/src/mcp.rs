//! Requests to the MCP service, besides its tools.
