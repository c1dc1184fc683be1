//! Queries on types, and the interning of types and constants.
//!
//! Duplicates in the file are kept. Asking for a type or constant gives the first equal one, or else appends it to the
//! globals. Structs, decorated results and specialization constants have an identity, so they are never handed out.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use spirula_grammar::{Op, StorageClass};

use crate::{Id, IdMap, Module};

/// The first of each set of equal types and constants.
#[derive(Clone, Default)]
pub(crate) struct InternTable {
    ids: HashTable<Id>,
    /// A constant or `OpUndef` equals an earlier one.
    has_duplicate_values: bool,
}

/// Hashes the definition of a type or constant.
#[inline]
fn hash_definition(op: Op, ty: Id, words: &[u32]) -> u64 {
    let mut hasher = FxHasher::with_seed(op.0.into());
    std::iter::once(&ty.0).chain(words).for_each(|&word| hasher.write_u32(word));
    hasher.finish()
}

/// Whether equal instructions with this opcode, if undecorated, mean the same.
fn is_internable(op: Op) -> bool {
    matches!(
        op,
        Op::TypeVoid
            | Op::TypeBool
            | Op::TypeInt
            | Op::TypeFloat
            | Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeImage
            | Op::TypeSampler
            | Op::TypeSampledImage
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypePointer
            | Op::TypeUntypedPointerKHR
            | Op::TypeFunction
            | Op::TypeCooperativeMatrixKHR
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::Constant
            | Op::ConstantComposite
            | Op::ConstantNull
            | Op::Undef
    )
}

impl Module {
    /// The type, constant or `OpUndef` with this definition. It is added to the globals if there is none.
    pub fn intern(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        if let Some(found) = self.find_interned(op, ty, words) {
            return found;
        }
        let id = self.add_global(op, ty, words);
        let mut table = self.interned.take().unwrap_or_default();
        table.ids.insert_unique(self.definition_hash(id), id, |&other| self.definition_hash(other));
        self.interned = Some(table);
        id
    }

    /// The type, constant or `OpUndef` with this definition, if the module has one that [`intern`](Self::intern) would
    /// give.
    pub fn find_interned(&mut self, op: Op, ty: Id, words: &[u32]) -> Option<Id> {
        self.index_globals();
        let is_it = |&id: &Id| {
            self.op(id) == op && self.ty(id) == ty && self.words(id).iter().eq(words) && !self.has_identity(id)
        };
        self.interned.as_ref()?.ids.find(hash_definition(op, ty, words), is_it).copied()
    }

    /// Whether an undecorated constant or global `OpUndef` equals an earlier one.
    pub fn has_duplicate_constants(&mut self) -> bool {
        self.index_globals();
        self.interned.as_ref().is_some_and(|table| table.has_duplicate_values)
    }

    /// Appends a global that is not shared: a struct, a variable, a specialization constant, a type to be decorated.
    pub fn add_global(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = self.create(op, ty, words);
        self.globals.push(id);
        id
    }

    /// Moves every global variable and typed pointer of the storage class `old` to `new`.
    pub fn replace_storage_class(&mut self, old: StorageClass, new: StorageClass) {
        for id in self.globals.clone() {
            if matches!(self.op(id), Op::TypePointer | Op::Variable) && self.word(id, 0) == old.0 {
                self.set_word(id, 0, new.0);
            }
        }
        self.interned = None;
    }

    /// Removes the globals that `keep` refuses.
    pub fn retain_globals(&mut self, mut keep: impl FnMut(&Module, Id) -> bool) {
        let mut globals = std::mem::take(&mut self.globals);
        globals.retain(|&id| keep(self, id));
        (self.globals, self.interned) = (globals, None);
    }

    /// Puts the globals back in an order where each follows its operands, after edits that changed some in place.
    /// What is in order stays in order, less any forward pointer that has become needless. Call
    /// [`resolve_all_aliases`](Self::resolve_all_aliases) first if anything was replaced.
    pub fn order_globals(&mut self) {
        let mut waiting: IdMap<bool> = IdMap::with_len(self.id_count());
        self.globals.iter().for_each(|&id| waiting[id] = true);
        let mut declared_ahead: IdMap<bool> = IdMap::default();
        let (mut ordered, mut stack) = (Vec::with_capacity(self.globals.len()), Vec::new());
        for &root in &self.globals {
            stack.push((root, false));
            while let Some((id, operands_done)) = stack.pop() {
                if operands_done {
                    ordered.push(id);
                } else if std::mem::take(&mut waiting[id]) {
                    stack.push((id, true));
                    match self.op(id) {
                        // A pointer that is defined or declared already needs no declaration.
                        Op::TypeForwardPointer => {
                            let pointer = self.arg(id, 0);
                            stack
                                .pop_if(|_| !waiting[pointer] || std::mem::replace(&mut declared_ahead[pointer], true));
                        }
                        op => {
                            // Debug instructions may name one another ahead; those references are left as they are.
                            let may_lag =
                                op != Op::ExtInst || self.ext_inst(id).is_some_and(|(set, _)| !set.is_non_semantic());
                            let lags = |&operand: &Id| {
                                declared_ahead[operand] || (self.ext_inst(operand).is_some() && may_lag)
                            };
                            let first = stack.len();
                            stack.extend(self.ids(id).filter(|operand| !lags(operand)).map(|operand| (operand, false)));
                            stack[first..].reverse();
                            stack.push((self.ty(id), false));
                        }
                    }
                }
            }
        }
        (self.globals, self.interned) = (ordered, None);
    }

    /// Only arrays and pointers among types may be declared twice, so a decoration sets no other apart.
    fn has_identity(&self, id: Id) -> bool {
        let may_repeat =
            |op| matches!(op, Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer | Op::TypeUntypedPointerKHR);
        self.has_annotations(id)
            && (self.ty(id).is_some() || may_repeat(self.op(id)))
            && self.decorations(id).next().is_some()
    }

    fn definition_hash(&self, id: Id) -> u64 {
        hash_definition(self.op(id), self.ty(id), self.words(id))
    }

    #[inline]
    fn index_globals(&mut self) {
        if self.interned.is_none() {
            self.interned = Some(self.build_intern_table());
        }
    }

    #[inline(never)]
    fn build_intern_table(&self) -> InternTable {
        let internable = self.globals.iter().filter(|&&id| is_internable(self.op(id)));
        let (mut ids, mut has_duplicate_values) = (HashTable::with_capacity(self.globals.len() + 32), false);
        for &id in internable.filter(|&&id| !self.has_identity(id)) {
            let same = |&other: &Id| {
                (self.op(other), self.ty(other), self.words(other)) == (self.op(id), self.ty(id), self.words(id))
            };
            let first =
                *ids.entry(self.definition_hash(id), same, |&other| self.definition_hash(other)).or_insert(id).get();
            has_duplicate_values |= first != id && self.ty(id).is_some();
        }
        InternTable { ids, has_duplicate_values }
    }

    /// `OpTypeVoid`.
    pub fn type_void(&mut self) -> Id {
        self.intern(Op::TypeVoid, Id::NONE, &[])
    }

    /// `OpTypeBool`.
    pub fn type_bool(&mut self) -> Id {
        self.intern(Op::TypeBool, Id::NONE, &[])
    }

    /// An integer type.
    pub fn type_int(&mut self, bits: u32, signed: bool) -> Id {
        self.intern(Op::TypeInt, Id::NONE, &[bits, signed.into()])
    }

    /// An IEEE float type.
    pub fn type_float(&mut self, bits: u32) -> Id {
        self.intern(Op::TypeFloat, Id::NONE, &[bits])
    }

    /// A vector type; for one lane, the component type itself.
    pub fn type_vector(&mut self, component: Id, lanes: u32) -> Id {
        if lanes == 1 { component } else { self.intern(Op::TypeVector, Id::NONE, &[component.0, lanes]) }
    }

    /// A pointer type.
    pub fn type_pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Op::TypePointer, Id::NONE, &[class.0, pointee.0])
    }

    /// A function type.
    pub fn type_function(&mut self, result: Id, params: &[Id]) -> Id {
        self.intern(Op::TypeFunction, Id::NONE, bytemuck::cast_slice(&[&[result], params].concat()))
    }

    /// The bits of an integer or float type.
    #[inline]
    pub fn scalar_width(&self, ty: Id) -> Option<u32> {
        matches!(self.op(ty), Op::TypeInt | Op::TypeFloat).then(|| self.word(ty, 0))
    }

    /// The width in bits of a scalar type, or of the components of a vector or matrix type; zero for a Boolean.
    #[inline]
    pub fn get_component_width(&self, ty: Id) -> u32 {
        self.word(self.scalar_type(ty), 0)
    }

    /// Whether the type is a signed integer.
    #[inline]
    pub fn is_signed(&self, ty: Id) -> bool {
        self.op(ty) == Op::TypeInt && self.word(ty, 1) != 0
    }

    /// The component type of a vector or matrix; any other type itself.
    #[inline]
    pub fn scalar_type(&self, ty: Id) -> Id {
        match self.op(ty) {
            Op::TypeVector => self.arg(ty, 0),
            Op::TypeMatrix => self.arg(self.arg(ty, 0), 0),
            _ => ty,
        }
    }

    /// The components of a vector type; 1 for any other type.
    #[inline]
    pub fn lanes(&self, ty: Id) -> u32 {
        if self.op(ty) == Op::TypeVector { self.word(ty, 1) } else { 1 }
    }

    /// Whether the type is a pointer, typed or not.
    #[inline]
    pub fn is_pointer(&self, ty: Id) -> bool {
        matches!(self.op(ty), Op::TypePointer | Op::TypeUntypedPointerKHR)
    }

    /// The storage class of a pointer type.
    #[inline]
    pub fn storage_class(&self, ty: Id) -> Option<StorageClass> {
        self.is_pointer(ty).then(|| StorageClass(self.word(ty, 0)))
    }

    /// What a pointer type points to; [`Id::NONE`] for an untyped pointer or any other type.
    #[inline]
    pub fn pointee(&self, ty: Id) -> Id {
        if self.op(ty) == Op::TypePointer { self.arg(ty, 1) } else { Id::NONE }
    }

    /// How many parts a vector, matrix, struct or array has. `None` if a specialization constant or the host decides.
    #[inline]
    pub fn element_count(&self, ty: Id) -> Option<u32> {
        match self.op(ty) {
            Op::TypeVector | Op::TypeMatrix => Some(self.word(ty, 1)),
            Op::TypeStruct => Some(self.words(ty).len() as u32),
            Op::TypeArray => self.const_u32(self.arg(ty, 1)),
            _ => None,
        }
    }

    /// The type that literal indices lead to, as those of `OpCompositeExtract` do, or [`Id::NONE`].
    #[inline]
    pub fn type_at(&self, ty: Id, path: &[u32]) -> Id {
        path.iter().fold(ty, |ty, &index| self.element_type(ty, index))
    }

    /// The type that an access chain with these indices leads to from a pointer type, or [`Id::NONE`].
    pub fn pointee_at(&self, pointer: Id, indices: &[Id]) -> Id {
        indices
            .iter()
            .fold(self.pointee(pointer), |ty, &index| self.element_type(ty, self.const_u32(index).unwrap_or(0)))
    }

    /// The type of a composite's part, or [`Id::NONE`]. Only structs look at `index`.
    #[inline]
    pub fn element_type(&self, ty: Id, index: u32) -> Id {
        match self.op(ty) {
            Op::TypeStruct => self.arg(ty, index as usize),
            Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeVectorIdEXT
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV
            | Op::TypeNodePayloadArrayAMDX => self.arg(ty, 0),
            _ => Id::NONE,
        }
    }

    /// The element type of an array, at any depth of arrays; any other type itself.
    pub fn strip_arrays(&self, mut ty: Id) -> Id {
        while matches!(self.op(ty), Op::TypeArray | Op::TypeRuntimeArray) {
            ty = self.arg(ty, 0);
        }
        ty
    }

    /// Iterates over the array types nested in `ty`, outermost first: one per dimension.
    pub fn iter_array_types(&self, ty: Id) -> impl Iterator<Item = Id> + '_ {
        std::iter::successors(Some(ty), |&ty| Some(self.arg(ty, 0)))
            .take_while(|&ty| matches!(self.op(ty), Op::TypeArray | Op::TypeRuntimeArray))
    }

    /// The constant that gives the length of the array type `array`, or [`Id::NONE`] for a runtime array.
    #[inline]
    pub fn get_array_length(&self, array: Id) -> Id {
        self.arg(array, 1)
    }

    /// The image type within a sampled image type, or else [`Id::NONE`].
    pub fn image_within(&self, ty: Id) -> Id {
        if self.op(ty) == Op::TypeSampledImage { self.arg(ty, 0) } else { Id::NONE }
    }

    /// Whether the type is an image, a sampler, a sampled image or an acceleration structure.
    #[inline]
    pub fn is_handle(&self, ty: Id) -> bool {
        matches!(self.op(ty), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR)
    }
}
