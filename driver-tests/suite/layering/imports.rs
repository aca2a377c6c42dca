//! Which source file names which other, found from the paths among its tokens.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};

/// For each module with a file, written as `store::table`, the others that it uses.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

type Path = Vec<String>;

const ITEM_KEYWORDS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// The path behind each name that a `use` brings in. Globs have the name `*`.
    brought_in: Vec<(String, Path)>,
    mentioned: Vec<Path>,
}

/// Takes each module's path and text. A re-exported name counts for the file that defines it.
pub fn find(sources: impl Iterator<Item = (Path, String)>) -> Imports {
    let read = |(path, text): (Path, String)| {
        let mut module = Module::default();
        module.read(text.parse().unwrap(), &path);
        (path, module)
    };
    let modules: BTreeMap<Path, Module> = sources.map(read).collect();
    let imports = |(path, module): (&Path, &Module)| {
        let homes = module.mentioned.iter().map(|mention| home(&modules, mention));
        let others = homes.filter(|home| home != path && !home.is_empty());
        (path.join("::"), others.map(|home| home.join("::")).collect())
    };
    modules.iter().map(imports).collect()
}

fn home(modules: &BTreeMap<Path, Module>, path: &[String]) -> Path {
    let length = (0..=path.len()).rev().find(|&length| modules.contains_key(&path[..length])).unwrap();
    let (file, rest) = path.split_at(length);
    let Some((name, rest)) = rest.split_first() else { return file.to_vec() };
    let origin = |(alias, origin): &(String, Path)| match alias.as_str() {
        "*" if modules.get(origin).is_some_and(|all| all.defined.contains(name)) => Some(origin.clone()),
        _ if alias == name && !origin.starts_with(&path[..=length]) => {
            Some(home(modules, &[origin, rest].concat()))
        }
        _ => None,
    };
    let module = &modules[file];
    let elsewhere = module.brought_in.iter().filter(|_| !module.defined.contains(name)).find_map(origin);
    elsewhere.unwrap_or_else(|| file.to_vec())
}

/// Any other first word is taken for a child. One that is none leads back to the file itself.
fn absolute(path: &[String], scope: &[String]) -> Path {
    match path.first().map(String::as_str) {
        Some("crate" | "paa_cc") => path[1..].to_vec(),
        Some("super") => absolute(&path[1..], &scope[..scope.len() - 1]),
        _ => scope.iter().chain(path).filter(|word| *word != "self").cloned().collect(),
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// Each name in the tree of a `use`, with its path.
fn leaves(tree: &[TokenTree], mut path: Path) -> Vec<(String, Path)> {
    for (index, token) in tree.iter().enumerate() {
        match token {
            TokenTree::Group(branches) => {
                let tokens: Vec<_> = branches.stream().into_iter().collect();
                let branches = tokens.split(|token| is(token, ",")).filter(|branch| !branch.is_empty());
                return branches.flat_map(|branch| leaves(branch, path.clone())).collect();
            }
            _ if is(token, "*") => return vec![("*".into(), path)],
            _ if is(token, "as") => return vec![(tree[index + 1].to_string(), path)],
            TokenTree::Ident(word) if word != "self" => path.push(word.to_string()),
            _ => {}
        }
    }
    path.last().cloned().map(|name| (name, path)).into_iter().collect()
}

impl Module {
    fn read(&mut self, tokens: TokenStream, scope: &[String]) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (_, [TokenTree::Ident(name), TokenTree::Group(body), after @ ..])
                    if is(first, "mod") && body.delimiter() == Delimiter::Brace =>
                {
                    self.read(body.stream(), &[scope, &[name.to_string()]].concat());
                    after
                }
                (_, [TokenTree::Ident(_), ..]) if is(first, "use") => self.read_use(after, scope),
                (_, [TokenTree::Ident(name), ..]) if ITEM_KEYWORDS.iter().any(|word| is(first, word)) => {
                    self.defined.insert(name.to_string());
                    after
                }
                (TokenTree::Ident(_), _) => self.read_path(rest, scope),
                (TokenTree::Group(group), _) => {
                    self.read(group.stream(), scope);
                    after
                }
                _ => after,
            };
        }
    }

    fn read_use<'t>(&mut self, tokens: &'t [TokenTree], scope: &[String]) -> &'t [TokenTree] {
        let (tree, after) = tokens.split_at(tokens.iter().position(|token| is(token, ";")).unwrap());
        for (name, path) in leaves(tree, Path::new()) {
            self.mentioned.push(absolute(&path, scope));
            self.brought_in.push((name, absolute(&path, scope)));
        }
        after
    }

    fn read_path<'t>(&mut self, tokens: &'t [TokenTree], scope: &[String]) -> &'t [TokenTree] {
        let (mut path, mut rest) = (vec![tokens[0].to_string()], &tokens[1..]);
        while let [first, second, TokenTree::Ident(word), after @ ..] = rest
            && is(first, ":")
            && is(second, ":")
        {
            path.push(word.to_string());
            rest = after;
        }
        self.mentioned.extend((path.len() > 1).then(|| absolute(&path, scope)));
        rest
    }
}

#[test]
fn every_way_of_naming_another_file_is_found() {
    let sources = [
        ("", "mod a; mod b;"),
        ("a", "pub use one::One as First; pub use two::*;"),
        ("a::one", "struct One; mod tests { use super::*; use super::super::{three::{self, X}}; }"),
        ("a::two", "struct Two; /// crate::b\nconst TEXT: &str = \"crate::b\";"),
        ("a::three", "use std::fmt; fn f() { format!(\"{}\", crate::b::g()); }"),
        ("b", "use crate::a::{First, Two};"),
    ];
    let path = |name: &str| name.split_terminator("::").map(String::from).collect();
    let found = find(sources.into_iter().map(|(name, text)| (path(name), text.to_owned())));
    let of = |module: &str| Vec::from_iter(found[module].iter().cloned()).join(" ");
    assert_eq!(["a::one", "a::two", "a::three", "b"].map(of), ["a::three", "", "b", "a::one a::two"]);
}
