//! The types of a module after specialization, and where their parts lie.
//!
//! In registers and in memory without an explicit layout, a value is its scalars in order, each in one 32-bit word or
//! two. Walking a type takes time in proportion to its fields and uses no recursion.

use std::fmt::Write;

use spirula_grammar::{Decoration, Dim, FPEncoding, Op, StorageClass};
use spirula_ir::scalar::Kind;
use spirula_ir::{Id, IdMap, Module};

use crate::abi::query;
use crate::image::ImageShape;

#[derive(Clone, Debug, Default)]
pub(crate) enum Shape {
    #[default]
    Void,
    Scalar,
    Vector(Id, u32),
    Matrix(Id, u32),
    Array {
        element: Id,
        length: Option<u32>,
        stride: u32,
    },
    Struct(Vec<Member>),
    Pointer {
        class: StorageClass,
        pointee: Id,
        stride: u32,
    },
    Handle {
        image: Option<ImageShape>,
        sampler: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    pub ty: Id,
    /// Its position among the struct's words.
    word: u32,
    offset: u32,
    matrix_stride: u32,
    row_major: bool,
    name: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Type {
    pub shape: Shape,
    /// The size of a value, saturating. A runtime array counts one element.
    pub words: u32,
    /// The scalar of a scalar, vector or matrix, and whether it is signed.
    pub scalar: Option<(Kind, bool)>,
    /// How many descriptors a variable of this type takes; zero if it is no block or handle, nor an array of them.
    pub descriptors: u32,
    /// Whether it holds a runtime array.
    pub unbounded: bool,
    /// Whether its scalars are bfloat16, which `scalar` gives as 16-bit integers.
    pub is_bfloat: bool,
    /// The rows and columns of a cooperative matrix, whose shape is the array of one invocation's elements.
    pub cooperative_size: Option<[u32; 2]>,
    /// A type within it that cannot be run.
    pub unsupported: Option<Id>,
}

/// The types of a shader, by their ids in its module.
#[derive(Clone, Debug)]
pub struct Types {
    positions: IdMap<u32>,
    list: Vec<Type>,
}

/// The type and byte offset of a value, with the matrix layout that its enclosing struct specifies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueLayout {
    pub ty: Id,
    pub offset: u64,
    pub explicit: bool,
    matrix_stride: u32,
    row_major: bool,
    /// The distance between the components of a column of a row-major matrix, or zero.
    column_step: u32,
}

impl ValueLayout {
    pub fn new(ty: Id, explicit: bool) -> ValueLayout {
        ValueLayout { ty, offset: 0, explicit, matrix_stride: 0, row_major: false, column_step: 0 }
    }
}

/// A scalar, a vector or a column within a larger value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// The byte offset of its first component.
    pub offset: u64,
    /// The distance between its components.
    pub stride: u32,
    /// How many components it has.
    pub lanes: u32,
    /// Their type.
    pub kind: Kind,
    /// Whether they are signed integers.
    pub signed: bool,
    /// What it points to, if it is a device address.
    pub pointee: Option<Id>,
}

impl Field {
    /// The byte offset of each component.
    pub fn offsets(&self) -> impl Iterator<Item = u64> + use<> {
        let Field { offset, stride, lanes, .. } = *self;
        (0..u64::from(lanes)).map(move |lane| offset.saturating_add(lane * u64::from(stride)))
    }

    /// The size of one component.
    pub fn bytes(&self) -> u32 {
        bytes(self.kind)
    }
}

/// One step of the way to a [`Field`]: a composite type and the index of its part.
pub type Step = (Id, u32);

fn bytes(kind: Kind) -> u32 {
    if kind == Kind::Bool { 4 } else { kind.bits() / 8 }
}

pub(crate) fn count_words(kind: Kind) -> u32 {
    kind.bits().div_ceil(32)
}

impl Types {
    pub(crate) fn new(module: &Module) -> Types {
        Types { positions: IdMap::with_len(module.id_count()), list: vec![Type::default()] }
    }

    pub(crate) fn get(&self, ty: Id) -> &Type {
        &self.list[self.positions[ty] as usize]
    }

    /// Records a type declaration. `length` is the value of an array's length operand.
    pub(crate) fn declare(&mut self, module: &Module, id: Id, length: Option<u32>) {
        let (op, first, count) = (module.op(id), module.arg(id, 0), module.word(id, 1));
        let stride = || module.decoration_value(id, Decoration::ArrayStride).unwrap_or(0);
        let unsupported = Type { unsupported: Some(id), ..Type::default() };
        let scalar = |kind: Kind, signed| match kind.is_supported() {
            true => {
                Type { shape: Shape::Scalar, words: count_words(kind), scalar: Some((kind, signed)), ..Type::default() }
            }
            false => unsupported.clone(),
        };
        let repeat = |shape, count: u32| {
            let Type { words, scalar, unbounded, unsupported, is_bfloat, .. } = *self.get(first);
            Type {
                shape,
                words: words.saturating_mul(count),
                scalar,
                unbounded,
                unsupported,
                is_bfloat,
                ..Type::default()
            }
        };
        let handle = |image, sampler, words| Type {
            shape: Shape::Handle { image, sampler },
            words,
            descriptors: 1,
            ..Type::default()
        };
        let pointer = |class, pointee, stride| Type {
            shape: Shape::Pointer { class, pointee, stride },
            words: 2,
            ..Type::default()
        };
        let width = u8::try_from(first.0).unwrap_or(0);
        // A part that is not declared yet could be the type itself.
        let declared = |part: Id| self.positions[part] != 0;
        let ty = match op {
            Op::TypeVoid | Op::TypeFunction => Type::default(),
            Op::TypeBool => scalar(Kind::Bool, false),
            Op::TypeInt => scalar(Kind::Int(width), count != 0),
            Op::TypeFloat if module.words(id).len() == 1 => scalar(Kind::Float(width), false),
            Op::TypeFloat if FPEncoding(count) == FPEncoding::BFloat16KHR => {
                Type { is_bfloat: true, ..scalar(Kind::Int(16), false) }
            }
            Op::TypeAccelerationStructureKHR => handle(None, false, 1),
            Op::TypeRayQueryKHR => Type { words: query::WORDS as u32, ..Type::default() },
            Op::TypeVector if matches!(self.get(first).shape, Shape::Scalar) && (2..=16).contains(&count) => {
                repeat(Shape::Vector(first, count), count)
            }
            Op::TypeMatrix if matches!(self.get(first).shape, Shape::Vector(..)) && (2..=4).contains(&count) => {
                repeat(Shape::Matrix(first, count), count)
            }
            Op::TypeArray | Op::TypeRuntimeArray if declared(first) && (op == Op::TypeArray) == length.is_some() => {
                let array = repeat(Shape::Array { element: first, length, stride: stride() }, length.unwrap_or(1));
                let descriptors = self.get(first).descriptors.saturating_mul(length.unwrap_or(1));
                Type { scalar: None, descriptors, unbounded: array.unbounded || length.is_none(), ..array }
            }
            Op::TypeStruct if module.args(id).iter().all(|&member| declared(member)) => self.structure(module, id),
            Op::TypeForwardPointer => {
                let ty = pointer(StorageClass(count), module.pointee(first), 0);
                return self.insert(first, ty);
            }
            Op::TypePointer | Op::TypeUntypedPointerKHR => pointer(StorageClass(first.0), module.pointee(id), stride()),
            Op::TypeSampler => handle(None, true, 1),
            Op::TypeImage | Op::TypeSampledImage => match self.image_shape(module, id) {
                Some(image) => {
                    let paired = op != Op::TypeImage;
                    handle(Some(image), paired && image.dim != Dim::Buffer, 1 + u32::from(paired))
                }
                None => unsupported,
            },
            _ => unsupported,
        };
        self.insert(id, ty);
    }

    /// Records a cooperative matrix type of `size` rows and columns, of which each invocation holds `length` elements.
    pub(crate) fn declare_cooperative_matrix(&mut self, id: Id, element: Id, size: [u32; 2], length: u32) {
        let shape = Shape::Array { element, length: Some(length), stride: 0 };
        self.insert(id, Type { shape, words: length, cooperative_size: Some(size), ..self.get(element).clone() });
    }

    /// The path to the scalar at byte `offset` of a value of type `ty`. A runtime array counts as unbounded.
    pub(crate) fn find_path(&self, ty: Id, is_explicit: bool, offset: u64) -> Vec<Step> {
        let (mut layout, mut path) = (ValueLayout::new(ty, is_explicit), Vec::new());
        loop {
            let index = match (&self.get(layout.ty).shape, self.elements(layout)) {
                (Shape::Struct(members), _) => (0..members.len() as u32)
                    .filter_map(|index| Some((self.get_element(layout, index)?.offset, index)))
                    .filter(|member| member.0 <= offset)
                    .max()
                    .map(|member| member.1),
                (_, Some((first, stride, _))) if !layout.row_major => {
                    Some((offset.saturating_sub(first.offset) / u64::from(stride.max(1))) as u32)
                }
                _ => None,
            };
            let Some((index, part)) = index.and_then(|index| Some((index, self.get_element(layout, index)?))) else {
                return path;
            };
            path.push((layout.ty, index));
            layout = part;
        }
    }

    fn insert(&mut self, id: Id, ty: Type) {
        // Only a pointer is declared twice, and only as a pointer.
        if self.positions[id] == 0
            || matches!((&self.get(id).shape, &ty.shape), (Shape::Pointer { .. }, Shape::Pointer { .. }))
        {
            self.positions[id] = self.list.len() as u32;
            self.list.push(ty);
        }
    }

    fn image_shape(&self, module: &Module, id: Id) -> Option<ImageShape> {
        let image = module.image_type(id)?;
        let (kind, signed) = self.get(image.sampled_type).scalar?;
        let (dim, arrayed, multisampled, format) = (image.dim, image.arrayed, image.multisampled, image.format);
        let storage = image.sampled == 2 && dim != Dim::SubpassData;
        (dim.0 <= Dim::SubpassData.0).then_some(ImageShape {
            dim,
            arrayed,
            multisampled,
            storage,
            format,
            kind,
            signed,
        })
    }

    fn structure(&self, module: &Module, id: Id) -> Type {
        let mut ty = Type::default();
        let mut members = Vec::new();
        for &member in module.args(id) {
            members.push(Member { ty: member, word: ty.words, ..Member::default() });
            ty.words = ty.words.saturating_add(self.get(member).words);
            ty.unbounded |= self.get(member).unbounded;
            ty.unsupported = ty.unsupported.or(self.get(member).unsupported);
        }
        for decoration in module.decorations(id) {
            let value = decoration.params.first().copied().unwrap_or(0);
            match (decoration.kind, decoration.member.and_then(|index| members.get_mut(index as usize))) {
                (Decoration::Block | Decoration::BufferBlock, _) => ty.descriptors = 1,
                (Decoration::Offset, Some(member)) => member.offset = value,
                (Decoration::MatrixStride, Some(member)) => member.matrix_stride = value,
                (Decoration::RowMajor, Some(member)) => member.row_major = true,
                _ => {}
            }
        }
        for note in module.annotations_of(id).filter(|&note| module.op(note) == Op::MemberName) {
            if let Some(member) = members.get_mut(module.word(note, 1) as usize) {
                member.name = Some(module.string(note, 2).0.into_owned()).filter(|name| !name.is_empty());
            }
        }
        Type { shape: Shape::Struct(members), ..ty }
    }

    /// The first part of a vector, matrix or array, the distance between its parts, and their number if it is fixed.
    pub(crate) fn elements(&self, layout: ValueLayout) -> Option<(ValueLayout, u32, Option<u32>)> {
        let component = self.get(layout.ty).scalar.map_or(0, |(kind, _)| bytes(kind));
        let (part, stride, count) = match self.get(layout.ty).shape {
            Shape::Vector(ty, count) => (ValueLayout { ty, ..layout }, layout.column_step.max(component), Some(count)),
            Shape::Matrix(ty, count) if layout.row_major => {
                (ValueLayout { ty, column_step: layout.matrix_stride, ..layout }, component, Some(count))
            }
            Shape::Matrix(ty, count) => (ValueLayout { ty, ..layout }, layout.matrix_stride, Some(count)),
            Shape::Array { element, length, stride } => (ValueLayout { ty: element, ..layout }, stride, length),
            _ => return None,
        };
        Some((part, if layout.explicit { stride } else { self.get(part.ty).words.saturating_mul(4) }, count))
    }

    /// One part of a composite, if it has it.
    pub(crate) fn get_element(&self, layout: ValueLayout, index: u32) -> Option<ValueLayout> {
        if let Shape::Struct(members) = &self.get(layout.ty).shape {
            let &Member { ty, word, offset, matrix_stride, row_major, .. } = members.get(index as usize)?;
            let offset =
                layout.offset.saturating_add(if layout.explicit { offset.into() } else { 4 * u64::from(word) });
            return Some(ValueLayout { ty, offset, matrix_stride, row_major, ..layout });
        }
        let (first, stride, count) = self.elements(layout)?;
        let offset = first.offset.saturating_add(u64::from(index) * u64::from(stride));
        count.is_none_or(|count| index < count).then_some(ValueLayout { offset, ..first })
    }

    fn field(&self, layout: ValueLayout) -> Option<Field> {
        let ty = self.get(layout.ty);
        let (lanes, pointee, (kind, signed)) = match ty.shape {
            Shape::Scalar => (1, None, ty.scalar?),
            Shape::Vector(_, lanes) => (lanes, None, ty.scalar?),
            Shape::Pointer { pointee, .. } => (1, Some(pointee), (Kind::Int(64), false)),
            Shape::Handle { .. } => (ty.words, None, (Kind::Int(32), false)),
            _ => return None,
        };
        let stride = self.elements(layout).map_or(4, |(_, stride, _)| stride);
        Some(Field { offset: layout.offset, stride, lanes, kind, signed, pointee })
    }

    /// Visits each field in order. An array ends early at the first element that starts at or past `end`.
    pub(crate) fn walk_fields(&self, root: ValueLayout, end: u64, visit: &mut dyn FnMut(&Field, &[Step])) {
        if let Some(field) = self.field(root) {
            return visit(&field, &[]);
        }
        let (mut layouts, mut path) = (vec![root], vec![(root.ty, 0)]);
        while let (Some(&parent), Some(&(_, index))) = (layouts.last(), path.last()) {
            let elements = self.elements(parent);
            // Elements that take no room would never reach the end.
            let stuck =
                elements.is_some_and(|(part, stride, _)| self.get(part.ty).words == 0 || stride == 0 && index > 0);
            match self.get_element(parent, index).filter(|part| !stuck && (elements.is_none() || part.offset < end)) {
                Some(part) => match self.field(part) {
                    Some(field) => visit(&field, &path),
                    None if self.get(part.ty).words == 0 => {}
                    None => {
                        layouts.push(part);
                        path.push((part.ty, 0));
                        continue;
                    }
                },
                None => drop((layouts.pop(), path.pop())),
            }
            if let Some((_, index)) = path.last_mut() {
                *index += 1;
            }
        }
    }

    /// Visits, in order, the fields of a block type that lie wholly within its first `size` bytes.
    pub fn fields(&self, ty: Id, size: u64, mut visit: impl FnMut(&Field, &[Step])) {
        self.walk_fields(ValueLayout::new(ty, true), size, &mut |field, path| {
            if field.offsets().all(|offset| offset.saturating_add(field.bytes().into()) <= size) {
                visit(field, path);
            }
        });
    }

    /// How many bytes a block type takes if its runtime array, if any, has `elements` elements.
    pub fn size(&self, ty: Id, elements: u32) -> u64 {
        let mut layout = ValueLayout::new(ty, true);
        loop {
            let last = match &self.get(layout.ty).shape {
                Shape::Struct(members) => (0..members.len() as u32).max_by_key(|&i| members[i as usize].offset),
                _ => match self.elements(layout) {
                    Some((first, stride, None)) => return first.offset + u64::from(stride) * u64::from(elements),
                    Some((.., Some(count))) => count.checked_sub(1),
                    None => None,
                },
            };
            match last.and_then(|index| self.get_element(layout, index)) {
                Some(part) => layout = part,
                None => {
                    return layout.offset.saturating_add(self.field(layout).map_or(0, |field| field.bytes().into()));
                }
            }
        }
    }

    /// A path as source code would spell it, such as `.lights[2].color`.
    pub fn spell(&self, path: &[Step]) -> String {
        let mut text = String::new();
        for &(ty, index) in path {
            let _ = match &self.get(ty).shape {
                Shape::Struct(members) => match members.get(index as usize).and_then(|member| member.name.as_ref()) {
                    Some(name) => write!(text, ".{}", name.escape_debug()),
                    None => write!(text, ".{index}"),
                },
                _ => write!(text, "[{index}]"),
            };
        }
        text
    }
}
