//! Notices when an expression needs the content of a file that was too large to keep.
//!
//! `'big' in files` can be decided, and `files.big.contains('x')` cannot. An error would not do to
//! tell them apart, since `||` and the macros can swallow errors. So the content is replaced by a
//! placeholder that records any use of it, and the evaluator checks that record afterwards.

use std::{
    any::Any,
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use cel::common::{
    types::{self, CelMap, CelMapKey, Type},
    value::{BuiltinRef, Val},
};
use serde_json::{Map, Value};

use super::values::to_cel;

/// The path of the first oversize file whose content was used. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct OversizeAccess(Arc<Mutex<Option<String>>>);

impl OversizeAccess {
    /// Converts the variable `files`, with a placeholder for each of the `oversize` paths.
    pub fn watch<'v>(
        &self,
        files: &'v Map<String, Value>,
        oversize: &BTreeSet<&str>,
    ) -> Box<dyn Val + 'v> {
        let mut entries = HashMap::with_capacity(files.len());
        for (path, content) in files {
            let content: Box<dyn Val + 'v> = if oversize.contains(path.as_str()) {
                Box::new(OversizePlaceholder {
                    path: path.clone(),
                    access: self.clone(),
                })
            } else {
                to_cel(content)
            };
            entries.insert(CelMapKey::String(path.as_str().into()), content);
        }
        Box::new(CelMap::from(entries))
    }

    /// Returns the recorded path, and clears it for the next evaluation.
    pub fn take(&self) -> Option<String> {
        self.0.lock().ok()?.take()
    }
}

/// Stands for the content of an oversize file. Every use of a value asks for its type, compares it
/// or downcasts it, so those are the methods that record.
#[derive(Clone, Debug)]
struct OversizePlaceholder {
    path: String,
    access: OversizeAccess,
}

impl OversizePlaceholder {
    fn record_use(&self) {
        if let Ok(mut first_path) = self.access.0.lock() {
            first_path.get_or_insert_with(|| self.path.clone());
        }
    }
}

impl Val for OversizePlaceholder {
    fn get_type(&self) -> &Type {
        self.record_use();
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &types::NULL_TYPE
    }

    fn equals(&self, _: &dyn Val) -> bool {
        self.record_use();
        false
    }

    fn as_any(&self) -> Option<&dyn Any> {
        self.record_use();
        None
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.record_use();
        BuiltinRef::Other
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}
