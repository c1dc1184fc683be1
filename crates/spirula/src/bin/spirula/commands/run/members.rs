//! `--set NAME=VALUES`: finds the scalars of a block or an input record by the names that the shader gives them.

use anyhow::{Context, Result, ensure};
use spirula::exec::{Buffer, Interface, Kind, Resources, parse_scalar};
use spirula::ir::Id;

/// A buffer whose members can be set.
pub struct NamedBuffer {
    pub buffer: Buffer,
    /// The name of its variable, and its block type; `None` for input records of `stride` bytes.
    pub label: String,
    pub block: Option<Id>,
    pub stride: usize,
}

/// Whether `key` names `path`, or a composite that contains it.
fn is_selected(path: &str, key: &str) -> bool {
    path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

impl NamedBuffer {
    /// The byte offsets and types of the scalars that `key` names, with or without the label.
    fn find_scalars(&self, interface: &Interface, size: usize, key: &str) -> Vec<(usize, Kind)> {
        let mut scalars = Vec::new();
        let Some(block) = self.block else {
            let inputs = interface.records.inputs.iter().filter(|input| is_selected(&input.name, key));
            let mut inputs = Vec::from_iter(inputs.map(|input| (4 * input.word as usize, input.kind)));
            // Records are stored row by row, and values are given vertex by vertex.
            inputs.sort_by_key(|input| input.0 / 4 % interface.records.columns[0] as usize);
            return inputs;
        };
        let member = key.strip_prefix(&self.label).and_then(|rest| rest.strip_prefix('.'));
        interface.types.fields(block, size as u64, |field, path| {
            let path = interface.types.spell(path);
            if [key].into_iter().chain(member).any(|key| is_selected(path.trim_start_matches('.'), key)) {
                scalars.extend(field.offsets().map(|offset| (offset as usize, field.kind)));
            }
        });
        scalars
    }
}

/// Writes the comma-separated `values` to the member `key` of exactly one of `buffers`.
pub fn set_member(
    interface: &Interface,
    resources: &mut Resources,
    buffers: &[NamedBuffer],
    key: &str,
    values: &str,
) -> Result<()> {
    let found = buffers.iter().map(|named| (named, named.find_scalars(interface, resources.size(named.buffer), key)));
    let mut found = Vec::from_iter(found.filter(|found| !found.1.is_empty()));
    let (named, scalars) = found.pop().with_context(|| format!("--set: the shader uses no member named {key:?}"))?;
    ensure!(found.is_empty(), "--set: several blocks have a member {key:?}; prefix it, as in {}.{key}", named.label);
    let values = Vec::from_iter(values.split(',').map(str::trim));
    ensure!(
        values.len() <= scalars.len(),
        "--set: {} values were given for the {} scalars of {key:?}",
        values.len(),
        scalars.len()
    );
    for (value, (offset, kind)) in values.into_iter().zip(scalars) {
        let bytes = &parse_scalar(kind, value)?.to_le_bytes()[..kind.bits().div_ceil(8) as usize];
        (0..resources.size(named.buffer))
            .step_by(named.stride)
            .for_each(|first| resources.write(named.buffer, first + offset, bytes));
    }
    Ok(())
}
