//! Writes a module that makes random calls. The WIT types say what a plausible argument is, and
//! handles that calls return are kept for later ones.

use std::fmt::Write;

use fastrand::Rng;
use rmpi_engine::imports::{ALL, CoreType, Import};
use wit_parser::{Function, Resolve, SizeAlign, Type, TypeDefKind};

const CALLS: usize = 250;

// The guest's memory.
const MEMORY: i64 = 4 << 16;
const ANSWER: i64 = 64;
const POOLS: i64 = 1024;
const POOL_SLOTS: i64 = 3;
const NAMES: i64 = 4096;
const LISTS: i64 = 16 << 10;
const BUFFERS: i64 = 128 << 10;

/// Each kind of handle, with some of the standard ABI's values for it.
const HANDLES: [(&str, &[i64]); 7] = [
    ("comm", &[0x101, 0x101, 0x101, 0x102]),
    ("group", &[0x109]),
    ("datatype", &[0x209, 0x209, 0x214, 0x247, 0x229]),
    ("op", &[0x21, 0x22, 0x29, 0x38]),
    ("request", &[0x180]),
    ("message", &[0x129]),
    ("window", &[0x110]),
];

const EDGES: [i64; 14] = [
    -1,
    -2,
    -3,
    -4,
    -32766,
    0x100,
    0x200,
    0x1000_0000,
    MEMORY - 3,
    MEMORY,
    0x7fff_ffff,
    -0x8000_0000,
    i64::MAX,
    i64::MIN,
];

pub struct Contract {
    resolve: Resolve,
    sizes: SizeAlign,
}

impl Contract {
    pub fn read() -> Self {
        let (mut resolve, mut sizes) = (Resolve::default(), SizeAlign::default());
        resolve.push_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../wit")).unwrap();
        sizes.fill(&resolve);
        Self { resolve, sizes }
    }

    fn function(&self, import: &Import) -> &Function {
        let mut interfaces = self.resolve.interfaces.iter();
        let (_, interface) =
            interfaces.find(|(id, _)| self.resolve.id_of(*id).unwrap() == import.module).unwrap();
        &interface.functions[import.name]
    }

    fn kind(&self, of: Type) -> Option<&TypeDefKind> {
        if let Type::Id(id) = of { Some(&self.resolve.types[id].kind) } else { None }
    }

    fn name(&self, of: Type) -> &str {
        if let Type::Id(id) = of {
            self.resolve.types[id].name.as_deref().unwrap_or("")
        } else {
            ""
        }
    }

    /// The kind of handle that a value is, or starts with.
    fn leading_handle(&self, of: Type) -> Option<usize> {
        match self.kind(of) {
            Some(TypeDefKind::Record(record)) => self.handle(record.fields[0].ty),
            _ => self.handle(of),
        }
    }

    /// The place of a type in [`HANDLES`].
    fn handle(&self, of: Type) -> Option<usize> {
        HANDLES.iter().position(|(name, _)| *name == self.name(of))
    }
}

/// A scalar: an i64 expression, and where it lies in its record.
struct Scalar {
    expression: String,
    offset: usize,
    bytes: usize,
}

pub struct Script<'a> {
    contract: &'a Contract,
    random: Rng,
    /// One scalar in this many is wild.
    tameness: u32,
    code: String,
    next_list: i64,
}

impl<'a> Script<'a> {
    pub fn generate(contract: &'a Contract, seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        let tameness = random.choice([2, 10, 40, 200]).unwrap();
        let mut script = Self { contract, random, tameness, code: String::new(), next_list: LISTS };
        if script.random.u32(..20) > 0 {
            script.code +=
                &format!("(call $environment_open (i32.const 0) (i32.const {ANSWER}))\n");
        }
        // Dwelling on a few interfaces builds longer chains of objects.
        let favourites = [(); 2].map(|()| script.random.choice(ALL).unwrap().module);
        let (mut calls, has_threads) = (0, script.random.u32(..3) == 0);
        while calls < CALLS {
            let index = script.random.usize(..ALL.len());
            let one_in = match ALL[index].name {
                "abort" | "fail" | "close" | "exit" | "enable" | "report-undefined" => 100,
                // Most of these end a job whose memory is not shared.
                _ if !has_threads && ALL[index].function.starts_with("threads_") => 1000,
                "wait" | "start" | "create" | "commit" | "lock-all" => 1,
                _ if favourites.contains(&ALL[index].module) => 2,
                _ => 8,
            };
            if script.random.u32(..one_in) == 0 {
                script.call(index);
                calls += 1;
            }
        }
        script.module(has_threads)
    }

    fn module(&self, has_threads: bool) -> String {
        let mut text = String::from(
            r#"(module (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))"#,
        );
        // A shared memory may have only passive segments.
        let (mut names, mut filling) = (String::new(), String::new());
        for (index, Import { module, name, function, params, result }) in ALL.iter().enumerate() {
            let params: Vec<_> = params.iter().map(core_name).collect();
            let (params, result) = (params.join(" "), result.as_ref().map_or("", core_name));
            writeln!(text, r#"(import "{module}" "{name}" (func ${function} (param {params}) (result {result})))"#).unwrap();
            writeln!(names, r#"(data "{function}\n")"#).unwrap();
            let [to, from, len] = [NAMES as usize + 64 * index, 0, function.len() + 1];
            writeln!(
                filling,
                "(memory.init {index} (i32.const {to}) (i32.const {from}) (i32.const {len}))"
            )
            .unwrap();
        }
        let sharing = if has_threads { "4 shared" } else { "" };
        format!(
            r#"{text} (memory (export "memory") {} {sharing}) {names}
            (func (export "wasi_thread_start") (param i32 i32))
            (func $report (param i32 i32)
                (i32.store (i32.const 16) (local.get 0)) (i32.store (i32.const 20) (local.get 1))
                (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 24))))
            (func $kept (param $slot i32) (param $else i64) (result i64)
                (select (i64.load32_u (local.get $slot)) (local.get $else) (i32.load (local.get $slot))))
            (func (export "_start") {filling} {}))"#,
            MEMORY >> 16,
            self.code
        )
    }

    /// Calls an import. If that succeeds, prints its name and keeps the handle that it made.
    fn call(&mut self, index: usize) {
        let (import, contract) = (&ALL[index], self.contract);
        let function = contract.function(import);
        let mut scalars = Vec::new();
        for param in &function.params {
            self.value(&param.name, param.ty, 0, &mut scalars);
        }
        let mut args: Vec<_> = scalars.into_iter().map(|scalar| scalar.expression).collect();
        if args.len() < import.params.len() {
            args.push(constant(self.rarely_wild(ANSWER)));
        }
        assert_eq!(args.len(), import.params.len(), "{}", import.function);
        let narrow = |(arg, core): (&String, &CoreType)| match core {
            CoreType::I64 => arg.clone(),
            CoreType::F64 => format!("(f64.convert_i64_s {arg})"),
            _ => format!("(i32.wrap_i64 {arg})"),
        };
        let args: String = args.iter().zip(import.params).map(narrow).collect();
        let drop = if import.result.is_some() { "drop" } else { "" };

        let mut on_success = format!(
            "(call $report (i32.const {}) (i32.const {}))",
            NAMES + 64 * index as i64,
            import.function.len() + 1
        );
        if let Some(TypeDefKind::Result(result)) =
            function.result.and_then(|result| contract.kind(result))
        {
            if let Some(kind) = result.ok.and_then(|ok| contract.leading_handle(ok)) {
                write!(
                    on_success,
                    "(i32.store {} (i32.load (i32.const {})))",
                    self.slot(kind),
                    ANSWER + 4
                )
                .unwrap();
            }
            on_success =
                format!("(if (i32.eqz (i32.load8_u (i32.const {ANSWER}))) (then {on_success}))");
        }
        writeln!(self.code, "(call ${} {args}) {drop} {on_success}", import.function).unwrap();
    }

    fn slot(&mut self, kind: usize) -> String {
        format!(
            "(i32.const {})",
            POOLS + 4 * (kind as i64 * POOL_SLOTS + self.random.i64(0..POOL_SLOTS))
        )
    }

    fn wild(&mut self) -> i64 {
        match self.random.u32(..4) {
            0 => self.random.i64(..) >> self.random.u32(..64),
            1 => self.random.i64(0..0x300),
            _ => self
                .random
                .choice(EDGES)
                .unwrap()
                .wrapping_add(self.random.choice([0, 0, 1, -1]).unwrap()),
        }
    }

    /// For what breaks the calling convention when it is wild, and so ends the job.
    fn rarely_wild(&mut self, plausible: i64) -> i64 {
        if self.random.u32(..self.tameness * 100) == 0 { self.wild() } else { plausible }
    }

    fn value(&mut self, label: &str, of: Type, offset: usize, into: &mut Vec<Scalar>) {
        let contract = self.contract;
        let bytes = contract.sizes.size(&of).size_wasm32();
        let expression = match (of, contract.kind(of)) {
            (_, Some(TypeDefKind::Record(record))) => {
                let offsets =
                    contract.sizes.field_offsets(record.fields.iter().map(|field| &field.ty));
                for (field, (at, _)) in record.fields.iter().zip(offsets) {
                    self.value(&field.name, field.ty, offset + at.size_wasm32(), into);
                }
                return;
            }
            (_, Some(TypeDefKind::List(item))) => return self.list(*item, offset, into),
            (Type::String, _) => return self.list(Type::U8, offset, into),
            (_, Some(TypeDefKind::Enum(cases))) => {
                let case = self.random.i64(0..cases.cases.len() as i64);
                constant(self.rarely_wild(case))
            }
            // A wait that blocks mostly ends the script in a deadlock.
            (Type::Bool, _) => {
                constant(i64::from(self.random.u32(..if label == "block" { 150 } else { 3 }) == 0))
            }
            // A rank that waits for a later alarm is not deadlocked, and would last until the time-out.
            _ if label == "alarm" => constant(self.wild().min(0)),
            _ if label == "nanoseconds" => constant(self.random.i64(0..1000)),
            (_, Some(TypeDefKind::Type(inner @ Type::Id(_)))) => {
                return self.value(label, *inner, offset, into);
            }
            _ if self.random.u32(..self.tameness) == 0 => constant(self.wild()),
            _ => self.plausible(label, of),
        };
        into.push(Scalar { expression, offset, bytes });
    }

    fn plausible(&mut self, label: &str, of: Type) -> String {
        if let Some(kind) = self.contract.handle(of) {
            let predefined = constant(*self.random.choice(HANDLES[kind].1).unwrap());
            let use_kept = HANDLES[kind].1.len() == 1 || self.random.bool();
            return if use_kept {
                format!("(call $kept {} {predefined})", self.slot(kind))
            } else {
                predefined
            };
        }
        constant(match (self.contract.name(of), label) {
            ("address", _) => BUFFERS + 8 * self.random.i64(0..4000),
            ("session" | "owner", _) => self.random.choice([0, 0, 0, 4096]).unwrap(),
            (_, "assertions") => 0,
            (_, "unit") => self.random.choice([1, 4, 8]).unwrap(),
            (_, "combiner") => self.random.i64(102..=116),
            (_, "count" | "size" | "capacity") => {
                self.random.choice([0, 1, 2, 3, 40, 3000]).unwrap()
            }
            _ => self.random.choice([0, 0, 0, 1, 1, 1, 2, 3]).unwrap(),
        })
    }

    fn list(&mut self, item: Type, offset: usize, into: &mut Vec<Scalar>) {
        let size = self.contract.sizes.size(&item).size_wasm32();
        let (address, length) =
            (self.next_list, self.random.choice([0, 1, 1, 1, 2, 3, 4, 5]).unwrap());
        self.next_list += (length * size).next_multiple_of(8) as i64;
        let mut scalars = Vec::new();
        (0..length).for_each(|index| self.value("", item, index * size, &mut scalars));
        for Scalar { expression, offset, bytes } in scalars {
            let width = if bytes == 8 { String::new() } else { (bytes * 8).to_string() };
            writeln!(
                self.code,
                "(i64.store{width} (i32.const {}) {expression})",
                address + offset as i64
            )
            .unwrap();
        }
        for (at, value) in [(offset, address), (offset + 4, length as i64)] {
            let value = if self.random.u32(..self.tameness * 4) == 0 { self.wild() } else { value };
            into.push(Scalar { expression: constant(value), offset: at, bytes: 4 });
        }
    }
}

fn constant(value: i64) -> String {
    format!("(i64.const {value})")
}

fn core_name(core: &CoreType) -> &'static str {
    match core {
        CoreType::I32 => "i32",
        CoreType::I64 => "i64",
        CoreType::F32 => "f32",
        CoreType::F64 => "f64",
    }
}
