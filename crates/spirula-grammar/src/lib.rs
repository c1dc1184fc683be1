//! The SPIR-V grammar as static tables, and the one operand decoder that reads by them.
//!
//! Opcodes and enumerants are newtypes with constants, so a value newer than the tables can still be held. The tables
//! need no initialization and no relocation; every lookup takes constant or logarithmic time and allocates nothing.
//!
//! ```
//! use spirula_grammar::{Context, Op, StorageClass, decode};
//!
//! assert!(Op::Variable.info().unwrap().has_result());
//! let mut ids = Vec::new();
//! let operands = [StorageClass::Private.0, 7];
//! decode(Op::Variable, &operands, Context::default(), |operand| {
//!     if operand.kind.is_id() {
//!         ids.push(operands[operand.start]);
//!     }
//! })?;
//! assert_eq!(ids, [7]);
//! # Ok::<(), spirula_grammar::DecodeError>(())
//! ```

mod decode;
mod env;
mod ext_set;
mod flag;
mod hash;
mod info;

pub use decode::{Context, DecodeError, Operand, decode, decode_string, encode_string, has_zero_byte};
pub use env::{TargetEnv, UnknownTargetEnv};
pub use flag::{FlagSpec, FlagValue};
pub use info::generated::names::*;
pub use info::{Category, Enumerant, InstInfo, Op, OperandInfo, Quantifier, Requirements};

/// The first word of every module.
pub const MAGIC: u32 = 0x0723_0203;

/// The header word of SPIR-V `major`.`minor`.
pub const fn version(major: u8, minor: u8) -> u32 {
    (major as u32) << 16 | (minor as u32) << 8
}
