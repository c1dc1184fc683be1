//! Who uses each result. The IR keeps no use lists; a pass that needs them builds this snapshot, in two scans.

use crate::{Id, Module};

/// The users of every id, through operands or as their result type. An instruction is listed once per use.
#[derive(Clone, Debug)]
pub struct Users {
    starts: Vec<u32>,
    users: Vec<Id>,
}

impl Users {
    /// Indexes the whole module, in file order, with names and decorations left out. Operands must be resolved.
    pub fn new(module: &Module) -> Users {
        let each_use = |visit: &mut dyn FnMut(Id, Id)| {
            for user in module.insts().filter(|&id| module.annotation_target(id).is_none()) {
                module.ty(user).some().into_iter().chain(module.ids(user)).for_each(|used| visit(user, used));
            }
        };
        let mut starts = vec![0; module.id_count() + 2];
        each_use(&mut |_, used| starts[used.index() + 2] += 1);
        (2..starts.len()).for_each(|position| starts[position] += starts[position - 1]);
        let mut users = vec![Id::NONE; starts[starts.len() - 1] as usize];
        each_use(&mut |user, used| {
            users[starts[used.index() + 1] as usize] = user;
            starts[used.index() + 1] += 1;
        });
        Users { starts, users }
    }

    /// The users of a result; none for one made after the snapshot.
    pub fn of(&self, id: Id) -> &[Id] {
        match self.starts.get(id.index()..id.index() + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}

impl Module {
    /// Every instruction that would be written, but for labels, markers within functions and `OpFunctionEnd`.
    pub fn insts(&self) -> impl Iterator<Item = Id> + '_ {
        let functions = self.functions.iter().flat_map(|f| f.preceding.iter().copied().chain([f.id]).chain(f.insts()));
        let all = self.sections().into_iter().flatten().copied().chain(functions).chain(self.trailing.iter().copied());
        all.filter(|&id| id.is_some() && !self.is_removed(id))
    }
}
