//! The table of layers in `guide/architecture.md` is true of the source.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use super::{in_project, read};

/// The row of each module in the table, counted from the top.
fn rows() -> HashMap<String, usize> {
    let page = read("guide/architecture.md");
    let table = page.lines().skip_while(|line| !line.starts_with("| module")).take_while(|line| line.starts_with('|'));
    let mut rows = HashMap::new();
    for (row, line) in table.enumerate() {
        let modules = line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        rows.extend(modules.map(|module| (module.to_owned(), row)));
    }
    rows
}

/// The files of the library under `folder`, without its unit tests.
fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(in_project(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if path.file_stem().unwrap() == "tests" {
            continue;
        }
        if in_project(&path).is_dir() { files.extend(source_files(&path)) } else { files.push(path) }
    }
    files
}

/// Splits code into words and single punctuation marks, and leaves out comments.
fn tokens(code: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    for line in code.lines() {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
            let word = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
            let (token, after) = rest.split_at(word.max(first.len_utf8()));
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens
}

/// The first name of a path, or of each path in a group such as `{Cell, graph::{A, B}}`.
fn first_names<'a>(path: &[&'a str]) -> Vec<&'a str> {
    if path[0] != "{" {
        return vec![path[0]];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in path.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        if depth == 0 {
            break;
        }
        if depth == 1 && ["{", ","].contains(&pair[0]) && pair[1] != "}" {
            names.push(pair[1]);
        }
    }
    names
}

/// The names at the crate's root that a file uses. `depth` is the number of `super`s that lead from it to the root.
///
/// A `pub use` only gives an item another public path. It counts where the file also uses what it re-exports.
fn root_names_used(code: &str, depth: usize) -> Vec<&str> {
    let tokens = tokens(code);
    let supers = ["super", ":", ":"].repeat(depth);
    let mut names = Vec::new();
    for start in 0..tokens.len() {
        let (before, rest) = tokens.split_at(start);
        let Some(path) = rest.strip_prefix(&["crate", ":", ":"]).or(rest.strip_prefix(&supers[..])) else { continue };
        if before.ends_with(&["pub", "use"]) {
            names.extend(re_exports_in_use(path, before));
        } else {
            names.extend(first_names(path));
        }
    }
    names
}

/// The first names of those paths in a `pub use` whose items the file also mentions, `before` the statement or after.
fn re_exports_in_use<'a>(path: &[&'a str], before: &[&str]) -> Vec<&'a str> {
    let (statement, after) = path.split_at(path.iter().position(|token| *token == ";").unwrap());
    let (first_names, mut first_name, mut names) = (first_names(path), "", Vec::new());
    for token in statement {
        if first_names.contains(token) {
            first_name = token;
        }
        if token.starts_with(char::is_uppercase) && (before.contains(token) || after.contains(token)) {
            names.push(first_name);
        }
    }
    names
}

/// The module behind each name that `lib.rs` re-exports.
fn modules_of_exports() -> HashMap<String, String> {
    let lib = read("src/lib.rs");
    let mut modules = HashMap::new();
    for statement in tokens(&lib).split(|token| *token == ";") {
        if let Some(start) = statement.iter().position(|token| *token == "use") {
            let (module, names) = statement[start + 1..].split_first().unwrap();
            let names = names.iter().filter(|name| name.starts_with(char::is_uppercase));
            modules.extend(names.map(|name| (name.to_string(), module.to_string())));
        }
    }
    modules
}

#[test]
fn no_module_uses_one_below_it_in_the_table_of_layers() {
    let (rows, exports) = (rows(), modules_of_exports());
    let mut faults = Vec::new();
    for file in source_files(Path::new("src")) {
        let parts: Vec<_> = file.iter().skip(1).map(|part| part.to_str().unwrap().trim_end_matches(".rs")).collect();
        if ["lib", "guide"].contains(&parts[0]) {
            continue;
        }
        let own_row = rows.get(parts[0]).unwrap_or_else(|| panic!("guide/architecture.md lacks `{}`", parts[0]));
        let code = read(&file);
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for name in root_names_used(code, parts.len()) {
            let module = exports.get(name).map_or(name, String::as_str);
            if rows.get(module).is_some_and(|row| row > own_row) {
                faults.push(format!("{} uses `{name}`, of the layer `{module}`", file.display()));
            }
        }
        // These are defined in `defaults`, away from their types, so no path shows who calls them.
        if *own_row < rows["defaults"] {
            let code = tokens(code).concat();
            let calls = ["Executor::new", "Executor::default", "Clock::system"].into_iter();
            faults.extend(
                calls.filter(|call| code.contains(call)).map(|call| format!("{} calls `{call}`", file.display())),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_table_of_layers_names_only_modules_that_exist() {
    for module in rows().keys() {
        assert!(in_project(format!("src/{module}.rs")).exists(), "there is no module `{module}`");
    }
}

#[test]
fn every_way_to_write_a_path_from_the_root_is_found() {
    let code = "
        use crate::{Cell, graph::{scope::Scope, Timers}, sync,};
        use super::Sibling; // crate::comment
        use super::super::table::Rows;
        pub use crate::{item::View, pipeline::Harness};
        fn show(view: View) { crate::platform::prepare() }";
    assert_eq!(root_names_used(code, 2), ["Cell", "graph", "sync", "table", "item", "platform"]);
}
