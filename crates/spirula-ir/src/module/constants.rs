//! Reading and making constants. A specialization constant is an unknown value here.

use spirula_grammar::Op;

use crate::{Id, Module};

impl Module {
    /// Whether the value is known: a constant that specialization cannot change.
    #[inline]
    pub fn is_const(&self, id: Id) -> bool {
        matches!(
            self.op(id),
            Op::Constant
                | Op::ConstantTrue
                | Op::ConstantFalse
                | Op::ConstantNull
                | Op::ConstantComposite
                | Op::ConstantCompositeReplicateEXT
        )
    }

    /// Whether the value is a specialization constant, or is computed from some.
    #[inline]
    pub fn is_spec_const(&self, id: Id) -> bool {
        matches!(
            self.op(id),
            Op::SpecConstant
                | Op::SpecConstantTrue
                | Op::SpecConstantFalse
                | Op::SpecConstantComposite
                | Op::SpecConstantCompositeReplicateEXT
                | Op::SpecConstantOp
        )
    }

    /// The bits of a scalar constant, zero-extended. A Boolean gives 0 or 1.
    #[inline]
    pub fn const_bits(&self, id: Id) -> Option<u64> {
        match self.op(id) {
            Op::Constant => self.literal_bits(id),
            Op::ConstantTrue => Some(1),
            Op::ConstantFalse => Some(0),
            Op::ConstantNull => matches!(self.op(self.ty(id)), Op::TypeBool | Op::TypeInt | Op::TypeFloat).then_some(0),
            _ => None,
        }
    }

    /// The literal of an `OpConstant`, or the default of an `OpSpecConstant`, zero-extended.
    #[inline]
    pub fn literal_bits(&self, id: Id) -> Option<u64> {
        let width = self.scalar_width(self.ty(id)).filter(|width| (1..=64).contains(width))?;
        Some((u64::from(self.word(id, 1)) << 32 | u64::from(self.word(id, 0))) & u64::MAX >> (64 - width))
    }

    /// The value of an integer constant that fits 32 bits and is not negative.
    #[inline]
    pub fn const_u32(&self, id: Id) -> Option<u32> {
        let (bits, ty) = (self.const_bits(id)?, self.ty(id));
        let negative = self.is_signed(ty) && bits >> (self.word(ty, 0).wrapping_sub(1) % 64) != 0;
        if self.op(ty) == Op::TypeInt && !negative { bits.try_into().ok() } else { None }
    }

    /// The value of a Boolean constant.
    #[inline]
    pub fn const_bool(&self, id: Id) -> Option<bool> {
        self.const_bits(id).filter(|_| self.op(self.ty(id)) == Op::TypeBool).map(|bits| bits != 0)
    }

    /// The words of a literal of a scalar type: narrow signed integers are sign-extended.
    pub fn literal_words(&self, ty: Id, bits: u64) -> smallvec::SmallVec<u32, 2> {
        let width = self.scalar_width(ty).unwrap_or(32).clamp(1, 64);
        let high = bits << (64 - width);
        let bits = if self.is_signed(ty) { (high as i64 >> (64 - width)) as u64 } else { high >> (64 - width) };
        smallvec::SmallVec::from(&[bits as u32, (bits >> 32) as u32][..width.div_ceil(32) as usize])
    }

    /// The constant of a Boolean, integer or float type with these low bits. For a vector type, in every lane.
    pub fn constant(&mut self, ty: Id, bits: u64) -> Id {
        match self.op(ty) {
            Op::TypeBool => self.intern(if bits != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[]),
            Op::TypeVector => {
                let lane = self.scalar_constant(self.arg(ty, 0), bits);
                match self.lanes(ty) as usize {
                    lanes @ ..=16 => self.constant_composite(ty, &[lane; 16][..lanes]),
                    _ if bits == 0 => self.intern(Op::ConstantNull, ty, &[]),
                    // More would not fit in an instruction, which writing then reports.
                    lanes => self.constant_composite(ty, &vec![lane; lanes.min(1 << 16)]),
                }
            }
            _ => self.intern(Op::Constant, ty, &self.literal_words(ty, bits)),
        }
    }

    fn scalar_constant(&mut self, ty: Id, bits: u64) -> Id {
        if self.op(ty) == Op::TypeVector { self.undef(ty) } else { self.constant(ty, bits) }
    }

    /// An unsigned 32-bit constant.
    pub fn constant_u32(&mut self, value: u32) -> Id {
        let ty = self.type_int(32, false);
        self.constant(ty, value.into())
    }

    /// A Boolean constant.
    pub fn constant_bool(&mut self, value: bool) -> Id {
        let ty = self.type_bool();
        self.constant(ty, value.into())
    }

    /// A composite of constants.
    pub fn constant_composite(&mut self, ty: Id, parts: &[Id]) -> Id {
        self.intern(Op::ConstantComposite, ty, bytemuck::cast_slice(parts))
    }

    /// The zero of a type. Scalars are spelled as plain constants, so that they equal other zeros.
    pub fn null(&mut self, ty: Id) -> Id {
        match self.op(ty) {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => self.constant(ty, 0),
            _ => self.intern(Op::ConstantNull, ty, &[]),
        }
    }

    /// The global `OpUndef` of a type.
    pub fn undef(&mut self, ty: Id) -> Id {
        self.intern(Op::Undef, ty, &[])
    }

    /// One part of a composite constant or `OpUndef`. `None` for any other value, or an index out of range.
    pub fn const_element(&mut self, id: Id, index: u32) -> Option<Id> {
        let ty = self.ty(id);
        match self.op(id) {
            Op::ConstantComposite | Op::ConstantNull | Op::ConstantCompositeReplicateEXT | Op::Undef
                if index >= self.element_count(ty)? =>
            {
                None
            }
            Op::ConstantComposite => self.arg(id, index as usize).some(),
            Op::ConstantCompositeReplicateEXT => Some(self.arg(id, 0)),
            Op::ConstantNull => Some(self.null(self.element_type(ty, index))),
            Op::Undef => Some(self.undef(self.element_type(ty, index))),
            _ => None,
        }
    }
}
