//! Probes, floors, concerns and waivers.

mod against;
mod concerns;
mod held_out;
mod noise;
mod probes;
mod sampling;

use serde_json::Value;

/// The one probe's state, with its reason if it has one.
fn state(suite: &Value) -> String {
    let probe = &suite["probes"][0];
    probe["state"]
        .as_str()
        .into_iter()
        .chain(probe["reason"].as_str())
        .collect::<Vec<_>>()
        .join(" ")
}
