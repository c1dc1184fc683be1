//! Edits that span several instructions: emitting code, changing control flow, and copying a function's body.

mod blocks;
mod builder;
mod inline_template;

pub use builder::Builder;
pub use inline_template::InlineTemplate;
