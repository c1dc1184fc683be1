//! The report of a run, and the translation of the machine's records into the names of the module.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use spirula_grammar::Op;
use spirula_ir::{Id, Module};

use crate::abi::{OUT_OF_BOUNDS, Stage, region};
use crate::code::Source;
use crate::error::{Error, Fault, FaultDetails, Result, format_instruction};
use crate::interface::Interface;
use crate::machine::{AccessRecord, BatchResults, Executable, FaultRecord, IndexRecord};
use crate::observations::Operands;
use crate::scalar::Scalar;
use crate::types::ValueLayout;

/// The messages, fault and counters of a run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What `debugPrintf` printed, up to 65,536 messages.
    pub messages: Vec<String>,
    /// The first fault of a [robust](crate::Options::robust) run. Such a load gave zero, and such a store was dropped.
    pub fault: Option<Fault>,
    /// The first divergent barrier, derivative and descriptor of a [checked](crate::Options::check) run. They do not stop it.
    pub hazards: Vec<Fault>,
    /// The steps that the longest batch took.
    pub steps: u64,
    /// The steps of the whole run, as [`Limits::work`](crate::Limits::work) counts them.
    pub work: u64,
    /// The labels of the blocks that a checked run reached, in the last stage that ran, in ascending order.
    pub covered: Vec<Id>,
    /// How many invocations entered each of those blocks.
    pub block_counts: Vec<u64>,
    /// Whether a checked run saw invocations contend in atomics, so that another order could give another result.
    pub order_dependent: bool,
    /// Whether a checked run saw an invocation store a value that another had stored there, with nothing to order them.
    pub has_benign_race: bool,
    /// The recorded operands of the last stage that ran.
    pub operands: Operands,
    /// The values of the [traced](crate::Options::trace) invocation in order, up to 65,536.
    pub trace: Vec<TraceEntry>,
    /// How many invocations executed each file and line that has code, in its most executed block.
    pub line_counts: BTreeMap<(String, u32), u64>,
}

impl Report {
    /// Adds the report of a later run.
    pub fn append(&mut self, mut other: Report) {
        const MAX_ENTRIES: usize = 1 << 16;
        self.messages.extend(other.messages.into_iter().take(MAX_ENTRIES.saturating_sub(self.messages.len())));
        self.trace.extend(other.trace.into_iter().take(MAX_ENTRIES.saturating_sub(self.trace.len())));
        self.fault = self.fault.take().or(other.fault);
        other.hazards.retain(|hazard| self.hazards.iter().all(|known| known.kind != hazard.kind));
        self.hazards.extend(other.hazards);
        (self.steps, self.work) = (self.steps.max(other.steps), self.work.saturating_add(other.work));
        self.order_dependent |= other.order_dependent;
        self.has_benign_race |= other.has_benign_race;
        other.line_counts.into_iter().for_each(|(line, count)| *self.line_counts.entry(line).or_insert(0) += count);
        (self.covered, self.block_counts, self.operands) = (other.covered, other.block_counts, other.operands);
    }
}

/// A value that a traced invocation computed or stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceEntry {
    /// The stage of the invocation.
    pub stage: Stage,
    /// The source file and line, if the module tells them.
    pub line: Option<(String, u32)>,
    /// The variable of a store, or else the instruction.
    pub target: String,
    /// The scalars in decimal.
    pub value: String,
    /// Whether any of them is a NaN.
    pub has_nan: bool,
}

/// Describes the results of one shader.
pub(crate) struct Reporter<'a> {
    pub executable: &'a Executable,
    pub interface: &'a Interface,
}

fn get_line(module: &Module, id: Id) -> Option<(String, u32)> {
    module.source_line(id).map(|source| (source.file.into_owned(), source.line))
}

fn format_line(module: &Module, id: Id) -> String {
    get_line(module, id).map(|(file, line)| format!(" ({}:{line})", file.escape_debug())).unwrap_or_default()
}

fn format_name(module: &Module, id: Id) -> String {
    module
        .name(id)
        .filter(|name| !name.is_empty())
        .map_or_else(|| module.describe(id), |name| name.escape_debug().to_string())
}

/// The name of the variable or parameter that the access chains of `pointer` start from.
fn format_base(module: &Module, pointer: Id) -> String {
    let bases = std::iter::successors(Some(pointer), |&id| Some(module.decode_access_chain(id)?.base));
    format_name(module, bases.take(64).last().unwrap_or(pointer))
}

impl Reporter<'_> {
    /// Adds `results` to `report`, or returns the fault or exceeded limit that fails the run.
    pub fn merge_results(&self, results: BatchResults, report: &mut Report) -> Result<()> {
        let options = self.executable.options();
        options.limits.allow_work("the number of steps of the run", results.work)?;
        let fault = results.fault.map(|record| self.describe_fault(&record));
        if let Some(fault) = fault.clone().filter(|_| results.stopped || !options.robust) {
            return Err(Error::Fault(fault));
        }
        let line_counts = if options.count_lines { self.count_lines(&results.block_counts) } else { BTreeMap::new() };
        let (covered, block_counts) = BTreeMap::from_iter(results.block_counts).into_iter().unzip();
        report.append(Report {
            messages: results.messages.into_iter().map(|(_, message)| message).collect(),
            fault,
            hazards: results.hazards.iter().map(|hazard| self.describe_fault(hazard)).collect(),
            steps: results.steps,
            work: results.work,
            covered,
            block_counts,
            has_benign_race: results.has_benign_race,
            order_dependent: results.order_dependent,
            operands: results.operands,
            trace: results.trace.iter().map(|(inst, words)| self.describe_value(*inst, words)).collect(),
            line_counts,
        });
        Ok(())
    }

    fn count_lines(&self, block_counts: &FxHashMap<Id, u64>) -> BTreeMap<(String, u32), u64> {
        let (module, mut counts) = (self.executable.module(), BTreeMap::new());
        for block in module.functions.iter().flat_map(|function| &function.blocks) {
            for line in block.body.iter().filter_map(|&inst| get_line(module, inst)) {
                let count = counts.entry(line).or_insert(0);
                *count = block_counts.get(&block.label).map_or(*count, |&executed| executed.max(*count));
            }
        }
        counts
    }

    fn describe_value(&self, inst: Id, words: &[Option<u32>]) -> TraceEntry {
        let module = self.executable.module();
        let (target, value) = match module.op(inst) {
            Op::Store => (format_base(module, module.arg(inst, 0)), module.arg(inst, 1)),
            _ => (format!("`{}`", format_instruction(module, inst)), inst),
        };
        let (mut scalars, mut has_nan) = (Vec::new(), false);
        self.interface.types.walk_fields(ValueLayout::new(module.ty(value), false), u64::MAX, &mut |field, _| {
            for offset in field.offsets() {
                let own = words.iter().skip(offset as usize / 4).take(field.bytes().div_ceil(4) as usize);
                let bits = own.rev().try_fold(0, |bits, word| Some(bits << 32 | u64::from((*word)?)));
                let scalar = Scalar::from_kind(field.kind, field.signed);
                has_nan |= bits.is_some_and(|bits| scalar.to_float(bits).is_nan());
                scalars.push(bits.map_or("undefined".into(), |bits| scalar.format(bits)));
            }
        });
        TraceEntry {
            stage: self.interface.stage,
            line: get_line(module, inst),
            target,
            value: scalars.join(", "),
            has_nan,
        }
    }

    fn describe_fault(&self, record: &FaultRecord) -> Fault {
        let (module, calls) = (self.executable.module(), &self.executable.properties().calls);
        let get_caller = |source: &Source| calls.get((source.frame as usize).checked_sub(1)?).copied();
        let call_stack = std::iter::successors(get_caller(&record.source), get_caller).take(64).map(|call| {
            format!("a call of {}{}", format_name(module, module.arg(call.inst, 0)), format_line(module, call.inst))
        });
        let is_past_end = |access: &AccessRecord| (access.size.into()..OUT_OF_BOUNDS.into()).contains(&access.offset);
        let details = FaultDetails {
            instruction_id: record.source.inst,
            required_size: record.access.filter(is_past_end).map(|access| access.offset + 1),
            invocation: record.invocation.map(|id| self.describe_invocation(id)),
            resource: record.access.map(|access| self.describe_access(access)),
            call_stack: call_stack.collect(),
            other_access: record.other_access.map(|(inst, id)| {
                format!(
                    "`{}`{} in {}",
                    format_instruction(module, inst),
                    format_line(module, inst),
                    self.describe_invocation(id)
                )
            }),
        };
        let inst = record.source.inst;
        Fault {
            kind: record.kind,
            instruction: format_instruction(module, inst),
            line: get_line(module, inst),
            details: details.into(),
        }
    }

    fn describe_invocation(&self, [x, y, z]: [u32; 3]) -> String {
        match self.interface.stage {
            Stage::Vertex => format!("vertex {x} of instance {y}"),
            Stage::Fragment if self.executable.properties().per_sample => format!("sample {z} of pixel ({x}, {y})"),
            Stage::Fragment => format!("pixel ({x}, {y})"),
            Stage::Compute => format!("invocation ({x}, {y}, {z})"),
            stage => format!("{} invocation ({x}, {y}, {z})", stage.name()),
        }
    }

    fn describe_access(&self, AccessRecord { region, offset, size, index }: AccessRecord) -> String {
        let (module, properties, types) =
            (self.executable.module(), self.executable.properties(), &self.interface.types);
        let table = (region / region::ELEMENTS)
            .checked_sub(region::FIRST_BINDING)
            .and_then(|table| properties.tables.get(table as usize));
        let binding = table.and_then(|table| {
            self.interface.bindings.iter().find(|used| (used.set, used.binding) == (table.0, table.1))
        });
        let name = binding.map(|binding| match binding.count {
            Some(1) => binding.label(),
            _ => format!("{}[{}]", binding.label(), region % region::ELEMENTS),
        });
        let is_marked = region >= OUT_OF_BOUNDS || offset >= OUT_OF_BOUNDS.into();
        let variable =
            properties.variables.iter().find(|variable| variable.0 == region && variable.1.contains(&offset));
        let block = binding
            .map_or(self.interface.push_constants.filter(|_| region == region::PUSH_CONSTANTS), |used| used.block);
        match (index, name, variable, block) {
            (Some(IndexRecord::Texel([x, y, z])), Some(name), _, None) => format!("{name} at texel ({x}, {y}, {z})"),
            (Some(IndexRecord::Element { index, length, chain }), name, ..) if is_marked => {
                let bound = if length < 1 << 24 { format!(" of an array of {length}") } else { String::new() };
                format!("{} at index {index}{bound}", name.unwrap_or_else(|| format_base(module, chain)))
            }
            (None, Some(name), ..) if size == 0 && offset == 0 => name,
            (_, name, _, Some(ty)) => format!(
                "{}{} (byte {offset} of {size})",
                name.as_deref().unwrap_or("the push constants"),
                types.spell(&types.find_path(ty, true, offset))
            ),
            (_, Some(name), ..) => name,
            (_, _, Some((_, bytes, id)), _) => {
                let path = types.find_path(module.pointee(module.ty(*id)), false, offset - bytes.start);
                format!("{}{}", format_name(module, *id), types.spell(&path))
            }
            _ => format!("the address {:#x}", (u64::from(region) << 32) + offset),
        }
    }
}
