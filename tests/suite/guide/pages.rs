//! Every page can be reached, its code is run, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{in_project, read};

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: Vec<String>,
    /// Each with the words after its opening fence.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn at(path: impl AsRef<Path>) -> Self {
        let (mut page, mut text, mut language) = (Self::default(), String::new(), String::new());
        for event in Parser::new_ext(&read(path), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(CodeBlockKind::Indented)) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(words))) => {
                    (text, language) = (String::new(), words.into_string());
                }
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => page.blocks.push((std::mem::take(&mut language), text.clone())),
                _ => {}
            }
        }
        page
    }
}

/// As mdBook and GitHub make one from a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

fn chapters() -> Vec<String> {
    let names = fs::read_dir(in_project("guide")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md") && name != "SUMMARY.md").collect()
}

fn every_file() -> Vec<PathBuf> {
    let chapters = chapters().into_iter().map(|name| Path::new("guide").join(name));
    chapters.chain(["guide/SUMMARY.md".into(), "README.md".into()]).collect()
}

#[test]
fn every_page_is_in_the_book_the_readme_and_the_doctests() {
    let (book, readme, doctests) = (Page::at("guide/SUMMARY.md"), Page::at("README.md"), read("src/guide.rs"));
    assert!(doctests.contains(r#"include_str!("../README.md")"#));
    for name in chapters() {
        assert!(book.links.contains(&name), "guide/SUMMARY.md lacks {name}");
        assert!(readme.links.contains(&format!("guide/{name}")), "README.md lacks {name}");
        assert!(doctests.contains(&format!(r#"include_str!("../guide/{name}")"#)), "src/guide.rs lacks {name}");
    }
}

#[test]
fn every_rust_block_is_whole_and_checks_something() {
    for path in every_file() {
        for (language, code) in Page::at(&path).blocks {
            let block = format!("{}:\n{code}", path.display());
            let is_known = ["rust", "rust,ignore", "sh", "text", "toml"].contains(&&*language)
                || language.contains("compile_fail");
            assert!(is_known, "{language:?} is not run, in {block}");
            if language == "rust" {
                assert!(code.contains("assert"), "nothing is asserted in {block}");
                assert!(!code.lines().any(|line| line.trim_start().starts_with("# ")), "a line is hidden in {block}");
            }
        }
    }
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for path in every_file() {
        for link in Page::at(&path).links.into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            // The built book has nothing outside its own folder.
            let resolves = !file.starts_with("..")
                && in_project(&target).exists()
                && (anchor.is_empty() || Page::at(&target).anchors.iter().any(|known| known == anchor));
            if !resolves {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

/// `.ci/toolkits` compiles and tests those views, which a doctest cannot.
#[test]
fn every_block_that_is_not_run_is_an_excerpt_of_a_toolkits_view() {
    let unindented = |code: &str| Vec::from_iter(code.lines().map(str::trim)).join("\n");
    let views = ["egui/src/main.rs", "iced/src/main.rs", "slint/src/main.rs", "leptos/src/view.rs"];
    let views = views.map(|view| unindented(&read(Path::new("examples/toolkits").join(view))));
    for path in every_file() {
        for (_, code) in Page::at(&path).blocks.iter().filter(|(language, _)| language == "rust,ignore") {
            let excerpt = unindented(code);
            assert!(views.iter().any(|view| view.contains(&excerpt)), "{}:\n{code}", path.display());
        }
    }
}
