//! A job in a tab, and the modules that its tree may run, checked and rewritten for a browser.

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::Uint8Array;
use rmpi_engine::SpawnRequest;
use rmpi_loader::Variant;
use rmpi_loader::python::{self, Script};
use rmpi_node::{App, JobSpec, JobTree, Module};
use rmpi_report::{Error, Flaw};
use tsify::Ts;
use wasm_bindgen::prelude::*;

use crate::config::Config;
use crate::diagnostics::{Diagnostics, TraceForms};
use crate::guest::Guest;

/// Chromium gives a tab about 124 memories. A rank takes one, and a job two more.
const MOST_RANKS: u32 = 120;

/// What all jobs of the tree share.
pub struct Shared {
    pub config: Config,
    /// One for each module of the tree.
    pub guests: Vec<Guest>,
    pub diagnostics: RefCell<Diagnostics>,
}

/// A job that has been admitted. The ranks of a spawned one count until it is freed.
#[wasm_bindgen]
#[derive(Clone)]
pub struct TabJob {
    pub(crate) spec: Rc<JobSpec>,
    pub(crate) shared: Rc<Shared>,
}

fn fits_in_a_tab(ranks: u32) -> Result<(), Error> {
    let (limit, remedy) = ("a browser tab", ", or run the job natively with `rmpi-wasm run`");
    let refusal = Error::TooManyRanks { asked: ranks, room: MOST_RANKS, limit, remedy };
    (ranks <= MOST_RANKS).then_some(()).ok_or(refusal)
}

#[wasm_bindgen]
impl TabJob {
    /// Admits the job that the page has asked for, or says why it cannot start. `names` and
    /// `modules` list its own module and then those that it may spawn. `sources` is the JSON of a
    /// list of file names and texts. `interpreters` has one for each module, which is empty unless that
    /// is a Python script.
    #[wasm_bindgen(constructor)]
    pub fn new(
        config: Ts<Config>,
        args: Vec<String>,
        names: Vec<String>,
        modules: Vec<Uint8Array>,
        interpreters: Vec<Uint8Array>,
        sources: &str,
    ) -> Result<Self, JsError> {
        let config = config.to_rust()?;
        let check = |((name, bytes), interpreter): ((_, Uint8Array), Uint8Array)| match interpreter
            .length()
        {
            0 => Module::check(name, bytes.to_vec()),
            _ => Module::script(name, bytes.to_vec(), interpreter.to_vec()),
        };
        let tree = JobTree {
            modules: names
                .into_iter()
                .zip(modules)
                .zip(interpreters)
                .map(check)
                .collect::<Result<_, _>>()?,
            settings: config.settings()?,
            max_ranks: u32::MAX,
            name: config.job.as_ref().unwrap_or(&config.name).clone(),
            nodes: config.nodes,
            has_network: config.has_relay,
            index: config.node,
            is_open: config.has_relay,
        };
        // Every memory of a tab is a shared one, so that peers can reach it.
        let variant = Variant { is_unshared: false, ..Variant::of(&tree.settings) };
        let rewrite = |module: &Module| {
            let instrumented = rmpi_loader::instrument_with(&module.code, variant);
            let guest =
                instrumented.and_then(|it| Guest::rewrite(&module.code, &it, tree.max_memory()));
            guest.map_err(|flaw| Error::Unfit { name: module.name.clone(), flaw })
        };
        let guests = tree.modules.iter().map(rewrite).collect::<Result<_, _>>()?;
        let spec =
            tree.launch(vec![App { module: 0, args, ranks: config.ranks }], fits_in_a_tab)?;
        let diagnostics = Diagnostics::new(serde_json::from_str(sources)?).into();
        Ok(Self { spec: Rc::new(spec), shared: Rc::new(Shared { config, guests, diagnostics }) })
    }

    pub(crate) fn spawn(&self, request: SpawnRequest) -> Result<Self, String> {
        let spec = self.spec.spawn(request, fits_in_a_tab).map_err(|refusal| refusal.message)?;
        Ok(Self { spec: Rc::new(spec), shared: self.shared.clone() })
    }

    /// Whether `MPI_Comm_spawn` has started it.
    #[wasm_bindgen(getter, js_name = isSpawned)]
    pub fn is_spawned(&self) -> bool {
        self.spec.is_spawned()
    }

    /// Whether its ranks can communicate beyond their own node.
    #[wasm_bindgen(getter, js_name = needsNetwork)]
    pub fn needs_network(&self) -> bool {
        self.spec.needs_network()
    }

    /// The index of the module that each of its application contexts runs.
    #[wasm_bindgen(getter)]
    pub fn modules(&self) -> Vec<usize> {
        self.spec.apps.iter().map(|app| app.module).collect()
    }

    /// The module with this index, as the browser must compile it.
    pub fn guest(&self, module: usize) -> Vec<u8> {
        self.shared.guests[module].bytes.clone()
    }

    /// The message for the browser's refusal to compile it.
    #[wasm_bindgen(js_name = compileError)]
    pub fn compile_error(&self, module: usize, cause: String) -> String {
        let name = self.spec.tree.modules[module].name.clone();
        Error::Unfit { name, flaw: Flaw::Invalid(cause) }.to_string()
    }

    /// The job's trace, once all of its nodes have ended.
    pub fn trace(&self, with_file: bool) -> Result<TraceForms, JsError> {
        self.shared.diagnostics.borrow_mut().trace(&self.spec.tree.modules[0].bytes, with_file)
    }
}

/// Makes a script of a Python source, and of the other sources that end in `.py`. `sources` is as for
/// [`TabJob::new`].
#[wasm_bindgen(js_name = packScript)]
pub fn pack_script(name: &str, source: &[u8], sources: &str) -> Result<Vec<u8>, JsError> {
    let sources: Vec<(String, String)> = serde_json::from_str(sources)?;
    let others = sources.iter().filter(|(other, _)| other.ends_with(".py") && other != name);
    let others = others.map(|(name, text)| (&**name, text.as_bytes()));
    Ok(python::pack(&[".".into()], others.chain([(name, source)])))
}

/// The file name of the interpreter that a module needs, if it is a Python script.
#[wasm_bindgen(js_name = interpreterFor)]
pub fn interpreter_for(module: &[u8]) -> Option<String> {
    Script::read(module).map(|script| script.interpreter().into())
}
