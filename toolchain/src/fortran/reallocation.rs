//! Spares an assignment such as `x = x + step * v`, to an allocatable array, its temporary array.
//!
//! Such an assignment gives the array the shape of the expression, so flang computes that into a new
//! array and then copies it. If the expression has taken its shape from the array itself, the shape
//! cannot change. This says so in flang's own intermediate form, HLFIR, and flang then assigns in place
//! wherever the elements do not depend on each other.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;

use crate::Tools;
use crate::driver::{position, reading_stdin};

/// Whether some IR has an assignment that is left to the runtime, as all of those are.
pub fn may_apply(ir: &[u8]) -> bool {
    String::from_utf8_lossy(ir).contains("call void @_FortranAAssign(")
}

/// Runs again, in two steps, the job of flang's that has made a source's LLVM IR. Gives the new IR, unless
/// there is nothing to change or flang cannot read its own HLFIR back.
pub fn compile(
    tools: &mut dyn Tools,
    job: &[OsString],
    stdin: &[u8],
) -> io::Result<Option<Vec<u8>>> {
    let Some(action) = position(job, "-emit-llvm") else { return Ok(None) };
    // Loops' counters lose their lines on the way, which only a debugger would notice.
    if position(job, "-debug-info-kind=standalone").is_some() {
        return Ok(None);
    }
    let mut to_hlfir = job.to_vec();
    to_hlfir.splice(
        action..=action,
        ["-emit-hlfir", "-mmlir", "-mlir-print-debuginfo"].map(Into::into),
    );
    let first = tools.run(&to_hlfir, stdin)?;
    let hlfir = str::from_utf8(&first.stdout).ok().filter(|_| first.status == 0);
    let Some(changed) = hlfir.and_then(keep_shapes) else { return Ok(None) };
    let second = tools.run(&reading_stdin(job, "fir"), changed.as_bytes())?;
    Ok((second.status == 0).then_some(second.stdout))
}

fn keep_shapes(hlfir: &str) -> Option<String> {
    let (mut new, mut values, mut changes) = (String::new(), Values::default(), 0);
    for line in hlfir.lines() {
        if let Some((name, operation)) = line.trim_start().split_once(" = ") {
            values.0.insert(name.split(':').next()?, operation);
        }
        let in_place = values.assign_in_place(line.trim_start());
        changes += u32::from(in_place.is_some());
        new.extend([in_place.as_deref().unwrap_or(line), "\n"]);
    }
    (changes > 0).then_some(new)
}

/// The latest definition of each name, which is the one in scope.
#[derive(Default)]
struct Values<'a>(HashMap<&'a str, &'a str>);

impl<'a> Values<'a> {
    /// The operands of the operation that defines a value, if it has this name.
    fn operands(&self, value: &str, operation: &str) -> Option<Vec<&'a str>> {
        let rest = self.0.get(value)?.strip_prefix(operation)?.strip_prefix(' ')?;
        Some(rest.split_once(" : ")?.0.split([',', ' ']).filter(|it| !it.is_empty()).collect())
    }

    fn assign_in_place(&self, line: &str) -> Option<String> {
        let (expression, rest) = line.strip_prefix("hlfir.assign ")?.split_once(" to ")?;
        let (variable, rest) = rest.split_once(" realloc : ")?;
        let (types, place) = rest.split_once(" loc(")?;
        let (expression_type, array_type) = types.strip_suffix('>')?.split_once(", !fir.ref<")?;
        // An assignment also sets the length of a string, and the dynamic type of an object.
        if !array_type.starts_with("!fir.box<")
            || array_type.contains("!fir.char")
            || array_type.contains("!fir.type")
        {
            return None;
        }
        let shape = self.operands(expression, "hlfir.elemental")?.into_iter().next()?;
        let extents = self.operands(shape, "fir.shape")?;
        let arrays: Vec<_> = (0..)
            .zip(extents)
            .map(|(at, extent)| self.array_of(extent, at))
            .collect::<Option<_>>()?;
        let array = arrays.first().filter(|&first| arrays.iter().all(|it| it == first))?;
        // A descriptor that an earlier statement has loaded, as for ASSOCIATE, may be out of date.
        let is_current = self.0[array].ends_with(&format!(" loc({place}"));
        (is_current && self.operands(array, "fir.load")? == [variable]).then(|| {
            format!(
                "hlfir.assign {expression} to {array} : {expression_type}, {array_type} loc({place}"
            )
        })
    }

    /// The descriptor whose extent in this dimension a value is.
    fn array_of(&self, extent: &str, dimension: usize) -> Option<&'a str> {
        let [array, index] = self.operands(extent.strip_suffix("#1")?, "fir.box_dims")?[..] else {
            return None;
        };
        (self.operands(index, "arith.constant")? == [dimension.to_string()]).then_some(array)
    }
}
