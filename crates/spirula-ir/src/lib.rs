//! The in-memory form of a SPIR-V module: a flat control-flow graph that mirrors the binary.
//!
//! A [`Module`] owns every instruction in one arena, and an [`Id`] names both an instruction and its result. Sections,
//! [`Function`]s and [`Block`]s are lists of ids. Operands exclude the result type and the result: for
//! `%r = OpIAdd %int %a %b`, `module.ty(r)` is `%int` and `module.args(r)` is `[%a, %b]`.
//!
//! ```
//! use spirula_grammar::{Capability, Op};
//! use spirula_ir::Module;
//!
//! let mut module = Module::new(0x1_0300);
//! module.add_capability(Capability::Shader);
//! let seven = module.constant_u32(7);
//! assert_eq!(module.op(module.ty(seven)), Op::TypeInt);
//!
//! let words = module.write()?;
//! assert_eq!(Module::read(&words)?.write()?, words);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Read and write | [`Module::read`], [`Module::write`]; [`Module::source_order`] is the file, in order |
//! | Look at an instruction | The typed [`views`]; [`Module::op`], [`ty`](Module::ty), [`args`](Module::args), [`words`](Module::words), [`ids`](Module::ids), [`effect`](Module::effect), [`image_inst`](Module::image_inst) |
//! | Types and constants | [`Module::element_type`], [`pointee`](Module::pointee), [`const_bits`](Module::const_bits), [`intern`](Module::intern), [`constant`](Module::constant) |
//! | Names and decorations | [`Module::name`], [`decorations`](Module::decorations), [`decorate`](Module::decorate) |
//! | Lines and scopes | [`Module::loc`], [`source_line`](Module::source_line) |
//! | Make instructions | [`Builder`], [`Module::create`], [`duplicate`](Module::duplicate), [`InlineTemplate`], [`rewrite`](Module::rewrite) |
//! | Replace values | [`Module::replace_with_alias`] and [`remove`](Module::remove), then [`resolve_aliases`](Module::resolve_aliases) |
//! | Edit control flow | [`Module::add_block`], [`split_block`](Module::split_block), then [`normalize`](Module::normalize) |
//! | Analyse | [`CallGraph`], [`Cfg`], [`Dominators`], [`Constructs`], [`Users`], [`Uniformity`], [`Origins`](origin::Origins); tables by id are [`IdMap`] and [`EpochMap`] |
//! | Debug a pass | [`Module::verify_function`], [`format_function`](Module::format_function) |
//!
//! There are no use lists, and no analysis is kept up to date: each is a snapshot, built in linear time when needed.

mod analysis;
mod binary;
mod edit;
mod epoch_map;
mod format;
mod id;
mod inst;
mod module;
pub mod scalar;
mod verifier;

pub use analysis::{
    CallGraph, CallGraphNode, Cfg, Constructs, Dominators, InvocationGroup, Nesting, Reachability, Uniformity, Users,
    origin,
};
pub use binary::{DEFAULT_MAX_ID_BOUND, MAX_WORDS, ReadError, ReadErrorKind, WriteError, WriteOptions};
pub use edit::{Builder, InlineTemplate};
pub use epoch_map::{EpochMap, EpochStorage};
pub use id::{BlockIx, Id, IdMap};
pub use inst::{
    DecodedAccessChain, Effect, InstParts, VOLATILE_BUILT_INS, VolatileBuiltIns, image, is_access_chain,
    is_known_decoration, is_purely_numeric, is_simple_access_chain, numeric_effect, views,
};
pub use module::{Block, Decorate, EntryPoint, Function, Header, Loc, Location, Module, SourceLine, implies, is_abort};
pub use verifier::{Aliases, VerifyError};
