//! Lowers one entry point to scalar code: calls are inlined, and every value becomes a list of words.
//!
//! The module need not be valid: a malformed instruction is an error. Global variables are lowered on first use, so
//! that unused ones may need unsupported features. Time and memory are linear in the inlined size, which
//! [`Limits::instructions`](crate::Limits) bounds.

mod access;
mod atomics;
mod composite;
mod constant_tables;
mod control;
mod cooperative;
mod image;
mod pointer;
mod probes;
mod rays;
mod stages;
mod subgroup;
mod values;
mod variables;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, ExecutionMode, Op, StorageClass};
use spirula_ir::scalar::{Kind, Machine, Number, Numbers, split};
use spirula_ir::{EntryPoint, Id, IdMap, Module};

use crate::abi::Stage;
use crate::code::{Code, Recorder, Source, UNDEFINED, Word, Words, ZERO};
use crate::error::{Error, Result, format_instruction};
use crate::interface::{Interface, SpecConstant};
use crate::options::Options;
use crate::properties::ShaderProperties;
use crate::types::{Types, count_words};
use control::Label;
use pointer::{Local, Pointer};
use stages::{StageLowering, get_stage_lowering};

const INT: Kind = Kind::Int(32);
const FLOAT: Kind = Kind::Float(32);

/// The lowered value of an id.
#[derive(Clone, Copy, Default)]
enum Value {
    #[default]
    None,
    /// A range of [`Lowering::pool`].
    Words(u32, u32),
    /// One word in every position, however large the type.
    Splat(Word),
    Pointer(u32),
}

struct Lowering<'a> {
    module: &'a Module,
    options: &'a Options,
    code: &'a Recorder,
    stage: &'static dyn StageLowering,
    interface: Interface,
    properties: ShaderProperties,
    values: IdMap<Value>,
    pool: Vec<Word>,
    pointers: Vec<Pointer>,
    locals: Vec<Local>,
    /// The private offset of each indexed variable. Calls of one function never overlap, so they share it.
    private_offsets: FxHashMap<Id, u32>,
    /// The constant of each variable that is a constant table, and the byte offset of each such constant in use.
    constant_tables: FxHashMap<Id, Id>,
    constant_offsets: FxHashMap<Id, u64>,
    /// The first cell of each phi, in the latest call of its function.
    phi_cells: IdMap<u32>,
    labels: Vec<Label>,
    /// The error of each global constant that could not be lowered, reported on its first use.
    failures: FxHashMap<Id, Error>,
    /// The output variables in use, and the cell that says whether the invocation is a helper.
    outputs: Vec<Id>,
    helper: u32,
    explicit_workgroup: bool,
    /// The label that ends the invocation, and the inlined call being lowered.
    exit_label: u32,
    frame: u32,
    /// Two cells of a geometry shader: its vertex count, and the index of its strip.
    emission_cells: u32,
    /// The variables of an intersection shader that a report reads and updates.
    hit_attributes: Option<Id>,
    t_max_variable: Option<Id>,
    /// The instruction being lowered, and how much work has been done besides making instructions.
    current_inst: Id,
    work: u64,
}

pub fn lower(module: &Module, options: &Options) -> Result<(Code, Interface, ShaderProperties)> {
    let (entry, stage) = select_entry_point(module, options)?;
    let stage_lowering = get_stage_lowering(stage);
    let reserved = stage_lowering.reserved_word_count();
    let recorder = Recorder(RefCell::new(Code::new(options.check, 4 * reserved)));
    let mut lowering = Lowering {
        module,
        options,
        code: &recorder,
        stage: stage_lowering,
        interface: Interface {
            name: entry.name.to_string(),
            stage,
            workgroup_size: [1; 3],
            bindings: Vec::new(),
            push_constants: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            spec_constants: Vec::new(),
            writes_depth: false,
            modes: Vec::new(),
            records: Default::default(),
            integer_pointees: Vec::new(),
            types: Types::new(module),
        },
        properties: ShaderProperties { private_bytes: 4 * u64::from(reserved), ..ShaderProperties::default() },
        values: IdMap::with_len(module.id_count()),
        pool: Vec::new(),
        pointers: Vec::new(),
        locals: Vec::new(),
        private_offsets: FxHashMap::default(),
        constant_tables: constant_tables::find_constant_tables(module),
        constant_offsets: FxHashMap::default(),
        phi_cells: IdMap::default(),
        labels: Vec::new(),
        failures: FxHashMap::default(),
        outputs: Vec::new(),
        helper: 0,
        explicit_workgroup: false,
        exit_label: 0,
        frame: 0,
        emission_cells: 0,
        hit_attributes: None,
        t_max_variable: None,
        current_inst: entry.inst,
        work: 0,
    };
    lowering.lower_globals()?;
    lowering.lower_execution_modes(entry.function)?;
    lowering.lower_entry_point(&entry)?;
    let Lowering { mut interface, properties, .. } = lowering;
    for binding in &mut interface.bindings {
        binding.written = properties.tables.contains(&(binding.set, binding.binding, true));
    }
    for scalars in [&mut interface.records.inputs, &mut interface.records.outputs] {
        scalars.sort_by_key(|scalar| (scalar.word, scalar.kind.is_int()));
        scalars.dedup_by_key(|scalar| (scalar.word, scalar.kind));
    }
    interface.bindings.sort_by_key(|binding| (binding.set, binding.binding));
    Ok((recorder.0.into_inner(), interface, properties))
}

fn select_entry_point<'m>(module: &'m Module, options: &Options) -> Result<(EntryPoint<'m>, Stage)> {
    let stage = |entry: &EntryPoint<'_>| Stage::from_execution_model(entry.model);
    let named = |entry: &EntryPoint<'_>| options.entry_point.as_ref().is_none_or(|name| *name == entry.name);
    let staged = |entry: &EntryPoint<'_>| options.stage.is_none() || stage(entry) == options.stage;
    let candidates = module.entries().filter(|entry| named(entry) && staged(entry));
    let entry = candidates.min_by_key(|entry| stage(entry).is_none()).ok_or_else(|| {
        let stage = options.stage.map(|stage| format!("{} ", stage.name())).unwrap_or_default();
        let name = options.entry_point.as_ref().map(|name| format!(" named {name:?}")).unwrap_or_default();
        Error::Usage(format!("the module has no {stage}entry point{name}"))
    })?;
    let stage = stage(&entry).ok_or_else(|| Error::Unsupported(format!("the {} stage", entry.model)))?;
    Ok((entry, stage))
}

impl<'a> Lowering<'a> {
    fn lower_globals(&mut self) -> Result<()> {
        let module = self.module;
        for &id in &module.globals {
            self.begin_instruction(id)?;
            match module.op(id) {
                Op::Variable | Op::UntypedVariableKHR => {
                    self.explicit_workgroup |= StorageClass(module.word(id, 0)) == StorageClass::Workgroup
                        && self.types().get(self.get_variable_type(id)).descriptors != 0;
                }
                Op::Line | Op::NoLine | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
                Op::TypeCooperativeMatrixKHR if self.declare_cooperative_matrix(id).is_ok() => {}
                op if module.ty(id).is_none() => {
                    let length = (op == Op::TypeArray).then(|| self.get_constant(module.arg(id, 1)).ok()).flatten();
                    self.interface.types.declare(module, id, length);
                }
                _ => match self.lower_constant(id) {
                    Err(error @ Error::Limit { .. }) => return Err(error),
                    Err(error) => drop(self.failures.insert(id, error)),
                    Ok(()) => {}
                },
            }
        }
        Ok(())
    }

    fn lower_constant(&mut self, id: Id) -> Result<()> {
        let (module, op) = (self.module, self.module.op(id));
        self.check_supported(module.ty(id))?;
        let default = match op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse => 0,
            Op::Constant | Op::SpecConstant => module.literal_bits(id).ok_or_else(|| self.make_invalid_error())?,
            Op::ConstantNull | Op::Undef => {
                self.values[id] = Value::Splat(if op == Op::Undef { UNDEFINED } else { ZERO });
                return Ok(());
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                return self.lower_value(id, Op::CompositeConstruct, module.args(id));
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                return self.lower_value(id, Op::CompositeConstructReplicateEXT, module.args(id));
            }
            Op::SpecConstantOp => return self.lower_value(id, Op(module.word(id, 0) as u16), module.args_from(id, 1)),
            _ => return Err(Error::Unsupported(op.to_string())),
        };
        let (kind, mut bits) = (self.get_scalar_type(module.ty(id))?.0, default);
        if let Some(spec) = module.decoration_value(id, Decoration::SpecId).filter(|_| module.is_spec_const(id)) {
            let name = module.name(id).map(Into::into);
            self.interface.spec_constants.push(SpecConstant { id: spec, name, kind, default });
            if let Some(&(_, given)) = self.options.specialization.iter().rfind(|given| given.0 == spec) {
                bits = if kind == Kind::Bool { (given != 0).into() } else { given };
            }
        }
        let words = split(bits & kind.mask()).map(|bits| self.code.constant(bits));
        self.define(id, &words[..count_words(kind) as usize])
    }

    fn lower_execution_modes(&mut self, function: Id) -> Result<()> {
        let module = self.module;
        let mut size = [1; 3];
        for (_, mode, params) in module.modes().filter(|mode| mode.0 == function) {
            let literal = params
                .first()
                .filter(|_| !matches!(mode, ExecutionMode::LocalSizeId | ExecutionMode::FPFastMathDefault));
            self.interface.modes.push((mode, literal.copied().unwrap_or(0)));
            match (mode, params) {
                (ExecutionMode::LocalSize, &[x, y, z]) => size = [x, y, z],
                (ExecutionMode::LocalSizeId, &[x, y, z]) => {
                    size = [self.get_constant(Id(x))?, self.get_constant(Id(y))?, self.get_constant(Id(z))?]
                }
                (ExecutionMode::EarlyFragmentTests, _) => self.properties.early_tests = true,
                (
                    ExecutionMode::RoundingModeRTZ
                    | ExecutionMode::DenormFlushToZero
                    | ExecutionMode::PostDepthCoverage,
                    _,
                ) => return Err(Error::Unsupported(format!("the execution mode {mode}"))),
                _ => {}
            }
        }
        self.stage.set_workgroup_size(self, size)
    }

    /// Makes `id` the current instruction.
    fn begin_instruction(&mut self, id: Id) -> Result<()> {
        (self.current_inst, self.code.code().source) = (id, Source { inst: id, frame: self.frame });
        self.consume_budget(0)?;
        self.work += 1;
        Ok(())
    }

    /// Charges work on `words` words to the instruction limit, before that work is done.
    fn consume_budget(&mut self, words: u64) -> Result<()> {
        self.work += words / 4;
        let limit = self.options.limits.instructions.min(1 << 26);
        if self.work.max(self.code.code().size + words) > limit {
            return Err(Error::Limit {
                what: "the shader's size with every call inlined",
                name: "instructions",
                limit,
            });
        }
        Ok(())
    }

    fn make_invalid_error(&self) -> Error {
        Error::Invalid(format!(
            "the operands of `{}` do not fit it",
            format_instruction(self.module, self.current_inst)
        ))
    }

    fn types(&self) -> &Types {
        &self.interface.types
    }

    fn check_supported(&self, ty: Id) -> Result<()> {
        let unsupported = |ty| Error::Unsupported(format!("the type `{}`", format_instruction(self.module, ty)));
        self.types().get(ty).unsupported.map_or(Ok(()), |ty| Err(unsupported(ty)))
    }

    fn get_scalar_type(&self, ty: Id) -> Result<(Kind, bool)> {
        self.types().get(ty).scalar.ok_or_else(|| self.make_invalid_error())
    }

    fn get_word_count(&self, ty: Id) -> usize {
        self.types().get(ty).words as usize
    }

    fn get_value(&mut self, id: Id) -> Result<Value> {
        if let Value::None = self.values[id] {
            if !matches!(self.module.op(id), Op::Variable | Op::UntypedVariableKHR) {
                return Err(self.failures.get(&id).cloned().unwrap_or_else(|| self.make_invalid_error()));
            }
            self.lower_global_variable(id)?;
        }
        Ok(self.values[id])
    }

    /// The words of a value, as many as its type has.
    fn get_words(&mut self, id: Id) -> Result<Words> {
        let size = self.get_word_count(self.module.ty(id));
        self.consume_budget(size as u64)?;
        let words = match self.get_value(id)? {
            Value::Words(start, end) => Words::from(&self.pool[start as usize..end as usize]),
            Value::Splat(word) => smallvec::from_elem(word, size),
            Value::Pointer(index) => Words::from(self.materialize(self.pointers[index as usize])?),
            Value::None => Words::new(),
        };
        if words.len() == size { Ok(words) } else { Err(self.make_invalid_error()) }
    }

    fn define(&mut self, id: Id, words: &[Word]) -> Result<()> {
        if words.len() != self.get_word_count(self.module.ty(id)) {
            return Err(self.make_invalid_error());
        }
        let start = self.pool.len() as u32;
        self.pool.extend_from_slice(words);
        self.values[id] = Value::Words(start, self.pool.len() as u32);
        Ok(())
    }

    /// Groups words into scalars.
    fn group_words(&self, words: &[Word], kind: Kind) -> Numbers<'a> {
        let number =
            |words: &[Word]| Number { machine: self.code, kind, words: [words[0], *words.get(1).unwrap_or(&ZERO)] };
        words.chunks(count_words(kind) as usize).map(number).collect()
    }

    /// The scalars of a scalar, vector or matrix; at least one.
    fn get_numbers(&mut self, id: Id) -> Result<Numbers<'a>> {
        let words = self.get_words(id)?;
        Ok(self.group_words(&words, self.get_scalar_type(self.module.ty(id))?.0))
    }

    fn get_number(&mut self, id: Id) -> Result<Number<'a>> {
        Ok(self.get_numbers(id)?[0])
    }

    fn define_numbers(&mut self, id: Id, numbers: impl IntoIterator<Item = Number<'a>>) -> Result<()> {
        self.define(id, &flatten_numbers(numbers))
    }

    /// An integer as 32 bits, with a 64-bit one that does not fit as all ones.
    fn get_index(&mut self, id: Id, signed: bool) -> Result<Number<'a>> {
        let number = self.get_number(id)?;
        let (low, high) = (number.resize(INT, signed), self.wrap_word(INT, number.words[1]));
        Ok(high.equals(self.int(0)).select(low, low.int(-1)))
    }

    /// The value of an integer constant.
    fn get_constant(&mut self, id: Id) -> Result<u32> {
        let word = self.get_index(id, false)?.words[0];
        self.code.get_constant(word).ok_or_else(|| self.make_invalid_error())
    }

    fn wrap_word(&self, kind: Kind, word: Word) -> Number<'a> {
        Number::from_word(self.code, kind, word)
    }

    fn int(&self, bits: u32) -> Number<'a> {
        Number::new(self.code, INT, bits.into())
    }

    fn float(&self, value: f32) -> Number<'a> {
        self.int(value.to_bits()).cast(FLOAT)
    }
}

fn flatten_numbers<'m>(numbers: impl IntoIterator<Item = Number<'m>>) -> Words {
    numbers.into_iter().flat_map(|number| number.words.into_iter().take(count_words(number.kind) as usize)).collect()
}
