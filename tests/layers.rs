//! The layers of docs/architecture.md: a module may name only those that come before it here.

use std::fs;
use std::path::{Path, PathBuf};

const LOWEST_FIRST: &str = "
    sync address compression partitioner table time varint error network status metrics config plan space pool
    record codec wire sasl connection cluster producer consumer admin spool board driver mock";

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The first names of a file's paths from the crate's root, outside its comments and tests.
fn named_modules(source: &str, depth: usize) -> Vec<String> {
    let code = source
        .split("mod tests {")
        .next()
        .unwrap()
        .lines()
        .map(|line| line.split("//").next().unwrap().split("#[doc").next().unwrap());
    let code = code.collect::<Vec<_>>().join("\n").replace(&"super::".repeat(depth), "crate::");
    let first_name = |path: &str| path.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    code.split("crate::").skip(1).map(first_name).collect()
}

#[test]
fn no_module_imports_a_higher_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |module: &str| LOWEST_FIRST.split_whitespace().position(|layer| layer == module);
    let mut faults = Vec::new();
    for file in files(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names: Vec<&str> =
            path.iter().map(|name| name.to_str().unwrap()).filter(|&name| name != "mod").collect();
        if names == ["lib"] || names.contains(&"tests") {
            continue;
        }
        let own = rank(names[0]).unwrap_or_else(|| panic!("{} is in no layer", names[0]));
        for module in named_modules(&fs::read_to_string(&file).unwrap(), names.len()) {
            if rank(&module).is_none_or(|other| other > own) {
                faults.push(format!("{} names crate::{module}", path.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_import_is_found_however_it_is_written() {
    let source =
        "use crate::driver::Waker; // crate::spool\nfn f() { super::super::mock::g() }\nuse crate::{A, B};";
    assert_eq!(named_modules(source, 2), ["driver", "mock", ""]);
}
