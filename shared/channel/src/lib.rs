//! What every channel does: reconnecting, splitting and receipts.
