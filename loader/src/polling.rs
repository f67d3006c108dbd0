//! Finds the loops that do nothing but poll MPI.
//!
//! Such a loop stores nothing, carries no local from one round to the next, and calls only one polling
//! function and perhaps sleeps. So once that poll has failed twice, every further round is the same
//! until it succeeds, and the loop is a wait that `--check` may count towards a deadlock.

use std::collections::{HashMap, HashSet};

use wasmparser::{BinaryReader, CodeSectionReader, Operator, Result};

use crate::symbols::Names;

const POLLS: [&str; 7] = [
    "MPI_Test",
    "MPI_Testall",
    "MPI_Testany",
    "MPI_Testsome",
    "MPI_Request_get_status",
    "MPI_Iprobe",
    "MPI_Improbe",
];
const SLEEPS: [&str; 4] = ["usleep", "sleep", "nanosleep", "sched_yield"];

/// A loop in which nothing has yet been found that does work.
#[derive(Default)]
struct Candidate {
    start: usize,
    poll: Option<usize>,
    /// For it and each block that is open in it: the locals that are certain to be set by now.
    certain: Vec<Vec<u32>>,
    set: HashSet<u32>,
    /// The locals that it may read before it has set them.
    inherited: HashSet<u32>,
}

/// A longer loop is not looked at, which bounds the time that this takes.
const MOST_BYTES: usize = 2048;

/// The offset of each such loop in the code section, with that of its poll.
pub fn loops(code: &[u8], names: &Names) -> Result<HashMap<usize, usize>> {
    let mut found = HashMap::new();
    for body in CodeSectionReader::new(BinaryReader::new(code, 0))? {
        let (mut operators, mut open) = (body?.get_operators_reader()?, None::<Candidate>);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            if let Operator::Loop { .. } = operator {
                open = Some(Candidate { start, certain: vec![Vec::new()], ..Candidate::default() });
            } else if let Some(mut it) = open.take()
                && start - it.start < MOST_BYTES
                && it.takes(&operator, code[start], start, names)
            {
                if !it.certain.is_empty() {
                    open = Some(it);
                } else if it.set.is_disjoint(&it.inherited) {
                    found.extend(it.poll.map(|poll| (it.start, poll)));
                }
            }
        }
    }
    Ok(found)
}

impl Candidate {
    /// False if the instruction may do work.
    fn takes(&mut self, operator: &Operator, opcode: u8, offset: usize, names: &Names) -> bool {
        match *operator {
            Operator::Block { .. } | Operator::If { .. } => self.certain.push(Vec::new()),
            Operator::Else => self.certain.last_mut().into_iter().for_each(Vec::clear),
            Operator::End => _ = self.certain.pop(),
            Operator::LocalGet { local_index } => {
                if !self.certain.iter().flatten().any(|&local| local == local_index) {
                    self.inherited.insert(local_index);
                }
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                self.set.insert(local_index);
                self.certain.last_mut().into_iter().for_each(|it| it.push(local_index));
            }
            Operator::Call { function_index } => {
                let name = names.symbol(function_index).unwrap_or_default();
                if POLLS.contains(&name.strip_prefix('P').unwrap_or(name)) {
                    return self.poll.replace(offset).is_none();
                }
                let is_check = name.starts_with("__asan_report_") || name.starts_with("__ubsan_");
                return is_check || SLEEPS.contains(&name);
            }
            // Branches; `drop` and `select`; `global.get`; loads; constants and arithmetic.
            _ => {
                return matches!(opcode, 0x0c..=0x0f | 0x1a..=0x1c | 0x23 | 0x28..=0x35 | 0x41..=0xc4);
            }
        }
        true
    }
}
