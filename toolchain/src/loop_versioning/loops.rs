//! Finds a function's innermost loops that have one entry and one exit.

use std::collections::{BTreeSet, HashMap};

use super::function::{Block, Function};
use super::instruction::Instruction;

/// A larger loop would cost more in code than it gains.
const MAX_BLOCKS: usize = 400;

/// Blocks are given by their indices in the function.
pub struct Loop<'a> {
    pub function: &'a Function<'a>,
    pub members: BTreeSet<usize>,
    pub header: usize,
    /// The block that leads into the header from outside.
    pub entering: usize,
    /// The block that leaves the loop, which every round passes, and the block that it leaves for.
    pub exiting: usize,
    pub exit: usize,
    /// The blocks that also run in the round that leaves the loop.
    pub before_exit: BTreeSet<usize>,
    /// Each value that the loop defines, with its block.
    pub definitions: HashMap<&'a str, (usize, Instruction<'a>)>,
}

pub fn innermost<'a>(function: &'a Function<'a>) -> Vec<Loop<'a>> {
    let latches = latches_by_header(&function.blocks);
    let is_innermost = |members: &BTreeSet<usize>| {
        members.iter().filter(|block| latches.contains_key(block)).count() == 1
    };
    let find = |header| {
        let from_latches = latches.get(&header)?.iter().copied();
        let members = reach(from_latches, header, |block| &function.blocks[block].predecessors)?;
        // If the function's first block reaches a latch, the loop has another entry than its header.
        Loop::of(function, header, Some(members).filter(|it| !it.contains(&0) && is_innermost(it))?)
    };
    (0..function.blocks.len()).filter_map(find).collect()
}

/// The blocks that branch backwards, by their targets. A search in depth finds them.
fn latches_by_header(blocks: &[Block]) -> HashMap<usize, Vec<usize>> {
    let mut latches: HashMap<_, Vec<_>> = HashMap::new();
    let (mut is_seen, mut is_on_path) = (vec![false; blocks.len()], vec![false; blocks.len()]);
    let mut path = vec![(0, blocks[0].successors.iter())];
    while let Some((block, successors)) = path.last_mut() {
        (is_seen[*block], is_on_path[*block]) = (true, true);
        match successors.next() {
            Some(&next) if is_on_path[next] => latches.entry(next).or_default().push(*block),
            Some(&next) if !is_seen[next] => path.push((next, blocks[next].successors.iter())),
            Some(_) => {}
            None => {
                is_on_path[*block] = false;
                path.pop();
            }
        }
    }
    latches
}

/// `last`, and the blocks that `first` lead to without passing it, unless they are too many.
fn reach<'a>(
    first: impl IntoIterator<Item = usize>,
    last: usize,
    next: impl Fn(usize) -> &'a Vec<usize>,
) -> Option<BTreeSet<usize>> {
    let (mut reached, mut waiting) = (BTreeSet::from([last]), Vec::from_iter(first));
    while let Some(block) = waiting.pop() {
        if reached.insert(block) {
            waiting.extend(next(block));
        }
        if reached.len() > MAX_BLOCKS {
            return None;
        }
    }
    Some(reached)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl<'a> Loop<'a> {
    fn of(function: &'a Function<'a>, header: usize, members: BTreeSet<usize>) -> Option<Self> {
        let blocks = &function.blocks;
        let is_outside = |block: &usize| !members.contains(block);
        let entering = only(blocks[header].predecessors.iter().copied().filter(is_outside))?;
        let edges = members
            .iter()
            .flat_map(|&from| blocks[from].successors.iter().map(move |&to| (from, to)));
        let (exiting, exit) = only(edges.filter(|(_, to)| is_outside(to)))?;
        let before_exit = reach([header], exiting, |block| &blocks[block].successors)?;
        let avoids_exit = |latch: &usize| *latch != exiting && before_exit.contains(latch);
        if blocks[header].predecessors.iter().any(avoids_exit) {
            return None;
        }
        let mut definitions = HashMap::new();
        for &block in &members {
            let instructions = blocks[block].lines.iter().map(|line| Instruction::parse(line));
            definitions.extend(instructions.filter_map(|it| Some((it.name?, (block, it)))));
        }
        Some(Self { function, members, header, entering, exiting, exit, before_exit, definitions })
    }

    pub fn block(&self, index: usize) -> &'a Block<'a> {
        &self.function.blocks[index]
    }

    pub fn header(&self) -> &'a Block<'a> {
        self.block(self.header)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &'a Block<'a>> {
        self.members.iter().map(|&index| self.block(index))
    }

    /// The instruction in the loop that defines a value, if it has this opcode.
    pub fn defined_by(&self, value: &str, opcode: &str) -> Option<&Instruction<'a>> {
        self.definitions.get(value).map(|it| &it.1).filter(|it| it.opcode == opcode)
    }

    /// The values that are used after the loop, with their types, if all those are known.
    pub fn results(&self) -> Option<Vec<(&'a str, &'a str)>> {
        let is_used_later =
            |name: &str| self.function.mentions[name].iter().any(|it| !self.members.contains(it));
        let later = self.definitions.iter().filter(|(name, _)| is_used_later(name));
        let typed = later.map(|(&name, (_, instruction))| Some((name, instruction.result_type()?)));
        let mut results: Vec<_> = typed.collect::<Option<_>>()?;
        results.sort();
        Some(results)
    }
}
