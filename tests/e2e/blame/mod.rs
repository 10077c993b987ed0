//! No pass that was not earned, and no target blamed for its case or its surroundings.

mod case_data;
mod first_case;
mod spelling;
