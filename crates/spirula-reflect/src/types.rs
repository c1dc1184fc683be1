//! Describes types, and the declared layouts of structs. Each struct is described once, and nothing recurses.

use rustc_hash::FxHashMap;
use spirula_grammar::{BuiltIn, Decoration, Op};
use spirula_ir::views::ArrayType;
use spirula_ir::{Id, IdMap, Module};

/// A type, as its element type and its array dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TypeInfo {
    /// The element type in GLSL's spelling, such as `vec4` or `mat4x3`, or the name of a struct.
    pub name: String,
    /// The array lengths, outermost first. A length is `None` if the host or a specialization constant determines it.
    pub array: Vec<Option<u32>>,
    /// For a struct, or a buffer address that points to one, its index in `Reflection::structs`.
    pub struct_index: Option<usize>,
}

/// A struct, with the layout that the module declares.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StructInfo {
    /// Its `OpName`, or an empty string.
    pub name: String,
    /// The end of its last member in bytes, where a runtime array has no elements; `None` without an explicit layout.
    pub size: Option<u64>,
    /// The members, in order.
    pub members: Vec<MemberInfo>,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct MemberInfo {
    /// Its `OpMemberName`, or an empty string.
    pub name: String,
    /// Its type.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    pub ty: TypeInfo,
    /// Its byte offset in the struct.
    pub offset: Option<u32>,
    /// Its size in bytes, with the default values of specialization constants; `None` without an explicit layout.
    pub size: Option<u64>,
    /// The stride of its outermost array dimension.
    pub array_stride: Option<u32>,
    /// The stride between the columns of a matrix, or between its rows if it is row-major.
    pub matrix_stride: Option<u32>,
    /// Whether it is a row-major matrix, or an array of them.
    pub is_row_major: bool,
    /// In an input or output block, its own location.
    pub location: Option<u32>,
    /// In an input or output block, the built-in that it is.
    pub built_in: Option<String>,
}

/// The name and decorations of a member.
#[derive(Clone, Default)]
struct MemberAnnotations {
    name: String,
    offset: Option<u32>,
    matrix_stride: Option<u32>,
    is_row_major: bool,
    location: Option<u32>,
    built_in: Option<BuiltIn>,
}

/// Numbers the structs that the described types refer to.
pub struct TypeTable<'m> {
    module: &'m Module,
    /// The module, or a copy with the same ids in which specialization operations are folded.
    pub defaults: &'m Module,
    struct_sizes: IdMap<Option<u64>>,
    structs: Vec<Id>,
    struct_indices: FxHashMap<Id, usize>,
}

impl<'m> TypeTable<'m> {
    pub fn new(module: &'m Module, defaults: &'m Module) -> Self {
        let mut table = TypeTable {
            module,
            defaults,
            struct_sizes: IdMap::default(),
            structs: Vec::new(),
            struct_indices: FxHashMap::default(),
        };
        for &ty in module.globals.iter().filter(|&&id| module.op(id) == Op::TypeStruct) {
            let members = module.args(ty).iter().zip(collect_member_annotations(module, ty));
            let mut ends =
                members.map(|(&ty, member)| u64::from(member.offset?).checked_add(table.get_size(ty, &member)?));
            table.struct_sizes[ty] = ends.try_fold(0, |size, end| Some(end?.max(size)));
        }
        table
    }

    /// The declared size of the struct `ty`.
    pub fn get_struct_size(&self, ty: Id) -> Option<u64> {
        self.struct_sizes[ty]
    }

    fn get_size(&self, ty: Id, member: &MemberAnnotations) -> Option<u64> {
        let module = self.module;
        match module.op(ty) {
            Op::TypeStruct => self.struct_sizes[ty],
            Op::TypeRuntimeArray => Some(0),
            Op::TypeArray => {
                let length = get_default_bits(self.defaults, ArrayType::new(module, ty).length())?;
                length.checked_mul(module.decoration_value(ty, Decoration::ArrayStride)?.into())
            }
            Op::TypeMatrix => {
                let count = module.element_count(if member.is_row_major { module.element_type(ty, 0) } else { ty })?;
                Some(u64::from(member.matrix_stride?) * u64::from(count))
            }
            _ if module.is_pointer(ty) => Some(8),
            _ => Some(u64::from(module.scalar_width(module.scalar_type(ty))? / 8) * u64::from(module.lanes(ty))),
        }
    }

    pub fn describe_type(&mut self, ty: Id) -> TypeInfo {
        let module = self.module;
        let element = module.strip_arrays(ty);
        let target = module.pointee(element).some().unwrap_or(element);
        let struct_index = (module.op(target) == Op::TypeStruct).then(|| {
            *self.struct_indices.entry(target).or_insert_with(|| {
                self.structs.push(target);
                self.structs.len() - 1
            })
        });
        let suffix = if target == element { "" } else { "*" };
        TypeInfo {
            name: format_type_name(module, target) + suffix,
            array: module.iter_array_types(ty).map(|array| module.element_count(array)).collect(),
            struct_index,
        }
    }

    /// Describes every struct that has been numbered, and those that their members refer to.
    pub fn describe_structs(mut self) -> Vec<StructInfo> {
        let (module, mut structs) = (self.module, Vec::new());
        while let Some(&ty) = self.structs.get(structs.len()) {
            let describe_member = |(&ty, member): (&Id, MemberAnnotations)| MemberInfo {
                size: member.offset.and(self.get_size(ty, &member)),
                ty: self.describe_type(ty),
                offset: member.offset,
                array_stride: module.decoration_value(ty, Decoration::ArrayStride).filter(|_| !module.is_pointer(ty)),
                matrix_stride: member.matrix_stride,
                is_row_major: member.is_row_major,
                location: member.location,
                built_in: member.built_in.map(|built_in| built_in.to_string()),
                name: member.name,
            };
            let members =
                module.args(ty).iter().zip(collect_member_annotations(module, ty)).map(describe_member).collect();
            structs.push(StructInfo {
                name: module.name(ty).unwrap_or_default().into(),
                size: self.struct_sizes[ty],
                members,
            });
        }
        structs
    }
}

fn collect_member_annotations(module: &Module, ty: Id) -> Vec<MemberAnnotations> {
    let mut members = vec![MemberAnnotations::default(); module.args(ty).len()];
    for (index, name) in module.iter_member_names(ty) {
        members.get_mut(index as usize).into_iter().for_each(|member| member.name = name.to_string());
    }
    for found in module.decorations(ty) {
        let Some(member) = found.member.and_then(|index| members.get_mut(index as usize)) else { continue };
        let value = found.params.first().copied();
        match found.kind {
            Decoration::Offset => member.offset = value,
            Decoration::MatrixStride => member.matrix_stride = value,
            Decoration::RowMajor => member.is_row_major = true,
            Decoration::Location => member.location = value,
            Decoration::BuiltIn => member.built_in = value.map(BuiltIn),
            _ => {}
        }
    }
    members
}

/// The bits of a scalar constant, or the default value of a scalar specialization constant.
pub fn get_default_bits(module: &Module, constant: Id) -> Option<u64> {
    match module.op(constant) {
        Op::SpecConstant => module.literal_bits(constant),
        Op::SpecConstantTrue => Some(1),
        Op::SpecConstantFalse => Some(0),
        _ => module.const_bits(constant),
    }
}

/// GLSL's name for a numeric type, a struct's own name, and otherwise the opcode without `OpType`.
pub fn format_type_name(module: &Module, ty: Id) -> String {
    let (scalar, width) = (module.scalar_type(ty), module.get_component_width(ty));
    let (scalar_name, prefix) = match (module.op(scalar), width) {
        (Op::TypeBool, _) => ("bool".to_owned(), "b".to_owned()),
        (Op::TypeFloat, 32) => ("float".into(), String::new()),
        (Op::TypeFloat, 64) => ("double".into(), "d".into()),
        (Op::TypeFloat, _) => (format!("float{width}_t"), format!("f{width}")),
        (Op::TypeInt, 32) if module.is_signed(scalar) => ("int".into(), "i".into()),
        (Op::TypeInt, 32) => ("uint".into(), "u".into()),
        (Op::TypeInt, _) if module.is_signed(scalar) => (format!("int{width}_t"), format!("i{width}")),
        (Op::TypeInt, _) => (format!("uint{width}_t"), format!("u{width}")),
        (Op::TypeStruct, _) => {
            return module.name(ty).filter(|name| !name.is_empty()).unwrap_or("struct".into()).into();
        }
        (op, _) => return op.to_string().trim_start_matches("OpType").to_owned(),
    };
    match (module.op(ty), module.element_count(ty), module.lanes(module.element_type(ty, 0))) {
        (Op::TypeVector, Some(count), _) => format!("{prefix}vec{count}"),
        (Op::TypeMatrix, Some(columns), rows) if columns == rows => format!("{prefix}mat{columns}"),
        (Op::TypeMatrix, Some(columns), rows) => format!("{prefix}mat{columns}x{rows}"),
        _ => scalar_name,
    }
}
