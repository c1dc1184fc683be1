//! The SPIR-V assembler and disassembler, with the syntax and the text of `spirv-as` and `spirv-dis`.
//!
//! Both work on words and know only the grammar, so they also handle modules that are not valid. Both take linear time.
//!
//! ```
//! use spirula_text::{AssembleOptions, DisassembleOptions, assemble, disassemble};
//!
//! let words = assemble("%t = OpTypeInt 32 1\n%c = OpConstant %t -7", &AssembleOptions::default())?;
//! let options = DisassembleOptions { header: false, indent: false, ..Default::default() };
//! assert_eq!(disassemble(&words, &options)?, "%int = OpTypeInt 32 1\n%int_n7 = OpConstant %int -7\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod disassemble;
mod id_map;
mod names;
mod number;
mod parse;

pub use assemble::{AssembleError, AssembleOptions, assemble, assemble_bytes};
pub use disassemble::{DisassembleOptions, Printer, disassemble, disassemble_bytes};
pub use names::FriendlyNames;
pub use number::NumberType;
pub use parse::{Instruction, ParseError, ParseFault, Parser, native_order};

/// The number of words before the first instruction.
pub const HEADER_WORDS: usize = 5;
