//! Reads what a student has handed in, by the rules of the playground's Open.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use regex_lite::Regex;
use serde::Deserialize;

use crate::exercises::SOURCE_ENDINGS;

/// As in a link.
const MAX_BYTES: u64 = 16_000_000;
const MAX_SOURCES: usize = 101;
const LINK: &str = "#v1=";

/// A program's sources and headers.
#[derive(Default)]
pub struct Submission {
    /// By their names, without folders.
    pub texts: BTreeMap<String, String>,
    pub main: String,
    bytes: u64,
}

/// The fields of a share link that hold code. `docs/playground.md` lists all.
#[derive(Deserialize)]
struct Link {
    name: Option<String>,
    #[serde(default)]
    source: String,
    #[serde(default)]
    sources: Vec<LinkedSource>,
    #[serde(default)]
    files: Vec<LinkedFile>,
    module: Option<String>,
}

#[derive(Deserialize)]
struct LinkedSource {
    name: String,
    text: String,
}

#[derive(Deserialize)]
struct LinkedFile {
    name: String,
    bytes: String,
}

fn ending(path: &str) -> String {
    path.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase()
}

pub fn is_header(name: &str) -> bool {
    ending(name).starts_with('h')
}

/// As the page has it: a name that the compiler cannot take for an option or a path.
fn plain_name(path: &str) -> String {
    let stem = path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).unwrap_or_default().0;
    let plain = |(at, letter): (usize, char)| {
        let others = if at == 0 { "_+()" } else { " ._+()-" };
        if letter.is_alphanumeric() || others.contains(letter) { letter } else { '_' }
    };
    format!("{}.{}", stem.chars().take(50).enumerate().map(plain).collect::<String>(), ending(path))
}

fn read_text(from: impl Read, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("{name} is damaged"))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is larger than 16 MB");
    let text =
        String::from_utf8(bytes).ok().with_context(|| format!("{name} is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

impl Submission {
    pub fn read(given: &OsStr) -> Result<Self> {
        let (mut all, path, text) = (Self::default(), Path::new(given), given.to_string_lossy());
        if !path.exists() && text.contains(LINK) {
            all.add_link(&text)?;
        } else if path.is_dir() {
            all.add_folder(path)?;
        } else if ending(&text) == "zip" {
            all.add_zip(File::open(path)?)?;
        } else if SOURCE_ENDINGS.contains(&&*ending(&text)) {
            all.add(&path.file_name().unwrap_or_default().to_string_lossy(), File::open(path)?)?;
        } else {
            all.add_link(&read_text(File::open(path)?, "the file")?)?;
        }
        if all.main.is_empty() {
            all.main = all.find_main()?;
        }
        Ok(all)
    }

    pub fn is_python(&self) -> bool {
        self.main.ends_with(".py")
    }

    /// Passes over a file that is hidden, or is no source.
    fn add(&mut self, path: &str, contents: impl Read) -> Result<()> {
        let is_hidden = path.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        if is_hidden || !SOURCE_ENDINGS.contains(&&*ending(path)) {
            return Ok(());
        }
        let name = plain_name(path);
        let text = read_text(contents, &name)?;
        self.bytes += text.len() as u64;
        ensure!(self.bytes <= MAX_BYTES, "its sources are larger than 16 MB");
        ensure!(self.texts.len() < MAX_SOURCES, "it has more than {MAX_SOURCES} sources");
        ensure!(
            self.texts.insert(name.clone(), text).is_none(),
            "two of its sources are called {name}"
        );
        Ok(())
    }

    /// Links are not followed, since one could lead to the teacher's solution.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                self.add(
                    &entry.path().strip_prefix(folder)?.to_string_lossy(),
                    File::open(entry.path())?,
                )?;
            }
        }
        Ok(())
    }

    fn add_zip(&mut self, file: File) -> Result<()> {
        let mut archive = zip::ZipArchive::new(file).context("it is not a zip file")?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            self.add(&entry.name().replace('\\', "/"), entry)?;
        }
        Ok(())
    }

    fn add_link(&mut self, text: &str) -> Result<()> {
        let Some((_, rest)) = text.split_once(LINK) else {
            bail!("it is no source, zip or share link")
        };
        let payload =
            rest.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it)).next();
        let packed =
            URL_SAFE_NO_PAD.decode(payload.unwrap_or_default()).context("the link is damaged")?;
        let json = read_text(flate2::read::ZlibDecoder::new(&packed[..]), "the link")?;
        let link: Link = serde_json::from_str(&json).context("the link is damaged")?;
        ensure!(link.module.is_none(), "the link has a compiled module, and no source");

        let name = link.name.filter(|it| SOURCE_ENDINGS.contains(&&*ending(it)) && !is_header(it));
        self.main = plain_name(name.as_deref().unwrap_or("main.c"));
        self.add(&self.main.clone(), link.source.as_bytes())?;
        link.sources.iter().try_for_each(|it| self.add(&it.name, it.text.as_bytes()))?;
        // Input files may be included or imported too.
        for LinkedFile { name, bytes } in &link.files {
            if (is_header(name) || name.ends_with(".py")) && !self.texts.contains_key(name) {
                self.add(name, &URL_SAFE_NO_PAD.decode(bytes).context("the link is damaged")?[..])?;
            }
        }
        Ok(())
    }

    /// A script that only helps a program in C comes after it.
    fn find_main(&self) -> Result<String> {
        let defines_main = Regex::new(r"(?m)^[^/\n]*\bmain\s*\(|\b__main__\b")?;
        let sources = self.texts.iter().filter(|(name, _)| !is_header(name));
        let first = sources
            .min_by_key(|(name, text)| (name.ends_with(".py"), !defines_main.is_match(text)));
        Ok(first.context("it has no source in C, C++ or Python")?.0.clone())
    }
}
