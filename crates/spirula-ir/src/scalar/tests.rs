//! The recipes against independent definitions.

use super::*;

const SINGLE: Kind = Kind::Float(32);

fn ints(bits: u8, lanes: &[i64]) -> Value {
    Value { kind: Kind::Int(bits), lanes: lanes.iter().map(|&lane| lane as u64 & Kind::Int(bits).mask()).collect() }
}

fn floats(lanes: &[f32]) -> Value {
    Value { kind: SINGLE, lanes: lanes.iter().map(|lane| lane.to_bits().into()).collect() }
}

#[track_caller]
fn check(operation: Operation, operands: &[Value], expected: Value) {
    assert_eq!(evaluate(operation, expected.kind, expected.lanes.len(), operands), Some(expected));
}

fn words() -> impl Iterator<Item = u32> {
    (0..20_000u32).map(|i| i.wrapping_mul(0x9e37_79b9))
}

#[test]
fn division_matches_the_host_at_every_width() {
    for bits in [8u8, 16, 32, 64] {
        let (kind, least) = (Kind::Int(bits), i64::MIN >> (64 - bits));
        let edges = [0, 1, -1, 2, 7, -7, 100, least, least + 1, -(least + 1)];
        for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            let run = |op| evaluate(Operation::Core(op), kind, 1, &[ints(bits, &[a]), ints(bits, &[b])]);
            let signed = |f: fn(i64, i64) -> i64| (b != 0 && (a, b) != (least, -1)).then(|| ints(bits, &[f(a, b)]));
            assert_eq!(run(Op::SDiv), signed(|a, b| a / b));
            assert_eq!(run(Op::SRem), signed(|a, b| a % b));
            assert_eq!(run(Op::SMod), signed(|a, b| ((i128::from(a % b) + i128::from(b)) % i128::from(b)) as i64));
            let quotient = (a as u64 & kind.mask()).checked_div(b as u64 & kind.mask());
            assert_eq!(run(Op::UDiv), quotient.map(|q| ints(bits, &[q as i64])));
        }
    }
}

#[test]
fn conversions_to_integers_match_the_host() {
    for x in words().map(f32::from_bits).chain([f32::INFINITY, f32::NEG_INFINITY, 2_147_483_648.0, -0.9, 1.0]) {
        assert_eq!(Primitive::FToS.apply(x.to_bits(), 0, 0), x as i32 as u32, "{x}");
        assert_eq!(Primitive::FToU.apply(x.to_bits(), 0, 0), x as u32, "{x}");
    }
}

#[test]
fn half_floats_match_the_half_crate() {
    for bits in (0..=u16::MAX).filter(|&bits| !half::f16::from_bits(bits).is_nan()) {
        assert_eq!(half_to_float(bits.into()).to_bits(), half::f16::from_bits(bits).to_f32().to_bits());
        assert_eq!(float_to_half(half_to_float(bits.into())), u32::from(bits));
    }
    for x in words().map(f32::from_bits).filter(|x| !x.is_nan()) {
        assert_eq!(float_to_half(x), u32::from(half::f16::from_f32(x).to_bits()));
    }
    // Just above a tie, by less than a 32-bit float can hold.
    assert_eq!(Primitive::ToHalf.apply_wide((1.0 + 1.0 / 2048.0 + 1e-12f64).to_bits(), 0, 0), 0x3c01);
}

#[test]
fn transcendentals_are_within_one_unit() {
    use Primitive::*;
    let references = [libm::sin, libm::cos, libm::exp, libm::exp2, libm::log, libm::log2];
    for (primitive, reference) in [Sin, Cos, Exp, Exp2, Log, Log2].into_iter().zip(references) {
        for x in words().map(f32::from_bits).filter(|x| x.abs() < 1e6) {
            let (ours, exact) = (primitive.apply(x.to_bits(), 0, 0), reference(x.into()) as f32);
            let agree = if exact.is_nan() { ours == 0x7fc0_0000 } else { ours.abs_diff(exact.to_bits()) <= 1 };
            assert!(agree, "{primitive:?}({x}) is {}, not {exact}", f32::from_bits(ours));
        }
    }
    check(Operation::Glsl(Glsl::Pow), &[floats(&[3.0, 0.0, 10.0]), floats(&[2.0])], floats(&[9.0, 0.0, 100.0]));
    check(Operation::Glsl(Glsl::Cos), &[floats(&[0.0])], floats(&[1.0]));
}

#[test]
fn shapes() {
    use Operation::{Core, Glsl as Ext};
    let matrix = floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    check(Core(Op::MatrixTimesVector), &[matrix.clone(), floats(&[1.0, 10.0])], floats(&[41.0, 52.0, 63.0]));
    check(Core(Op::VectorTimesMatrix), &[floats(&[1.0, 10.0]), matrix.clone()], floats(&[21.0, 43.0, 65.0]));
    check(Core(Op::MatrixTimesMatrix), &[matrix.clone(), matrix], floats(&[22.0, 28.0, 49.0, 64.0]));
    check(Ext(Glsl::MatrixInverse), &[floats(&[1.0, 2.0, 3.0, 4.0])], floats(&[-2.0, 1.0, 1.5, -0.5]));
    check(Core(Op::Bitcast), &[ints(64, &[0x0004_0003_0002_0001])], ints(16, &[1, 2, 3, 4]));
    check(Core(Op::Bitcast), &[ints(16, &[1, 2, 3, 4])], ints(64, &[0x0004_0003_0002_0001]));
    check(Core(Op::SDot), &[ints(32, &[0xff02]), ints(32, &[0x0503])], ints(32, &[1]));
    check(Core(Op::SDotAccSat), &[ints(8, &[5, 5]), ints(8, &[2, 2]), ints(8, &[120])], ints(8, &[127]));
    check(Core(Op::BitFieldSExtract), &[ints(32, &[0xe0, 0x70]), ints(32, &[4]), ints(8, &[4])], ints(32, &[-2, 7]));
    check(Ext(Glsl::FindSMsb), &[ints(32, &[0, -1, 8, -9])], ints(32, &[-1, -1, 3, 3]));
    check(Ext(Glsl::PackSnorm2x16), &[floats(&[-2.0, 0.5])], ints(32, &[0x4000_8001]));
    check(Core(Op::ConvertFToS), &[floats(&[-128.9, 127.9])], ints(8, &[-128, 127]));
    let frexp = evaluate_pair(Ext(Glsl::FrexpStruct), &[floats(&[12.0])]);
    assert_eq!(frexp, Some((floats(&[0.75]), ints(32, &[4]))));
    let product = evaluate_pair(Core(Op::SMulExtended), &[ints(16, &[-300]), ints(16, &[300])]);
    assert_eq!(product, Some((ints(16, &[-90_000]), ints(16, &[-2]))));
}

#[test]
fn undefined_results_are_none() {
    let int = Kind::Int(8);
    assert_eq!(evaluate(Operation::Core(Op::ShiftLeftLogical), int, 1, &[ints(8, &[1]), ints(32, &[256])]), None);
    assert_eq!(evaluate(Operation::Core(Op::ConvertFToU), int, 1, &[floats(&[-1.0])]), None);
    assert_eq!(evaluate(Operation::Glsl(Glsl::Sqrt), SINGLE, 1, &[floats(&[-1.0])]), None);
}

#[test]
fn ill_shaped_operands_never_panic() {
    let kinds = [Kind::Bool, Kind::Int(0), Kind::Int(8), Kind::Int(32), Kind::Int(64), SINGLE, Kind::Float(64)];
    let mut state = 1u64;
    let mut next = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    let mut answered = 0;
    for _ in 0..200_000 {
        let operation = match next(2) {
            0 => Operation::Core(Op((if next(9) == 0 { 4450 + next(6) } else { 109 + next(97) }) as _)),
            _ => Operation::Glsl(Glsl(next(82) as _)),
        };
        let usual = kinds[next(7)];
        let mut kind = || if next(4) == 0 { kinds[next(7)] } else { usual };
        let (result, operand_kinds) = (kind(), [kind(), kind(), kind(), kind()]);
        let count = next(5);
        let mut value = |&kind: &Kind| Value { kind, lanes: (0..next(5)).map(|_| next(1 << 31) as u64).collect() };
        let operands: Vec<Value> = operand_kinds[..count].iter().map(&mut value).collect();
        evaluate_pair(operation, &operands);
        if let Some(value) = evaluate(operation, result, next(5), &operands) {
            assert!(value.lanes.iter().all(|lane| lane & !result.mask() == 0), "{operation:?}");
            answered += 1;
        }
    }
    assert!(answered > 100);
}
