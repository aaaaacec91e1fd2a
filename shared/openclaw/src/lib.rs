//! Reads an OpenClaw state folder and translates it.
