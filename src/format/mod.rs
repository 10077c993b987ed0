//! The stored types.

mod confinement;
mod contract;
mod evidence;
mod identity;
mod place;
mod scores;
mod suite;

pub use self::{
    confinement::*, contract::*, evidence::*, identity::*, place::*, scores::*, suite::*,
};
