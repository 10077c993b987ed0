//! The stored types: everything that is written to a run's folder, a baseline or an export, and read back later.
//!
//! What a release wrote must open in every later one. So a field here is never renamed or removed in the stored form,
//! and a new one has a default, unless a step in [`migration`] makes up for it. These types have accessors, and no other
//! logic. The working types that are made from them live with the code that uses them.

mod against;
mod baseline;
mod bundle;
mod conceal;
mod confinement;
mod contract;
mod evidence;
mod example_turn;
mod fault;
mod flattened;
mod held_out;
mod identity;
mod index;
mod label;
mod line_coverage;
mod lineup;
pub mod migration;
mod mock;
mod mutation;
mod place;
mod plan;
mod plugin_eval;
mod purpose;
mod record;
mod request;
pub mod result;
mod scores;
mod skill;
mod suite;
mod surroundings;
mod usage;
mod user;
mod verification;

pub use self::{
    against::*, baseline::*, bundle::*, confinement::*, contract::*, evidence::*, example_turn::*,
    fault::*, held_out::*, identity::*, index::*, label::*, line_coverage::*, lineup::*,
    migration::FORMAT, mock::*, mutation::*, place::*, plan::*, plugin_eval::*, purpose::*,
    record::*, request::*, scores::*, skill::*, suite::*, surroundings::*, usage::*, user::*,
    verification::*,
};

/// For the fields that are stored only where they say something.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
