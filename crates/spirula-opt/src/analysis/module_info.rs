//! The properties of a module that the optimizer computes once: its execution rules, its decorations and its types.

use rustc_hash::FxHashSet;
use spirula_grammar::{Capability, Decoration, ExecutionMode, Op, StorageClass};
use spirula_ir::{Effect, Id, Module, is_known_decoration};

use super::OperandLimits;
use super::type_shapes::{TypeShape, TypeShapes};

/// The most indices that an access chain, an extraction or an insertion may have.
pub const MAX_INDICES: usize = 255;

/// The most lanes of a vector that is followed lane by lane. A longer one is left as it is written.
pub const MAX_LANES: u32 = 16;

pub struct ModuleInfo {
    /// Control flow must follow the structured rules.
    pub is_structured: bool,
    pub operand_limits: OperandLimits,
    /// `MaximallyReconvergesKHR` is in force.
    pub has_maximal_reconvergence: bool,
    /// Rounding or denormals differ from the default, so float operations are left alone.
    pub has_float_modes: bool,
    /// Some float control restricts `--fast-math`.
    pub has_float_controls: bool,
    pub has_volatile: bool,
    /// Some result or member has a decoration that is not [known](is_known_decoration).
    pub has_unknown_decorations: bool,
    /// There is an image or sampler type.
    pub has_handles: bool,
    /// There is an import of a debug set.
    pub has_debug_info: bool,
    /// There is an 8- or 16-bit type that may only be loaded, stored and converted.
    storage_only: Vec<Id>,
    shapes: TypeShapes,
    entry_functions: FxHashSet<Id>,
}

impl ModuleInfo {
    pub fn new(module: &Module) -> ModuleInfo {
        let has_mode = |expected: &[ExecutionMode]| module.modes().any(|(_, mode, _)| expected.contains(&mode));
        let has_float_modes = has_mode(&[
            ExecutionMode::DenormFlushToZero,
            ExecutionMode::RoundingModeRTZ,
            ExecutionMode::RoundingModeRTPINTEL,
            ExecutionMode::RoundingModeRTNINTEL,
            ExecutionMode::FloatingPointModeALTINTEL,
        ]);
        let is_structured = module.has_capability(Capability::Shader);
        let mut info = ModuleInfo {
            is_structured,
            operand_limits: OperandLimits::new(module),
            has_maximal_reconvergence: has_mode(&[ExecutionMode::MaximallyReconvergesKHR]),
            has_float_modes,
            has_float_controls: !is_structured
                || has_mode(&[
                    ExecutionMode::SignedZeroInfNanPreserve,
                    ExecutionMode::FPFastMathDefault,
                    ExecutionMode::DenormPreserve,
                    ExecutionMode::RoundingModeRTE,
                    ExecutionMode::ContractionOff,
                ]),
            has_volatile: module
                .annotations
                .iter()
                .filter_map(|&id| module.as_decorate(id))
                .any(|found| is_volatile(found.kind)),
            has_unknown_decorations: false,
            has_handles: false,
            has_debug_info: module.imports.iter().any(|&id| module.ext_set(id).is_some_and(|set| set.is_debug_info())),
            storage_only: Default::default(),
            shapes: TypeShapes::default(),
            entry_functions: module.entries().map(|entry| entry.function).collect(),
        };
        let mut decorations = module.annotations.iter().filter_map(|&id| module.as_decorate(id));
        info.has_unknown_decorations = info.has_volatile && decorations.any(|found| !is_known_decoration(found.kind));
        module.globals.iter().for_each(|&id| info.analyze_type(module, id));
        info
    }

    fn analyze_type(&mut self, module: &Module, ty: Id) {
        let (parts, repeats) = match module.op(ty) {
            Op::TypeStruct => (module.args(ty), 1),
            Op::TypeArray | Op::TypeRuntimeArray => (&module.args(ty)[..1], module.element_count(ty).unwrap_or(0)),
            Op::TypeInt | Op::TypeFloat => {
                let needed = match (module.op(ty), module.words(ty)) {
                    (Op::TypeInt, [8, _]) => Capability::Int8,
                    (Op::TypeInt, [16, _]) => Capability::Int16,
                    (Op::TypeFloat, [16]) => Capability::Float16,
                    _ => return,
                };
                return self.storage_only.extend((!module.has_capability(needed)).then_some(ty));
            }
            _ => {
                if module.is_handle(ty) || self.is_logical_pointer(module, ty) {
                    self.shapes.add_opaque(ty);
                    self.has_handles |= module.is_handle(ty);
                }
                return;
            }
        };
        self.shapes.add_aggregate(
            module,
            ty,
            parts,
            repeats,
            self.has_volatile && module.decorations(ty).any(|found| is_volatile(found.kind)),
        );
    }

    #[inline]
    pub(super) fn get_type_shape(&self, ty: Id) -> TypeShape {
        self.shapes.get(ty)
    }

    /// Whether the type is a struct or array that can be handled element by element. Such types nest at most 16 deep.
    #[inline]
    pub fn is_splittable(&self, ty: Id) -> bool {
        self.shapes.get(ty).leaves != 0
    }

    /// How many leaves the type has; 1 if it does not split.
    #[inline]
    pub fn leaf_count(&self, ty: Id) -> u32 {
        self.shapes.leaf_count(ty)
    }

    /// How many leaves precede an element of a type that splits. The index must be in range.
    #[inline]
    pub fn get_leaf_offset(&self, module: &Module, ty: Id, index: u32) -> u32 {
        self.shapes.get_leaf_offset(module, ty, index)
    }

    /// Whether the type holds an image, a sampler or a logical pointer.
    #[inline]
    pub fn is_opaque(&self, ty: Id) -> bool {
        self.shapes.get(ty).opaque
    }

    /// Whether there may be no phi of a type, which may be newer than this analysis.
    pub fn has_no_phi(&self, module: &Module, ty: Id) -> bool {
        self.is_opaque(ty) || self.is_logical_pointer(module, ty) || self.is_storage_only(module, ty)
    }

    pub fn is_logical_pointer(&self, module: &Module, ty: Id) -> bool {
        self.is_structured && module.storage_class(ty).is_some_and(|class| class != StorageClass::PhysicalStorageBuffer)
    }

    pub fn is_entry_point(&self, function: Id) -> bool {
        self.entry_functions.contains(&function)
    }

    pub fn has_storage_only(&self) -> bool {
        !self.storage_only.is_empty()
    }

    /// Whether there may be no constants or arithmetic of this type.
    #[inline(always)]
    pub fn is_storage_only(&self, module: &Module, ty: Id) -> bool {
        self.has_storage_only() && self.holds_storage_only(module, ty)
    }

    fn holds_storage_only(&self, module: &Module, ty: Id) -> bool {
        self.storage_only.contains(&module.scalar_type(module.strip_arrays(ty)))
    }

    /// Whether an unknown decoration keeps the instruction `id` alive and in its block.
    #[inline(always)]
    pub fn is_pinned(&self, module: &Module, id: Id) -> bool {
        self.has_unknown_decorations && module.has_unknown_decoration(id)
    }

    /// [`Module::effect`], raised to [`Effect::Kept`] for an instruction that [is pinned](Self::is_pinned).
    #[inline(always)]
    pub fn get_effect(&self, module: &Module, id: Id) -> Effect {
        let effect = module.effect(id);
        if self.is_pinned(module, id) { effect.max(Effect::Kept) } else { effect }
    }
}

/// Whether every access to memory with this decoration must stay.
pub fn is_volatile(decoration: Decoration) -> bool {
    matches!(decoration, Decoration::Volatile | Decoration::Coherent) || !is_known_decoration(decoration)
}
