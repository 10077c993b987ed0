//! Makes each compiled value compare, print and serialise as its source.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use super::{expression::Expr, pattern::Pattern, schema::Schema, template::Template};

/// `$source` is the type that is stored, and `$compile` turns it back into a `$name`.
macro_rules! impl_through_source {
    ($name:ty, $source:ty, $compile:expr) => {
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.source() == other.source()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.source(), f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.source().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let source = <$source>::deserialize(deserializer)?;
                $compile(source).map_err(D::Error::custom)
            }
        }
    };
}

impl_through_source!(Expr, String, |source: String| Expr::new(&source));
impl_through_source!(Template, String, |source: String| Template::new(&source));
impl_through_source!(Pattern, String, |source: String| Pattern::new(&source));
impl_through_source!(Schema, Value, Schema::new);
