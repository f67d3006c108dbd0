//! Where a browser from a snap can have its profile. It has a `/tmp` of its own, and sees no hidden
//! folder of the user's home.

use std::fs::{self, File};
use std::io::Read;
use std::iter;
use std::path::{Path, PathBuf};

const COMMANDS: &str = "/snap/bin/";
/// Ubuntu's scripts that start a snap are shorter than this.
const SCRIPT_BYTES: u64 = 16 << 10;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// If the program starts a snap: a folder that both the snap and other programs can write.
pub fn common_folder(program: &Path) -> Option<PathBuf> {
    let command = by_link(program).or_else(|| by_script(program))?;
    // A snap's commands are named SNAP or SNAP.COMMAND.
    let snap = command.split('.').next().filter(|name| !name.is_empty())?;
    Some(dirs::home_dir()?.join("snap").join(snap).join("common"))
}

/// Each of a snap's commands is a link to the program `snap`, which goes by the link's name.
fn by_link(program: &Path) -> Option<String> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain: Vec<_> = iter::successors(Some(program.into()), follow).take(MAX_LINKS).collect();
    let [.., link, end] = &chain[..] else { return None };
    end.ends_with("snap").then(|| link.file_name()?.to_str().map(Into::into))?
}

/// Ubuntu's `chromium-browser` and `firefox` are scripts that end with `exec /snap/bin/NAME`.
fn by_script(program: &Path) -> Option<String> {
    let mut script = String::new();
    File::open(program).ok()?.take(SCRIPT_BYTES).read_to_string(&mut script).ok()?;
    let started = script.lines().filter_map(|line| line.trim_start().strip_prefix("exec "));
    let rest = started.filter_map(|line| line.split_once(COMMANDS)).next_back()?.1;
    rest.split([' ', '"', '\'']).next().map(Into::into)
}
