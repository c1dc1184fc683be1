//! Fails on an import cycle between sibling modules of any crate in the workspace.
//!
//! A use of an item is a dependency between the two siblings that contain the using module and the defining module.
//! Re-exports are resolved first. A module and its own ancestors may use each other's items.

mod modules;

use modules::{Crate, Path};
use std::collections::{BTreeMap, BTreeSet};

/// For each module and each sibling that it depends on, one use as an example.
type Graph = BTreeMap<Path, BTreeMap<Path, String>>;

fn build_sibling_graph(parsed: &Crate) -> Graph {
    let mut graph = Graph::new();
    for (user, definer, path) in parsed.iter_uses() {
        if let Some(depth) = user.iter().zip(&definer).position(|(left, right)| left != right) {
            let example = format!("{} uses {}", user.join("::"), path.join("::"));
            graph.entry(user[..=depth].to_vec()).or_default().entry(definer[..=depth].to_vec()).or_insert(example);
        }
    }
    graph
}

fn is_reachable(graph: &Graph, start: &Path, goal: &Path) -> bool {
    let (mut visited, mut stack) = (BTreeSet::from([start]), vec![start]);
    while let Some(module) = stack.pop() {
        stack.extend(graph.get(module).into_iter().flat_map(BTreeMap::keys).filter(|&next| visited.insert(next)));
    }
    visited.contains(goal)
}

/// Describes each dependency that is part of a cycle.
fn find_cyclic_dependencies(parsed: &Crate) -> Vec<String> {
    let graph = build_sibling_graph(parsed);
    let edges = graph.iter().flat_map(|(from, targets)| targets.iter().map(move |(to, example)| (from, to, example)));
    edges
        .filter(|(from, to, _)| is_reachable(&graph, to, from))
        .map(|(from, to, example)| format!("{} -> {} ({example})", from.join("::"), to.join("::")))
        .collect()
}

fn read_module_source(root_file: &std::path::Path, module: &[String]) -> String {
    let base = root_file.with_file_name(module.join("/"));
    let candidates = if module.is_empty() {
        vec![root_file.to_owned()]
    } else {
        vec![base.with_extension("rs"), base.join("mod.rs")]
    };
    let source = candidates.iter().find_map(|file| std::fs::read_to_string(file).ok());
    source.unwrap_or_else(|| panic!("cannot read any of {candidates:?}"))
}

#[test]
fn workspace_has_no_import_cycle() {
    let crates_directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let prefix = glob::Pattern::escape(crates_directory.to_str().unwrap());
    let patterns = ["lib.rs", "main.rs", "bin/*/main.rs"].map(|root| format!("{prefix}/*/src/{root}"));
    let root_files: Vec<_> = patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap().flatten()).collect();
    assert!(root_files.len() >= 10, "found only {root_files:?}");
    let mut report = String::new();
    for root_file in root_files {
        for dependency in find_cyclic_dependencies(&Crate::parse(&|module| read_module_source(&root_file, module))) {
            report += &format!("{}: {dependency}\n", root_file.strip_prefix(crates_directory).unwrap().display());
        }
    }
    assert!(report.is_empty(), "these dependencies between sibling modules form cycles:\n{report}");
}

fn check_source(source: &str) -> Vec<String> {
    find_cyclic_dependencies(&Crate::parse(&|_| source.to_owned()))
}

#[test]
fn reports_a_cycle_through_each_kind_of_path() {
    for body in [
        "use crate::b::B;",
        "use crate::{b::{self, B as Renamed}};",
        "use super::b; fn f() { b::g() }",
        "use crate::Exported;",
        "use crate::prelude::*; fn f(_: B) {}",
        "use crate::prelude::*; fn f() { for _ in 0..g() {} }",
        "fn f() { use crate::b::{B, g}; }",
        "fn f() { println!(\"{:?}\", super::b::g()); }",
        "mod child { fn f() { super::super::b::g() } }",
    ] {
        let dependencies = check_source(&format!(
            "pub use b::B as Exported;
             mod prelude {{ pub use crate::b::*; }}
             mod a {{ pub struct A; {body} }}
             mod b {{ use crate::c::C; pub struct B; pub fn g() {{}} }}
             mod c {{ pub struct C(crate::a::A); }}"
        ));
        let edges: Vec<_> = dependencies.iter().map(|dependency| &dependency[..6]).collect();
        assert_eq!(edges, ["a -> b", "b -> c", "c -> a"], "{body}");
    }
}

#[test]
fn accepts_parent_items_local_names_and_tests() {
    let source = "
        pub use b::helper;
        struct Shared(a::A);
        mod a {
            use super::*;
            pub struct A(Option<Box<Shared>>);
            fn f(helper: A) { helper.helper(); }
            #[cfg(test)]
            mod tests { use crate::b::helper; }
        }
        mod b { pub fn helper(_: crate::a::A, _: super::Shared) {} }";
    assert_eq!(check_source(source), [""; 0]);
}
