//! A new user's first minutes.
