//! Typed views, which name the operands of an instruction.
//!
//! A view is a module and an id, and each accessor is one inlined read of the operand pool. `new` is for an instruction
//! whose opcode is known, and checks that in debug builds; `try_new` tests the opcode. Each operand's position is a
//! constant of the view, for [`Module::set_arg`]. Like all accessors, these return operands without resolving aliases.

use spirula_grammar::{FunctionControl, LoopControl, Op, SelectionControl, StorageClass};

use crate::id::Id;
use crate::module::Module;

macro_rules! define_views {
    ($(
        $(#[$view_doc:meta])*
        $view:ident($opcodes:pat) { $($(#[$doc:meta])* $name:ident: $position:ident = $index:literal,)* }
    )*) => {$(
        $(#[$view_doc])*
        #[derive(Clone, Copy)]
        pub struct $view<'m> {
            module: &'m Module,
            id: Id,
        }

        impl<'m> $view<'m> {
            /// The view of `id`, which must have a matching opcode.
            #[inline(always)]
            #[track_caller]
            pub fn new(module: &'m Module, id: Id) -> Self {
                debug_assert!(matches!(module.op(id), $opcodes), "{} viewed as {}", module.op(id), stringify!($view));
                Self { module, id }
            }

            /// The view of `id`, if it has a matching opcode.
            #[inline(always)]
            pub fn try_new(module: &'m Module, id: Id) -> Option<Self> {
                matches!(module.op(id), $opcodes).then_some(Self { module, id })
            }

            $(
                #[doc = concat!("The operand position of [`", stringify!($name), "`](Self::", stringify!($name), ").")]
                pub const $position: usize = $index;

                $(#[$doc])*
                #[inline(always)]
                pub fn $name(self) -> Id {
                    self.module.arg(self.id, $index)
                }
            )*
        }
    )*};
}

define_views! {
    /// An `OpVariable`.
    Variable(Op::Variable) {
        /// The initial value, or [`Id::NONE`].
        initializer: INITIALIZER = 1,
    }
    /// An `OpUntypedVariableKHR`.
    UntypedVariable(Op::UntypedVariableKHR) {
        /// The type of its contents, or [`Id::NONE`].
        data_type: DATA_TYPE = 1,
        /// The initial value, or [`Id::NONE`].
        initializer: INITIALIZER = 2,
    }
    /// An `OpTypeArray`.
    ArrayType(Op::TypeArray) {
        /// The element type.
        element_type: ELEMENT_TYPE = 0,
        /// The constant or specialization constant that gives the length.
        length: LENGTH = 1,
    }
    /// An `OpLoad`.
    Load(Op::Load) {
        /// The pointer that is read.
        pointer: POINTER = 0,
    }
    /// An `OpStore`.
    Store(Op::Store) {
        /// The pointer that is written.
        pointer: POINTER = 0,
        /// The stored value.
        value: VALUE = 1,
    }
    /// An `OpCopyMemory` or `OpCopyMemorySized`.
    CopyMemory(Op::CopyMemory | Op::CopyMemorySized) {
        /// The pointer that is written.
        target: TARGET = 0,
        /// The pointer that is read.
        source: SOURCE = 1,
    }
    /// An `OpAccessChain` or `OpInBoundsAccessChain`: a typed chain whose first index steps into its base.
    AccessChain(Op::AccessChain | Op::InBoundsAccessChain) {
        /// The pointer that is indexed.
        base: BASE = 0,
    }
    /// An [`AccessChain`], or an `OpCopyObject`, which is a step with no indices.
    PointerStep(Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject) {
        /// The pointer that the result is derived from.
        base: BASE = 0,
    }
    /// An `OpCompositeExtract`.
    Extract(Op::CompositeExtract) {
        /// The composite that is read.
        composite: COMPOSITE = 0,
    }
    /// An `OpCompositeInsert`.
    Insert(Op::CompositeInsert) {
        /// The inserted value.
        object: OBJECT = 0,
        /// The composite that supplies the other elements.
        composite: COMPOSITE = 1,
    }
    /// An `OpVectorShuffle`.
    Shuffle(Op::VectorShuffle) {
        /// The vector whose components are numbered from zero.
        first: FIRST = 0,
        /// The vector whose components are numbered after those of the first.
        second: SECOND = 1,
    }
    /// An `OpSelect`.
    Select(Op::Select) {
        /// The scalar or vector condition.
        condition: CONDITION = 0,
        /// The result where the condition is true.
        true_value: TRUE_VALUE = 1,
        /// The result where the condition is false.
        false_value: FALSE_VALUE = 2,
    }
    /// An `OpSampledImage`.
    SampledImage(Op::SampledImage) {
        /// The image.
        image: IMAGE = 0,
        /// The sampler.
        sampler: SAMPLER = 1,
    }
    /// An `OpFunction`.
    FunctionHeader(Op::Function) {
        /// The `OpTypeFunction`.
        function_type: FUNCTION_TYPE = 1,
    }
    /// An `OpControlBarrier`.
    ControlBarrier(Op::ControlBarrier) {
        /// The constant that names the invocations that wait for each other.
        execution_scope: EXECUTION_SCOPE = 0,
    }
    /// An `OpFunctionCall`.
    Call(Op::FunctionCall) {
        /// The `OpFunction` that is called.
        callee: CALLEE = 0,
    }
    /// An `OpExtInst` or `OpExtInstWithForwardRefsKHR`.
    ExtInst(Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
        /// The `OpExtInstImport` of its set.
        set: SET = 0,
    }
    /// An `OpSelectionMerge` or `OpLoopMerge`.
    Merge(Op::SelectionMerge | Op::LoopMerge) {
        /// The label of the merge block.
        merge_label: MERGE_LABEL = 0,
    }
    /// An `OpLoopMerge`.
    LoopMerge(Op::LoopMerge) {
        /// The label of the merge block.
        merge_label: MERGE_LABEL = 0,
        /// The label of the continue target.
        continue_label: CONTINUE_LABEL = 1,
    }
    /// An `OpBranch`.
    Branch(Op::Branch) {
        /// The label of the successor.
        target: TARGET = 0,
    }
    /// An `OpBranchConditional`.
    CondBranch(Op::BranchConditional) {
        /// The condition.
        condition: CONDITION = 0,
        /// The label of the successor if the condition is true.
        true_label: TRUE_LABEL = 1,
        /// The label of the successor if the condition is false.
        false_label: FALSE_LABEL = 2,
    }
    /// An `OpSwitch`. [`Module::cases`] lists its cases.
    Switch(Op::Switch) {
        /// The integer that selects a case.
        selector: SELECTOR = 0,
        /// The label of the default case.
        default_label: DEFAULT_LABEL = 1,
    }
    /// A [`CondBranch`] or a [`Switch`].
    ConditionalTerminator(Op::BranchConditional | Op::Switch) {
        /// The condition or the selector.
        tested_value: TESTED_VALUE = 0,
    }
    /// An `OpReturn` or `OpReturnValue`.
    Return(Op::Return | Op::ReturnValue) {
        /// The returned value, or [`Id::NONE`].
        value: VALUE = 0,
    }
}

impl Variable<'_> {
    /// The operand position of [`storage_class`](Self::storage_class).
    pub const STORAGE_CLASS: usize = 0;

    /// The storage class.
    #[inline(always)]
    pub fn storage_class(self) -> StorageClass {
        StorageClass(self.module.word(self.id, Self::STORAGE_CLASS))
    }
}

impl Load<'_> {
    /// Whether there are memory operands.
    #[inline(always)]
    pub fn has_memory_operands(self) -> bool {
        self.module.words(self.id).len() > 1
    }
}

impl<'m> AccessChain<'m> {
    /// The operand position of the first index.
    pub const INDICES: usize = 1;

    /// The indices, outermost first.
    #[inline(always)]
    pub fn indices(self) -> &'m [Id] {
        self.module.args_from(self.id, Self::INDICES)
    }
}

impl<'m> PointerStep<'m> {
    /// The indices, outermost first.
    #[inline(always)]
    pub fn indices(self) -> &'m [Id] {
        self.module.args_from(self.id, AccessChain::INDICES)
    }
}

impl<'m> Extract<'m> {
    /// The literal indices, outermost first.
    #[inline(always)]
    pub fn path(self) -> &'m [u32] {
        self.module.words_from(self.id, 1)
    }
}

impl<'m> Insert<'m> {
    /// The literal indices, outermost first.
    #[inline(always)]
    pub fn path(self) -> &'m [u32] {
        self.module.words_from(self.id, 2)
    }
}

impl<'m> Shuffle<'m> {
    /// The source component of each result component.
    #[inline(always)]
    pub fn components(self) -> &'m [u32] {
        self.module.words_from(self.id, 2)
    }
}

impl FunctionHeader<'_> {
    /// The hints.
    #[inline(always)]
    pub fn control(self) -> FunctionControl {
        FunctionControl(self.module.word(self.id, 0))
    }
}

impl<'m> Call<'m> {
    /// The operand position of the first argument.
    pub const ARGUMENTS: usize = 1;

    /// The arguments.
    #[inline(always)]
    pub fn arguments(self) -> &'m [Id] {
        self.module.args_from(self.id, Self::ARGUMENTS)
    }
}

impl<'m> ExtInst<'m> {
    /// The operand position of [`number`](Self::number).
    pub const NUMBER: usize = 1;
    /// The operand position of the first argument.
    pub const ARGUMENTS: usize = 2;

    /// The instruction's number within its set.
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.module.word(self.id, Self::NUMBER)
    }

    /// The arguments.
    #[inline(always)]
    pub fn arguments(self) -> &'m [Id] {
        self.module.args_from(self.id, Self::ARGUMENTS)
    }

    /// The argument at `index`, or [`Id::NONE`].
    #[inline(always)]
    pub fn argument(self, index: usize) -> Id {
        self.module.arg(self.id, Self::ARGUMENTS + index)
    }
}

impl Merge<'_> {
    /// The hints of a selection; none for a loop.
    #[inline(always)]
    pub fn selection_control(self) -> SelectionControl {
        SelectionControl(if self.module.op(self.id) == Op::SelectionMerge { self.module.word(self.id, 1) } else { 0 })
    }
}

impl LoopMerge<'_> {
    /// The hints.
    #[inline(always)]
    pub fn control(self) -> LoopControl {
        LoopControl(self.module.word(self.id, 2))
    }
}

impl CondBranch<'_> {
    /// The operand position of the true branch's weight, which that of the false branch follows.
    pub const WEIGHTS: usize = 3;

    /// The operand position of the label that is taken when the condition equals `truth`.
    #[inline(always)]
    pub const fn get_label_position(truth: bool) -> usize {
        if truth { Self::TRUE_LABEL } else { Self::FALSE_LABEL }
    }

    /// The label that is taken when the condition equals `truth`.
    #[inline(always)]
    pub fn get_label(self, truth: bool) -> Id {
        self.module.arg(self.id, Self::get_label_position(truth))
    }
}

impl Module {
    /// The operand of a unary instruction, such as a conversion, a negation or a copy.
    #[inline(always)]
    pub fn unary_operand(&self, id: Id) -> Id {
        self.arg(id, 0)
    }

    /// The left and right operands of a binary instruction. The right one of a unary instruction is [`Id::NONE`].
    #[inline(always)]
    pub fn binary_operands(&self, id: Id) -> (Id, Id) {
        (self.arg(id, 0), self.arg(id, 1))
    }

    /// The left operand of a binary instruction.
    #[inline(always)]
    pub fn left_operand(&self, id: Id) -> Id {
        self.arg(id, 0)
    }

    /// The right operand of a binary instruction.
    #[inline(always)]
    pub fn right_operand(&self, id: Id) -> Id {
        self.arg(id, 1)
    }

    /// The pointer that a store, a memory copy or a lifetime marker applies to.
    #[inline(always)]
    pub fn get_target_pointer(&self, id: Id) -> Id {
        self.arg(id, Store::POINTER)
    }

    /// The storage class of a typed or untyped variable.
    #[inline(always)]
    pub fn get_variable_storage_class(&self, variable: Id) -> StorageClass {
        StorageClass(self.word(variable, Variable::STORAGE_CLASS))
    }

    /// The value of the input at `index` of an `OpPhi`.
    #[inline(always)]
    pub fn get_phi_value(&self, phi: Id, index: usize) -> Id {
        self.arg(phi, 2 * index)
    }

    /// Overwrites both operands of a binary instruction.
    #[inline(always)]
    pub fn set_binary_operands(&mut self, id: Id, left: Id, right: Id) {
        self.set_arg(id, 0, left);
        self.set_arg(id, 1, right);
    }

    /// Overwrites the value of the input at `index` of an `OpPhi`.
    #[inline(always)]
    pub fn set_phi_value(&mut self, phi: Id, index: usize, value: Id) {
        self.set_arg(phi, 2 * index, value);
    }

    /// Overwrites the predecessor label of the input at `index` of an `OpPhi`.
    #[inline(always)]
    pub fn set_phi_label(&mut self, phi: Id, index: usize, label: Id) {
        self.set_arg(phi, 2 * index + 1, label);
    }
}
