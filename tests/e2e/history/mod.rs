//! Replay, resume, baselines, tiers and shards.
