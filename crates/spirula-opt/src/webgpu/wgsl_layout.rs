//! Tells whether the declared layout of a buffer is the one that WGSL gives its type. Linear in the globals.
//!
//! Gaps count as a difference, although `@size` could express some: naga omits that attribute when it writes WGSL.

use rustc_hash::FxHashSet;
use spirula_grammar::{Capability, Decoration, Op};
use spirula_ir::{Id, IdMap, Module};
use spirula_reflect::{LayoutCalculator, MemberDecorations, get_member_decorations};

use crate::utils::types::get_innermost_type;

/// The alignment in bytes of arrays and structs in the uniform address space.
pub const UNIFORM_ALIGNMENT: u64 = 16;

#[derive(Clone, Default)]
pub struct WgslLayout {
    alignment: u64,
    size: u64,
    /// The declared offsets and strides are those of WGSL.
    pub is_storage_compatible: bool,
    /// They also satisfy the constraints of the uniform address space.
    pub is_uniform_compatible: bool,
    /// The type is or contains an array whose length is not a constant.
    pub is_unsized: bool,
    /// For a struct, its size in bytes by its declared offsets and strides.
    pub declared_size: u64,
    /// For a struct, the layout decorations of each member.
    pub members: Vec<MemberDecorations>,
}

impl WgslLayout {
    fn new(alignment: u64, size: u64, is_compatible: bool) -> Self {
        let (is_storage_compatible, is_uniform_compatible) = (is_compatible, is_compatible);
        Self { alignment: alignment.max(1), size, is_storage_compatible, is_uniform_compatible, ..Self::default() }
    }
}

pub fn compute_layouts(module: &Module) -> IdMap<WgslLayout> {
    let mut layouts = IdMap::<WgslLayout>::default();
    let mut calculator = LayoutCalculator::new("scalarEnhancedLayout".parse().expect("the rule exists"));
    let has_float16 = module.has_capability(Capability::Float16);
    for &ty in &module.globals {
        let element = &layouts[module.element_type(ty, 0)];
        let count = u64::from(module.element_count(ty).unwrap_or(1));
        layouts[ty] = match module.op(ty) {
            op @ (Op::TypeInt | Op::TypeFloat) => {
                let size = u64::from(module.get_component_width(ty) / 8);
                WgslLayout::new(size, size, size >= 4 || size == 2 && op == Op::TypeFloat && has_float16)
            }
            Op::TypePointer => WgslLayout::new(8, 8, true),
            Op::TypeVector => WgslLayout::new(
                element.size * count.min(16).next_power_of_two(),
                element.size * count.min(16),
                element.is_storage_compatible,
            ),
            Op::TypeMatrix => {
                WgslLayout::new(element.alignment, element.alignment * count.min(16), element.is_storage_compatible)
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let stride = element.size.next_multiple_of(element.alignment.max(1));
                let has_stride = module.decoration_value(ty, Decoration::ArrayStride).map(u64::from) == Some(stride);
                WgslLayout {
                    is_storage_compatible: has_stride && element.is_storage_compatible,
                    is_uniform_compatible: has_stride
                        && element.is_uniform_compatible
                        && stride.is_multiple_of(UNIFORM_ALIGNMENT),
                    is_unsized: element.is_unsized || module.element_count(ty).is_none(),
                    ..WgslLayout::new(element.alignment, stride.saturating_mul(count).min(u32::MAX.into()), true)
                }
            }
            Op::TypeStruct => WgslLayout {
                declared_size: calculator.add_struct(module, ty, false).layout.size,
                ..compute_struct_layout(module, ty, &layouts)
            },
            _ => continue,
        };
    }
    layouts
}

fn compute_struct_layout(module: &Module, ty: Id, layouts: &IdMap<WgslLayout>) -> WgslLayout {
    let (mut layout, members) = (WgslLayout::new(1, 0, true), get_member_decorations(module, ty));
    let mut minimum_uniform_offset = 0;
    for (&member_type, declared) in module.args(ty).iter().zip(&members) {
        let (member, innermost) = (&layouts[member_type], module.strip_arrays(member_type));
        let offset = layout.size.next_multiple_of(member.alignment.max(1));
        let is_equal = declared.offset == offset
            && (module.op(innermost) != Op::TypeMatrix
                || !declared.is_row_major && declared.matrix_stride == layouts[innermost].alignment);
        let is_aggregate = matches!(module.op(member_type), Op::TypeStruct | Op::TypeArray);
        layout.is_storage_compatible &= is_equal && member.is_storage_compatible;
        layout.is_uniform_compatible &= is_equal
            && member.is_uniform_compatible
            && offset >= minimum_uniform_offset
            && (!is_aggregate || offset.is_multiple_of(UNIFORM_ALIGNMENT));
        layout.is_unsized |= member.is_unsized;
        layout.alignment = layout.alignment.max(member.alignment);
        layout.size = (offset + member.size).min(u32::MAX.into());
        if is_aggregate {
            minimum_uniform_offset = layout.size.next_multiple_of(UNIFORM_ALIGNMENT);
        }
    }
    WgslLayout { size: layout.size.next_multiple_of(layout.alignment), members, ..layout }
}

/// Whether the buffer `variable`, or every member of it, is `NonWritable`.
pub fn is_read_only(module: &Module, variable: Id) -> bool {
    let block = get_innermost_type(module, module.ty(variable));
    let decorations = module.decorations(block).filter(|found| found.kind == Decoration::NonWritable);
    let members: FxHashSet<u32> = decorations.filter_map(|found| found.member).collect();
    module.is_decorated(variable, Decoration::NonWritable) || members.len() == module.args(block).len()
}
