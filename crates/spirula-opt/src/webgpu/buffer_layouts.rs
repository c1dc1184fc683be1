//! `--flatten-buffer-layouts`: redeclares each buffer whose layout WGSL cannot express as an array of words.
//!
//! Every access computes its byte offset from the declared layout, so the application's data stays as it is. A uniform
//! buffer becomes an array of `uvec4`, and a storage buffer an array of `uint`. Linear in the input and the output.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Capability, Decoration, Op, Scope};
use spirula_ir::views::{AccessChain, Store};
use spirula_ir::{Builder, Effect, Id, IdMap, Module, is_simple_access_chain};
use spirula_reflect::{Descriptor, DescriptorType, MemberDecorations};

use super::components::{build_bitcast, build_pack_half, build_unpack_half, build_vector, extract_components};
use super::features::make_refusal;
use super::variables::{self, get_pointee_type};
use super::wgsl_layout::{self, UNIFORM_ALIGNMENT, WgslLayout};
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::utils::types::get_innermost_type;
use crate::utils::values::{MAX_NESTING, build_composite, convert_index_to_u32};
use crate::utils::{removal, traversal};

const WORD_SIZE: u32 = 4;
const ROW_SIZE: u32 = UNIFORM_ALIGNMENT as u32;

/// What a pointer into a flattened buffer addresses.
#[derive(Clone)]
struct Address {
    variable: Id,
    is_uniform: bool,
    ty: Id,
    /// The constant part of the byte offset.
    offset: u32,
    /// The variable part: indices, each with its stride in bytes.
    terms: Vec<(Id, u32)>,
    /// The decorations of the innermost struct member on the path.
    member: MemberDecorations,
}

struct Flattener {
    layouts: IdMap<WgslLayout>,
    addresses: FxHashMap<Id, Address>,
    uint: Id,
    /// The buffers that may get stores of 8 or 16 bits.
    partially_written: FxHashSet<Id>,
}

pub fn flatten_buffers(module: &mut Module, options: &Options) -> PassResult {
    flatten_selected_buffers(module, options, |_| true)
}

/// Flattens the buffers that need it and satisfy `is_selected`.
pub fn flatten_selected_buffers(
    module: &mut Module,
    options: &Options,
    is_selected: impl Fn(Id) -> bool,
) -> PassResult {
    let layouts = wgsl_layout::compute_layouts(module);
    let buffers = variables::list_variables(module, |id| {
        let layout = &layouts[get_innermost_type(module, module.ty(id))];
        match Descriptor::of(module, id).filter(|_| is_selected(id)).map(|descriptor| descriptor.kind) {
            Some(DescriptorType::UniformBuffer) => !layout.is_uniform_compatible,
            Some(DescriptorType::StorageBuffer) => !layout.is_storage_compatible,
            _ => false,
        }
    });
    if buffers.is_empty() {
        return Ok(());
    }
    variables::inline_users(module, options, &buffers)?;
    traversal::expand_memory_copies(module, |_, _| true)?;
    let (uint, partially_written) = (module.type_int(32, false), find_partially_written_variables(module));
    let mut flattener = Flattener { layouts, addresses: FxHashMap::default(), uint, partially_written };
    buffers.iter().try_for_each(|&variable| flattener.redeclare_buffer(module, variable))?;
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| flattener.rewrite_instruction(builder, id))?;
        let is_address = |id: Id| flattener.addresses.contains_key(&id);
        if let Some(&phi) =
            function.blocks.iter().flat_map(|block| &block.phis).find(|&&id| module.ids(id).any(is_address))
        {
            return Err(PassError::at(module, phi, "selects a pointer into a buffer, which WebGPU cannot do"));
        }
        function.insts().filter(|&id| is_address(id)).for_each(|chain| module.remove(chain));
        removal::purge_removed_instructions(module, function);
        Ok(())
    })?;
    removal::drop_removed_references(module);
    crate::utils::declarations::finalize_globals(module);
    Ok(())
}

/// The variables that get a store of a value that contains 8-bit or 16-bit numbers.
fn find_partially_written_variables(module: &Module) -> FxHashSet<Id> {
    let mut is_narrow = IdMap::<bool>::default();
    for &id in module.globals.iter().filter(|&&id| module.ty(id).is_none()) {
        is_narrow[id] = matches!(module.scalar_width(id), Some(8 | 16)) || module.ids(id).any(|part| is_narrow[part]);
    }
    let stores = traversal::iter_instructions(module).filter_map(|id| Store::try_new(module, id));
    let narrow_stores = stores.filter(|store| is_narrow[module.ty(store.value())]);
    narrow_stores.map(|store| module.get_base_pointer(store.pointer())).collect()
}

/// The scope and the semantics of the atomics that access part of a word.
fn get_atomic_operands(module: &mut Module) -> [Id; 2] {
    let scope = if module.has_capability(Capability::VulkanMemoryModel) { Scope::QueueFamily } else { Scope::Device };
    [scope.0, 0].map(|value| module.constant_u32(value))
}

impl Flattener {
    fn redeclare_buffer(&mut self, module: &mut Module, variable: Id) -> PassResult {
        let ty = get_pointee_type(module, variable);
        let is_uniform =
            Descriptor::of(module, variable).is_some_and(|found| found.kind == DescriptorType::UniformBuffer);
        let layout = &self.layouts[ty];
        if module.op(ty) != Op::TypeStruct || is_uniform && layout.is_unsized {
            let resource = format_resource(module, variable);
            let remedy = "run --descriptor-scalar-replacement and --lower-spec-constants first";
            let message = format!("declares {resource} as a descriptor array or without a constant size; {remedy}");
            return Err(PassError::at(module, variable, message));
        }
        let stride = if is_uniform { ROW_SIZE } else { WORD_SIZE };
        let element = module.type_vector(self.uint, stride / WORD_SIZE);
        let array = if layout.is_unsized {
            module.add_global(Op::TypeRuntimeArray, Id::NONE, &[element.0])
        } else {
            let length = module.constant_u32((layout.declared_size as u32).div_ceil(stride).max(1));
            module.add_global(Op::TypeArray, Id::NONE, &[element.0, length.0])
        };
        module.decorate(array, Decoration::ArrayStride, &[stride]);
        let block = module.add_global(Op::TypeStruct, Id::NONE, &[array.0]);
        let is_buffer_block = module.is_decorated(ty, Decoration::BufferBlock);
        module.decorate(block, if is_buffer_block { Decoration::BufferBlock } else { Decoration::Block }, &[]);
        module.decorate_member(block, 0, Decoration::Offset, &[0]);
        if !is_uniform && wgsl_layout::is_read_only(module, variable) {
            module.decorate_member(block, 0, Decoration::NonWritable, &[]);
        }
        for kind in [Decoration::Coherent, Decoration::Volatile] {
            if module.decorations(ty).any(|found| found.kind == kind) {
                module.decorate_member(block, 0, kind, &[]);
            }
        }
        module.undecorate(variable, Decoration::RelaxedPrecision);
        let pointer_type = module.type_pointer(module.get_variable_storage_class(variable), block);
        module.set_ty(variable, pointer_type);
        let address = Address { variable, is_uniform, ty, offset: 0, terms: Vec::new(), member: Default::default() };
        self.addresses.insert(variable, address);
        Ok(())
    }

    fn rewrite_instruction(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let module = &mut *builder.module;
        let Some(address) = module.ids(id).find_map(|operand| self.addresses.get(&operand)).cloned() else {
            return Ok(());
        };
        match module.op(id) {
            Op::CopyObject => _ = self.addresses.insert(id, address),
            op if is_simple_access_chain(op) => {
                let indices = AccessChain::new(module, id).indices().iter();
                let element = indices.fold(address, |address, &index| match module.const_u32(index) {
                    Some(literal) => self.get_element(module, &address, literal),
                    None => {
                        let mut element = self.get_element(module, &address, 0);
                        element.terms.push((index, get_stride(module, &address)));
                        element
                    }
                });
                self.addresses.insert(id, element);
            }
            Op::Load => {
                let value = self.build_load(builder, &address, id, 0)?;
                builder.module.replace_with_alias(id, value);
            }
            Op::Store if !module.is_pointer(module.ty(Store::new(module, id).value())) => {
                let value = Store::new(module, id).value();
                self.build_store(builder, &address, value, id, 0)?;
                builder.module.remove(id);
            }
            Op::ArrayLength => {
                let last_member = module.element_count(address.ty).unwrap_or(0).saturating_sub(1);
                let array = self.get_element(module, &address, last_member);
                let word_count = builder.inst(Op::ArrayLength, self.uint, &[address.variable.0, 0]);
                let size = self.build_operation(builder, Op::IMul, word_count, WORD_SIZE);
                let array_size = self.build_operation(builder, Op::ISub, size, array.offset);
                let stride = get_stride(builder.module, &array);
                let length = self.build_operation(builder, Op::UDiv, array_size, stride);
                builder.module.replace_with_alias(id, length);
            }
            _ if module.effect(id) == Effect::Debug => {}
            op if op.to_string().starts_with("OpAtomic") && address.ty == self.uint => {
                let pointer = self.build_word_pointer(builder, &address);
                builder.module.set_source_operand(id, pointer);
            }
            _ => {
                let resource = format_resource(module, address.variable);
                let message = format!("cannot access {resource} as words, and WGSL cannot express its layout");
                return Err(PassError::at(module, id, message));
            }
        }
        Ok(())
    }

    fn get_element(&self, module: &Module, address: &Address, index: u32) -> Address {
        let mut element = Address { ty: module.element_type(address.ty, index), ..address.clone() };
        let offset = match self.layouts[address.ty].members.get(index as usize) {
            Some(&member) => {
                element.member = member;
                member.offset as u32
            }
            None => index.wrapping_mul(get_stride(module, address)),
        };
        Address { offset: address.offset.wrapping_add(offset), ..element }
    }

    fn build_operation(&self, builder: &mut Builder, op: Op, left: Id, right: u32) -> Id {
        let right = builder.module.constant_u32(right);
        builder.op(op, self.uint, &[left, right])
    }

    /// Builds `offset % modulus / unit` for the byte offset of `address`, where no `modulus` means no remainder.
    fn build_index(&self, builder: &mut Builder, address: &Address, unit: u32, modulus: Option<u32>) -> Id {
        let is_relevant = |term: &&(Id, u32)| modulus.is_none_or(|modulus| !term.1.is_multiple_of(modulus));
        let terms: Vec<(Id, u32)> = address.terms.iter().filter(is_relevant).copied().collect();
        if terms.is_empty() {
            return builder
                .module
                .constant_u32(modulus.map_or(address.offset, |modulus| address.offset % modulus) / unit);
        }
        let divisor = if terms.iter().all(|term| term.1.is_multiple_of(unit)) { unit } else { 1 };
        let mut sum = builder.module.constant_u32(address.offset / divisor);
        for (index, stride) in terms {
            let index = convert_index_to_u32(builder, builder.module.resolve(index));
            let product = self.build_operation(builder, Op::IMul, index, stride / divisor);
            sum = builder.op(Op::IAdd, self.uint, &[product, sum]);
        }
        if divisor != unit {
            sum = self.build_operation(builder, Op::ShiftRightLogical, sum, unit.ilog2());
        }
        modulus.map_or(sum, |modulus| self.build_operation(builder, Op::BitwiseAnd, sum, modulus / unit - 1))
    }

    fn build_word_pointer(&self, builder: &mut Builder, address: &Address) -> Id {
        let mut indices = vec![builder.module.constant_u32(0)];
        if address.is_uniform {
            indices.push(self.build_index(builder, address, ROW_SIZE, None));
        }
        indices.push(self.build_index(builder, address, WORD_SIZE, address.is_uniform.then_some(ROW_SIZE)));
        builder.access_chain(address.variable, &indices)
    }

    /// Builds the index of the first bit of `address` within its word.
    fn build_bit_offset(&self, builder: &mut Builder, address: &Address) -> Id {
        let byte_offset = self.build_index(builder, address, 1, Some(WORD_SIZE));
        self.build_operation(builder, Op::IMul, byte_offset, 8)
    }

    /// Lists the address of each component of a scalar or vector, with their width in bits.
    fn list_components(&self, module: &Module, address: &Address, access: Id) -> PassResult<(Vec<Address>, u32)> {
        let scalar = module.scalar_type(address.ty);
        let width = match (module.op(scalar), module.words(scalar)) {
            (Op::TypeInt, &[width @ (8 | 16 | 32), _]) | (Op::TypeFloat, &[width @ (16 | 32)]) => width,
            (Op::TypePointer, _) => return Err(make_refusal(module, access, "buffer device addresses")),
            _ => return Err(make_refusal(module, access, "64-bit or specially encoded numbers")),
        };
        let components = match module.lanes(address.ty) {
            0 | 1 => vec![address.clone()],
            count => (0..count.min(16)).map(|index| self.get_element(module, address, index)).collect(),
        };
        Ok((components, width))
    }

    fn build_load(&self, builder: &mut Builder, address: &Address, access: Id, depth: usize) -> PassResult<Id> {
        let ty = address.ty;
        if builder.module.op(ty) == Op::TypeMatrix && address.member.is_row_major {
            // The rows are contiguous, so they are loaded as the columns of the transposed matrix.
            let module = &mut *builder.module;
            let row_type = module.type_vector(module.scalar_type(ty), module.element_count(ty).unwrap_or(0));
            let row_count = module.lanes(module.element_type(ty, 0));
            let transposed_type = module.intern(Op::TypeMatrix, Id::NONE, &[row_type.0, row_count]);
            let member = MemberDecorations { is_row_major: false, ..address.member };
            let rows = Address { ty: transposed_type, member, ..address.clone() };
            let transposed = self.build_load(builder, &rows, access, depth)?;
            return Ok(builder.op(Op::Transpose, ty, &[transposed]));
        }
        if is_aggregate(builder.module, ty) {
            return build_composite(builder, ty, depth, |builder, index, _| {
                self.build_load(builder, &self.get_element(builder.module, address, index), access, depth + 1)
            });
        }
        let (components, width) = self.list_components(builder.module, address, access)?;
        let is_row = address.is_uniform
            && (components.len(), width, get_stride(builder.module, address)) == (4, 32, WORD_SIZE)
            && address.terms.iter().map(|term| term.1).chain([address.offset]).all(|size| size % ROW_SIZE == 0);
        if is_row {
            let indices = [builder.module.constant_u32(0), self.build_index(builder, address, ROW_SIZE, None)];
            let pointer = builder.access_chain(address.variable, &indices);
            let row = builder.load(pointer);
            return Ok(build_bitcast(builder, ty, row));
        }
        let is_float = builder.module.op(builder.module.scalar_type(ty)) == Op::TypeFloat;
        let load_component = |component: &Address| {
            let pointer = self.build_word_pointer(builder, component);
            // A plain load would race with another invocation's store to the rest of the word.
            let word = if width < 32 && self.partially_written.contains(&address.variable) {
                let [scope, relaxed] = get_atomic_operands(builder.module);
                builder.op(Op::AtomicLoad, self.uint, &[pointer, scope, relaxed])
            } else {
                let operands = get_memory_operands(builder.module, access);
                builder.inst(Op::Load, self.uint, &[&[pointer.0], operands.as_slice()].concat())
            };
            if width == 32 {
                return word;
            }
            let bit_offset = self.build_bit_offset(builder, component);
            let bits = builder.op(Op::ShiftRightLogical, self.uint, &[word, bit_offset]);
            if is_float { build_unpack_half(builder, bits) } else { bits }
        };
        let values: Vec<Id> = components.iter().map(load_component).collect();
        let value = build_vector(builder, &values);
        let conversion = if is_float { Op::FConvert } else { Op::SConvert };
        Ok(if width == 32 { build_bitcast(builder, ty, value) } else { builder.op(conversion, ty, &[value]) })
    }

    fn build_store(&self, builder: &mut Builder, address: &Address, value: Id, access: Id, depth: usize) -> PassResult {
        let (module, ty) = (&mut *builder.module, address.ty);
        if is_aggregate(module, ty) {
            if depth >= MAX_NESTING || module.id_count() >= spirula_ir::DEFAULT_MAX_ID_BOUND as usize {
                return Err(PassError::at(module, access, "stores a value that is too large to split into words"));
            }
            return (0..module.element_count(ty).unwrap_or(0)).try_for_each(|index| {
                let element = builder.extract(value, &[index]);
                self.build_store(builder, &self.get_element(builder.module, address, index), element, access, depth + 1)
            });
        }
        let (components, width) = self.list_components(module, address, access)?;
        let is_half = width == 16 && module.op(module.scalar_type(ty)) == Op::TypeFloat;
        let scalar = if is_half { module.type_float(32) } else { self.uint };
        let wide_type = module.type_vector(scalar, module.lanes(ty));
        let wide = match width {
            32 => build_bitcast(builder, wide_type, value),
            _ => builder.op(if is_half { Op::FConvert } else { Op::UConvert }, wide_type, &[value]),
        };
        for (component, value) in components.iter().zip(extract_components(builder, wide)) {
            let pointer = self.build_word_pointer(builder, component);
            if width == 32 {
                let operands = get_memory_operands(builder.module, access);
                builder.inst(Op::Store, Id::NONE, &[&[pointer.0, value.0], operands.as_slice()].concat());
                continue;
            }
            // Another invocation may write the rest of the word at the same time.
            let bits = if is_half { build_pack_half(builder, value) } else { value };
            let ([scope, relaxed], ones) =
                (get_atomic_operands(builder.module), builder.module.constant_u32((1 << width) - 1));
            let bit_offset = self.build_bit_offset(builder, component);
            let [mask, bits] =
                [ones, bits].map(|value| builder.op(Op::ShiftLeftLogical, self.uint, &[value, bit_offset]));
            let inverted_mask = builder.op(Op::Not, self.uint, &[mask]);
            builder.op(Op::AtomicAnd, self.uint, &[pointer, scope, relaxed, inverted_mask]);
            builder.op(Op::AtomicOr, self.uint, &[pointer, scope, relaxed, bits]);
        }
        Ok(())
    }
}

fn is_aggregate(module: &Module, ty: Id) -> bool {
    matches!(module.op(ty), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeMatrix)
}

/// Returns the memory operands of the load or store `access`, with any alignment reduced to that of a word.
fn get_memory_operands(module: &Module, access: Id) -> Vec<u32> {
    let mut operands = module.words_from(access, 1 + usize::from(module.op(access) == Op::Store)).to_vec();
    if let [mask, alignment, ..] = operands.as_mut_slice()
        && spirula_grammar::MemoryAccess(*mask).contains(spirula_grammar::MemoryAccess::Aligned)
    {
        *alignment = WORD_SIZE;
    }
    operands
}

/// Returns the distance in bytes between the elements of the array, matrix or vector at `address`.
fn get_stride(module: &Module, address: &Address) -> u32 {
    let Address { ty, member, .. } = *address;
    match (module.op(ty), member.is_row_major && member.matrix_stride != 0) {
        (Op::TypeMatrix, false) | (Op::TypeVector, true) => member.matrix_stride as u32,
        (Op::TypeMatrix | Op::TypeVector, _) => module.get_component_width(module.element_type(ty, 0)) / 8,
        _ => module.decoration_value(ty, Decoration::ArrayStride).unwrap_or(0),
    }
}
