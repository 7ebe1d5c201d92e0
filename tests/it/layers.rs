//! Which of semel's source files may import which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::{Captures, Regex};

/// The names that lead to a module or an item, from the crate's root.
type ItemPath = Vec<String>;

/// What each module imports. A name is traced through re-exports to the file that defines it.
type Imports = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

/// Each module's code, with no comments or unit tests, and with `a::{b, c}` written as `a::b, a::c`.
fn sources() -> BTreeMap<ItemPath, String> {
    fn read(path: &Path, module: ItemPath, found: &mut BTreeMap<ItemPath, String>) {
        for entry in path.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
            let inner = [module.clone(), vec![name.clone()]].concat();
            if entry.is_dir() {
                read(&entry, inner, found);
            } else if entry.extension().is_some_and(|extension| extension == "rs") {
                let module = if name == "mod" || name == "lib" { module.clone() } else { inner };
                found.insert(module, std::fs::read_to_string(entry).unwrap());
            }
        }
    }
    let mut found = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut found);
    let group = Regex::new(r"([\w:]+)::\{([^{}]*)\}").unwrap();
    let spread = |found: &Captures| {
        Vec::from_iter(found[2].split(',').map(|name| format!("{}::{}", &found[1], name.trim())))
            .join(", ")
    };
    for code in found.values_mut() {
        let lines = code.split("\nmod tests {").next().unwrap().lines();
        *code = Vec::from_iter(lines.map(|line| line.split("//").next().unwrap())).join("\n");
        while code.contains("::{") && group.is_match(code) {
            *code = group.replace_all(code, spread).into_owned();
        }
    }
    found
}

fn imports() -> Imports {
    let sources = sources();
    let paths_in = |module: &ItemPath, code: &str| {
        let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        let paths = words.filter(|word| word.contains("::")).filter_map(|word| {
            let mut path = module.clone();
            for (at, name) in word.split("::").enumerate() {
                match name {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" | "" => {}
                    name => path.push(name.to_owned()),
                }
                if at == 0 && !sources.contains_key(&path) {
                    return None;
                }
            }
            Some(path)
        });
        Vec::from_iter(paths)
    };
    // What each `use` stands for.
    let mut aliases = BTreeMap::new();
    for (module, code) in &sources {
        let uses = code.split("use ").skip(1).map(|rest| rest.split(';').next().unwrap());
        for path in uses.flat_map(|line| paths_in(module, line)) {
            aliases.insert([&module[..], &path[path.len().saturating_sub(1)..]].concat(), path);
        }
    }
    let file_of = |mut path: ItemPath| loop {
        let depth = (0..=path.len()).rfind(|&depth| sources.contains_key(&path[..depth])).unwrap();
        match path.get(..=depth).and_then(|name| aliases.get(name).filter(|&to| to != name)) {
            Some(original) => path = original.clone(),
            None => return path[..depth].to_vec(),
        }
    };
    let of_each = sources.iter().map(|(module, code)| {
        (module.clone(), paths_in(module, code).into_iter().map(file_of).collect())
    });
    of_each.collect()
}

#[test]
fn neither_wing_imports_the_other_or_what_stands_above_it() {
    let allowed = |top: &str| match top {
        "cli" => &["cli", "sandbox", "check", "service", "value"][..],
        "sandbox" => &["sandbox", "check", "service", "value"],
        "check" => &["check", "value"],
        "service" => &["service", "value"],
        "value" => &["value"],
        "main" => &[],
        other => panic!("src/{other} has no place in the architecture"),
    };
    for (module, imported) in imports().iter().filter(|(module, _)| !module.is_empty()) {
        for other in imported.iter().filter(|other| !other.is_empty()) {
            assert!(allowed(&module[0]).contains(&&*other[0]), "{module:?} imports {other:?}");
        }
    }
}

#[test]
fn the_check_and_what_it_stands_on_use_neither_sqlite_nor_actix() {
    for (module, code) in sources() {
        let is_light = module.first().is_some_and(|top| top == "check" || top == "value");
        let heavy = ["rusqlite", "r2d2", "actix"].into_iter().find(|name| code.contains(name));
        assert!(!is_light || heavy.is_none(), "{module:?} uses {heavy:?}");
    }
}

/// A folder counts as one file to its neighbours. Its `mod.rs` and the files in it may import each
/// other, since that is where their shared names stand.
#[test]
fn no_files_import_each_other_in_a_circle_at_any_depth() {
    let mut neighbours = Imports::new();
    for (module, imported) in imports() {
        for other in imported {
            if let Some(at) = module.iter().zip(&other).position(|(one, other)| one != other) {
                neighbours.entry(module[..=at].to_vec()).or_default().insert(other[..=at].to_vec());
            }
        }
    }
    // What imports nothing, or is imported by nothing, is in no circle. In the end only circles remain.
    loop {
        let before = neighbours.clone();
        neighbours.retain(|module, imported| {
            imported.retain(|other| before.contains_key(other));
            !imported.is_empty() && before.values().any(|others| others.contains(module))
        });
        if neighbours == before {
            break;
        }
    }
    assert!(neighbours.is_empty(), "these import each other: {neighbours:?}");
}
