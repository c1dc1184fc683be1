//! `--rewrite-r32f-images`: `R32f` storage images become `R32ui`, and their texels are cast at each access.
//!
//! The image types change in place, so every variable, copy and parameter follows, and the types that have become equal
//! are merged. An access keeps its id for the float that it gave. Linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, ImageFormat, Op, StorageClass};
use spirula_ir::image::ImageKind;
use spirula_ir::origin::Origins;
use spirula_ir::views::Store;
use spirula_ir::{Builder, Effect, Id, IdMap, Module};

use spirula_reflect::{BindingChange, Descriptor, HostReport};

use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::inlining;
use crate::utils::types::{self, get_innermost_type};
use crate::utils::{declarations, traversal};

/// The operand position of the texel of an `OpImageWrite`.
const WRITTEN_TEXEL: usize = 2;
/// The operand position of the value of an `OpAtomicStore` or `OpAtomicExchange`.
const ATOMIC_VALUE: usize = 3;

fn has_format(module: &Module, ty: Id, format: ImageFormat) -> bool {
    module.op(ty) == Op::TypeImage
        && module.image_type(ty).is_some_and(|image| (image.sampled, image.format) == (2, format))
}

/// Whether a value is such an image, an array of them, or a pointer to either.
fn is_r32f(module: &Module, value: Id) -> bool {
    has_format(module, get_innermost_type(module, module.ty(value)), ImageFormat::R32f)
}

/// Whether an instruction makes a pointer to a texel of such an image.
fn is_texel_pointer(module: &Module, id: Id) -> bool {
    match module.op(id) {
        Op::ImageTexelPointer => is_r32f(module, module.get_source_operand(id)),
        Op::UntypedImageTexelPointerEXT => has_format(module, module.get_source_operand(id), ImageFormat::R32f),
        _ => false,
    }
}

pub fn rewrite_r32f_images(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult {
    let images: Vec<Id> =
        module.globals.iter().copied().filter(|&id| has_format(module, id, ImageFormat::R32f)).collect();
    if images.is_empty() {
        return Ok(());
    }
    module.resolve_all_aliases();
    let mut caster = TexelCaster::new(module);
    if inlining::inline_functions(module, options, |_, function| {
        traversal::iter_signature(function).any(|id| caster.is_texel[id])
    })? {
        caster = TexelCaster::new(module);
    }
    traversal::try_edit_functions(module, |module, function| {
        if let Some(phi) = function.blocks.iter().flat_map(|block| &block.phis).find(|&&phi| caster.is_texel[phi]) {
            return Err(PassError::at(module, *phi, "chooses between texel pointers"));
        }
        traversal::visit_instructions(module, function, |builder, id| caster.rewrite_instruction(builder, id))
    })?;

    let image_values: Vec<Id> = module.insts().filter(|&id| is_r32f(module, id)).collect();
    let before: Vec<_> = image_values.iter().map(|&id| Descriptor::of(module, id)).collect();
    image_values.iter().for_each(|&id| module.undecorate(id, Decoration::RelaxedPrecision));
    for image in images {
        module.set_image_format(image, caster.uint, ImageFormat::R32ui);
    }
    host.record(
        image_values
            .into_iter()
            .zip(before)
            .filter_map(|(id, before)| BindingChange::from_variable(module, before, id)),
    );
    types::merge_image_types(module, |module, ty| has_format(module, ty, ImageFormat::R32ui));
    declarations::finalize_globals(module);
    Ok(())
}

struct TexelCaster {
    origins: Origins,
    /// The pointers to texels that change type.
    is_texel: IdMap<bool>,
    uint: Id,
    /// The undecorated structs of two members, such as a sparse read gives.
    pairs: FxHashMap<[Id; 2], Id>,
}

impl TexelCaster {
    fn new(module: &mut Module) -> TexelCaster {
        let origins = Origins::new(module);
        let is_texel = origins
            .compute_forward_slice(traversal::iter_instructions(module).filter(|&id| is_texel_pointer(module, id)));
        let is_plain = |&&ty: &&Id| module.op(ty) == Op::TypeStruct && module.decorations(ty).next().is_none();
        let pairs =
            module.globals.iter().filter(is_plain).filter_map(|&ty| Some((module.args(ty).try_into().ok()?, ty)));
        TexelCaster { pairs: pairs.collect(), origins, is_texel, uint: module.type_int(32, false) }
    }

    fn rewrite_instruction(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let module = &mut *builder.module;
        if self.is_texel[id] && module.op(id) != Op::Select {
            module.undecorate(id, Decoration::RelaxedPrecision);
            if module.op(module.ty(id)) == Op::TypePointer {
                let ty = module.type_pointer(StorageClass::Image, self.uint);
                module.set_ty(id, ty);
            }
        } else if module.ids(id).any(|operand| self.is_texel[operand]) && module.effect(id) != Effect::Debug {
            return self.rewrite_atomic(builder, id);
        } else if let Some(access) = module.image_inst(id).filter(|access| is_r32f(module, access.image())) {
            match (access.kind(), access.is_sparse(), access.texel()) {
                (ImageKind::Read, is_sparse, _) => self.rewrite_read(builder, id, is_sparse),
                (_, _, Some(texel)) => {
                    let bits = self.cast_to_bits(builder, texel);
                    builder.module.set_arg(id, WRITTEN_TEXEL, bits);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn rewrite_atomic(&self, builder: &mut Builder, id: Id) -> PassResult {
        let (module, op) = (&*builder.module, builder.module.op(id));
        let value_position = match op {
            Op::AtomicExchange | Op::AtomicStore => Some(ATOMIC_VALUE),
            Op::Store => Some(Store::VALUE),
            Op::AtomicLoad | Op::Load => None,
            _ => {
                let pointer = module.ids(id).find(|&operand| self.is_texel[operand]).unwrap_or_default();
                let image = module.get_source_operand(self.origins.get_access_path(module, pointer).root);
                let image = format_resource(module, self.origins.variable(image).unwrap_or(image));
                return Err(PassError::at(
                    module,
                    id,
                    format!("on the r32f image {image} has no integer form with the same result"),
                ));
            }
        };
        if let Some(position) = value_position {
            let bits = self.cast_to_bits(builder, builder.module.arg(id, position));
            builder.module.set_arg(id, position, bits);
        }
        if builder.module.ty(id).is_some() {
            let bits = duplicate_as_integer(builder, id, self.uint);
            let value = cast_from_bits(builder, bits, builder.module.ty(id));
            replace_with_last_instruction(builder, id, value);
        }
        Ok(())
    }

    fn rewrite_read(&mut self, builder: &mut Builder, id: Id, is_sparse: bool) {
        let (ty, module) = (builder.module.ty(id), &mut *builder.module);
        let texel_type = if is_sparse { module.element_type(ty, 1) } else { ty };
        let (scalar, lanes) = (module.scalar_type(texel_type), module.lanes(texel_type).min(4));
        let mut bits_type = module.type_vector(self.uint, lanes);
        if is_sparse {
            let members = [module.element_type(ty, 0), bits_type];
            let declare = || module.add_global(Op::TypeStruct, Id::NONE, bytemuck::cast_slice(&members));
            bits_type = *self.pairs.entry(members).or_insert_with(declare);
        }
        let read = duplicate_as_integer(builder, id, bits_type);
        let red = builder.extract(read, &[1, 0][usize::from(!is_sparse)..1 + usize::from(lanes > 1)]);
        let mut value = cast_from_bits(builder, red, scalar);
        if lanes > 1 {
            // The device fills in the integer 1 for alpha, whose bits are not those of 1.0.
            let one = match (builder.module.op(scalar), builder.module.scalar_width(scalar)) {
                (Op::TypeFloat, Some(16)) => 0x3C00,
                (Op::TypeFloat, Some(64)) => 1f64.to_bits(),
                (Op::TypeFloat, _) => 1f32.to_bits().into(),
                _ => 1,
            };
            let fill = (1..lanes).map(|lane| builder.module.constant(scalar, if lane == 3 { one } else { 0 }));
            let parts: Vec<Id> = [value].into_iter().chain(fill).collect();
            value = builder.op(Op::CompositeConstruct, texel_type, &parts);
        }
        if is_sparse {
            let residency = builder.extract(read, &[0]);
            value = builder.op(Op::CompositeConstruct, ty, &[residency, value]);
        }
        replace_with_last_instruction(builder, id, value);
    }

    fn cast_to_bits(&self, builder: &mut Builder, mut value: Id) -> Id {
        let ty = builder.module.ty(value);
        if let Some(floats) = get_storage_type(builder.module, ty) {
            value = builder.op(Op::FConvert, floats, &[value]);
        }
        let bits = builder.module.type_vector(self.uint, builder.module.lanes(ty));
        builder.op(Op::Bitcast, bits, &[value])
    }
}

/// Returns the 32-bit counterpart of `ty`, if that is a float type of another width.
fn get_storage_type(module: &mut Module, ty: Id) -> Option<Id> {
    let scalar = module.scalar_type(ty);
    let float = (module.op(scalar) == Op::TypeFloat && module.get_component_width(scalar) != 32)
        .then(|| module.type_float(32))?;
    Some(module.type_vector(float, module.lanes(ty)))
}

fn cast_from_bits(builder: &mut Builder, bits: Id, ty: Id) -> Id {
    let stored = get_storage_type(builder.module, ty);
    let value = builder.op(Op::Bitcast, stored.unwrap_or(ty), &[bits]);
    stored.map_or(value, |_| builder.op(Op::FConvert, ty, &[value]))
}

/// Duplicates the access `id` with the integer result type `ty`, at full precision.
fn duplicate_as_integer(builder: &mut Builder, id: Id, ty: Id) -> Id {
    let twin = builder.module.duplicate(id);
    builder.module.set_ty(twin, ty);
    builder.module.undecorate(twin, Decoration::RelaxedPrecision);
    builder.out.push(twin);
    twin
}

/// Rewrites `id` as `last`, the instruction just built, and removes that from the builder.
fn replace_with_last_instruction(builder: &mut Builder, id: Id, last: Id) {
    let args = builder.module.args(last).to_vec();
    builder.module.rewrite_ids(id, builder.module.op(last), &args);
    builder.out.pop();
}
