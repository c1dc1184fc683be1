//! Holds the AVX2 form of each primitive against its definition, in every representation of its operands.

use spirula_ir::scalar::Primitive;

use super::builder::{Builder, Representation, Vector};
use super::data::DataLayout;
use super::emit::{FILE, Operation, emit_function};
use super::encode::{Address, Assembler};
use super::mapping::Mapping;
use super::primitives::is_supported;
use crate::compile::BatchLayout;
use crate::machine::registers::Registers;
use crate::machine::{MAX_CHUNKS, SlotTables};
use crate::simd::Isa;

#[rustfmt::skip]
const WORDS: [u32; 24] = [
    0, 1, 2, 31, 32, 255, 0x0100_0001, 0x3f00_0000, 0x3fc0_0000, 0x4020_0000, 0x4eff_ffff, 0x4f00_0000, 0x4f7f_ffff,
    0x4f80_0000, 0x7f80_0000, 0x7f80_0001, 0x7fc0_0000, 0x7fff_ffff, 0x8000_0000, 0xbf00_0000, 0xcf00_0001, 0xff80_0000,
    0xffc0_1234, 0xffff_ffff,
];

/// Compiles `build` over three operands in memory, and compares it with `compute` on all pairs of `words`.
fn compare_function(
    words: &[u32],
    build: impl Fn(&mut Builder<'_>, [Vector; 3]) -> Vector,
    compute: impl Fn([u32; 3]) -> u32,
    description: &str,
) {
    let mut data = DataLayout::new(BatchLayout { file_chunks: 4, lanes: 16, group_lanes: 1, groups: 1 }, &[], 0);
    let mut builder = Builder::new(&mut data);
    builder.is_uniform = true;
    let operands = [0, 64, 128].map(|offset| Representation::Bits.wrap(builder.read_invariant(offset)));
    let result = build(&mut builder, operands);
    let bits = builder.convert_to_bits(result);
    builder.append_node(Operation::Store(Address::new(FILE, 192)), &[bits]);
    let (graph, mut assembler) = (builder.graph, Assembler::default());
    emit_function(&mut assembler, &mut data, &graph);
    let (mapping, mut file) =
        (Mapping::new(&assembler.bytes).unwrap(), Registers::new(&[], data.size as usize / 64 + 1));
    data.initialize_file(&mut file, &SlotTables { fixed: Vec::new(), tables: &[] });
    for (index, (&a, &b)) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))).enumerate() {
        let operands = [a, b, words[index * 7 % (words.len() - 1)]];
        (0..).step_by(64).zip(operands).for_each(|(offset, word)| file.write_words(offset, &[word; 8]));
        // SAFETY: the file has the data of the function, which runs on no vector.
        unsafe { mapping.call(0, file.as_mut_ptr(), [&[0; MAX_CHUNKS]; 2], 0) };
        let actual = file.get_lane(crate::compile::Register { offset: 192, chunk_offset_mask: 0 }, 7);
        assert_eq!(actual, compute(operands), "{description} of {operands:x?}");
    }
}

#[test]
fn primitives_give_the_bits_of_their_definitions() {
    if !Isa::Avx2.is_available() {
        return eprintln!("not tested: this processor lacks AVX2");
    }
    // `Or` of a word with itself leaves it as it is, and the others give the other representations.
    let producers = [Primitive::Or, Primitive::FAdd, Primitive::SLess];
    for &primitive in Primitive::ALL.iter().filter(|&&primitive| is_supported(primitive)) {
        for (first, second) in producers.into_iter().flat_map(|first| producers.map(|second| (first, second))) {
            let get_pairs = [(first, 0), (second, 1), (second, 2)];
            let other_index = |producer, index: usize| if producer == Primitive::Or { index } else { 2 - index / 2 };
            let build = |builder: &mut Builder<'_>, x: [Vector; 3]| {
                let operands =
                    get_pairs.map(|(op, i)| builder.build_primitive(op, [x[i], x[other_index(op, i)], x[i]]));
                builder.build_primitive(primitive, operands)
            };
            let compute = |x: [u32; 3]| {
                let [a, b, c] = get_pairs.map(|(op, i)| op.apply(x[i], x[other_index(op, i)], 0));
                primitive.apply(a, b, c)
            };
            compare_function(&WORDS, build, compute, &format!("{primitive:?} after {first:?} and {second:?}"));
        }
        for (producer, constant) in producers.into_iter().flat_map(|producer| WORDS.map(|word| (producer, word))) {
            let build = |builder: &mut Builder<'_>, [a, b, c]: [Vector; 3]| {
                let a = if producer == Primitive::Or { a } else { builder.build_primitive(producer, [a, b, c]) };
                let b = Representation::Constant(constant).wrap(builder.build_constant(constant));
                let result = builder.build_primitive(primitive, [a, b, c]);
                // A conversion relies on the sign that the representation promises.
                let converted = builder.build_primitive(Primitive::UToF, [result; 3]);
                builder.build_primitive(Primitive::Add, [result, converted, c])
            };
            let compute = |[a, b, c]: [u32; 3]| {
                let a = if producer == Primitive::Or { a } else { producer.apply(a, b, c) };
                let result = primitive.apply(a, constant, c);
                result.wrapping_add(Primitive::UToF.apply(result, 0, 0))
            };
            compare_function(&WORDS, build, compute, &format!("{primitive:?} of {producer:?} and {constant:#x}"));
        }
    }
    let build = |builder: &mut Builder<'_>, [word, shift, _]: [Vector; 3]| builder.build_unpack_unorm8(word, shift);
    let compute = |[word, shift, _]: [u32; 3]| ((word.wrapping_shr(shift) & 255) as f32 / 255.0).to_bits();
    compare_function(&Vec::from_iter(0..256), build, compute, "UnpackUnorm8");
}
