//! Every view of a result.
