//! Emitting instructions into a list, usually the new body of a block.
//!
//! The idiom for a rewrite is linear: take a block's body, and for each old instruction let a builder at its location
//! append whatever must precede it, then the instruction or its replacement.

use spirula_grammar::{Glsl, Op};

use crate::{Id, Loc, Module};

/// Appends instructions to a list, giving each the same location.
pub struct Builder<'a> {
    /// The module that owns them.
    pub module: &'a mut Module,
    /// The list.
    pub out: &'a mut Vec<Id>,
    /// Their location.
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    /// A builder whose instructions share the location of `near`.
    #[inline]
    pub fn at(module: &'a mut Module, out: &'a mut Vec<Id>, near: Id) -> Self {
        Builder { loc: module.loc(near), module, out }
    }

    /// Appends any instruction.
    #[inline]
    pub fn inst(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = self.module.create(op, ty, words);
        self.module.set_loc(id, self.loc);
        self.out.push(id);
        id
    }

    /// Appends an instruction whose operands are all ids.
    #[inline]
    pub fn op(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        self.inst(op, ty, bytemuck::cast_slice(args))
    }

    /// Appends a GLSL.std.450 instruction, importing the set if need be.
    pub fn glsl(&mut self, inst: Glsl, ty: Id, args: &[Id]) -> Id {
        let set = self.module.import("GLSL.std.450");
        self.inst(Op::ExtInst, ty, &[&[set.0, inst.0], bytemuck::cast_slice(args)].concat())
    }

    /// Appends a load through a typed pointer.
    pub fn load(&mut self, pointer: Id) -> Id {
        self.op(Op::Load, self.module.pointee(self.module.ty(pointer)), &[pointer])
    }

    /// Appends a store.
    pub fn store(&mut self, pointer: Id, value: Id) -> Id {
        self.op(Op::Store, Id::NONE, &[pointer, value])
    }

    /// Appends an access chain from a typed pointer. With no indices, gives the base.
    pub fn access_chain(&mut self, base: Id, indices: &[Id]) -> Id {
        let module = &mut *self.module;
        let Some(class) = module.storage_class(module.ty(base)).filter(|_| !indices.is_empty()) else { return base };
        let ty = module.type_pointer(class, module.pointee_at(module.ty(base), indices));
        self.op(Op::AccessChain, ty, &[&[base], indices].concat())
    }

    /// Appends the extraction of a part. With an empty path, gives the composite.
    pub fn extract(&mut self, composite: Id, path: &[u32]) -> Id {
        let ty = self.module.type_at(self.module.ty(composite), path);
        if path.is_empty() { composite } else { self.inst(Op::CompositeExtract, ty, &[&[composite.0], path].concat()) }
    }
}
