//! Shrinks a module while it stays valid and still shows something, such as a fault in a driver or an optimizer.
//!
//! Each kind of edit is tried at all its sites at once, then at halves of them, down to single sites, and the kinds
//! repeat until none gains. Only a valid, smaller module is ever shown to the caller's test, so the search ends.

mod edits;

use spirula_ir::Module;

use crate::optimizer::catch_panic;
use crate::{Error, Optimizer, Pass, Steps, ValidateOptions, validate};

/// The result of [`reduce`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// The smallest module that passed the test.
    pub words: Vec<u32>,
    /// Whether it is free of names, source text and debug information. They stay only if the test needs them.
    pub is_stripped: bool,
}

/// Shrinks a valid module for as long as `shows` says that it still shows what matters. Gives `None` if the module as
/// it is does not. An error from `shows` ends the search.
///
/// `shows` only sees valid modules, and each that it accepts is the best so far.
///
/// ```
/// # let shader = spirula::load(include_bytes!("../../tests/files/answer.spvasm"), Default::default())?;
/// let has_call = |words: &[u32]| -> Result<bool, spirula::Error> {
///     Ok(spirula::disassemble(words, &Default::default())?.contains("OpFunctionCall"))
/// };
/// let reduced = spirula::reduce(&shader, &Default::default(), has_call)?.expect("the shader has a call");
/// assert!(reduced.words.len() < shader.len() && has_call(&reduced.words)?);
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn reduce<E: From<Error>>(
    words: &[u32],
    rules: &ValidateOptions,
    mut shows: impl FnMut(&[u32]) -> Result<bool, E>,
) -> Result<Option<Reduced>, E> {
    validate(words, rules).map_err(Error::from)?;
    if !shows(words)? {
        return Ok(None);
    }
    let mut search = Search { best: words.to_vec(), size: size(words)?, rules, shows: &mut shows };
    let unused = Steps::DEAD_VARIABLES | Steps::DEAD_INTERFACE | Steps::DEAD_CONSTANTS | Steps::UNIFY_CONSTANTS;
    loop {
        let before = search.size;
        search.try_pass(Pass::StripDebug)?;
        for edit in edits::ALL {
            search.try_edit(edit)?;
            search.try_pass(Pass::Optimize(unused))?;
        }
        // These take whole modules, so they come when single edits have done what they can.
        for steps in [Steps::INLINE | Steps::DEAD_FUNCTIONS, Steps::PRIVATES, Steps::PROMOTE, Steps::FOLD] {
            if search.size == before {
                search.try_pass(Pass::Optimize(steps))?;
            }
        }
        if search.size == before {
            break;
        }
    }
    search.try_pass(Pass::CompactIds)?;
    let is_stripped = search.after(Pass::StripDebug).is_some_and(|stripped| stripped.len() == search.best.len());
    Ok(Some(Reduced { words: search.best, is_stripped }))
}

/// What is made smaller, in order: the words of code, all words, and the id bound. Code may so give way to a constant.
type Size = (usize, usize, u32);

fn size(words: &[u32]) -> Result<Size, Error> {
    let module = Module::read(words)?;
    let code = module.functions.iter().flat_map(|function| function.insts()).map(|id| 3 + module.words(id).len());
    Ok((code.sum(), words.len(), words[3]))
}

struct Search<'a, E> {
    best: Vec<u32>,
    size: Size,
    rules: &'a ValidateOptions,
    shows: &'a mut dyn FnMut(&[u32]) -> Result<bool, E>,
}

impl<E: From<Error>> Search<'_, E> {
    /// Makes a candidate the best module, if it is smaller, valid, and passes the test.
    fn offer(&mut self, candidate: Option<Vec<u32>>) -> Result<bool, E> {
        let Some((Ok(size), words)) = candidate.map(|words| (size(&words), words)) else { return Ok(false) };
        let is_better = size < self.size && validate(&words, self.rules).is_ok() && (self.shows)(&words)?;
        if is_better {
            (self.best, self.size) = (words, size);
        }
        Ok(is_better)
    }

    fn after(&self, pass: Pass) -> Option<Vec<u32>> {
        Optimizer { validation: crate::Validation::Skip, ..Optimizer::default() }.then(pass).run(&self.best).ok()
    }

    fn try_pass(&mut self, pass: Pass) -> Result<bool, E> {
        self.offer(self.after(pass))
    }

    /// Tries an edit on ever shorter runs of its sites, from the last to the first, as uses come after definitions.
    fn try_edit(&mut self, edit: edits::Edit) -> Result<(), E> {
        let mut run = self.apply(edit, 0..0).0;
        while run > 0 {
            let mut end = self.apply(edit, 0..0).0;
            while end > 0 {
                let start = end.saturating_sub(run);
                let (sites, candidate) = self.apply(edit, start..end);
                self.offer(candidate)?;
                end = start.min(sites);
            }
            run = if run == 1 { 0 } else { run.div_ceil(2) };
        }
        Ok(())
    }

    /// How many sites the edit has, and the module with these of them edited.
    fn apply(&self, edit: edits::Edit, chosen: std::ops::Range<usize>) -> (usize, Option<Vec<u32>>) {
        let mut sites = 0;
        let words = catch_panic(|| {
            let mut module = Module::read(&self.best)?;
            edit(&mut module, &mut || {
                sites += 1;
                chosen.contains(&(sites - 1))
            });
            module.resolve_all_aliases();
            Ok(module.write()?)
        });
        (sites, words.ok())
    }
}
