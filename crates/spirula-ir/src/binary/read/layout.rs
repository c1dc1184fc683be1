//! Puts each instruction that has been read in its section, function and block, and refuses one that is out of place.

use spirula_grammar::{Class, InstInfo, Op};

use super::{GLOBAL, ReadErrorKind, Reader};
use crate::module::annotations::is_annotation;
use crate::module::function::{Verbatim, is_terminator};
use crate::{Block, Function, Id, Loc, Location};

/// Positions in `Module::sections_mut`.
const NAMES: usize = 7;
const ANNOTATIONS: usize = 9;
pub const GLOBALS: usize = 10;
const TRAILING: usize = 11;

/// The function being read.
#[derive(Default)]
pub struct Open {
    pub function: Function,
    /// Its first position in that part.
    first: usize,
    /// Whether its lists alone would not give the file back.
    irregular: bool,
    /// The open block. Its body gathers in `body`, so that it is allocated once, at its final size.
    block: Block,
    body: Vec<Id>,
    location: Location,
    /// `location` as a [`Loc`], once an instruction has needed it.
    loc: Option<Loc>,
}

impl Open {
    /// No function yet, with room for this many instructions of a block.
    pub fn with_room(instructions: usize) -> Open {
        Open { body: Vec::with_capacity(instructions), ..Open::default() }
    }
}

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn place(&mut self, id: Id, op: Op, info: &InstInfo) -> Result<(), ReadErrorKind> {
        if self.owner == GLOBAL { self.place_global(id, op, info) } else { self.place_local(id, op, info) }
    }

    #[inline(always)]
    fn place_global(&mut self, id: Id, op: Op, info: &InstInfo) -> Result<(), ReadErrorKind> {
        // Most global instructions continue one of three sections.
        let list = match (op, self.section) {
            (Op::Name | Op::MemberName, NAMES) => &mut self.module.names,
            (Op::Decorate | Op::MemberDecorate, ANNOTATIONS) => &mut self.module.annotations,
            (Op::Variable | Op::ExtInst, GLOBALS) => &mut self.module.globals,
            (_, GLOBALS) if (Op::TypeVoid..=Op::ConstantNull).contains(&op) => &mut self.module.globals,
            _ => return self.place_other_global(id, op, info),
        };
        list.push(id);
        Ok(())
    }

    #[inline(never)]
    fn place_other_global(&mut self, id: Id, op: Op, info: &InstInfo) -> Result<(), ReadErrorKind> {
        if op == Op::Function {
            let preceding = std::mem::take(&mut self.module.trailing);
            let function = Function { id, preceding, ..Function::default() };
            let body = std::mem::take(&mut self.open.body);
            self.open =
                Open { function, first: self.module.source_order.len(), loc: Some(Loc::ANY), body, ..Open::default() };
            (self.owner, self.section) = (GLOBAL + 1 + self.module.functions.len() as u32, TRAILING);
            return Ok(());
        }
        let anywhere = matches!(op, Op::Line | Op::NoLine | Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        let section = match section_of(op, Some(info.class())) {
            // Decorations name these, so they may come among them.
            _ if matches!(op, Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL) => {
                self.section.clamp(ANNOTATIONS, GLOBALS)
            }
            _ if anywhere => self.section.max(GLOBALS),
            Some(section) => section,
            None if self.section == TRAILING && self.in_graph() => TRAILING,
            None => return Err(ReadErrorKind::Misplaced("it must be inside a function")),
        };
        if section < self.section {
            return Err(ReadErrorKind::Misplaced("it comes too late: its section of the module has ended"));
        }
        if op == Op::ExtInstImport {
            self.module.register_ext_set(id);
        }
        self.section = section;
        self.module.sections_mut()[section].push(id);
        Ok(())
    }

    fn in_graph(&self) -> bool {
        self.module.trailing.last().is_some_and(|&last| self.module.op(last) != Op::GraphEndARM)
            && self
                .module
                .trailing
                .first()
                .is_some_and(|&first| matches!(self.module.op(first), Op::GraphARM | Op::GraphEntryPointARM))
    }

    #[inline(always)]
    fn place_local(&mut self, id: Id, op: Op, info: &InstInfo) -> Result<(), ReadErrorKind> {
        let (module, open) = (&mut self.module, &mut self.open);
        if matches!(op, Op::Line | Op::NoLine | Op::ExtInst) && module.apply_marker(id, &mut open.location) {
            (open.irregular, open.loc) = (true, None);
            return Ok(());
        }
        if open.block.label.is_none() {
            return self.place_between_blocks(id, op);
        }
        let loc = *open.loc.get_or_insert_with(|| module.add_location(open.location));
        module.set_loc(id, loc);
        if is_ordinary(op) && open.block.merge.is_none() {
            open.body.push(id);
            return Ok(());
        }
        if is_terminator(op) {
            let mut block = std::mem::take(&mut open.block);
            (block.body, block.terminator) = (open.body.as_slice().to_vec(), id);
            open.body.clear();
            open.function.blocks.push(block);
            (open.location, open.loc) = (Location::default(), Some(Loc::ANY));
            return Ok(());
        }
        if open.block.merge.is_some() {
            return Err(ReadErrorKind::Misplaced("it comes between a merge instruction and its branch"));
        }
        match op {
            Op::Phi => {
                open.irregular |= !open.body.is_empty();
                open.block.phis.push(id);
            }
            Op::Variable | Op::UntypedVariableKHR if open.function.blocks.is_empty() => {
                open.irregular |= !open.body.is_empty() || !open.block.phis.is_empty();
                open.function.variables.push(id);
            }
            Op::Variable => {
                return Err(ReadErrorKind::Misplaced("variables must be in the first block of their function"));
            }
            Op::SelectionMerge | Op::LoopMerge | Op::LoopControlINTEL => open.block.merge = id,
            Op::Label | Op::Function | Op::FunctionParameter | Op::FunctionEnd => {
                return Err(ReadErrorKind::Misplaced("the block before it has no terminator"));
            }
            Op::Undef | Op::PoisonKHR | Op::ConstantPipeStorage | Op::UntypedVariableKHR => open.body.push(id),
            _ if section_of(op, Some(info.class())).is_some() => {
                return Err(ReadErrorKind::Misplaced("it must be outside any function"));
            }
            _ => open.body.push(id),
        }
        Ok(())
    }

    fn place_between_blocks(&mut self, id: Id, op: Op) -> Result<(), ReadErrorKind> {
        let open = &mut self.open;
        match op {
            Op::Label => {
                self.module.insts[id.index()].location_or_index = open.function.blocks.len() as u32;
                open.block.label = id;
            }
            Op::FunctionParameter if open.function.blocks.is_empty() => open.function.params.push(id),
            Op::FunctionEnd => return self.close_function(),
            // It joins the next block.
            Op::ExtInst if self.module.debug_inst(id).is_some() => {
                open.irregular = true;
                open.body.push(id);
            }
            _ => return Err(ReadErrorKind::Misplaced("it must be inside a block")),
        }
        Ok(())
    }

    #[inline(never)]
    fn close_function(&mut self) -> Result<(), ReadErrorKind> {
        let mut function = std::mem::take(&mut self.open.function);
        let module = &self.module;
        for block in &function.blocks {
            let merges = module.args(block.merge).iter().take(match module.op(block.merge) {
                Op::LoopMerge => 2,
                op => usize::from(op == Op::SelectionMerge),
            });
            let parents = block.phis.iter().flat_map(|&phi| module.phi_inputs(phi)).map(|input| input[1]);
            let mut labels = module.targets(block.terminator).chain(merges.copied()).chain(parents);
            if let Some(wrong) = labels.find(|&label| module.op(label) != Op::Label) {
                return Err(ReadErrorKind::WrongKind(
                    self.number(wrong),
                    "a block of this function, yet a branch, merge or phi names it",
                ));
            }
        }
        if self.open.irregular {
            let source_order = self.open.first..module.source_order.len() - 1;
            function.verbatim = Some(Box::new(Verbatim { source_order, layout: function.layout() }));
        }
        self.open.body.clear();
        self.module.add_function(function);
        self.owner = GLOBAL;
        Ok(())
    }
}

/// The position in `Module::sections_mut` of the section that an opcode belongs to; `None` for code.
#[inline]
pub fn section_of(op: Op, class: Option<Class>) -> Option<usize> {
    Some(match op {
        Op::Capability | Op::ConditionalCapabilityINTEL => 0,
        Op::Extension | Op::ConditionalExtensionINTEL => 1,
        Op::ExtInstImport => 2,
        Op::MemoryModel | Op::SamplerImageAddressingModeNV => 3,
        Op::EntryPoint | Op::ConditionalEntryPointINTEL => 4,
        Op::ExecutionMode | Op::ExecutionModeId => 5,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => 6,
        Op::Name | Op::MemberName => NAMES,
        Op::ModuleProcessed => 8,
        _ if class == Some(Class::Annotation) || is_annotation(op) => ANNOTATIONS,
        _ if (Op::TypeVmeImageINTEL..=Op::TypeAvcSicResultINTEL).contains(&op) => GLOBALS,
        _ if matches!(class, Some(Class::TypeDeclaration | Class::ConstantCreation)) => GLOBALS,
        Op::Variable
        | Op::UntypedVariableKHR
        | Op::Undef
        | Op::PoisonKHR
        | Op::ConstantStringAMDX
        | Op::SpecConstantStringAMDX
        | Op::TypeNodePayloadArrayAMDX
        | Op::TypeTaskSequenceALTERA
        | Op::ConstantPipeStorage
        | Op::ConstantFunctionPointerINTEL
        | Op::ConstantSizeOfEXT
        | Op::SpecConstantTargetINTEL
        | Op::SpecConstantArchitectureINTEL
        | Op::SpecConstantCapabilitiesINTEL
        | Op::GraphConstantARM
        | Op::AsmTargetINTEL
        | Op::AsmINTEL
        | Op::AliasDomainDeclINTEL
        | Op::AliasScopeDeclINTEL
        | Op::AliasScopeListDeclINTEL => GLOBALS,
        Op::GraphEntryPointARM | Op::GraphARM => TRAILING,
        _ => return None,
    })
}

/// Whether the opcode is one of the many that can only be in the body of a block. A shortcut: false says nothing.
#[inline]
fn is_ordinary(op: Op) -> bool {
    (Op::ImageTexelPointer..=Op::InBoundsPtrAccessChain).contains(&op)
        || (Op::VectorExtractDynamic..Op::Phi).contains(&op)
        || op == Op::ExtInst
}
