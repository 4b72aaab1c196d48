//! What the compiler says of a type that is not a `Value`.

use std::{env, fs, process::Command};

/// Compiles the declaration of `Value` along with `types`, and asks that `Document` be one.
fn errors_for(types: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let value = include_str!("../../../src/graph/value.rs");
    let program = format!("{value} {types} fn constant(_: impl Value) {{}} fn user(d: Document) {{ constant(d) }}");
    fs::write(folder.path().join("user.rs"), program).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.current_dir(&folder).args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Awarnings", "user.rs"]);
    String::from_utf8(rustc.output().unwrap().stderr).unwrap()
}

#[test]
fn a_field_that_cannot_cross_threads_is_traced() {
    let errors =
        errors_for("#[derive(Clone)] struct Text(std::rc::Rc<str>);\n#[derive(Clone)] struct Document(Text);\n");
    for expected in ["`Rc<str>` cannot be shared", "within the type `Text`", "wrap it in `seltzer::Local`"] {
        assert!(errors.contains(expected), "{errors}");
    }
}

#[test]
fn a_missing_clone_is_named() {
    let errors = errors_for("struct Document;\n");
    assert!(errors.contains("`Document` cannot flow through a graph") && errors.contains("if it lacks `Clone`"));
}
