//! Draws a module's control flow in Graphviz's DOT language, as `spirv-cfg` does.
//!
//! Labels are friendly names, which hold only letters, digits and `_`, so no string of the module needs escaping.

use crate::Error;
use spirula_grammar::Op;
use spirula_ir::Module;
use spirula_text::{FriendlyNames, native_order};
use std::fmt::Write;

/// The control-flow graph of every function. Edges to merge blocks are dashed, and those to continue targets dotted.
pub fn control_flow_graph(words: &[u32]) -> Result<String, Error> {
    let words = native_order(words);
    let (module, names) = (Module::read(&words)?, FriendlyNames::new(&words));
    let number = |id| module.source_id(id).unwrap_or(0);
    let mut dot = String::from("digraph {\n");
    for (edge, style) in [("merge", "dashed"), ("continue", "dotted")] {
        let (from, to) = (format!("legend_{edge}_src"), format!("legend_{edge}_dest"));
        let _ = writeln!(dot, "{from} [shape=plaintext, label=\"\"];\n{to} [shape=plaintext, label=\"\"];");
        let _ = writeln!(dot, "{from} -> {to} [label=\" {edge}\",style={style}];");
    }
    for function in &module.functions {
        for (index, block) in function.blocks.iter().enumerate() {
            let (node, name) = (number(block.label), names.name(number(block.label)));
            let _ = match index {
                0 => {
                    writeln!(dot, "{node} [label=\"{name}\nFn {} entry\", shape=box];", names.name(number(function.id)))
                }
                _ => writeln!(dot, "{node} [label=\"{name}\"];"),
            };
            for target in module.targets(block.terminator) {
                let _ = writeln!(dot, "{node} -> {};", number(target));
            }
            let styles: &[&str] = match module.op(block.merge) {
                Op::LoopMerge => &["dashed", "dotted"],
                Op::SelectionMerge => &["dashed"],
                _ => &[],
            };
            for (&target, style) in module.args(block.merge).iter().zip(styles) {
                let _ = writeln!(dot, "{node} -> {} [style={style}];", number(target));
            }
        }
    }
    Ok(dot + "}\n")
}
