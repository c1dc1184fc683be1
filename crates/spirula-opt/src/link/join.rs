//! Joins modules section by section into one, with disjoint ids.
//!
//! Capabilities, extensions, imports of instruction sets and the memory model appear once. Declarations come before
//! definitions. Everything else keeps its order and its line markers.

use super::{GENERATOR, LinkError, LinkOptions};
use rustc_hash::FxHashMap;
use spirula_grammar::{MAGIC, Op};
use spirula_ir::{Id, IdMap, Module};

/// How many of [`Module::sections`] hold instructions of which one copy is enough.
const SHARED_SECTIONS: usize = 4;
/// The parts of the result that follow [`Module::sections`].
const DECLARATIONS: usize = 11;
const DEFINITIONS: usize = 12;
const TRAILING: usize = 13;

pub(super) fn join(binaries: &[&[u32]], options: &LinkOptions) -> Result<Module, LinkError> {
    let mut joined = Joined::default();
    let (mut version, mut model) = (None, None);
    let read =
        (1..).zip(binaries).map(|(index, words)| Module::read(words).map_err(|error| LinkError::Read(index, error)));
    let mut modules = read.collect::<Result<Vec<Module>, LinkError>>()?;
    super::workgroups::separate(&mut modules)?;
    for (index, module) in (1..).zip(modules) {
        if version.is_some_and(|version| version != module.header.version) && !options.use_highest_version {
            return Err(LinkError::Version(index));
        }
        version = version.max(Some(module.header.version));
        let own = module.memory_model.first().map(|&id| module.words(id).to_vec());
        if *model.get_or_insert_with(|| own.clone()) != own {
            return Err(LinkError::MemoryModel(index));
        }
        joined.add(&module);
    }
    let header = [MAGIC, version.ok_or(LinkError::NoModules)?, GENERATOR, joined.last_number + 1, 0];
    Module::read(&[&header[..], &joined.parts.concat()].concat()).map_err(LinkError::Join)
}

#[derive(Default)]
struct Joined {
    parts: [Vec<u32>; TRAILING + 1],
    /// The result, if any, of each instruction of the shared sections.
    shared: FxHashMap<(Op, Vec<u32>), u32>,
    /// The number of each id of the module being added; zero until it is mentioned.
    numbers: IdMap<u32>,
    last_number: u32,
}

impl Joined {
    fn add(&mut self, module: &Module) {
        self.numbers = IdMap::with_len(module.id_count());
        let sections = module.sections();
        for (part, section) in sections.into_iter().enumerate() {
            for &id in section {
                let key = (part < SHARED_SECTIONS).then(|| (module.op(id), module.words(id).to_vec()));
                if let Some(&number) = key.as_ref().and_then(|key| self.shared.get(key)) {
                    self.numbers[id] = number;
                    continue;
                }
                self.write(module, id, part);
                self.shared.extend(key.map(|key| (key, self.numbers[id])));
            }
        }
        let code = &module.source_order()[sections.iter().map(|section| section.len()).sum()..];
        for run in code.split_inclusive(|&id| module.op(id) == Op::FunctionEnd) {
            let has = |op| run.iter().any(|&id| module.op(id) == op);
            let part = match (has(Op::Function), has(Op::Label)) {
                (true, true) => DEFINITIONS,
                (true, false) => DECLARATIONS,
                (false, _) => TRAILING,
            };
            run.iter().for_each(|&id| self.write(module, id, part));
        }
    }

    fn number(&mut self, id: Id) -> u32 {
        if self.numbers[id] == 0 {
            self.last_number += 1;
            self.numbers[id] = self.last_number;
        }
        self.numbers[id]
    }

    fn write(&mut self, module: &Module, id: Id, part: usize) {
        let mut out = std::mem::take(&mut self.parts[part]);
        let start = out.len();
        out.push(module.op(id).0.into());
        let results = module.ty(id).some().into_iter().chain(module.has_result(id).then_some(id));
        out.extend(results.map(|id| self.number(id)));
        let operands = module.args(id).iter().enumerate();
        out.extend(operands.map(|(at, &arg)| if module.is_id(id, at) { self.number(arg) } else { arg.0 }));
        out[start] |= ((out.len() - start) as u32) << 16;
        self.parts[part] = out;
    }
}
