//! The result of a call that succeeded.

use serde_json::Value;

/// What a function returns.
#[derive(Debug, Default)]
pub struct Reply {
    /// The structured part of the result, or null.
    pub value: Value,
    /// The modules, texts or array contents of the result.
    pub outputs: Vec<Vec<u8>>,
}

impl Reply {
    pub(super) fn from_value(value: Value) -> Self {
        Reply { value, outputs: Vec::new() }
    }

    pub(super) fn from_module(words: &[u32]) -> Self {
        Reply { value: Value::Null, outputs: vec![bytemuck::cast_slice(words).to_vec()] }
    }
}
