//! The workgroup size and shared memory of each entry point, with specialization constants at their defaults.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use spirula_ir::{Id, Module};

/// What one entry point requires of a device's workgroup limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkgroupUsage {
    /// The `OpEntryPoint`.
    pub instruction: Id,
    /// Its execution model.
    pub model: ExecutionModel,
    /// The invocations along each axis. A size that an `OpSpecConstantOp` computes counts as 1.
    pub size: [u64; 3],
    /// A lower bound of the bytes in `Workgroup` storage: it excludes padding, which the device chooses.
    pub shared_bytes: u64,
}

/// The usage of each entry point that has a workgroup size. `module` must be valid.
pub fn list_workgroup_usage(module: &Module) -> Vec<WorkgroupUsage> {
    let get_size =
        |ids: &[u32]| std::array::from_fn(|axis| get_default_value(module, Id(ids.get(axis).copied().unwrap_or(0))));
    let is_size_builtin =
        |&&id: &&Id| module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0);
    let builtin_size = module.globals.iter().find(is_size_builtin).map(|&id| get_size(module.words(id)));
    let mut sizes = FxHashMap::<Id, [u64; 3]>::default();
    for &mode in &module.execution_modes {
        match ExecutionMode(module.word(mode, 1)) {
            ExecutionMode::LocalSize => {
                sizes.insert(module.arg(mode, 0), [2, 3, 4].map(|n| module.word(mode, n).into()))
            }
            ExecutionMode::LocalSizeId => sizes.insert(module.arg(mode, 0), get_size(module.words_from(mode, 2))),
            _ => None,
        };
    }
    let variables = measure_shared_variables(module);
    let get_usage = |&instruction: &Id| {
        let size = builtin_size.or_else(|| sizes.get(&module.arg(instruction, 1)).copied())?;
        // Before SPIR-V 1.4 the interface omits Workgroup variables, so they are attributed only to a sole entry point.
        let used: FxHashSet<Id> = match module.entry_points.len() {
            1 if !module.is_at_least(4) => module
                .functions
                .iter()
                .flat_map(|function| function.insts())
                .flat_map(|id| module.ids(id))
                .filter(|id| variables.contains_key(id))
                .collect(),
            _ => module.ids(instruction).collect(),
        };
        let shared_bytes = used.iter().filter_map(|id| variables.get(id)).fold(0, |total: u64, &(bytes, is_block)| {
            // Blocks alias one another.
            if is_block { total.max(bytes) } else { total.saturating_add(bytes) }
        });
        Some(WorkgroupUsage { instruction, model: ExecutionModel(module.word(instruction, 0)), size, shared_bytes })
    };
    module.entry_points.iter().filter_map(get_usage).collect()
}

fn get_default_value(module: &Module, constant: Id) -> u64 {
    match module.op(constant) {
        Op::Constant | Op::SpecConstant => {
            module.words(constant).iter().rev().fold(0, |value, &word| value << 32 | u64::from(word))
        }
        _ => 1,
    }
}

/// For each `Workgroup` variable, the bytes of its scalars and whether it is a `Block`.
fn measure_shared_variables(module: &Module) -> FxHashMap<Id, (u64, bool)> {
    let (mut type_bytes, mut variables) = (FxHashMap::<Id, u64>::default(), FxHashMap::default());
    for &id in &module.globals {
        let get_bytes = |ty: Id| type_bytes.get(&ty).copied().unwrap_or(0);
        let bytes = match module.op(id) {
            Op::TypeBool => 4,
            Op::TypeInt | Op::TypeFloat => u64::from(module.word(id, 0) / 8),
            Op::TypePointer => 8,
            Op::TypeVector | Op::TypeMatrix => get_bytes(module.arg(id, 0)).saturating_mul(module.word(id, 1).into()),
            Op::TypeArray | Op::TypeVectorIdEXT => {
                get_bytes(module.arg(id, 0)).saturating_mul(get_default_value(module, module.arg(id, 1)))
            }
            Op::TypeStruct => module.args(id).iter().map(|&member| get_bytes(member)).fold(0, u64::saturating_add),
            op @ (Op::Variable | Op::UntypedVariableKHR) if module.word(id, 0) == StorageClass::Workgroup.0 => {
                let ty = module.arg(if op == Op::Variable { module.ty(id) } else { id }, 1);
                variables.insert(id, (get_bytes(ty), module.is_decorated(ty, Decoration::Block)));
                continue;
            }
            _ => continue,
        };
        type_bytes.insert(id, bytes);
    }
    variables
}
