//! Which of a rank's paths are refused, and when the user is told to grant a folder.
//!
//! WASI gives a rank some folders that are open from the start, its *preopens*. The rank's C library
//! matches each path against their names, and passes the host a preopen and the rest of the path.
//! A preopen named `.` or `/` is a *fallback*: it gets every path that matches no other. The host's
//! file system keeps a path inside its preopen; this module only picks one and judges the result.

/// The names of a rank's preopens, in the order of their descriptors.
pub struct Preopens {
    granted: Vec<String>,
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

impl Preopens {
    /// Takes the names of the granted folders.
    pub fn new(granted: Vec<String>) -> Self {
        Self { granted }
    }

    /// The name of an empty folder that the host must preopen after the granted ones, unless one of
    /// them is a fallback. Without one, the C library would refuse a path and not tell the host.
    pub fn placeholder(&self) -> Option<&'static str> {
        (!self.granted.iter().any(|name| is_fallback(name))).then_some("/")
    }

    fn is_placeholder(&self, preopen: usize) -> bool {
        preopen == self.granted.len()
    }

    fn is_fallback(&self, preopen: usize) -> bool {
        self.is_placeholder(preopen) || self.granted.get(preopen).is_some_and(|it| is_fallback(it))
    }

    /// Sends `./data/x` to the preopen `data`, which the C library fails to do. Gives that preopen
    /// and the end of `path` that lies inside it, which is empty for the folder itself.
    pub fn reroute<'a>(&self, preopen: usize, path: &'a str) -> Option<(usize, &'a str)> {
        if !path.starts_with("./") || !self.is_fallback(preopen) {
            return None;
        }
        let plain = path.trim_start_matches("./");
        let matches = self.granted.iter().enumerate().filter_map(|(preopen, name)| {
            let inside = plain.strip_prefix(name.as_str())?;
            let is_whole_name = inside.is_empty() || inside.starts_with('/');
            is_whole_name.then(|| (preopen, inside.trim_start_matches('/')))
        });
        matches.min_by_key(|(_, inside)| inside.len())
    }

    /// Judges a path that has been looked up in `preopen`, or in a folder that the rank has opened
    /// itself. It has `escaped` if `..` or a link led out of that folder. `is_only_in_root` tells
    /// whether a name is in the machine's root folder but not in the preopen.
    pub fn refusal(
        &self,
        preopen: Option<usize>,
        path: &str,
        escaped: bool,
        is_only_in_root: impl FnOnce(&str) -> bool,
    ) -> Option<PathRefusal> {
        if escaped || preopen.is_some_and(|preopen| self.is_placeholder(preopen)) {
            return Some(PathRefusal { path: path.into(), is_denied: true });
        }
        // The C library drops the slash from `/etc/hosts` and looks in the fallback. This guesses
        // that it has. The guess must not reach the rank, which would learn what the machine has.
        let (top, _) = path.split_once('/')?;
        (self.is_fallback(preopen?) && is_only_in_root(top))
            .then(|| PathRefusal { path: format!("/{path}"), is_denied: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn preopens(names: &[&str]) -> Preopens {
        Preopens::new(names.iter().map(|&name| name.into()).collect())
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
        assert_eq!((narrow.placeholder(), wide.placeholder()), (Some("/"), None));
        assert_eq!(narrow.refusal(Some(1), "x", false, |_| false), refusal("x", true));
        assert_eq!(wide.refusal(None, "../x", true, |_| false), refusal("../x", true));
        let lookup = |preopen| wide.refusal(preopen, "etc/hosts", false, |top| top == "etc");
        assert_eq!(lookup(Some(1)), refusal("/etc/hosts", false));
        assert_eq!((lookup(Some(0)), lookup(None)), (None, None));
    }
}
