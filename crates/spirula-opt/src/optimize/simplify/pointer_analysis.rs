//! The scan before the simplifier: where each pointer points, and how each variable is accessed.
//!
//! The simplifier tracks an array of *slots*. A promoted local has one per leaf, holding its value. Any other variable
//! has one, holding a version that changes whenever the variable may have.

use std::ops::Range;

use smallvec::SmallVec;
use spirula_grammar::{Op, ShaderDebug, StorageClass};
use spirula_ir::views::{CopyMemory, ExtInst, Load, PointerStep, Store, Variable};
use spirula_ir::{BlockIx, Effect, EpochMap, Function, Id, Module, is_simple_access_chain, numeric_effect};

use super::liveness::Slot;
use crate::analysis::{AliasClass, ModuleInfo};
use crate::utils::debug_info;

/// Changes with every write to memory that a pointer of unknown origin could see.
pub const ANY_SLOT: u32 = 0;
/// Change with every write that may have reached any variable of [`AliasClass::Thread`] or [`AliasClass::Shared`].
pub const THREAD_SLOT: u32 = 1;
pub const SHARED_SLOT: u32 = 2;
pub const BUFFER_SLOT: u32 = 3;

/// The variables that stand for more than one: unknown memory, the writes that a barrier makes visible, and all
/// buffers.
pub const UNKNOWN: u32 = 0;
pub const BARRIER: u32 = 1;
const BUFFERS: u32 = 2;
const CONSTANTS: u32 = 3;
const VOLATILES: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A local that becomes SSA values.
    Promoted,
    /// A local that stays in memory, and that no other pointer reaches.
    Local,
    Known(AliasClass),
    Unknown,
    Barrier,
}

pub struct TrackedVariable {
    pub id: Id,
    pub class: Class,
    /// Its first slot.
    pub slot: u32,
    /// Whether it has a slot for each leaf, not one for the whole.
    pub split: bool,
    /// Its first `DebugDeclare`, and the latest that the simplifier has passed.
    pub declares: [Id; 2],
    /// The block in which it last got a value. Elsewhere than under that, its slot may be stale, for lack of a phi.
    pub described_in: BlockIx,
    /// The simplifier's clock when it last read this memory.
    pub last_read: u32,
    /// How many of its [dynamic](Pointer::is_dynamic) chains the simplifier has reached and found to be still so.
    pub dynamic_chains: u32,
    /// There was such a chain when the pointer analysis was made.
    pub had_dynamic_chains: bool,
    pub indexed: bool,
    pub escapes: bool,
    /// An access that promotion cannot follow.
    pub dynamic: bool,
    pub accesses: u32,
    pub leaves_touched: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Pointer {
    pub variable: u32,
    /// For a local, the first leaf that it points to.
    pub offset: u32,
    /// If it points into a vector or matrix, the type of that, and how many indices lead into it.
    pub leaf: Id,
    pub within: u16,
    /// It is a chain into a local, and has an index of its own that is no constant.
    pub is_dynamic: bool,
}

pub struct Access {
    pub block: BlockIx,
    pub pointer: Pointer,
    /// The type that is loaded or stored.
    pub ty: Id,
    pub writes: bool,
}

#[derive(Default)]
pub struct PointerAnalysis {
    pub variables: Vec<TrackedVariable>,
    pub pointers: Vec<Pointer>,
    pub slots: Vec<Slot>,
    /// The slots that each write changes, in block order.
    pub writes: Vec<(BlockIx, Range<u32>)>,
    pub accesses: Vec<Access>,
    pub instructions: usize,
    /// How many of those only describe the code, or have been removed.
    pub debug_instructions: usize,
    /// Large locals stay in memory in this round; see [`count_copied_leaves`](Self::count_copied_leaves).
    pub defers_promotion: bool,
}

impl PointerAnalysis {
    /// Scans a normalized function. `table` gets the position in [`pointers`](Self::pointers) of each pointer.
    pub fn new(
        module: &mut Module,
        function: &Function,
        info: &ModuleInfo,
        table: &mut EpochMap<u32>,
    ) -> PointerAnalysis {
        let mut analysis = PointerAnalysis::default();

        for (class, slot) in [
            (Class::Unknown, ANY_SLOT),
            (Class::Barrier, ANY_SLOT),
            (Class::Known(AliasClass::Buffer), BUFFER_SLOT),
            (Class::Known(AliasClass::Constant), ANY_SLOT),
            (Class::Known(AliasClass::Volatile), ANY_SLOT),
        ] {
            analysis.add_variable(Id::NONE, class, slot);
        }
        for &id in function.variables.iter().filter(|&&id| module.op(id) == Op::Variable) {
            let variable = if info.get_alias_class(module, id) == AliasClass::Volatile {
                VOLATILES
            } else {
                analysis.add_variable(id, Class::Local, 0)
            };
            let pointer = Pointer { variable, ..Pointer::default() };
            analysis.add_pointer(table, id, pointer);
            if Variable::new(module, id).initializer().is_some() {
                analysis.record_access(module, info, BlockIx::ENTRY, pointer, id, true);
            }
        }
        for (index, block) in function.block_indices().zip(&function.blocks) {
            analysis.instructions += block.body.len();
            for &id in &block.body {
                if numeric_effect(module.op(id)).is_none() {
                    analysis.scan_instruction(module, info, table, index, id);
                }
            }
        }
        for block in function.blocks.iter().filter(|_| !function.variables.is_empty()) {
            for &id in block.phis.iter().filter(|&&phi| module.is_pointer(module.ty(phi))) {
                analysis.mark_operands_escaped(module, table, id);
            }
            if module.op(block.terminator) != Op::Branch {
                analysis.mark_operands_escaped(module, table, block.terminator);
            }
        }
        analysis
    }

    #[inline]
    fn scan_instruction(
        &mut self,
        module: &mut Module,
        info: &ModuleInfo,
        table: &mut EpochMap<u32>,
        block: BlockIx,
        id: Id,
    ) {
        let op = module.op(id);
        if is_simple_access_chain(op) || op == Op::CopyObject && module.is_pointer(module.ty(id)) {
            module.resolve_operands(id);
            let base = self.find_or_add_pointer(module, info, table, PointerStep::new(module, id).base(), true);
            let pointer = self.follow_indices(module, info, self.pointers[base], id);
            self.add_pointer(table, id, pointer);
            self.variables[pointer.variable as usize].escapes |= info.is_pinned(module, id);
            return;
        }
        let (effect, module) = (info.get_effect(module, id), &*module);
        let arg = |position| module.resolve(module.arg(id, position));
        let access = |analysis: &mut PointerAnalysis, table: &mut EpochMap<u32>, position, writes| {
            let pointer_id = arg(position);
            let pointer = analysis.find_or_add_pointer(module, info, table, pointer_id, true);
            analysis.record_access(module, info, block, analysis.pointers[pointer], pointer_id, writes);
        };
        match (op, effect) {
            (Op::Load, Effect::Reads | Effect::Pinned) => access(self, table, Load::POINTER, false),
            (Op::Store, Effect::Writes) => {
                access(self, table, Store::POINTER, true);
                self.mark_escaped(table, arg(Store::VALUE));
            }
            (Op::CopyMemory, Effect::Writes) if is_simple_copy(module, info, id) => {
                access(self, table, CopyMemory::SOURCE, false);
                access(self, table, CopyMemory::TARGET, true);
            }
            (Op::LifetimeStart | Op::LifetimeStop, _) | (Op::ExtInst, Effect::Speculatable) => {}
            (_, Effect::Debug) => {
                self.debug_instructions += 1;
                if ExtInst::new(module, id).number() == ShaderDebug::DebugDeclare.0
                    && module.op(arg(debug_info::SUBJECT)) == Op::Variable
                    && let Some(pointer) = table.get(arg(debug_info::SUBJECT))
                {
                    let first = &mut self.variables[self.pointers[pointer as usize].variable as usize].declares[0];
                    *first = first.some().unwrap_or(id);
                }
            }
            _ if module.is_removed(id) => self.debug_instructions += 1,
            _ => {
                self.mark_operands_escaped(module, table, id);
                if let Some(variable) = get_clobbered_variable(module, id, effect) {
                    self.accesses.push(Access {
                        block,
                        pointer: Pointer { variable, ..Pointer::default() },
                        ty: Id::NONE,
                        writes: true,
                    });
                }
            }
        }
    }

    fn add_variable(&mut self, id: Id, class: Class, slot: u32) -> u32 {
        let (indexed, escapes, dynamic, declares) = (false, false, false, [Id::NONE; 2]);
        self.variables.push(TrackedVariable {
            id,
            class,
            slot,
            split: false,
            declares,
            described_in: BlockIx::ENTRY,
            last_read: 0,
            dynamic_chains: 0,
            had_dynamic_chains: false,
            indexed,
            escapes,
            dynamic,
            accesses: 0,
            leaves_touched: 0,
        });
        self.variables.len() as u32 - 1
    }

    #[inline]
    pub fn add_pointer(&mut self, table: &mut EpochMap<u32>, id: Id, pointer: Pointer) -> usize {
        table.set(id, self.pointers.len() as u32);
        self.pointers.push(pointer);
        self.pointers.len() - 1
    }

    /// The position of a pointer in [`pointers`](Self::pointers). Once slots are assigned, `may_add` must be false.
    #[inline]
    pub fn find_or_add_pointer(
        &mut self,
        module: &Module,
        info: &ModuleInfo,
        table: &mut EpochMap<u32>,
        id: Id,
        may_add: bool,
    ) -> usize {
        if let Some(known) = table.get(id) {
            return known as usize;
        }
        let variable = match info.get_alias_class(module, id) {
            AliasClass::Buffer
                if module.storage_class(module.ty(id)) != Some(StorageClass::Workgroup)
                    || module.op(id) == Op::Variable =>
            {
                BUFFERS
            }
            AliasClass::Constant => CONSTANTS,
            AliasClass::Volatile => VOLATILES,
            memory if may_add && module.op(id) == Op::Variable => self.add_variable(id, Class::Known(memory), 0),
            _ => UNKNOWN,
        };
        self.add_pointer(table, id, Pointer { variable, ..Pointer::default() })
    }

    /// Follows the indices of an access chain.
    #[inline]
    fn follow_indices(&mut self, module: &Module, info: &ModuleInfo, mut pointer: Pointer, chain: Id) -> Pointer {
        let variable = &mut self.variables[pointer.variable as usize];
        pointer.is_dynamic = false;
        if variable.class != Class::Local {
            return pointer;
        }
        let mut ty = module.pointee(module.ty(PointerStep::new(module, chain).base()));
        for &index in PointerStep::new(module, chain).indices() {
            let constant = module.const_u32(index).filter(|&index| Some(index) < module.element_count(ty));
            match (constant, module.op(ty)) {
                (Some(index), _) if info.is_splittable(ty) && pointer.within == 0 => {
                    pointer.offset += info.get_leaf_offset(module, ty, index)
                }
                (Some(_), Op::TypeMatrix) | (_, Op::TypeVector) => {
                    (pointer.leaf, pointer.within) = (pointer.leaf.some().unwrap_or(ty), pointer.within + 1);
                }
                _ => (variable.dynamic, pointer.is_dynamic) = (true, pointer.is_dynamic || !module.is_const(index)),
            }
            variable.indexed = true;
            ty = module.element_type(ty, constant.unwrap_or(0));
        }
        variable.had_dynamic_chains |= pointer.is_dynamic;
        variable.escapes |= ty != module.pointee(module.ty(chain));
        pointer
    }

    #[inline]
    fn record_access(
        &mut self,
        module: &Module,
        info: &ModuleInfo,
        block: BlockIx,
        pointer: Pointer,
        pointer_id: Id,
        writes: bool,
    ) {
        let variable = &mut self.variables[pointer.variable as usize];
        if writes || variable.class == Class::Local {
            let ty = pointer.leaf.some().unwrap_or(module.pointee(module.ty(pointer_id)));
            variable.accesses += 1;
            variable.leaves_touched += u64::from(info.leaf_count(ty));
            self.accesses.push(Access { block, pointer, ty, writes });
        }
    }

    #[inline]
    fn mark_operands_escaped(&mut self, module: &Module, table: &EpochMap<u32>, id: Id) {
        module.ids(id).for_each(|operand| self.mark_escaped(table, module.resolve(operand)));
    }

    #[inline]
    fn mark_escaped(&mut self, table: &EpochMap<u32>, id: Id) {
        if let Some(pointer) = table.get(id) {
            self.variables[self.pointers[pointer as usize].variable as usize].escapes = true;
        }
    }

    /// The local structs that stay in memory only because of an index into one of their members.
    pub fn find_splittable_locals(&self, module: &Module) -> Vec<Id> {
        let dynamic_locals =
            self.variables.iter().filter(|variable| variable.class == Class::Local && variable.dynamic);
        dynamic_locals
            .map(|variable| variable.id)
            .filter(|&id| module.op(module.pointee(module.ty(id))) == Op::TypeStruct)
            .collect()
    }
}

impl TrackedVariable {
    /// The slots whose versions a write to this variable changes.
    #[inline]
    pub fn get_version_slots(&self) -> SmallVec<u32, 3> {
        match self.class {
            Class::Promoted | Class::Known(AliasClass::Constant) => SmallVec::new(),
            Class::Local => SmallVec::from([self.slot]),
            Class::Known(AliasClass::Volatile) | Class::Unknown => SmallVec::from([ANY_SLOT, THREAD_SLOT, SHARED_SLOT]),
            Class::Known(_) => SmallVec::from([self.slot, ANY_SLOT]),
            Class::Barrier => SmallVec::from([ANY_SLOT, SHARED_SLOT]),
        }
    }
}

/// Whether an `OpCopyMemory` is a load and a store of one type, with no memory operands. A handle may not be stored.
pub fn is_simple_copy(module: &Module, info: &ModuleInfo, id: Id) -> bool {
    let pointee = |position| module.pointee(module.ty(module.resolve(module.arg(id, position))));
    let ty = pointee(CopyMemory::TARGET);
    module.words(id).len() == 2 && ty == pointee(CopyMemory::SOURCE) && ty.is_some() && !info.is_opaque(ty)
}

/// The variable that stands for the memory that an instruction other than a plain store may change.
#[inline]
pub fn get_clobbered_variable(module: &Module, id: Id, effect: Effect) -> Option<u32> {
    let is_own = |class| matches!(class, StorageClass::Function | StorageClass::Private | StorageClass::Generic);
    match effect {
        Effect::Synchronizes
            if !module
                .ids(id)
                .any(|operand| module.storage_class(module.ty(module.resolve(operand))).is_some_and(is_own)) =>
        {
            Some(BARRIER)
        }
        Effect::Writes | Effect::Synchronizes | Effect::Unknown => Some(UNKNOWN),
        _ => None,
    }
}
