//! Cooperative matrices and cooperative vectors. A size that specialization decides agrees with any other.

use super::memory::Access;
use crate::prelude::*;
use spirula_grammar::ComponentType;
use spirula_grammar::{
    CooperativeMatrixLayout as Layout, CooperativeMatrixReduce as Reduce, CooperativeMatrixUse as Use,
};
use {Capability as C, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Cooperative;

/// The parameters of a cooperative matrix type, where they are fixed.
#[derive(Clone, Copy)]
struct Matrix {
    scope: Option<u64>,
    rows: Option<u64>,
    columns: Option<u64>,
    role: Option<Use>,
}

fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

impl Validator<'_> {
    fn matrix(&self, ty: &Ty) -> Matrix {
        let [scope, rows, columns, role] = [1, 2, 3, 4].map(|n| self.int(self.def(ty.id).arg(n)));
        Matrix { scope, rows, columns, role: role.map(|role| Use(role as u32)) }
    }

    fn expect_matrix_type(&self, i: &Inst, n: usize) -> Check<Matrix> {
        let nv =
            matches!(i.op, Op::CooperativeMatrixLoadNV | Op::CooperativeMatrixStoreNV | Op::CooperativeMatrixMulAddNV);
        Ok(self.matrix(self.expect_type_opcode(
            i,
            n,
            if nv { Op::TypeCooperativeMatrixNV } else { Op::TypeCooperativeMatrixKHR },
        )?))
    }

    pub fn cooperative_matrix_type(&self, i: &Inst) -> Check {
        let component = self.ty(i.arg(0));
        ensure!(component.is(NUMBER), "the components of a cooperative matrix must be numbers");
        for (encoding, capability) in
            [(holds::BFLOAT16, C::BFloat16CooperativeMatrixKHR), (holds::FLOAT8, C::Float8CooperativeMatrixEXT)]
        {
            if component.holds(encoding) {
                self.require_capability(capability, "a cooperative matrix of these floats", ErrorCategory::Id)?;
            }
        }
        (1..i.args.len()).try_for_each(|n| self.expect_constant_operand(i, n, INT))?;
        let scope = self.int(i.arg(1)).map(|scope| Scope(scope as u32));
        let shared = scope.is_none_or(|scope| matches!(scope, Scope::Workgroup | Scope::Subgroup));
        ensure!(
            shared,
            vuid = "StandaloneSpirv-Scope-12243",
            "a cooperative matrix belongs to a Workgroup or a Subgroup"
        );
        if scope == Some(Scope::Workgroup)
            && i.op == Op::TypeCooperativeMatrixKHR
            && !self.seen_workgroup_matrix.replace(true)
        {
            for entry in &self.entries {
                let sizes = self.mode(entry.function, ExecutionMode::LocalSizeId).map(|mode| mode.from(2));
                ensure!(
                    self.local_size(entry.function).is_some(),
                    "a matrix of Workgroup scope needs LocalSize or LocalSizeId"
                );
                ensure!(
                    sizes.unwrap_or_default().iter().all(|&size| self.is_constant(size)),
                    "the workgroup's size must be declared before this type"
                );
            }
        }
        Ok(())
    }

    /// Checks that two matrices have one scope, size and use, unless the instruction is one that changes those.
    pub fn expect_same_matrix_shape(&self, i: &Inst, from: &Ty, to: &Ty) -> Check {
        let (a, mut b) = (self.matrix(from), self.matrix(to));
        if i.op == Op::CooperativeMatrixTransposeNV || self.decorated(i.id, Decoration::CooperativeMatrixTransposeEXT) {
            (b.rows, b.columns) = (b.columns, b.rows);
            ensure!(
                agree(a.role, Some(Use::MatrixAccumulatorKHR)) && b.role != Some(Use::MatrixAccumulatorKHR),
                "a transpose must be from an accumulator to an A or B matrix"
            );
        }
        ensure!(
            from.op == to.op && agree(a.scope, b.scope),
            "{} and {} must be of one kind and scope",
            IdOperand(from.id),
            IdOperand(to.id)
        );
        ensure!(
            agree(a.rows, b.rows) && agree(a.columns, b.columns),
            "the sizes of {} and {} do not agree",
            IdOperand(from.id),
            IdOperand(to.id)
        );
        let converts = (Op::ConvertFToU..=Op::FConvert).contains(&i.op)
            || matches!(i.op, Op::CooperativeMatrixConvertNV | Op::CooperativeMatrixTransposeNV);
        let is_accumulator = a.role == Some(Use::MatrixAccumulatorKHR);
        let freed = converts
            && (self.has(C::CooperativeMatrixConversionsEXT)
                || self.has(C::CooperativeMatrixConversionsNV) && is_accumulator);
        ensure!(
            freed || agree(a.role, b.role),
            "{} and {} must have the same use",
            IdOperand(from.id),
            IdOperand(to.id)
        );
        Ok(())
    }

    pub fn matrix_length(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, RESULT, U32)?;
        let op = if i.op == Op::CooperativeMatrixLengthNV {
            Op::TypeCooperativeMatrixNV
        } else {
            Op::TypeCooperativeMatrixKHR
        };
        ensure!(self.ty(i.arg(0)).op == op, "{} must be an {op}", IdOperand(i.arg(0)));
        Ok(())
    }

    pub fn matrix_multiply(&self, i: &Inst) -> Check {
        let [a, b, c, d] = [
            self.expect_matrix_type(i, 0)?,
            self.expect_matrix_type(i, 1)?,
            self.expect_matrix_type(i, 2)?,
            self.expect_matrix_type(i, RESULT)?,
        ];
        let all = |values: &[Option<u64>]| values.iter().all(|&x| values.iter().all(|&y| agree(x, y)));
        ensure!(all(&[a.scope, b.scope, c.scope, d.scope]), "the matrices must have one scope");
        let fits =
            all(&[a.rows, c.rows, d.rows]) && all(&[b.columns, c.columns, d.columns]) && agree(a.columns, b.rows);
        ensure!(fits, "the sizes of the matrices do not fit a product and a sum");
        let roles = [
            (a, Use::MatrixAKHR),
            (b, Use::MatrixBKHR),
            (c, Use::MatrixAccumulatorKHR),
            (d, Use::MatrixAccumulatorKHR),
        ];
        ensure!(
            roles.iter().all(|&(matrix, role)| agree(matrix.role, Some(role))),
            "the matrices must be an A, a B and accumulators"
        );
        for (bit, n) in [0, 1, 2, RESULT].into_iter().enumerate() {
            ensure!(
                i.arg(3) >> bit & 1 == 0 || self.at(i, n).is(INT.cooperative()),
                "only a matrix of integers can be signed"
            );
        }
        Ok(())
    }

    /// The pointer of a cooperative load or store.
    pub fn cooperative_pointer(&self, i: &Inst) -> Check<&Ty> {
        let pointer = self.dereferenced(i, 0)?;
        ensure!(
            matches!(pointer.storage, S::Workgroup | S::StorageBuffer | S::PhysicalStorageBuffer)
                || !(self.vulkan || self.shader),
            "the pointer must be into Workgroup storage or a storage buffer"
        );
        Ok(pointer)
    }

    /// Checks the memory operands of a cooperative load or store, and returns where they end.
    pub fn cooperative_access(&self, i: &Inst, at: usize, pointer: &Ty) -> Check<usize> {
        if at >= i.args.len() {
            return Ok(at);
        }
        let (read, written) = if i.ty == 0 { (None, Some(pointer)) } else { (Some(pointer), None) };
        self.memory_operands(i, at, Access { read, written, data: self.ty(0) })
    }

    pub fn matrix_transfer(&self, i: &Inst) -> Check {
        let stores = i.ty == 0;
        self.expect_matrix_type(i, if stores { 1 } else { RESULT })?;
        let (pointer, at) = (self.cooperative_pointer(i)?, 1 + usize::from(stores));
        ensure!(
            pointer.is_untyped_pointer() || self.ty(pointer.inner).is(NUMBERS),
            "the pointer must be to a numeric scalar or vector"
        );
        if let Op::CooperativeMatrixLoadNV | Op::CooperativeMatrixStoreNV = i.op {
            self.expect_operand_type(i, at, INT)?;
            self.expect_constant_operand(i, at + 1, BOOL)?;
        } else {
            self.expect_constant_operand(i, at, I32)?;
            let strided = self.int(i.arg(at)).is_some_and(|layout| layout <= Layout::ColumnMajorKHR.0.into());
            ensure!(!strided || i.args.len() > at + 1, "this layout needs a stride");
            self.expect_operand_types(i, at + 1, &[INT])?;
            if let Some(layout @ (Layout::RowBlockedInterleavedARM | Layout::ColumnBlockedInterleavedARM)) =
                self.int(i.arg(at)).map(|layout| Layout(layout as u32))
            {
                self.check_blocked_layout(
                    self.at(i, if stores { 1 } else { RESULT }),
                    layout,
                    self.int(i.arg(at + 1)),
                )?;
            }
        }
        self.cooperative_access(i, at + 2, pointer).map(drop)
    }

    pub fn matrix_conversion(&self, i: &Inst) -> Check {
        let (result, input) = (self.expect_matrix_type(i, RESULT)?, self.expect_matrix_type(i, 0)?);
        self.expect_same_matrix_shape(i, self.at(i, 0), self.ty(i.ty))?;
        if i.op == Op::CooperativeMatrixTransposeNV {
            ensure!(agree(result.role, Some(Use::MatrixBKHR)), "a transpose yields a B matrix");
        } else {
            let is_accumulator = |matrix: Matrix| matrix.role.map(|role| role == Use::MatrixAccumulatorKHR);
            ensure!(
                agree(is_accumulator(result), is_accumulator(input).map(|is| !is)),
                "the conversion must be between an accumulator and an A or B matrix"
            );
            let kind = |ty: &Ty| (ty.is(INT.cooperative()), ty.width);
            ensure!(kind(self.at(i, 0)) == kind(self.ty(i.ty)), "the conversion cannot change the components");
        }
        Ok(())
    }

    pub fn matrix_reduction(&self, i: &Inst) -> Check {
        let (result, input) = (self.expect_matrix_type(i, RESULT)?, self.expect_matrix_type(i, 0)?);
        let accumulators = [result, input].iter().all(|matrix| agree(matrix.role, Some(Use::MatrixAccumulatorKHR)));
        ensure!(accumulators && agree(result.scope, input.scope), "both matrices must be accumulators of one scope");
        let double = |size: Option<u64>| size.map(|size| size.saturating_mul(2));
        let fits = match Reduce(i.arg(1)) {
            Reduce::_2x2 => agree(double(result.rows), input.rows) && agree(double(result.columns), input.columns),
            Reduce::Row => agree(result.rows, input.rows),
            Reduce::Column => agree(result.columns, input.columns),
            other => other == Reduce::Row | Reduce::Column,
        };
        ensure!(fits, "the sizes of the matrices do not fit this reduction");
        let (function, component) = (self.def(i.arg(2)), self.ty(i.ty).component);
        let combines = function.op == Op::Function && self.def(function.arg(1)).args == [component; 3];
        ensure!(combines, "{} must be a function from two components to one", IdOperand(function.id));
        Ok(())
    }

    pub fn matrix_per_element(&self, i: &Inst) -> Check {
        self.expect_matrix_type(i, 0)?;
        self.expect_same_type(i, 0, i.ty)?;
        let (function, component) = (self.def(i.arg(1)), self.ty(i.ty).component);
        let signature = self.def(function.arg(1));
        let indexed = self.ty(signature.arg(1)).is(I32) && self.ty(signature.arg(2)).is(I32);
        ensure!(
            function.op == Op::Function && indexed && signature.arg(0) == component && signature.arg(3) == component,
            "{} must be a function from a row, a column and a component to a component",
            IdOperand(function.id)
        );
        ensure!(
            signature.from(4).len() == i.from(2).len(),
            "{} needs a parameter for each operand",
            IdOperand(function.id)
        );
        for (n, &parameter) in (2..).zip(signature.from(4)) {
            // The function receives one component of each further matrix.
            let is_matrix = self.at(i, n).is_cooperative();
            self.expect_same_type(i, n, if is_matrix { i.ty } else { parameter })?;
            ensure!(
                !is_matrix || parameter == component,
                "the parameter for the matrix {} must have its component type",
                IdOperand(i.arg(n))
            );
        }
        Ok(())
    }

    pub fn check_matrix_coordinate(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, RESULT, I32.vector(2))?;
        self.expect_matrix_type(i, 0)?;
        self.expect_operand_type(i, 1, I32).map(drop)
    }

    /// Checks a layout of `SPV_ARM_cooperative_matrix_layouts`, whose blocks have 4 lines of `stride` times 16 bytes.
    fn check_blocked_layout(&self, ty: &Ty, layout: Layout, stride: Option<u64>) -> Check {
        self.require_capability(C::CooperativeMatrixLayoutsARM, "a blocked layout", ErrorCategory::Id)?;
        let Some(stride) = stride else { return Ok(()) };
        ensure!(matches!(stride, 1 | 2 | 4), "the stride of the layout {layout} must be 1, 2 or 4, not {stride}");
        let (matrix, line_length) = (self.matrix(ty), (stride * 128 / u64::from(ty.width.max(1))).max(1));
        let (rows, columns) =
            if layout == Layout::RowBlockedInterleavedARM { (4, line_length) } else { (line_length, 4) };
        ensure!(
            matrix.rows.is_none_or(|count| count % rows == 0)
                && matrix.columns.is_none_or(|count| count % columns == 0),
            "with this layout and stride, the matrix must consist of blocks of {rows} rows and {columns} columns"
        );
        Ok(())
    }

    pub fn vector_transfer(&self, i: &Inst) -> Check {
        let stores = i.ty == 0;
        self.expect_operand_type(i, if stores { 2 } else { RESULT }, NUMBER.vector(0))?;
        let pointer = self.vector_memory(i, 0)?;
        self.cooperative_access(i, 2 + usize::from(stores), pointer).map(drop)
    }

    /// Checks the pointer at operand `n` and the offset after it.
    fn vector_memory(&self, i: &Inst, n: usize) -> Check<&Ty> {
        let pointer = self.dereferenced(i, n)?;
        let pointee = self.ty(pointer.inner);
        ensure!(
            matches!(pointer.storage, S::Workgroup | S::StorageBuffer | S::PhysicalStorageBuffer),
            "the pointer must be into Workgroup storage or a storage buffer"
        );
        ensure!(
            pointer.is_untyped_pointer() || (pointee.is_array() && self.ty(pointee.inner).is(NUMBERS)),
            "the pointer must be to an array of numbers"
        );
        let offset = self.expect_operand_type(i, n + 1, INT)?;
        self.require(matches!(offset.width, 32 | 64), i, n + 1, format_args!("have 32 or 64 bits")).map(|()| pointer)
    }

    pub fn vector_multiply(&self, i: &Inst) -> Check {
        let (result, input) =
            (self.expect_operand_type(i, RESULT, NUMBER.vector(0))?, self.expect_operand_type(i, 0, NUMBER.vector(0))?);
        let m = if i.op == Op::CooperativeVectorMatrixMulAddNV { 8 } else { 5 };
        for n in (2..m).step_by(3) {
            self.vector_memory(i, n)?;
            self.expect_constant_operand(i, n + 2, I32)?;
        }
        [1, m, m + 1, m + 2].into_iter().try_for_each(|n| self.expect_constant_operand(i, n, I32))?;
        self.expect_constant_operand(i, m + 3, BOOL)?;
        ensure!(result.may_count(self.int(i.arg(m)).unwrap_or(0) as u32), "the result must have M components");
        let packed = self.int(i.arg(1)).is_none_or(|kind| {
            matches!(
                ComponentType(kind as u32),
                ComponentType::SignedInt8PackedNV | ComponentType::UnsignedInt8PackedNV
            )
        });
        ensure!(
            packed || input.may_count(self.int(i.arg(m + 1)).unwrap_or(0) as u32),
            "the input must have K components"
        );
        self.expect_operand_types(i, m + 4, &[INT])
    }

    /// The instructions that add a vector, or the outer product of two, to memory.
    pub fn vector_accumulate(&self, i: &Inst) -> Check {
        self.vector_memory(i, 0)?;
        let first = self.expect_type_opcode(i, 2, Op::TypeVectorIdEXT)?;
        if i.op == Op::CooperativeVectorOuterProductAccumulateNV {
            ensure!(
                self.expect_type_opcode(i, 3, Op::TypeVectorIdEXT)?.component == first.component,
                "both vectors must have the same components"
            );
            (4..6).try_for_each(|n| self.expect_constant_operand(i, n, I32))?;
        }
        self.expect_operand_types(i, 6, &[I32])
    }

    /// `OpBitCastArrayQCOM` and `OpExtractSubArrayQCOM`.
    pub fn array_view(&self, i: &Inst) -> Check {
        let (result, source) =
            (self.expect_type_opcode(i, RESULT, Op::TypeArray)?, self.expect_type_opcode(i, 0, Op::TypeArray)?);
        let (to, from) = (self.ty(result.inner), self.ty(source.inner));
        let usual = |ty: &Ty| ty.is(NUMBER.bits(32)) || ty.is(FLOAT.bits(16));
        ensure!(usual(to) && usual(from), "the elements must be 32-bit numbers or 16-bit floats");
        if i.op == Op::ExtractSubArrayQCOM {
            ensure!(to.id == from.id, "both arrays must have the same elements");
            return self.expect_operand_type(i, 1, I32).map(drop);
        }
        let bits =
            |array: &Ty, element: &Ty| (array.count != 0).then(|| u64::from(array.count) * u64::from(element.width));
        ensure!(agree(bits(result, to), bits(source, from)), "both arrays must have the same size");
        Ok(())
    }

    /// `OpCompositeConstructCoopMatQCOM` and `OpCompositeExtractCoopMatQCOM`, where each invocation holds one line.
    pub fn matrix_from_rows(&self, i: &Inst) -> Check {
        let (whole, line) = if i.op == Op::CompositeConstructCoopMatQCOM { (RESULT, 0) } else { (0, RESULT) };
        let (matrix, array) = (self.expect_matrix_type(i, whole)?, self.expect_type_opcode(i, line, Op::TypeArray)?);
        let (component, element) = (self.ty(self.at(i, whole).component), self.ty(array.inner));
        ensure!(agree(matrix.scope, Some(Scope::Subgroup.0.into())), "the matrix must belong to a Subgroup");
        let accumulator = matrix.role == Some(Use::MatrixAccumulatorKHR);
        let usual = component.is(INT.bits(if accumulator { 32 } else { 8 }))
            || component.is(F32)
            || component.is(FLOAT.bits(16));
        ensure!(usual, "the matrix cannot have components of type {}", IdOperand(component.id));
        ensure!(
            element.id == component.id || element.is(U32),
            "the array must hold components, or 32-bit unsigned integers"
        );
        let length = if matrix.role == Some(Use::MatrixBKHR) { matrix.rows } else { matrix.columns };
        let bits = length.map(|length| length.saturating_mul(component.width.into()));
        ensure!(accumulator || agree(bits, Some(256)), "a line of the matrix must take 256 bits");
        let held = (array.count != 0).then(|| u64::from(array.count) * u64::from(element.width));
        ensure!(agree(bits, held), "the array must have the size of one line of the matrix");
        Ok(())
    }
}
