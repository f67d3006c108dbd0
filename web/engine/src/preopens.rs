//! Lets the tab's file system apply the rules of [`rmpi_node::Preopens`].

use js_sys::Function;
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

/// The names of a rank's preopens, in the order of their descriptors.
#[wasm_bindgen]
pub struct Preopens(rmpi_node::Preopens);

/// A preopen, and a path inside it.
#[derive(Serialize, Tsify)]
pub struct Route(usize, String);

/// A path to tell the user of, and whether the call that named it must fail with `EACCES`.
#[derive(Serialize, Tsify)]
pub struct RefusedPath(String, bool);

#[wasm_bindgen]
impl Preopens {
    /// Takes the names of the granted folders.
    #[wasm_bindgen(constructor)]
    pub fn new(granted: Vec<String>) -> Self {
        Self(rmpi_node::Preopens::new(granted))
    }

    /// The name of an empty folder to preopen after them, if one is needed.
    pub fn placeholder(&self) -> Option<String> {
        self.0.placeholder().map(Into::into)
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
        #[wasm_bindgen(unchecked_param_type = "(name: string) => boolean")] only_in_root: &Function,
    ) -> Result<Option<Ts<RefusedPath>>, JsError> {
        let ask =
            |name: &str| only_in_root.call1(&JsValue::NULL, &name.into()) == Ok(JsValue::TRUE);
        let refusal = self.0.refusal(preopen, path, escaped, ask);
        Ok(refusal.map(|it| RefusedPath(it.path, it.is_denied).into_ts()).transpose()?)
    }
}
