//! The modules that a job runs or may spawn, checked and rewritten for a browser.

use std::cell::RefCell;
use std::rc::Rc;

use rmpi_engine::SpawnRequest;
use rmpi_loader as code;
use rmpi_loader::validate::{self, Outline};
use rmpi_node::joining;
use rmpi_report::{Error, Flaw};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::casebook::Casebook;
use crate::guest::Guest;
use crate::plan::Plan;

/// Chromium gives a tab about 124 memories. A rank takes two, and a job two more.
const MOST_RANKS: u32 = 60;

pub struct Program {
    pub name: String,
    pub original: Vec<u8>,
    pub outline: Outline,
    pub guest: Guest,
}

/// Some consecutive ranks of a job. The twin of `Part` in `protocol.ts`.
#[derive(Serialize)]
pub struct Part {
    pub program: usize,
    /// Only of a spawned job.
    args: Vec<String>,
    pub ranks: u32,
}

/// The job's own module, and then the others.
#[wasm_bindgen]
pub struct Programs {
    pub(crate) plan: Plan,
    pub(crate) list: Vec<Rc<Program>>,
    pub(crate) casebook: Rc<RefCell<Casebook>>,
}

fn admit(ranks: u32) -> Result<(), Error> {
    let (limit, remedy) = ("a browser tab", ", or run the job natively with `rmpi-wasm run`");
    let refusal = Error::TooManyRanks { asked: ranks, room: MOST_RANKS, limit, remedy };
    (ranks <= MOST_RANKS).then_some(()).ok_or(refusal)
}

#[wasm_bindgen]
impl Programs {
    /// Checks the job and its module. The error says why it cannot start.
    #[wasm_bindgen(constructor)]
    pub fn new(plan: &str, module: Vec<u8>) -> Result<Self, JsError> {
        let mut programs =
            Self { plan: Plan::parse(plan)?, list: Vec::new(), casebook: Rc::default() };
        programs.add(programs.plan.name.clone(), module)?;
        let plan = &programs.plan;
        joining::admit(&programs.list[0].outline, plan.ranks, plan.max_memory())?;
        joining::check_nodes(plan.nodes, plan.ranks, plan.node)?;
        admit(if plan.is_open { plan.ranks.div_ceil(plan.nodes) } else { plan.ranks })?;
        joining::check_seed(&plan.settings()?, programs.meets_others())?;
        Ok(programs)
    }

    /// Adds a module that may be spawned.
    pub fn add(&mut self, name: String, module: Vec<u8>) -> Result<(), JsError> {
        let unfit = |flaw| Error::Unfit { name: name.clone(), flaw };
        let outline = validate::check(&module).map_err(unfit)?;
        let marked = code::mark(&module).map_err(|error| unfit(error.into()))?;
        let guest = Guest::rewrite(&marked, self.plan.max_memory()).map_err(unfit)?;
        self.list.push(Rc::new(Program { name, original: module, outline, guest }));
        Ok(())
    }

    /// Whether the job needs a network.
    #[wasm_bindgen(getter, js_name = meetsOthers)]
    pub fn meets_others(&self) -> bool {
        self.plan.is_open || self.plan.nodes > 1 || self.list[0].outline.is_dynamic
    }

    /// The module that the browser runs for a program.
    pub fn guest(&self, program: usize) -> Vec<u8> {
        self.list[program].guest.bytes.clone()
    }

    /// Words the browser's refusal to compile it.
    pub fn refusal(&self, program: usize, cause: String) -> String {
        Error::Unfit { name: self.list[program].name.clone(), flaw: Flaw::Invalid(cause) }
            .to_string()
    }

    /// The parts, as JSON, of the job that an order asks for, beside `running` ranks of the tab's.
    #[wasm_bindgen(js_name = partsOf)]
    pub fn parts_of(&self, order: &str, running: u32) -> Result<String, JsError> {
        let parts = self.parts(Some(&serde_json::from_str(order)?))?;
        admit(running + parts.iter().map(|part| part.ranks).sum::<u32>())?;
        Ok(serde_json::to_string(&parts)?)
    }

    /// The parts of a spawned job, or of the job itself.
    pub(crate) fn parts(&self, order: Option<&SpawnRequest>) -> Result<Vec<Part>, JsError> {
        let Some(order) = order else {
            return Ok(vec![Part { program: 0, args: Vec::new(), ranks: self.plan.ranks }]);
        };
        let names: Vec<_> = self.list.iter().map(|program| program.name.as_str()).collect();
        let parts = order.programs.iter().map(|launch| {
            let program =
                joining::find_granted(launch, &names).map_err(|why| JsError::new(&why))?;
            joining::admit(&self.list[program].outline, launch.ranks, self.plan.max_memory())?;
            let args = [&launch.command].into_iter().chain(&launch.arguments).cloned().collect();
            Ok(Part { program, args, ranks: launch.ranks })
        });
        parts.collect()
    }
}
