//! The buffer layout rules: `std140`, `std430`, HLSL constant buffers and scalar layout.
//!
//! Declared array strides, matrix strides and offsets in inner structs are respected, and determine a member's size.

use std::str::FromStr;

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, IdMap, Module};

/// The size in bytes of a register in `std140` and HLSL.
const REGISTER_SIZE: u64 = 16;

/// A rule for laying out a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    rule: Rule,
    keeps_declared_offsets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Std140,
    Std430,
    Hlsl,
    Scalar,
}

impl Rule {
    const ALL: [Rule; 4] = [Rule::Std140, Rule::Std430, Rule::Hlsl, Rule::Scalar];

    /// Returns the name of the variant that packs members, and of the one that keeps their declared offsets.
    fn get_names(self) -> [&'static str; 2] {
        match self {
            Rule::Std140 => ["std140", "std140EnhancedLayout"],
            Rule::Std430 => ["std430", "std430EnhancedLayout"],
            Rule::Hlsl => ["hlslCbuffer", "hlslCbufferPackOffset"],
            Rule::Scalar => ["scalar", "scalarEnhancedLayout"],
        }
    }

    /// Returns the minimum alignment of arrays, matrices and structs.
    fn get_aggregate_alignment(self) -> u64 {
        if matches!(self, Rule::Std140 | Rule::Hlsl) { REGISTER_SIZE } else { 1 }
    }
}

impl Packing {
    /// Whether members stay at their declared offsets, which must not be below their minimum offsets.
    pub fn keeps_declared_offsets(self) -> bool {
        self.keeps_declared_offsets
    }
}

/// A name that denotes no [`Packing`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown packing rule {0:?}; expected one of {names}", names = Rule::ALL.map(Rule::get_names).as_flattened().join(", "))]
pub struct UnknownPackingRule(String);

impl FromStr for Packing {
    type Err = UnknownPackingRule;

    /// Parses a rule name of `--struct-packing`, such as `std430`.
    fn from_str(name: &str) -> Result<Packing, UnknownPackingRule> {
        let rule = Rule::ALL.into_iter().find(|rule| rule.get_names().contains(&name));
        let rule = rule.ok_or_else(|| UnknownPackingRule(name.to_owned()))?;
        Ok(Packing { rule, keeps_declared_offsets: name == rule.get_names()[1] })
    }
}

impl std::fmt::Display for Packing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.rule.get_names()[usize::from(self.keeps_declared_offsets)])
    }
}

/// The alignment and size of a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeLayout {
    /// The alignment in bytes.
    pub alignment: u64,
    /// The size in bytes, without trailing padding. It saturates at `u32::MAX`.
    pub size: u64,
}

/// The position of a struct member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberOffset {
    /// The offset in bytes.
    pub offset: u64,
    /// The lowest offset that the rule allows after the preceding members.
    pub minimum: u64,
}

/// The layout of a struct and of its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    /// The alignment and size of the struct.
    pub layout: TypeLayout,
    /// One entry per member.
    pub members: Vec<MemberOffset>,
}

/// The layout decorations of a struct member.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemberDecorations {
    /// The offset in bytes.
    pub offset: u64,
    /// The distance in bytes between the columns or rows of a matrix, or zero.
    pub matrix_stride: u64,
    /// Whether a matrix is stored by rows.
    pub is_row_major: bool,
}

/// Computes the layouts of a module's structs under one rule, in time linear in their declarations.
pub struct LayoutCalculator {
    rule: Rule,
    struct_layouts: IdMap<TypeLayout>,
}

impl LayoutCalculator {
    /// Creates a calculator that knows no struct yet.
    pub fn new(packing: Packing) -> Self {
        Self { rule: packing.rule, struct_layouts: IdMap::default() }
    }

    /// Computes and records the layout of the struct type `ty`, whose inner structs must have been added. With
    /// `repack`, each member gets its minimum offset; otherwise it keeps its `Offset` decoration.
    pub fn add_struct(&mut self, module: &Module, ty: Id, repack: bool) -> StructLayout {
        let mut layout = TypeLayout { alignment: self.rule.get_aggregate_alignment(), size: 0 };
        let mut members = Vec::new();
        for (index, decorations) in (0..).zip(get_member_decorations(module, ty)) {
            let member_type = module.element_type(ty, index);
            let TypeLayout { alignment, size } = self.compute_member_layout(module, member_type, decorations);
            let mut minimum = layout.size.next_multiple_of(alignment.max(1));
            let straddles_registers = minimum / REGISTER_SIZE != (minimum + size.saturating_sub(1)) / REGISTER_SIZE;
            if self.rule == Rule::Hlsl && straddles_registers {
                minimum = minimum.next_multiple_of(REGISTER_SIZE);
            }
            let offset = if repack { minimum } else { decorations.offset };
            members.push(MemberOffset { offset, minimum });
            let is_padded = matches!(self.rule, Rule::Std140 | Rule::Std430)
                && !matches!(module.op(member_type), Op::TypeInt | Op::TypeFloat | Op::TypeVector);
            let end = offset + if is_padded { size.next_multiple_of(alignment.max(1)) } else { size };
            layout.alignment = layout.alignment.max(alignment);
            layout.size = layout.size.max(end.min(u32::MAX.into()));
        }
        self.struct_layouts[ty] = layout;
        StructLayout { layout, members }
    }

    fn compute_member_layout(&self, module: &Module, ty: Id, decorations: MemberDecorations) -> TypeLayout {
        let element = module.strip_arrays(ty);
        let default_width = if module.is_pointer(element) { 64 } else { 32 };
        let scalar_size = u64::from(module.scalar_width(module.scalar_type(element)).unwrap_or(default_width) / 8);
        let has_scalar_alignment = matches!(self.rule, Rule::Hlsl | Rule::Scalar);
        let get_vector_layout = |component_count: u64| TypeLayout {
            alignment: scalar_size * if has_scalar_alignment { 1 } else { component_count.next_power_of_two() },
            size: scalar_size * component_count,
        };
        let element_layout = match module.op(element) {
            Op::TypeStruct => self.struct_layouts[element],
            Op::TypeMatrix => {
                let columns = module.element_count(element).unwrap_or(0).into();
                let rows = module.lanes(module.element_type(element, 0)).into();
                let (count, length) = if decorations.is_row_major { (rows, columns) } else { (columns, rows) };
                self.compute_array_layout(get_vector_layout(length), count, decorations.matrix_stride)
            }
            _ => get_vector_layout(module.lanes(element).into()),
        };
        let arrays: Vec<Id> = module.iter_array_types(ty).collect();
        arrays.into_iter().rev().fold(element_layout, |element_layout, array| {
            let count = module.literal_bits(module.get_array_length(array)).unwrap_or(1);
            let stride = module.decoration_value(array, Decoration::ArrayStride).unwrap_or(0);
            self.compute_array_layout(element_layout, count, stride.into())
        })
    }

    /// A `stride` of zero selects the smallest that the rule allows.
    fn compute_array_layout(&self, element: TypeLayout, count: u64, stride: u64) -> TypeLayout {
        let alignment = element.alignment.next_multiple_of(self.rule.get_aggregate_alignment());
        let stride = if stride != 0 { stride } else { element.size.next_multiple_of(alignment.max(1)) };
        let size = stride.saturating_mul(count.saturating_sub(1)).saturating_add(element.size);
        TypeLayout { alignment, size: size.min(u32::MAX.into()) }
    }
}

/// Returns the layout decorations of each member of the struct type `ty`.
pub fn get_member_decorations(module: &Module, ty: Id) -> Vec<MemberDecorations> {
    let mut members = vec![MemberDecorations::default(); module.words(ty).len()];
    for decoration in module.decorations(ty) {
        let member = decoration.member.and_then(|index| members.get_mut(index as usize));
        match (member, decoration.kind, decoration.params) {
            (Some(member), Decoration::Offset, &[offset]) => member.offset = offset.into(),
            (Some(member), Decoration::MatrixStride, &[stride]) => member.matrix_stride = stride.into(),
            (Some(member), Decoration::RowMajor, _) => member.is_row_major = true,
            _ => {}
        }
    }
    members
}
