//! Makes a call with the wrong signature work, as it does in native C.
//!
//! WebAssembly checks the type of every call. So for a mismatched one, most often to an undeclared
//! function, the linker emits a stub that traps. `cc` sees the linker's warning and links again
//! with the real function exported, and this module puts a call to that function before the stub's
//! trap. Declaring the whole C library in advance would spare that, but would break programs that use
//! its names for their own things.

use std::collections::HashMap;

use wasm_encoder::InstructionSink;
use wasmparser::ValType::{self, F32, F64, I32, I64};
use wasmparser::{ExternalKind, FuncType, Operator, Payload, Result};

use super::symbols::Names;

/// What comes before a function's name in that of the linker's stub, and after it in the compiler's.
const LINKERS_STUB: &str = "signature_mismatch:";
const COMPILERS_STUB: &str = "_bitcast_invalid";

/// Whether a function of this name stands in for a call with the wrong signature.
pub fn is_stub(name: &str) -> bool {
    name.starts_with(LINKERS_STUB) || name.starts_with(".L") && name.contains(COMPILERS_STUB)
}

#[derive(Default)]
pub struct Adapters<'a> {
    types: Vec<FuncType>,
    /// Each function's type, or `None` for an import.
    functions: Vec<Option<u32>>,
    exports: HashMap<&'a str, u32>,
    /// How much more work to do, in bytes. A hostile module may have long names, long types and any
    /// number of traps in its stubs.
    budget: usize,
}

impl<'a> Adapters<'a> {
    pub fn scan(&mut self, payload: &Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.clone().into_iter_err_on_gc_types().collect::<Result<_>>()?
            }
            Payload::ImportSection(imports) => {
                self.functions.extend(imports.clone().into_imports().map(|_| None))
            }
            Payload::FunctionSection(types) => {
                for kind in types.clone() {
                    self.functions.push(Some(kind?));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        self.exports.insert(export.name, export.index);
                    }
                }
                self.budget = 1 << 20;
            }
            _ => {}
        }
        Ok(())
    }

    fn type_of(&self, function: u32) -> Option<&FuncType> {
        self.types.get((*self.functions.get(function as usize)?)? as usize)
    }

    /// The adapter to insert before `operator`, if that is the trap in a linker's stub.
    pub fn code_for(&mut self, stub: u32, operator: &Operator, names: &Names) -> Option<Vec<u8>> {
        let is_wanted = *operator == Operator::Unreachable && self.budget > 0;
        let name = is_wanted.then(|| names.symbol(stub)?.strip_prefix(LINKERS_STUB))??;
        self.budget = self.budget.saturating_sub(name.len() + 1);
        // The linker names the stub of `__main_argc_argv` after `main`.
        let other = || self.exports.get("__main_argc_argv").filter(|_| name == "main");
        let real = *self.exports.get(name).or_else(other)?;
        let code = self.call(self.type_of(stub)?, real);
        self.budget = self.budget.saturating_sub(code.as_ref().map_or(1000, Vec::len));
        code
    }

    /// Arguments and results that are missing are zero, and those left over are dropped.
    fn call(&self, given: &FuncType, real: u32) -> Option<Vec<u8>> {
        let (wanted, mut code) = (self.type_of(real)?, Vec::new());
        let sink = &mut InstructionSink::new(&mut code);
        for (at, &parameter) in wanted.params().iter().enumerate() {
            let argument = given.params().get(at).inspect(|_| _ = sink.local_get(at as u32));
            convert(sink, argument.copied(), parameter)?;
        }
        sink.call(real);
        if let Some(&result) = given.results().first() {
            convert(sink, wanted.results().last().copied(), result)?;
        }
        sink.return_();
        Some(code)
    }
}

/// Converts the value on top of the stack as C would, or pushes a zero if there is none.
fn convert(sink: &mut InstructionSink, from: Option<ValType>, to: ValType) -> Option<()> {
    let from = from.unwrap_or_else(|| {
        sink.i32_const(0);
        I32
    });
    match (from, to) {
        _ if from == to => sink,
        (I32, I64) => sink.i64_extend_i32_s(),
        (I32, F32) => sink.f32_convert_i32_s(),
        (I32, F64) => sink.f64_convert_i32_s(),
        (I64, I32) => sink.i32_wrap_i64(),
        (I64, F32) => sink.f32_convert_i64_s(),
        (I64, F64) => sink.f64_convert_i64_s(),
        (F32, I32) => sink.i32_trunc_sat_f32_s(),
        (F32, I64) => sink.i64_trunc_sat_f32_s(),
        (F32, F64) => sink.f64_promote_f32(),
        (F64, I32) => sink.i32_trunc_sat_f64_s(),
        (F64, I64) => sink.i64_trunc_sat_f64_s(),
        (F64, F32) => sink.f32_demote_f64(),
        _ => return None,
    };
    Some(())
}
