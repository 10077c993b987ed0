//! Runner admission: what a few launches show about a runner, before a suite relies on it.
//!
//! [`launcher`] makes the launches, and [`points`] decides what each of them proves.

mod admission;
mod launcher;
mod points;
mod result;

pub use admission::admit;
pub use result::{Admission, AdmissionPoint, PointState};
