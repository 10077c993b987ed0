//! The adapters, against stand-ins on loopback.
