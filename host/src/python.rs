//! Collects the files that a Python command needs, so that its ranks need no folder for them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::{fs, mem};

use rmpi_loader::python::{pack, words};

use crate::Error;

/// The most bytes in all files of one script.
const MOST_BYTES: u64 = 256 << 20;
/// The interpreter has these, and a folder that pip has filled may have compiled copies.
const BUILT_IN: [&str; 2] = ["numpy", "mpi4py"];

/// A Python program's files, and where it imports from.
///
/// Of each folder it takes the modules and packages whose names appear as words in what it has so far.
#[derive(Default)]
pub struct PythonScript {
    search_path: Vec<String>,
    files: BTreeMap<String, Vec<u8>>,
    size: u64,
    words: HashSet<Vec<u8>>,
}

/// As Python's `os.path.normpath` spells it, by which the interpreter looks files up.
fn normalized(path: &Path) -> String {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|it| *it != Component::CurDir) {
        match (part, normal.file_name()) {
            (Component::ParentDir, Some(_)) => _ = normal.pop(),
            _ => normal.push(part),
        }
    }
    Some(normal.to_string_lossy().into_owned()).filter(|it| !it.is_empty()).unwrap_or(".".into())
}

fn has_extension(path: &Path, any: &[&str]) -> bool {
    path.extension().is_some_and(|extension| any.iter().any(|it| extension == *it))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unreadable { path: path.into(), cause }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(unreadable(folder))
}

impl PythonScript {
    /// For the arguments of the command `python`: a script and its own, `-m MODULE`, or `-c CODE`.
    pub fn new(args: &[String]) -> Result<Self, Error> {
        let mut script = Self::default();
        let mut options = args.iter().scan(false, |is_value, arg| {
            Some((arg, mem::replace(is_value, arg == "-W") || arg.starts_with('-')))
        });
        let first = options.find(|(arg, is_option)| {
            !is_option || ["-m", "-c"].iter().any(|it| arg.starts_with(it))
        });
        match first {
            Some((path, false)) => script.add_main(path.as_ref())?,
            _ => {
                // `-m mpi4py app.py` runs a script too.
                let mut paths = args.iter().map(Path::new);
                paths
                    .find(|it| has_extension(it, &["py"]) && it.is_file())
                    .map(|it| script.add_main(it))
                    .transpose()?;
                script.search_path.push(".".into());
                // Which interpreter it needs may show only here, as with `-m mpi4py.futures`.
                script.add("<arguments>.py".into(), args.join(" ").into());
            }
        }
        Ok(script)
    }

    /// Lets it import from a folder of pure-Python packages, or from such a wheel.
    pub fn packages(mut self, path: &Path) -> Result<Self, Error> {
        if !path.metadata().map_err(unreadable(path))?.is_dir() {
            let why = match path.to_string_lossy() {
                name if name.ends_with("-none-any.whl") => None,
                name if name.ends_with(".whl") => {
                    Some("it has compiled code, and only pure-Python packages can run here")
                }
                _ => Some("it is neither a folder nor a wheel"),
            };
            why.map_or(Ok(()), |why| {
                Err(unreadable(path)(io::Error::new(ErrorKind::InvalidData, why)))
            })?;
            self.add_file(path)?;
        }
        self.search_path.push(normalized(path));
        Ok(self)
    }

    /// Reads the modules that it may import, and gives what [`Program::python`](crate::Program::python) takes.
    pub fn pack(mut self) -> Result<Vec<u8>, Error> {
        let folders = self.search_path.iter().map(Path::new).filter(|it| it.is_dir());
        // A folder that cannot be listed still lets the script itself run.
        let mut candidates = Vec::from_iter(folders.flat_map(entries).flatten());
        loop {
            let is_named = |path: &mut PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let name = name.split('.').next().unwrap_or_default();
                let is_mentioned =
                    words(name.as_bytes()).next().is_some_and(|it| self.words.contains(it));
                is_mentioned && !(BUILT_IN.contains(&name) && path.is_dir())
            };
            let named = Vec::from_iter(candidates.extract_if(.., is_named));
            if named.is_empty() {
                let files = self.files.iter().map(|(path, contents)| (&**path, &**contents));
                return Ok(pack(&self.search_path, files));
            }
            named.iter().try_for_each(|path| self.add_importable(path, false))?;
        }
    }

    fn add_main(&mut self, path: &Path) -> Result<(), Error> {
        self.search_path.push(normalized(path.parent().unwrap_or(path)));
        self.add_file(path)
    }

    /// Other files than modules are taken only from a package, and not from any folder that has some.
    fn add_importable(&mut self, path: &Path, is_in_package: bool) -> Result<(), Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match path {
            _ if name.starts_with('.') || name == "__pycache__" => {}
            // The interpreter refuses it by name, if it is imported.
            _ if has_extension(path, &["so", "pyd"]) => self.add(normalized(path), Vec::new()),
            _ if path.is_file() && (is_in_package || has_extension(path, &["py"])) => {
                self.add_file(path)?
            }
            _ if path.is_dir() && !(is_in_package && path.is_symlink()) => {
                let is_package = is_in_package || path.join("__init__.py").is_file();
                let inside = entries(path).unwrap_or_default();
                let is_searched =
                    |it: &&PathBuf| is_package || !it.is_dir() || it.join("__init__.py").is_file();
                inside
                    .iter()
                    .filter(is_searched)
                    .try_for_each(|it| self.add_importable(it, is_package))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        let (mut contents, room) = (Vec::new(), MOST_BYTES.saturating_sub(self.size));
        fs::File::open(path)
            .and_then(|it| it.take(room + 1).read_to_end(&mut contents))
            .map_err(unreadable(path))?;
        if contents.len() as u64 > room {
            let why = "a script and what it imports may have 256 MiB";
            return Err(unreadable(path)(io::Error::new(ErrorKind::FileTooLarge, why)));
        }
        self.add(normalized(path), contents);
        Ok(())
    }

    fn add(&mut self, path: String, contents: Vec<u8>) {
        if path.ends_with(".py") || self.files.is_empty() {
            self.words.extend(words(&contents).map(Vec::from));
        }
        self.size += contents.len() as u64;
        self.files.insert(path, contents);
    }
}
