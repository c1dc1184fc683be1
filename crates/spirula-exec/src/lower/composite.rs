//! Instructions that construct, extract from and rearrange composites. With constant indices they emit no code.

use spirula_grammar::Op;
use spirula_ir::Id;
use spirula_ir::scalar::Number;

use super::{Lowering, Value, flatten_numbers};
use crate::code::{UNDEFINED, Words};
use crate::error::{Error, Result};
use crate::types::{Shape, ValueLayout};

impl Lowering<'_> {
    /// Defines `id` as the element of `composite` at `path`, without copying its words.
    pub(super) fn lower_extract(&mut self, id: Id, composite: Id, path: &[Id]) -> Result<()> {
        let module = self.module;
        let range = self.get_element_range(module.ty(composite), path)?;
        self.values[id] = match self.get_value(composite)? {
            Value::Words(start, end) if range.end <= (end - start) as usize => {
                Value::Words(start + range.start as u32, start + range.end as u32)
            }
            Value::Splat(word) => Value::Splat(word),
            _ => return Err(self.make_invalid_error()),
        };
        Ok(())
    }

    /// The words of the result, of type `ty`, of a composite instruction. Any other `op` is unsupported.
    pub(super) fn lower_composite(&mut self, ty: Id, op: Op, args: &[Id]) -> Result<Words> {
        let module = self.module;
        Ok(match (op, args) {
            (Op::CompositeConstruct | Op::SampledImage, _) => {
                let mut words = Words::new();
                for &part in args {
                    words.extend(self.get_words(part)?);
                }
                words
            }
            (Op::CompositeConstructReplicateEXT, &[part]) => {
                self.consume_budget(self.get_word_count(ty) as u64)?;
                self.get_words(part)?.iter().copied().cycle().take(self.get_word_count(ty)).collect()
            }
            (Op::Image, &[pair]) => self.get_words(pair)?.into_iter().take(1).collect(),
            (Op::CompositeInsert, &[part, composite, ref path @ ..]) => {
                let range = self.get_element_range(module.ty(composite), path)?;
                let (mut words, part) = (self.get_words(composite)?, self.get_words(part)?);
                words
                    .get_mut(range)
                    .filter(|old| old.len() == part.len())
                    .ok_or_else(|| self.make_invalid_error())?
                    .copy_from_slice(&part);
                words
            }
            (Op::VectorShuffle, &[first, second, ref lanes @ ..]) => {
                let both = [self.get_numbers(first)?, self.get_numbers(second)?].concat();
                let undefined = Number { words: [UNDEFINED; 2], ..both[0] };
                flatten_numbers(lanes.iter().map(|lane| *both.get(lane.index()).unwrap_or(&undefined)))
            }
            (Op::VectorExtractDynamic, &[vector, index]) => {
                let (vector, index) = (self.get_numbers(vector)?, self.get_index(index, false)?);
                flatten_numbers([select_element(&vector, index)])
            }
            (Op::VectorInsertDynamic, &[vector, part, index]) => {
                let (vector, part, index) =
                    (self.get_numbers(vector)?, self.get_number(part)?, self.get_index(index, false)?);
                let outside = || index.int(vector.len() as i64).at_most(index);
                flatten_numbers(
                    vector.iter().zip(0..).map(|(&old, position)| {
                        index.equals(index.int(position)).select(part, old).undefined_if(outside)
                    }),
                )
            }
            (Op::Transpose, &[matrix]) => {
                let Shape::Matrix(_, rows) = self.types().get(ty).shape else { return Err(self.make_invalid_error()) };
                let (old, rows) = (self.get_numbers(matrix)?, rows as usize);
                flatten_numbers((0..rows).flat_map(|row| old.iter().copied().skip(row).step_by(rows)))
            }
            _ => return Err(Error::Unsupported(op.to_string())),
        })
    }

    /// The range of words that the element at the literal indices `path` takes in a value of type `ty`.
    fn get_element_range(&self, ty: Id, path: &[Id]) -> Result<std::ops::Range<usize>> {
        let part = path
            .iter()
            .try_fold(ValueLayout::new(ty, false), |layout, index| self.types().get_element(layout, index.0));
        let part = part.ok_or_else(|| self.make_invalid_error())?;
        let start = (part.offset / 4).min(u32::MAX.into()) as usize;
        Ok(start..start.saturating_add(self.get_word_count(part.ty)))
    }
}

/// The element of the non-empty `list` at the dynamic `index`.
pub(super) fn select_element<'m>(list: &[Number<'m>], index: Number<'m>) -> Number<'m> {
    let chosen = (1..list.len())
        .fold(list[0], |rest, position| index.equals(index.int(position as i64)).select(list[position], rest));
    chosen.undefined_if(|| index.int(list.len() as i64).at_most(index))
}
