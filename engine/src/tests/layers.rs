//! The top-level modules of the engine, and those of the C library, import one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each top-level module, the others that it depends on.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// A file's words and punctuation, without its comments and its unit tests.
fn tokens(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut tokens = Vec::new();
    for mut rest in code.lines().map(|line| line.split("//").next().unwrap().trim()) {
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_');
            let (token, after) = rest.split_at(word.unwrap_or(rest.len()).max(first.len_utf8()));
            tokens.push(token.to_string());
            rest = after.trim_start();
        }
    }
    tokens
}

/// Every file below `path`, with how many `super::` lead from it to the crate's root.
fn files(path: &Path, depth: usize) -> Vec<(PathBuf, usize)> {
    let Ok(entries) = fs::read_dir(path) else {
        return vec![(path.into(), depth - usize::from(path.ends_with("mod.rs")))];
    };
    entries.flat_map(|entry| files(&entry.unwrap().path(), depth + 1)).collect()
}

/// The first name of a path, or of each path in a list in braces.
fn first_names(path: &[String]) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in path.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match depth {
            0 if names.is_empty() => return vec![&pair[0]],
            0 => break,
            1 if pair[0] == "{" || pair[0] == "," => names.push(pair[1].as_str()),
            _ => {}
        }
    }
    names
}

/// What a file names at the crate's root, through `crate::` or enough of `super::`.
fn root_names(tokens: &[String], depth: usize) -> Vec<&str> {
    let prefixes = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
    let after_prefix = |at: usize| {
        let is_here = |it: &&Vec<&str>| tokens[at..].iter().take(it.len()).eq(it.iter());
        prefixes.iter().find(is_here).map(|prefix| first_names(&tokens[at + prefix.len()..]))
    };
    (0..tokens.len()).filter_map(after_prefix).flatten().collect()
}

fn defines(files: &[(Vec<String>, usize)], name: &str) -> bool {
    let mut pairs = files.iter().flat_map(|(tokens, _)| tokens.windows(2));
    pairs.any(|it| (it[0] == "struct" || it[0] == "enum") && it[1] == name)
}

fn graph(source: &Path) -> Graph {
    let mut modules = BTreeMap::<String, Vec<_>>::new();
    for (file, depth) in files(source, 0) {
        let top = file.strip_prefix(source).unwrap().iter().next().unwrap();
        let top = top.to_str().unwrap().trim_end_matches(".rs").to_string();
        modules.entry(top).or_default().push((tokens(&file), depth));
    }
    modules.remove("tests");
    // A name that the root imports stands for the module that it comes from.
    let (root, _) = modules.remove("lib").unwrap().remove(0);
    let mut homes = BTreeMap::new();
    for statement in root.split(|token| token == ";") {
        if let Some(at) = statement.iter().position(|token| token == "use")
            && modules.contains_key(&statement[at + 1])
        {
            homes.extend(statement[at + 2..].iter().map(|name| (&**name, &*statement[at + 1])));
        }
    }
    let dependencies = |(module, files): (&String, &Vec<(Vec<String>, usize)>)| {
        let names = files.iter().flat_map(|(tokens, depth)| root_names(tokens, *depth));
        let others = names.map(|name| *homes.get(name).unwrap_or(&name));
        let others =
            others.filter(|it| it != module && (modules.contains_key(*it) || *it == "imports"));
        // Methods need no import, so an `impl` of another module's type could hide a cycle.
        for found in files.iter().flat_map(|(tokens, _)| tokens.windows(3)) {
            if found[0] == "impl" && found[2] == "{" && !defines(files, &found[1]) {
                let owner = modules.iter().find(|(_, files)| defines(files, &found[1]));
                assert!(
                    owner.is_none(),
                    "`{module}` adds methods to another module's {}",
                    found[1]
                );
            }
        }
        (module.clone(), others.map(String::from).collect())
    };
    modules.iter().map(dependencies).collect()
}

#[test]
fn a_module_imports_only_those_before_it_in_its_crates_table_of_layers() {
    // One import of each is named, to show that imports are found at all.
    for (package, user, used) in [("engine", "rank", "platform"), ("guest-sdk/c", "api", "info")] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
        let root = fs::read_to_string(source.join("lib.rs")).unwrap();
        let rows = root.lines().filter(|line| line.starts_with("//! |"));
        let order: Vec<_> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
        let place = |module: &str| {
            let place = order.iter().position(|it| *it == module);
            place.unwrap_or_else(|| panic!("`{module}` of {package} has no layer"))
        };
        let graph = graph(&source);
        assert!(graph[user].contains(used));
        for (module, others) in &graph {
            for other in others {
                assert!(place(other) < place(module), "`{module}` of {package} imports `{other}`");
            }
        }
    }
}
