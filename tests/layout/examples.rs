//! Tests of the checker on made-up trees, which show that each rule can fail and what it lets through.

use crate::{modules::SourceTree, rules};

const NONE: [&str; 0] = [];

fn tree(files: &[(&str, &str)]) -> SourceTree {
    let owned = files
        .iter()
        .map(|(path, text)| (path.to_string(), text.to_string()));
    SourceTree::parse(owned.collect())
}

/// The circles in a folder `m` whose `b.rs` imports from `a.rs`, given the text of `a.rs`.
fn circles_with(a: &str) -> Vec<String> {
    rules::import_circles(&tree(&[
        ("lib.rs", "mod m; pub use m::Renamed;"),
        (
            "m/mod.rs",
            "mod a; mod b; pub use b::*; pub use b::B as Renamed;",
        ),
        ("m/a.rs", &format!("pub struct A; {a}")),
        ("m/b.rs", "use super::a::A; pub struct B; pub fn make() {}"),
    ]))
}

#[test]
fn a_circle_is_found_however_the_item_is_named() {
    for a in [
        "use super::b::B;",
        "use crate::m::{b::{self, B as Other}};",
        "use super::B;",
        "use crate::Renamed;",
        "use super::b; fn f(_: b::B) {}",
        "use super::*; fn f(_: Vec<B>) {}",
        "pub use super::B; fn f(_: B) {}",
        "fn f() { use super::B; }",
        "fn f() { self::super::b::B::new(); }",
        "fn f() { println!(\"{}\", vec![crate::m::B::new()]); }",
        "macro_rules! m { () => { $crate::m::B } }",
        "#[serde(from = \"super::B\")] struct C;",
        "mod inner { use super::super::B; }",
        "#[cfg(not(test))] use super::B;",
    ] {
        assert_eq!(
            circles_with(a),
            ["src/m/a.rs -(B)-> src/m/b.rs -(A)-> src/m/a.rs"],
            "{a}"
        );
    }
}

#[test]
fn what_is_no_import_makes_no_circle() {
    for a in [
        "pub use super::b::B;",
        "pub(crate) use super::b::*;",
        "use other_crate::b::B;",
        "use super::*; use other_crate::B; fn f(_: B) {}",
        "use super::*; fn f(make: u8) { g(make); assert!(x.make); }",
        "/// See [`super::B`].\nconst TEXT: &str = \"super::B\";",
        "#[cfg(test)] use super::B;",
        "#[cfg(all(unix, test))] mod tests { use crate::m::B; }",
        "#[cfg(test)] mod tests;",
        "impl A { #[cfg(test)] fn f(_: super::B) {} }",
    ] {
        assert_eq!(circles_with(a), NONE, "{a}");
    }
}

#[test]
fn every_circle_is_listed_whatever_its_length_and_folders() {
    let tree = tree(&[
        ("lib.rs", "mod p; mod x; mod y;"),
        ("p/mod.rs", "mod child; struct P(child::Child);"),
        ("p/child.rs", "pub struct Child(super::P);"),
        ("x.rs", "pub struct X(crate::y::Y);"),
        ("y/mod.rs", "pub mod z; pub struct Y(z::Z);"),
        ("y/z.rs", "pub struct Z(crate::x::X);"),
    ]);
    assert_eq!(
        rules::import_circles(&tree),
        [
            "src/p/child.rs -(P)-> src/p/mod.rs -(Child)-> src/p/child.rs",
            "src/x.rs -(Y)-> src/y/mod.rs -(Z)-> src/y/z.rs -(X)-> src/x.rs",
        ]
    );
}

#[test]
fn a_module_is_told_from_a_function_of_the_same_name() {
    let circles = |child: &str| {
        rules::import_circles(&tree(&[
            ("lib.rs", "mod a; mod walk; fn walk() { a::f() }"),
            ("walk.rs", "pub struct Step;"),
            ("a.rs", child),
        ]))
    };
    assert_eq!(circles("use crate::walk; pub fn f(_: walk::Step) {}"), NONE);
    assert_eq!(circles("use crate::walk; pub fn f() { walk() }").len(), 1);
}

#[test]
fn imports_upward_and_sideways_and_modules_without_a_row_are_listed() {
    let tree = tree(&[
        (
            "lib.rs",
            "mod top; mod left; mod right; mod low; mod stray; pub use top::Top;",
        ),
        ("top.rs", "pub use crate::low::Low; pub struct Top(Low);"),
        ("left.rs", "use crate::{Top, low::Low, right::Right};"),
        ("right.rs", "pub struct Right(crate::top::Low);"),
        ("low.rs", "pub use crate::right::Right; pub struct Low;"),
        ("stray.rs", ""),
    ]);
    assert_eq!(
        rules::layer_violations(&tree, &[&["top", "planned"], &["left", "right"], &["low"]]),
        [
            "stray has no row",
            "src/left.rs imports from right [Right]",
            "src/left.rs imports from top [Top]",
            "src/low.rs imports from right [Right]",
            "src/right.rs imports from top []",
        ]
    );
}

#[test]
fn a_missing_stage_and_a_stray_file_are_listed() {
    let tree = tree(&[
        ("lib.rs", ""),
        ("stage/mod.rs", ""),
        ("stage/check.rs", ""),
        ("stage/trials/ask.rs", ""),
        ("stage/util.rs", ""),
    ]);
    assert_eq!(
        rules::stage_violations(&tree, &["check", "trials", "score"]),
        [
            "src/stage lacks score",
            "src/stage holds util, which is not a stage"
        ]
    );
}

#[test]
fn type_names_defined_twice_outside_tests_are_listed() {
    let tree = tree(&[
        ("lib.rs", "mod a; mod b;"),
        (
            "a.rs",
            "struct One; trait Two {} struct Three; struct Once; fn f() {} impl I for One { type Item = u8; }",
        ),
        (
            "b.rs",
            "enum One {} fn f() { type Two = u8; } wrap! { struct Three; } impl I for One { type Item = u8; }
             #[cfg(test)] struct Once;",
        ),
    ]);
    assert_eq!(
        rules::repeated_type_names(&tree),
        [
            "One is defined in src/a.rs, src/b.rs",
            "Three is defined in src/a.rs, src/b.rs",
            "Two is defined in src/a.rs, src/b.rs",
        ]
    );
}

#[test]
fn platform_code_outside_the_sandbox_is_listed() {
    let tree = tree(&[
        ("lib.rs", "// unsafe\nconst TIER: &str = \"landlock::\";"),
        ("sandbox/mod.rs", "fn f() { unsafe { libc::fork() } }"),
        ("a.rs", "use nix::unistd; fn f() { unsafe {} }"),
        ("b.rs", "fn f() { m!(libc::EIO, landlock::ABI) }"),
    ]);
    assert_eq!(
        rules::platform_code_outside(&tree, "sandbox"),
        [
            "src/a.rs uses nix",
            "src/a.rs uses unsafe",
            "src/b.rs uses landlock",
            "src/b.rs uses libc",
        ]
    );
}
