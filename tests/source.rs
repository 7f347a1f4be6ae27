//! What the manual says about the source tree itself.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn files(path: impl AsRef<Path>) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path.as_ref().into()],
    }
}

fn pages() -> impl Iterator<Item = PathBuf> {
    files("docs")
        .into_iter()
        .chain(["README.md".into()])
        .filter(|path| path.extension() == Some("md".as_ref()))
}

/// The first group of each match.
fn find(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].into()).collect()
}

#[test]
fn imports_go_one_way() {
    // Blank lines part the layers in `lib.rs`.
    let layers: Vec<_> = read("src/lib.rs").split("\n\n").map(|part| find(r"mod ([a-z]+);", part)).collect();
    // A macro's `$crate` is for its caller.
    let import = Regex::new(r"[^$]crate::([a-zA-Z_]+|\{)").unwrap();
    for path in files("src").iter().filter(|path| !path.ends_with("lib.rs") && !path.ends_with("tests.rs")) {
        let module = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap().to_str().unwrap();
        let layer = layers.iter().position(|layer| layer.iter().any(|name| name == module)).unwrap();
        let text = read(path);
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for used in import.captures_iter(&code.join("\n")).map(|groups| groups[1].to_string()) {
            // An exported macro is named from the root.
            let used = if used == "s" { "layout".into() } else { used };
            let is_allowed = used == module || layers[..layer].concat().contains(&used);
            assert!(is_allowed, "{} may not use `crate::{used}`", path.display());
        }
    }
}

/// A block of Rust that starts with a path, as a comment, quotes that file. Any other must be a doctest.
#[test]
fn rust_in_the_manual_is_run_or_quoted() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    for page in pages() {
        for block in find(r"(?ms)^```rust[^\n]*\n(.*?)^```", &read(&page)) {
            let page = page.display();
            if let Some((path, quote)) = block.strip_prefix("// ").and_then(|rest| rest.split_once(".rs\n")) {
                let source = read(format!("{path}.rs"));
                assert!(
                    unindented(&source).contains(&unindented(quote)),
                    "{page} misquotes {path}.rs:\n{quote}"
                );
            } else {
                let include = format!("include_str!(\"../{page}\")");
                assert!(read("src/lib.rs").contains(&include), "`guides` in src/lib.rs lacks {page}");
            }
        }
    }
}

#[test]
fn links_in_the_manual_lead_somewhere() {
    let anchor = |heading: &String| {
        heading
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    for page in pages() {
        for link in find(r"\]\(([^):]+)\)", &read(&page)) {
            let (file, section) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section =
                || find(r"(?m)^#+ (.*)", &read(&target)).iter().any(|title| anchor(title) == section);
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{} links to {link}",
                page.display()
            );
        }
    }
}
