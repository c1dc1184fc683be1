//! Parses a crate into modules, and resolves each path in them to the module that defines the item.
//!
//! Paths are read from tokens, so those in macro arguments count too. Method calls are not imports, and `#[cfg(test)]`
//! items are ignored.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};
use syn::Item;

/// The segments of a path. A module's path starts below the crate root.
pub type Path = Vec<String>;

#[derive(Default)]
struct Module {
    /// The names of the items that it defines, except child modules.
    items: BTreeSet<String>,
    /// The name and the path of each `use`. The name of a glob import is `*`.
    imports: Vec<(String, Path)>,
    /// Every path that it mentions.
    references: BTreeSet<Path>,
}

/// The modules of one crate.
#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Path, Module>,
}

/// The definition of a name.
enum Definition {
    Module(Path),
    /// An item of the module at this path.
    Item(Path),
}

/// The lookups in progress, as module and name, which end the recursion of mutual glob imports.
type LookupStack = Vec<(Path, String)>;

impl Crate {
    /// Parses a crate. `read_source` returns the source text of the module at a path.
    pub fn parse(read_source: &dyn Fn(&[String]) -> String) -> Self {
        let mut parsed = Self::default();
        parsed.add_module(Vec::new(), None, read_source);
        parsed
    }

    fn add_module(&mut self, path: Path, inline_items: Option<Vec<Item>>, read_source: &dyn Fn(&[String]) -> String) {
        let items = inline_items.unwrap_or_else(|| syn::parse_file(&read_source(&path)).expect("valid Rust").items);
        let mut module = Module::default();
        for item in items {
            let tokens = item.to_token_stream();
            if is_test_item(tokens.clone()) {
                continue;
            }
            match item {
                // A `#[path]` module is a file of another crate, and is checked there.
                Item::Mod(child) if child.attrs.iter().any(|attribute| attribute.path().is_ident("path")) => continue,
                Item::Mod(child) => {
                    let child_path = [&path[..], &[child.ident.to_string()]].concat();
                    self.add_module(child_path, child.content.map(|content| content.1), read_source);
                    continue;
                }
                Item::Use(item) => collect_paths(item.tree.to_token_stream(), &[], true, &mut module.imports),
                item => module.items.extend(get_item_name(&item)),
            }
            let mut paths = Vec::new();
            collect_paths(tokens, &[], false, &mut paths);
            module.references.extend(paths.into_iter().map(|(_, path)| path));
        }
        self.modules.insert(path, module);
    }

    /// Each use of an item, as the using module, the defining module and the path as written.
    pub fn iter_uses(&self) -> impl Iterator<Item = (&Path, Path, &Path)> {
        let references =
            self.modules.iter().flat_map(|(user, module)| module.references.iter().map(move |path| (user, path)));
        references.filter_map(|(user, path)| match self.resolve_path(user, path, false, &mut Vec::new())? {
            Definition::Item(definer) => Some((user, definer, path)),
            Definition::Module(_) => None,
        })
    }

    /// Resolves `path` as written in `module`. Returns `None` for a path outside the crate.
    fn resolve_path(&self, module: &Path, path: &Path, is_module: bool, stack: &mut LookupStack) -> Option<Definition> {
        let mut current = module.clone();
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => current.clear(),
                "super" => drop(current.pop()?),
                "self" => {}
                name => match self.resolve_name(&current, name, is_module || index + 1 < path.len(), stack)? {
                    Definition::Module(next) => current = next,
                    item => return Some(item),
                },
            }
        }
        Some(Definition::Module(current))
    }

    /// Looks `name` up in the module at `path`. A function and a module can share a name; `is_module` selects one.
    fn resolve_name(&self, path: &Path, name: &str, is_module: bool, stack: &mut LookupStack) -> Option<Definition> {
        let (module, lookup) = (&self.modules[path], (path.clone(), name.to_owned()));
        let child_path = [&path[..], &[name.to_owned()]].concat();
        let child = self.modules.contains_key(&child_path).then_some(Definition::Module(child_path));
        if is_module && child.is_some() || stack.contains(&lookup) {
            return child;
        }
        if module.items.contains(name) {
            return Some(Definition::Item(path.clone()));
        }
        stack.push(lookup);
        let is_imported = module.imports.iter().any(|import| import.0 == name);
        let definition = module.imports.iter().find_map(|(alias, target)| match alias.as_str() {
            "*" if !is_imported && child.is_none() => match self.resolve_path(path, target, true, stack)? {
                Definition::Module(source) => self.resolve_name(&source, name, is_module, stack),
                Definition::Item(_) => None,
            },
            alias if alias == name => self.resolve_path(path, target, is_module, stack),
            _ => None,
        });
        stack.pop();
        definition.or(child)
    }
}

fn is_test_item(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut attributes = tokens.as_chunks::<2>().0.iter().take_while(|pair| is_punctuation(pair.first(), '#'));
    attributes.any(|pair| pair[1].to_string().replace(' ', "") == "[cfg(test)]")
}

fn get_item_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_punctuation(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punctuation)) if punctuation.as_char() == character)
}

fn starts_with_path_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(first), ..] if first.as_char() == ':' && first.spacing() == Spacing::Joint)
        && is_punctuation(tokens.get(1), ':')
}

/// Appends each path in `tokens` to `paths`, after `prefix` and with the name that a `use` would bind.
///
/// Outside a use tree, a lone lowercase identifier counts only if it is called, since it may be a local variable.
fn collect_paths(tokens: TokenStream, prefix: &[String], is_use_tree: bool, paths: &mut Vec<(String, Path)>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let (mut rest, mut is_member) = (&tokens[..], false);
    while let [first, tail @ ..] = rest {
        rest = tail;
        match first {
            TokenTree::Group(group) => collect_paths(group.stream(), prefix, is_use_tree, paths),
            TokenTree::Ident(name) if !is_member => {
                let mut path = [prefix, &[name.to_string()]].concat();
                let mut alias = None;
                while starts_with_path_separator(rest) {
                    match rest.get(2) {
                        Some(TokenTree::Ident(segment)) => path.push(segment.to_string()),
                        Some(TokenTree::Group(group)) => collect_paths(group.stream(), &path, true, paths),
                        token if is_punctuation(token, '*') => alias = Some("*".to_owned()),
                        _ => break,
                    }
                    if matches!(rest[2], TokenTree::Group(_)) {
                        alias = Some("_".to_owned());
                    }
                    rest = &rest[3..];
                }
                if is_use_tree
                    && let [TokenTree::Ident(keyword), new_name, tail @ ..] = rest
                    && keyword == "as"
                {
                    (alias, rest) = (Some(new_name.to_string()), tail);
                }
                let is_called = is_punctuation(rest.first(), '!')
                    || matches!(rest, [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Parenthesis);
                if is_use_tree || is_called || path.len() > 1 || path[0].starts_with(char::is_uppercase) {
                    let last_name = path.iter().rfind(|segment| *segment != "self").cloned();
                    paths.push((alias.or(last_name).unwrap_or_default(), path));
                }
            }
            TokenTree::Punct(_) if is_use_tree && is_punctuation(Some(first), '*') => {
                paths.push(("*".to_owned(), prefix.to_vec()));
            }
            _ => {}
        }
        // A field, a method call or a function declaration follows, but not the end of a range.
        let previous = tokens[..tokens.len() - tail.len() - 1].last();
        is_member = is_punctuation(Some(first), '.') && !is_punctuation(previous, '.')
            || matches!(first, TokenTree::Ident(keyword) if keyword == "fn");
    }
}
