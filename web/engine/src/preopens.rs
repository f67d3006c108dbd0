//! Lets the tab's file system apply the rules of [`rmpi_node::Preopens`].

use js_sys::Function;
use rmpi_engine::DataModel;
use rmpi_node::{Mount, Source};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

/// The private `/tmp` lies outside the tab's tree of files. This stands for it in the target of a link.
const PRIVATE_TMP: &str = "/dev/tmp";

/// A rank's preopens, in the order of their descriptors.
#[wasm_bindgen]
pub struct Preopens(rmpi_node::Preopens);

/// A preopen's name, and the index of its mount if it has one.
#[derive(Serialize, Tsify)]
pub struct Preopen {
    name: String,
    #[tsify(optional)]
    mount: Option<usize>,
}

/// A preopen, and a path inside it.
#[derive(Serialize, Tsify)]
pub struct Route(usize, String);

/// A path to tell the user of, and whether the call that named it must fail with `EACCES`.
#[derive(Serialize, Tsify)]
pub struct RefusedPath(String, bool);

#[wasm_bindgen]
impl Preopens {
    /// Takes the names of the granted folders, and their absolute paths in the tab. `here` is the
    /// working directory of the command that has copied them in, if one has.
    #[wasm_bindgen(constructor)]
    pub fn new(
        is_lp64: bool,
        names: Vec<String>,
        paths: Vec<String>,
        here: Option<String>,
    ) -> Self {
        let data_model = if is_lp64 { DataModel::Lp64 } else { DataModel::Ilp32 };
        let mounts = names.into_iter().zip(paths).map(|(name, real)| Mount { name, real });
        let tmp = || Some(PRIVATE_TMP.into());
        Self(rmpi_node::Preopens::new(data_model, mounts.collect(), here.as_deref(), tmp))
    }

    /// All of them.
    pub fn list(&self) -> Result<Vec<Ts<Preopen>>, JsError> {
        let describe = |(name, source): (&str, _)| {
            let mount = if let Source::Granted(index) = source { Some(index) } else { None };
            Ok(Preopen { name: name.into(), mount }.into_ts()?)
        };
        self.0.list().map(describe).collect()
    }

    /// Where the rank starts.
    #[wasm_bindgen(getter, js_name = workingDirectory)]
    pub fn working_directory(&self) -> String {
        self.0.working_directory().into()
    }

    /// Which one is the private `/tmp`.
    #[wasm_bindgen(getter, js_name = privateTmp)]
    pub fn private_tmp(&self) -> Option<usize> {
        self.0.private_tmp()
    }

    /// The rank's path for the absolute target of a link, unless that lies in none of its folders.
    #[wasm_bindgen(js_name = targetForRank)]
    pub fn target_for_rank(&self, target: &str) -> Option<String> {
        self.0.target_for_rank(target)
    }

    /// The reverse, for a link that the rank makes in `preopen`.
    #[wasm_bindgen(js_name = targetForHost)]
    pub fn target_for_host(&self, preopen: usize, target: &str) -> Option<String> {
        self.0.target_for_host(preopen, target)
    }

    /// Where to look `path` up instead, if the guest has sent it to the wrong preopen.
    pub fn reroute(&self, preopen: usize, path: &str) -> Result<Option<Ts<Route>>, JsError> {
        let route =
            self.0.reroute(preopen, path).map(|(to, inside)| Route(to, format!("./{inside}")));
        Ok(route.map(|route| route.into_ts()).transpose()?)
    }

    /// Judges a path that has been looked up.
    pub fn refusal(
        &self,
        preopen: Option<usize>,
        path: &str,
        escaped: bool,
        #[wasm_bindgen(unchecked_param_type = "(folder: string, name: string) => boolean")]
        is_only_on_machine: &Function,
    ) -> Result<Option<Ts<RefusedPath>>, JsError> {
        let ask = |folder: &str, name: &str| {
            is_only_on_machine.call2(&JsValue::NULL, &folder.into(), &name.into())
                == Ok(JsValue::TRUE)
        };
        let refusal = self.0.refusal(preopen, path, escaped, ask);
        Ok(refusal.map(|it| RefusedPath(it.path, it.is_denied).into_ts()).transpose()?)
    }
}
