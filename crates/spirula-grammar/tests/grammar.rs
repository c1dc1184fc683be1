//! The tables agree with each other, and the decoder splits and refuses what it should.

use spirula_grammar::*;

fn kinds(op: Op, words: &[u32], context: Context) -> Result<Vec<(OperandKind, usize)>, DecodeError> {
    let mut found = Vec::new();
    decode(op, words, context, |operand| found.push((operand.kind, operand.len))).map(|()| found)
}

#[test]
fn every_name_finds_its_entry() {
    for op in Op::all() {
        assert_eq!(Op::from_name(op.name().unwrap()), Some(op));
    }
    for capability in Capability::KIND.enumerants() {
        assert_eq!(Capability::from_name(capability.name()), Some(Capability(capability.value())));
    }
    for info in ExtSet::OpenCl.instructions() {
        assert_eq!(ExtSet::OpenCl.instruction_named(info.name()).unwrap().number(), info.number());
    }
    assert_eq!(Op::from_name("OpDecorateStringGOOGLE"), Some(Op::DecorateString));
    assert_eq!(Op::from_name("Shader"), None);
    assert_eq!((MemoryAccess::Volatile | MemoryAccess::Aligned).to_string(), "Volatile|Aligned");
}

#[test]
fn literal_masks_agree_with_the_decoder() {
    for op in Op::all() {
        let info = op.info().unwrap();
        let Some(mask) = info.literal_mask() else { continue };
        for len in 0..24 {
            let decoded = decode(op, &vec![1; len], Context::default(), |operand| {
                for word in operand.start..operand.start + operand.len {
                    assert_eq!(mask >> word.min(15) & 1 == 0, operand.kind.is_id(), "{op}, word {word}");
                }
            });
            let fits = (info.min_words()..=info.max_words()).contains(&len);
            assert!(if info.is_plain() { decoded.is_ok() == fits } else { fits || decoded.is_err() }, "{op}, {len}");
        }
    }
}

#[test]
fn values_decide_later_operands() {
    use OperandKind::{IdRef, IdScope, LiteralContextDependentNumber, LiteralInteger};
    let access = MemoryAccess::Aligned | MemoryAccess::MakePointerVisible;
    assert_eq!(
        kinds(Op::Load, &[5, access.0, 4, 6], Context::default()),
        Ok(vec![(IdRef, 1), (MemoryAccess::KIND, 1), (LiteralInteger, 1), (IdScope, 1)])
    );
    assert_eq!(
        kinds(Op::Switch, &[1, 2, 3, 0, 4], Context { literal_words: 2, ext_set: None }),
        Ok(vec![(IdRef, 1), (IdRef, 1), (LiteralContextDependentNumber, 2), (IdRef, 1)])
    );
}

#[test]
fn malformed_operands_are_refused() {
    let error =
        |op, words: &[u32]| kinds(op, words, Context { literal_words: 1, ext_set: Some(ExtSet::Glsl) }).unwrap_err();
    assert_eq!(error(Op(9), &[]), DecodeError::UnknownOpcode(Op(9)));
    assert_eq!(error(Op::IAdd, &[1]), DecodeError::Missing(OperandKind::IdRef));
    assert_eq!(error(Op::ExtInst, &[1, Glsl::FAbs.0, 2, 3]), DecodeError::Extra(1));
    assert_eq!(error(Op::ExtInst, &[1, 999]), DecodeError::UnknownExtInst(ExtSet::Glsl, 999));
    assert_eq!(error(Op::Load, &[1, 1 << 31]), DecodeError::UnknownEnumerant(MemoryAccess::KIND, 1 << 31));
    assert_eq!(error(Op::Name, &[1, 0x6161_6161]), DecodeError::UnterminatedString);
    assert_eq!(error(Op::SpecConstantOp, &[52, 52]), DecodeError::BadSpecConstantOp(52));
}

#[test]
fn strings_survive_encoding() {
    for string in ["", "abc", "main", "größe"] {
        let mut words = Vec::new();
        encode_string(string, &mut words);
        words.push(7);
        assert_eq!(decode_string(&words), (string.into(), string.len() / 4 + 1));
    }
}
