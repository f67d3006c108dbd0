//! The folders that a rank starts with, which of its paths are refused, and when the user is told to
//! grant a folder.
//!
//! WASI gives a rank some folders that are open from the start, its *preopens*. The rank's C library
//! matches each path against their names, and passes the host a preopen and the rest of the path.
//! The host's file system keeps a path inside its preopen; this module only picks one and judges the
//! result.
//!
//! The library of a 32-bit rank compares text. A preopen named `.` or `/` is its *fallback*, which
//! gets every path that matches no other. The library of an LP64 rank has a working directory and
//! resolves paths as a kernel does, so its preopens have absolute names, and `/tmp` is among them.

use rmpi_engine::DataModel;

const TMP: &str = "/tmp";
/// The working directory of a rank that must not learn the real one.
const WORK: &str = "/work";

/// A folder under one of its names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// The name by which ranks find it.
    pub name: String,
    /// Its canonical path in the host's file system.
    pub real: String,
}

/// Which folder a preopen is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// That of the granted mount with this index.
    Granted(usize),
    /// One that the ranks of a node share, and that is removed when their job ends.
    PrivateTmp,
    /// An empty one. Without it, the C library would refuse a path and not tell the host.
    Placeholder,
}

/// A rank's preopens, in the order of their descriptors.
pub struct Preopens {
    all: Vec<(Mount, Source)>,
    /// `None` for a 32-bit rank.
    working_directory: Option<String>,
}

/// A path that reaches for something which was not granted.
#[derive(Debug, PartialEq, Eq)]
pub struct PathRefusal {
    /// The path for [`Notice::PathRefused`](rmpi_report::Notice::PathRefused).
    pub path: String,
    /// Whether the call fails with `EACCES`, and not with the file system's own answer.
    pub is_denied: bool,
}

fn is_fallback(name: &str) -> bool {
    matches!(name, "." | "/")
}

fn placeholder(name: &str) -> (Mount, Source) {
    (Mount { name: name.into(), real: String::new() }, Source::Placeholder)
}

/// `path` as an absolute one without `.` and `..`.
fn absolute(working_directory: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { working_directory };
    let mut names = Vec::new();
    for name in start.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

/// What follows `folder` in `path`, which is empty or starts with a slash.
fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

fn joined(folder: &str, rest: &str) -> String {
    if rest.is_empty() { folder.into() } else { format!("{}{rest}", folder.trim_end_matches('/')) }
}

impl Preopens {
    /// `here` is the process's working directory, if the mounts are folders of a real machine.
    /// `private_tmp` is called if the rank needs that folder, and gives its path.
    pub fn new(
        data_model: DataModel,
        granted: Vec<Mount>,
        here: Option<&str>,
        private_tmp: impl FnOnce() -> Option<String>,
    ) -> Self {
        let granted = granted.into_iter().zip((0..).map(Source::Granted));
        let mut all: Vec<_> = granted.collect();
        if data_model == DataModel::Ilp32 {
            if !all.iter().any(|(mount, _)| is_fallback(&mount.name)) {
                all.push(placeholder("/"));
            }
            return Self { all, working_directory: None };
        }

        let is_real = |mount: &Mount| here.is_some() && mount.name == mount.real;
        let here = here.filter(|_| all.iter().any(|(mount, _)| is_real(mount)));
        let working_directory = here.unwrap_or(WORK);
        for (mut mount, source) in std::mem::take(&mut all) {
            mount.name = absolute(working_directory, &mount.name);
            all.retain(|(other, _)| other.name != mount.name);
            all.push((mount, source));
        }
        let named = |name: &str| all.iter().find(|(mount, _)| mount.name == name).cloned();
        let (root, has_work, has_tmp) = (named("/"), named(WORK).is_some(), named(TMP).is_some());
        let has_tmp = has_tmp || root.as_ref().is_some_and(|(root, _)| is_real(root));
        // Relative paths lead into such a root too, as those of a 32-bit rank do.
        if let Some((root, source)) = root.filter(|_| here.is_none() && !has_work) {
            all.push((Mount { name: WORK.into(), ..root }, source));
        }
        if !has_tmp && let Some(real) = private_tmp() {
            all.push((Mount { name: TMP.into(), real }, Source::PrivateTmp));
        }
        all.push(placeholder(""));
        Self { all, working_directory: Some(working_directory.into()) }
    }

    /// Each one's name and folder.
    pub fn list(&self) -> impl Iterator<Item = (&str, Source)> {
        self.all.iter().map(|(mount, source)| (&*mount.name, *source))
    }

    /// Where the rank starts. The C library of a 32-bit rank calls that `/`.
    pub fn working_directory(&self) -> &str {
        self.working_directory.as_deref().unwrap_or("/")
    }

    /// Whether they are those of an LP64 rank.
    pub fn is_lp64(&self) -> bool {
        self.working_directory.is_some()
    }

    /// Which one is the private `/tmp`.
    pub fn private_tmp(&self) -> Option<usize> {
        self.list().position(|(_, source)| source == Source::PrivateTmp)
    }

    /// Whether every path in this one is refused.
    pub fn is_placeholder(&self, preopen: usize) -> bool {
        matches!(self.all.get(preopen), Some((_, Source::Placeholder)))
    }

    fn is_fallback(&self, preopen: usize) -> bool {
        !self.is_lp64() && self.all.get(preopen).is_some_and(|(it, _)| is_fallback(&it.name))
    }

    /// The mounts in which the absolute target of a link may lie.
    fn link_mounts(&self) -> impl Iterator<Item = &(Mount, Source)> {
        self.all.iter().filter(|(_, source)| self.is_lp64() && *source != Source::Placeholder)
    }

    /// The rank's path for the absolute target of a link. `None` if that lies in none of its folders.
    pub fn target_for_rank(&self, target: &str) -> Option<String> {
        let by_real_path = self.link_mounts().filter_map(|(Mount { name, real }, _)| {
            Some(((name == real, real.len()), joined(name, below(target, real)?)))
        });
        // The user may have granted a folder by way of another link, and the target may go that way.
        let is_in_a_name = |(Mount { name, .. }, source): &(Mount, Source)| {
            *source != Source::PrivateTmp && name != "/" && below(target, name).is_some()
        };
        let best = by_real_path.max_by_key(|(rank, _)| *rank).map(|(_, path)| path);
        best.or_else(|| self.link_mounts().any(is_in_a_name).then(|| target.into()))
    }

    /// The reverse, for a link that the rank makes in `preopen`. One that outlasts the job may not lead
    /// into the private `/tmp`.
    pub fn target_for_host(&self, preopen: usize, target: &str) -> Option<String> {
        let is_private = self.private_tmp() == Some(preopen);
        let mounts = self.link_mounts().filter(|it| is_private || it.1 != Source::PrivateTmp);
        let found = mounts.filter_map(|(it, _)| Some((it, below(target, &it.name)?)));
        found.min_by_key(|(_, rest)| rest.len()).map(|(mount, rest)| joined(&mount.real, rest))
    }

    /// Sends `./data/x` to the preopen `data`, which the C library of a 32-bit rank fails to do. Gives
    /// that preopen and the end of `path` that lies inside it, which is empty for the folder itself.
    pub fn reroute<'a>(&self, preopen: usize, path: &'a str) -> Option<(usize, &'a str)> {
        if !path.starts_with("./") || !self.is_fallback(preopen) {
            return None;
        }
        let plain = path.trim_start_matches("./");
        let granted = self.list().enumerate().filter(|(_, it)| it.1 != Source::Placeholder);
        let matches = granted.filter_map(|(preopen, (name, _))| {
            let inside = plain.strip_prefix(name)?;
            let is_whole_name = inside.is_empty() || inside.starts_with('/');
            is_whole_name.then(|| (preopen, inside.trim_start_matches('/')))
        });
        matches.min_by_key(|(_, inside)| inside.len())
    }

    /// Judges a path that has been looked up in `preopen`, or in a folder that the rank has opened
    /// itself. It has `escaped` if `..` or a link led out of that folder. `is_only_on_machine` takes
    /// the machine's `/` or `/tmp` and a name, and tells whether that is there but not in the preopen.
    pub fn refusal(
        &self,
        preopen: Option<usize>,
        path: &str,
        escaped: bool,
        is_only_on_machine: impl FnOnce(&str, &str) -> bool,
    ) -> Option<PathRefusal> {
        if escaped || preopen.is_some_and(|preopen| self.is_placeholder(preopen)) {
            return Some(PathRefusal { path: path.into(), is_denied: true });
        }
        // The rest guesses what the user meant. The guess must not reach the rank, which would learn
        // what the machine has.
        let (folder, top) = match preopen? {
            it if Some(it) == self.private_tmp() => (TMP, path.split('/').next()?),
            // The C library drops the slash from `/etc/hosts` and looks in the fallback.
            it if self.is_fallback(it) => ("/", path.split_once('/')?.0),
            _ => return None,
        };
        is_only_on_machine(folder, top)
            .then(|| PathRefusal { path: joined(folder, &format!("/{path}")), is_denied: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIVATE: &str = "/var/tmp/job";

    fn preopens(names: &[&str]) -> Preopens {
        let mounts = names.iter().map(|&name| Mount { name: name.into(), real: "/real".into() });
        Preopens::new(DataModel::Ilp32, mounts.collect(), None, || None)
    }

    fn lp64(mounts: &[(&str, &str)], here: Option<&str>) -> Preopens {
        let mounts = mounts.iter().map(|it| Mount { name: it.0.into(), real: it.1.into() });
        Preopens::new(DataModel::Lp64, mounts.collect(), here, || Some(PRIVATE.into()))
    }

    fn names(preopens: &Preopens) -> Vec<&str> {
        preopens.list().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_dotted_path_goes_to_the_longest_name_that_it_starts_with() {
        let all = preopens(&["data", "data/in", "."]);
        assert_eq!(all.reroute(2, "././data/in//x"), Some((1, "x")));
        assert_eq!(all.reroute(2, "./data"), Some((0, "")));
        assert_eq!(all.reroute(2, "./database"), None);
        assert_eq!(all.reroute(0, "./data/x"), None);
    }

    #[test]
    fn only_a_certain_refusal_reaches_the_rank() {
        let refusal = |path: &str, is_denied| Some(PathRefusal { path: path.into(), is_denied });
        let (narrow, wide) = (preopens(&["data"]), preopens(&["data", "."]));
        assert_eq!((names(&narrow), names(&wide)), (vec!["data", "/"], vec!["data", "."]));
        assert_eq!(narrow.refusal(Some(1), "x", false, |_, _| false), refusal("x", true));
        assert_eq!(wide.refusal(None, "../x", true, |_, _| false), refusal("../x", true));
        let lookup = |preopen| {
            wide.refusal(preopen, "etc/hosts", false, |at, top| at == "/" && top == "etc")
        };
        assert_eq!(lookup(Some(1)), refusal("/etc/hosts", false));
        assert_eq!((lookup(Some(0)), lookup(None)), (None, None));

        let sealed = lp64(&[], Some("/home"));
        let lookup =
            |preopen| sealed.refusal(preopen, "in/x", false, |at, top| at == TMP && top == "in");
        assert_eq!(lookup(Some(0)), refusal("/tmp/in/x", false));
        assert_eq!(lookup(Some(1)), refusal("in/x", true));
    }

    #[test]
    fn an_lp64_rank_learns_the_working_directory_only_with_a_real_path() {
        let here = Some("/home/me");
        let real = lp64(&[("../data", "/home/data"), ("/home/data", "/home/data")], here);
        assert_eq!(
            (real.working_directory(), names(&real)),
            ("/home/me", vec!["/home/data", TMP, ""])
        );
        let named = lp64(&[(".", "/home/me"), ("in/", "/data")], here);
        assert_eq!(
            (named.working_directory(), names(&named)),
            (WORK, vec![WORK, "/work/in", TMP, ""])
        );
        assert_eq!(names(&lp64(&[("/", "/")], None)), ["/", WORK, TMP, ""]);
    }

    #[test]
    fn a_granted_tmp_replaces_the_private_one() {
        for mount in [(TMP, TMP), (TMP, "/scratch"), ("/", "/")] {
            assert_eq!(lp64(&[mount], Some("/home")).private_tmp(), None);
        }
        assert_eq!(lp64(&[("/tmp/in", "/tmp/in")], Some("/home")).private_tmp(), Some(1));
    }

    #[test]
    fn the_targets_of_links_are_translated_both_ways() {
        let all = lp64(&[("in", "/data/set")], Some("/home"));
        for (host, rank) in
            [("/data/set/x", "/work/in/x"), ("/data/set", "/work/in"), (PRIVATE, TMP)]
        {
            assert_eq!(all.target_for_rank(host).as_deref(), Some(rank));
            assert_eq!(all.target_for_host(1, rank).as_deref(), Some(host));
        }
        assert_eq!(["/data/settings", "/tmp/x"].map(|it| all.target_for_rank(it)), [None, None]);
        assert_eq!(["/etc/passwd", "/tmp/x"].map(|it| all.target_for_host(0, it)), [None, None]);
        assert_eq!(preopens(&["/real"]).target_for_rank("/real/x"), None);
    }
}
