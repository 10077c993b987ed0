//! Probes, floors, concerns and waivers.
