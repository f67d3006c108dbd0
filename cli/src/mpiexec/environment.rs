//! Which of `mpiexec`'s own variables its ranks get.

use std::env;
use std::ffi::{OsStr, OsString};

use crate::report;

/// It is a credential for a relay or a service, so ranks get it only if it is named explicitly.
const TOKEN: &str = "RMPI_WASM_TOKEN";

#[derive(Clone, Default)]
pub enum Inherited {
    /// As under Hydra and Open MPI.
    #[default]
    All,
    Only(Vec<String>),
}

impl Inherited {
    /// From names with commas between them.
    pub fn listed(list: &OsStr) -> Self {
        Self::Only(list.to_string_lossy().split(',').map(|name| name.trim().into()).collect())
    }

    /// The variables as `--env` options of `run`.
    pub fn options(&self) -> impl Iterator<Item = OsString> {
        let chosen = env::vars_os().filter(move |(name, _)| match self {
            Self::All => name != TOKEN && !name.as_encoded_bytes().starts_with(b"="),
            Self::Only(names) => names.iter().any(|listed| name == &**listed),
        });
        chosen.filter_map(|(name, value)| {
            let option = setting(&name, &value);
            if option.to_str().is_none() {
                report(format_args!("note: the ranks do not get {name:?}, which is not UTF-8"));
                return None;
            }
            Some(option)
        })
    }
}

pub fn setting(name: &OsStr, value: &OsStr) -> OsString {
    ["--env=".as_ref(), name, "=".as_ref(), value].into_iter().collect()
}
