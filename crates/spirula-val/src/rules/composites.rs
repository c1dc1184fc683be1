//! Building, taking apart and copying vectors, matrices, arrays and structures.

use crate::prelude::*;

const FAMILY: RuleFamily = RuleFamily::Composites;

/// The most indexes that one extraction or insertion may have.
const MAX_INDEXES: usize = 255;

impl Validator<'_> {
    /// Checks that the result is not a composite of types that the capabilities allow only in memory.
    #[inline(always)]
    fn unlimited(&self, ty: &Ty) -> Check {
        ensure!(ty.marks & mark::LIMITED == 0, "the declared capabilities do not allow this on 8-bit or 16-bit types");
        Ok(())
    }

    /// Checks that there is one operand for each part of `ty`, of that part's type.
    pub fn constituents(&self, i: &Inst, ty: &Ty) -> Check {
        let (members, count) = match ty.op {
            Op::TypeStruct => (self.def(ty.id).args, ty.count),
            Op::TypeVector | Op::TypeVectorIdEXT | Op::TypeMatrix | Op::TypeArray => (&[][..], ty.count),
            _ if ty.is_cooperative() => (&[][..], 1),
            _ => fail!("the result type {} must be a composite", IdOperand(ty.id)),
        };
        let specialized = count == 0 && !ty.is_struct();
        ensure!(specialized || count as usize == i.args.len(), "{} takes {count} constituents", IdOperand(ty.id));
        (0..i.args.len()).try_for_each(|n| self.expect_same_type(i, n, members.get(n).copied().unwrap_or(ty.inner)))
    }

    pub fn construct(&self, i: &Inst) -> Check {
        let ty = self.ty(i.ty);
        self.unlimited(ty)?;
        if !ty.is_vector() {
            return self.constituents(i, ty);
        }
        ensure!(
            i.args.len() >= 2
                || ty.op == Op::TypeVectorIdEXT
                || (!i.args.is_empty() && self.has(Capability::LongVectorEXT)),
            "a vector needs at least two constituents"
        );
        let (mut total, mut known) = (0u32, ty.count != 0);
        for n in 0..i.args.len() {
            let part = self.at(i, n);
            let fits = part.component == ty.inner && part.shape & (shape::SCALAR | shape::VECTOR) != 0;
            self.require(fits, i, n, format_args!("be a scalar or vector of the result's component type"))?;
            total = total.saturating_add(part.count);
            known &= part.count != 0;
        }
        ensure!(!known || total == ty.count, "the constituents have {total} components, and the result {}", ty.count);
        Ok(())
    }

    pub fn replicate(&self, i: &Inst) -> Check {
        let ty = self.ty(i.ty);
        match ty.op {
            Op::TypeStruct => self.def(ty.id).args.iter().try_for_each(|&member| self.expect_same_type(i, 0, member)),
            Op::TypeTensorARM => Ok(()),
            _ if ty.op == Op::TypeArray || ty.shape > shape::SCALAR => self.expect_same_type(i, 0, ty.inner),
            _ => fail!("the result type {} must be a composite", IdOperand(ty.id)),
        }
    }

    /// The type of the part of operand `n` that the literals after it select.
    #[inline(always)]
    fn part(&self, i: &Inst, n: usize) -> Check<u32> {
        let indexes = i.from(n + 1);
        ensure!((1..=MAX_INDEXES).contains(&indexes.len()), "there must be from 1 to {MAX_INDEXES} indexes");
        let mut ty = self.at(i, n);
        ensure!(ty.exists(), "{} must be a composite value", IdOperand(i.arg(n)));
        for &index in indexes {
            let composite = ty.shape > shape::SCALAR || ty.is_array() || ty.is_struct();
            ensure!(composite || ty.op == Op::TypeNodePayloadArrayAMDX, "{} has no parts to index", IdOperand(ty.id));
            ensure!(index < ty.count || (ty.count == 0 && !ty.is_struct()), "{} has no part {index}", IdOperand(ty.id));
            ty = self.ty(if ty.is_struct() { self.def(ty.id).arg(index as usize) } else { ty.inner });
        }
        Ok(ty.id)
    }

    pub fn extract(&self, i: &Inst) -> Check {
        self.expect_same_type(i, RESULT, self.part(i, 0)?)?;
        self.unlimited(self.ty(i.ty))
    }

    pub fn insert(&self, i: &Inst) -> Check {
        self.expect_same_type(i, 1, i.ty)?;
        self.expect_same_type(i, 0, self.part(i, 1)?)?;
        self.unlimited(self.ty(i.ty))
    }

    /// `OpVectorExtractDynamic` and `OpVectorInsertDynamic`.
    pub fn dynamic_component(&self, i: &Inst) -> Check {
        let vector = self.expect_operand_type(i, 0, SCALAR.or_pointer().vector(0))?;
        let inserts = i.op == Op::VectorInsertDynamic;
        self.expect_same_type(i, RESULT, if inserts { vector.id } else { vector.inner })?;
        if inserts {
            self.expect_same_type(i, 1, vector.inner)?;
        }
        self.expect_operand_type(i, 1 + usize::from(inserts), INT)?;
        self.unlimited(vector)
    }

    pub fn shuffle(&self, i: &Inst) -> Check {
        let any = SCALAR.or_pointer().vector(0);
        let (ty, first, second) = (
            self.expect_operand_type(i, RESULT, any)?,
            self.expect_operand_type(i, 0, any)?,
            self.expect_operand_type(i, 1, any)?,
        );
        ensure!(
            ty.may_count(i.from(2).len() as u32) && i.args.len() > 2,
            "each component of the result needs a literal"
        );
        ensure!(
            first.inner == ty.inner && second.inner == ty.inner,
            "both vectors must be made of {}",
            IdOperand(ty.inner)
        );
        let total =
            if first.count == 0 || second.count == 0 { u32::MAX } else { first.count.saturating_add(second.count) };
        for &lane in i.from(2) {
            ensure!(lane < total || lane == u32::MAX, "the two vectors have no component {lane}");
        }
        self.unlimited(ty)
    }

    pub fn copy_object(&self, i: &Inst) -> Check {
        ensure!(!self.ty(i.ty).is_void(), "a copy cannot be void");
        self.expect_same_type(i, 0, i.ty)
    }

    pub fn copy_logical(&self, i: &Inst) -> Check {
        let source = self.at(i, 0).id;
        ensure!(source != i.ty, "the result type must differ from the operand's");
        ensure!(
            self.logically_match(source, i.ty, false),
            "{} and {} do not match logically",
            IdOperand(source),
            IdOperand(i.ty)
        );
        self.unlimited(self.ty(i.ty))
    }

    pub fn transpose(&self, i: &Inst) -> Check {
        let (result, input) =
            (self.expect_operand_type(i, RESULT, FLOAT.matrix(0))?, self.expect_operand_type(i, 0, FLOAT.matrix(0))?);
        let swapped = result.count == self.ty(input.inner).count && input.count == self.ty(result.inner).count;
        ensure!(
            swapped && result.component == input.component,
            "{} is not the transpose of {}",
            IdOperand(result.id),
            IdOperand(input.id)
        );
        self.unlimited(result)
    }
}
