//! Changes the GLSL450 memory model to the Vulkan one, where each access says what variables used to.
//!
//! An access to `Coherent` or workgroup memory makes its data available or visible itself, and one to `Volatile` memory
//! is marked so. Device scope becomes queue-family scope, which is what it meant before.

use spirula_grammar::{
    Capability, Class, Decoration, ExecutionModel, Glsl, ImageOperands, MemoryAccess, MemoryModel, MemorySemantics, Op,
    OperandKind, Scope, StorageClass,
};
use spirula_ir::image::ImageKind;
use spirula_ir::origin::Origins;
use spirula_ir::views::{CopyMemory, ExtInst, Load, Store, UntypedVariable};
use spirula_ir::{Builder, Id, IdMap, Module};

use crate::Options;
use crate::analysis::global_uses::GlobalUses;
use crate::error::{PassError, PassResult};
use crate::utils::{declarations, traversal, types};

const ORDERS: MemorySemantics =
    MemorySemantics(MemorySemantics::Acquire.0 | MemorySemantics::Release.0 | MemorySemantics::AcquireRelease.0);
/// The memory that Vulkan orders, but for outputs.
const MEMORIES: MemorySemantics = MemorySemantics(
    MemorySemantics::UniformMemory.0 | MemorySemantics::WorkgroupMemory.0 | MemorySemantics::ImageMemory.0,
);

/// The pointers and images through which memory with one decoration is reached.
struct DecoratedMemory {
    values: IdMap<bool>,
    /// The types with a member that has it, at any depth.
    types: IdMap<bool>,
}

impl DecoratedMemory {
    fn new(module: &Module, origins: &Origins, kind: Decoration) -> DecoratedMemory {
        let mut types: IdMap<bool> = IdMap::default();
        let mut members = rustc_hash::FxHashSet::default();
        for &ty in module
            .globals
            .iter()
            .filter(|&&id| matches!(module.op(id), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray))
        {
            let before = members.len();
            members.extend(
                module.decorations(ty).filter(|found| found.kind == kind).filter_map(|found| Some((ty, found.member?))),
            );
            types[ty] = members.len() > before || module.ids(ty).any(|part| types[part]);
        }
        let has_marked_member = |pointer: Id| types[module.pointee(module.ty(pointer))];
        let reaches_member = |id: Id| match (module.op(id), module.decode_access_chain(id)) {
            (_, Some(chain)) => {
                let mut ty = chain.base_type;
                let enters_member =
                    chain.indices.iter().map(|&index| module.const_u32(index).unwrap_or(0)).any(|index| {
                        let outer = ty;
                        ty = module.element_type(outer, index);
                        members.contains(&(outer, index))
                    });
                // An untyped result no longer shows its members, and another base type may overlap any of them.
                let is_reinterpreted = chain.base_type != module.pointee(module.ty(chain.base));
                enters_member
                    || types[ty] && !has_marked_member(id)
                    || is_reinterpreted && has_marked_member(chain.base)
            }
            (Op::UntypedVariableKHR, _) => types[UntypedVariable::new(module, id).data_type()],
            (Op::Bitcast, _) => has_marked_member(module.unary_operand(id)),
            _ => false,
        };
        let mut seeds: Vec<Id> =
            module.insts().filter(|&id| module.is_decorated(id, kind) || reaches_member(id)).collect();
        let mut values = origins.compute_forward_slice(seeds.iter().copied());
        // A pointer that passes through memory may be any that is loaded in its storage class.
        let get_class = |id| module.storage_class(module.ty(id));
        let stored = traversal::iter_instructions(module).filter_map(|id| Store::try_new(module, id)).map(Store::value);
        let classes: rustc_hash::FxHashSet<u32> =
            stored.filter(|&value| values[value]).filter_map(get_class).map(|class| class.0).collect();
        if !classes.is_empty() {
            let is_reloaded =
                |&id: &Id| module.op(id) == Op::Load && get_class(id).is_some_and(|class| classes.contains(&class.0));
            seeds.extend(traversal::iter_instructions(module).filter(is_reloaded));
            values = origins.compute_forward_slice(seeds);
        }
        DecoratedMemory { values, types }
    }

    fn covers(&self, module: &Module, value: Id) -> bool {
        self.values[value] || self.types[module.pointee(module.ty(value))]
    }
}

struct Upgrader {
    coherent: DecoratedMemory,
    volatile: DecoratedMemory,
    /// The types of handles and of their arrays.
    handles: IdMap<bool>,
}

pub fn upgrade_memory_model(module: &mut Module, options: &Options) -> PassResult {
    let Some(&declaration) =
        module.memory_model.first().filter(|&&id| module.get_declared_memory_model(id) == MemoryModel::GLSL450)
    else {
        return Ok(());
    };
    declarations::require_spirv_1_3(module, options)?;
    module.set_declared_memory_model(declaration, MemoryModel::Vulkan);
    module.add_capability(Capability::VulkanMemoryModel);
    if !module.is_at_least(5) {
        module.add_extension("SPV_KHR_vulkan_memory_model");
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, store_second_result)
    })?;
    module.resolve_all_aliases();
    let origins = Origins::new(module);
    let [coherent, volatile] =
        [Decoration::Coherent, Decoration::Volatile].map(|kind| DecoratedMemory::new(module, &origins, kind));
    let upgrade =
        Upgrader { coherent, volatile, handles: types::find_types_and_arrays(module, |ty| module.is_handle(ty)) };
    traversal::expand_memory_copies(module, |module, id| {
        module.args(id)[..2].iter().all(|&pointer| module.pointee(module.ty(pointer)).is_some())
            && module.args(id)[..2].iter().any(|&pointer| {
                upgrade.get_coherence_scope(module, pointer).is_some() || upgrade.volatile.covers(module, pointer)
            })
    })?;

    let controls =
        module.entries().filter(|entry| entry.model == ExecutionModel::TessellationControl).map(|entry| entry.function);
    let in_control_stage = GlobalUses::new(module).find_reachable(controls);
    let code = module
        .functions
        .iter()
        .flat_map(|function| function.insts().map(|id| (id, in_control_stage.contains(&function.id))));
    for (id, orders_outputs) in code.collect::<Vec<_>>() {
        upgrade.upgrade_access(module, id);
        upgrade.upgrade_synchronization(module, id, orders_outputs);
    }
    let is_outdated = |&&id: &&Id| {
        module.as_decorate(id).is_some_and(|found| matches!(found.kind, Decoration::Coherent | Decoration::Volatile))
    };
    module
        .annotations
        .iter()
        .filter(is_outdated)
        .copied()
        .collect::<Vec<Id>>()
        .into_iter()
        .for_each(|id| module.remove(id));
    Ok(())
}

/// `Modf` and `Frexp` write through a pointer, and have no memory operands. Their struct forms and a store do the same.
fn store_second_result(builder: &mut Builder, id: Id) -> PassResult {
    let module = &mut *builder.module;
    let function = match module.glsl(id) {
        Some(Glsl::Modf) => Glsl::ModfStruct,
        Some(Glsl::Frexp) => Glsl::FrexpStruct,
        _ => return Ok(()),
    };
    let [value, pointer] = [0, 1].map(|index| ExtInst::new(module, id).argument(index));
    let second = module
        .pointee(module.ty(pointer))
        .some()
        .ok_or_else(|| PassError::at(module, id, "stores its second result through an untyped pointer"))?;
    let ty = module.add_global(Op::TypeStruct, Id::NONE, &[module.ty(id).0, second.0]);
    let pair = builder.glsl(function, ty, &[value]);
    let second = builder.extract(pair, &[1]);
    builder.store(pointer, second);
    builder.module.rewrite(id, Op::CompositeExtract, builder.module.ty(id), &[pair.0, 0]);
    Ok(())
}

impl Upgrader {
    /// The scope within which accesses through a pointer, or to an image, are coherent.
    fn get_coherence_scope(&self, module: &Module, value: Id) -> Option<Scope> {
        match module.storage_class(module.ty(value)) {
            Some(StorageClass::Workgroup) => Some(Scope::Workgroup),
            None
            | Some(
                StorageClass::Uniform
                | StorageClass::StorageBuffer
                | StorageClass::PhysicalStorageBuffer
                | StorageClass::Image,
            ) => self.coherent.covers(module, value).then_some(Scope::QueueFamily),
            _ => None,
        }
    }

    fn upgrade_access(&self, module: &mut Module, id: Id) {
        if matches!(module.op(id), Op::CopyMemory | Op::CopyMemorySized) {
            // One mask serves both pointers, unless the source has its own after it.
            let first = traversal::get_target_access_position(module, id);
            let copy = CopyMemory::new(module, id);
            let (target, source) = (copy.target(), copy.source());
            self.add_operands(module, id, target, (OperandKind::MemoryAccess, first), true);
            let second = Some(traversal::get_source_access_position(module, id))
                .filter(|&second| second < module.words(id).len());
            return self.add_operands(module, id, source, (OperandKind::MemoryAccess, second.unwrap_or(first)), false);
        }
        let image = module.image_inst(id).filter(|image| matches!(image.kind(), ImageKind::Read | ImageKind::Write));
        let (position, writes) = match (module.op(id), image) {
            (_, Some(image)) => (image.mask_position(), image.kind() == ImageKind::Write),
            (Op::Load, _) if !self.handles[module.ty(id)] => (Load::POINTER + 1, false),
            (Op::Store, _) => (Store::VALUE + 1, true),
            (Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixLoadNV, _) => (3, false),
            (Op::CooperativeMatrixStoreKHR | Op::CooperativeMatrixStoreNV, _) => (4, true),
            _ => return,
        };
        let kind = if image.is_some() { OperandKind::ImageOperands } else { OperandKind::MemoryAccess };
        self.add_operands(module, id, module.get_source_operand(id), (kind, position), writes);
    }

    /// Adds to the mask of `id` at position `position` what an access through the pointer or image `through` needs.
    fn add_operands(
        &self,
        module: &mut Module,
        id: Id,
        pointer_or_image: Id,
        (kind, position): (OperandKind, usize),
        writes: bool,
    ) {
        let [volatile, non_private, visible, available] = match kind {
            OperandKind::ImageOperands => [
                ImageOperands::VolatileTexel,
                ImageOperands::NonPrivateTexel,
                ImageOperands::MakeTexelVisible,
                ImageOperands::MakeTexelAvailable,
            ]
            .map(|bit| bit.0),
            _ => [
                MemoryAccess::Volatile,
                MemoryAccess::NonPrivatePointer,
                MemoryAccess::MakePointerVisible,
                MemoryAccess::MakePointerAvailable,
            ]
            .map(|bit| bit.0),
        };
        if self.volatile.covers(module, pointer_or_image) {
            add_operand(module, id, (kind, position), volatile, None);
        }
        if let Some(scope) = self.get_coherence_scope(module, pointer_or_image) {
            let scope = module.constant_u32(scope.0);
            add_operand(module, id, (kind, position), non_private, None);
            add_operand(module, id, (kind, position), if writes { available } else { visible }, Some(scope));
        }
    }

    fn upgrade_synchronization(&self, module: &mut Module, id: Id, orders_outputs: bool) {
        let op = module.op(id);
        let is_atomic = op.info().is_some_and(|info| info.class() == Class::Atomic);
        if !is_atomic && !matches!(op, Op::ControlBarrier | Op::MemoryBarrier) {
            return;
        }
        let (index, orders_outputs) =
            (usize::from(op != Op::MemoryBarrier), orders_outputs && op == Op::ControlBarrier);
        let scope = match module.const_u32(module.arg(id, index)).map(Scope) {
            Some(Scope::Device) => Some(Scope::QueueFamily),
            Some(Scope::Invocation) if orders_outputs => Some(Scope::Workgroup),
            Some(_) => None,
            None => return module.add_capability(Capability::VulkanMemoryModelDeviceScope),
        };
        if let Some(scope) = scope {
            let scope = module.constant_u32(scope.0);
            module.set_arg(id, index, scope);
        }
        let is_exchange = matches!(op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak);
        // What a failed comparison asks for, which the successful one must then have too.
        let mut failure_semantics = MemorySemantics(0);
        for position in (index + 1..=index + 1 + usize::from(is_exchange)).rev() {
            let Some(old) = module.const_u32(module.arg(id, position)).map(MemorySemantics) else { continue };
            let is_invocation_scope = module.const_u32(module.arg(id, index)) == Some(Scope::Invocation.0);
            let mut new = old.without(MemorySemantics::SequentiallyConsistent);
            if !new.intersects(ORDERS) && (new != old || orders_outputs) {
                new |= match op {
                    _ if op == Op::AtomicLoad || position > index + 1 => MemorySemantics::Acquire,
                    Op::AtomicStore => MemorySemantics::Release,
                    _ => MemorySemantics::AcquireRelease,
                };
            }
            new |= failure_semantics;
            if (new & ORDERS).0.count_ones() > 1 {
                new = new.without(ORDERS) | MemorySemantics::AcquireRelease;
            }
            // Semantics must have both an order and memory that it applies to, or neither.
            if is_invocation_scope || !new.intersects(ORDERS) || !(orders_outputs || new.intersects(MEMORIES)) {
                if op == Op::MemoryBarrier {
                    return module.remove(id);
                }
                new = MemorySemantics(0);
            }
            failure_semantics = new;
            let extras = [
                (orders_outputs, MemorySemantics::OutputMemory),
                (is_atomic && self.volatile.covers(module, module.get_source_operand(id)), MemorySemantics::Volatile),
            ];
            new = extras.into_iter().filter(|extra| extra.0).fold(new, |all, extra| all | extra.1);
            if new != old {
                let semantics = module.constant_u32(new.0);
                module.set_arg(id, position, semantics);
            }
        }
    }
}

/// Sets a bit in the mask at position `index`, and puts its parameter among those of the other bits.
fn add_operand(module: &mut Module, id: Id, (kind, position): (OperandKind, usize), bit: u32, parameter: Option<Id>) {
    let mut words = module.words(id).to_vec();
    if words.len() < position || module.word(id, position) & bit != 0 {
        return;
    }
    words.resize(words.len().max(position + 1), 0);
    let earlier: usize = kind
        .split(words[position] & (bit - 1))
        .filter_map(|bit| kind.enumerant(bit))
        .map(|info| info.parameters().len())
        .sum();
    words[position] |= bit;
    words.splice(position + 1 + earlier..position + 1 + earlier, parameter.map(|parameter| parameter.0));
    module.set_words(id, &words);
}
