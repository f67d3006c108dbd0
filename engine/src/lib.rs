//! x
#![allow(missing_docs, unused)]
mod seams; pub use seams::*;
#[derive(Clone, Debug)]
pub struct Node { pub job: u64, pub ranks: u32, pub cores: u32, pub shares_pages: bool, pub name: String }
impl Node { pub fn arena_bytes(&self) -> u64 { self.ranks as u64 * 4_400_000 } }
#[derive(Clone, Default)]
pub struct Settings { pub modules: collective::Modules, pub verbose: bool, pub memory_limit: Option<u64> }
pub mod collective { #[derive(Clone, Default)] pub struct Modules; impl Modules { pub fn set_priorities(&mut self, l: &str) -> Result<(), String> { Ok(()) } } }
pub struct Engine(Box<dyn Seams>);
impl Engine {
    pub fn new(seams: Box<dyn Seams>, node: Node, slot: Slot, settings: Settings) -> Engine { Engine(seams) }
    pub fn has_news(&self) -> bool { false }
    pub fn prepare_to_sleep(&self) -> Option<Sleep> { None }
    pub fn describe_wait(&self) -> String { String::new() }
    pub fn leave(&mut self) -> Departure { Departure::NeverOpened }
}
pub struct Sleep { pub word: u64, pub value: u64 }
pub enum Departure { NeverOpened, Finalized, StillOpen }
pub struct StallWatch; impl StallWatch { pub fn new(node: &Node) -> Self { Self } pub fn look(&mut self, arena: &dyn Arena) -> bool { false } }
pub enum Stop { Park, Yield, Abort(i32), Fatal { code: i32, message: String } }
pub mod imports { use super::*;
    pub fn requests_wait(engine: &mut Engine, a0: i32, a1: i32) -> Result<(), Stop> { Ok(()) }
    pub fn environment_time(engine: &mut Engine) -> Result<f64, Stop> { Ok(0.) }
    pub enum CoreType { I32, I64, F32, F64 }
    pub struct Import { pub module: &'static str, pub name: &'static str, pub function: &'static str, pub params: &'static [CoreType], pub result: Option<CoreType> }
    pub const ALL: &[Import] = &[];
}
#[macro_export] macro_rules! for_each_import { ($m:ident) => { $m!(plain "a" "time" environment_time () -> f64); $m!(blocking "b" "wait" requests_wait (a0: i32, a1: i32) -> ()); } }
