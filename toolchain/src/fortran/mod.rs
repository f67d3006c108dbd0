//! Compiles Fortran. Flang has no WebAssembly target, so it writes LLVM IR for 64-bit Arm, whose
//! types have the same sizes. The modules here rewrite that IR, and clang compiles and links it.

mod by_value;
pub(crate) mod common_blocks;
mod dialect;
mod module;
mod mpi_calls;
mod reallocation;
mod retarget;
mod trampolines;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::driver::read_plan;
use crate::remedies::refused_options;
use crate::{Arguments, Defaults, Output, Tools, compile};
use dialect::{Command, Source};
use module::Module;

const FLANG: &[&str] = &[
    "--target=aarch64-unknown-linux-gnu",
    "-fno-pic",
    "-O2",
    "-gline-tables-only",
    // With mpif.h, one procedure gets buffers of many types.
    "-Wno-incompatible-implicit-interfaces",
    // gfortran keeps automatic arrays and large ones off the stack.
    "-mmlir",
    "-fdynamic-heap-array",
    "-mmlir",
    "-fstack-array-size=8192",
    // Only the runtime notices that an array is allocated twice, or that there is no memory for it.
    "-mllvm",
    "-use-alloc-runtime",
];

/// Flang's own optimisations of arrays run, but none of LLVM's: clang runs those, for WebAssembly.
const TO_IR: &[&str] = &[
    "-mllvm",
    "-opt-bisect-limit=0",
    "-mllvm",
    "-opt-bisect-verbose=false",
    "-S",
    "-emit-llvm",
    "-o",
    "-",
];

const FROM_IR: &[&str] =
    &["-mllvm=-force-vector-interleave=4", "-Wno-override-module", "-x", "ir", "-"];

/// What compiles Fortran.
pub struct Fortran<'a> {
    /// The path of flang.
    pub flang: &'a Path,
    /// The path of clang.
    pub clang: &'a Path,
    /// Clang's arguments.
    pub defaults: &'a Defaults,
    /// The folder with the modules, `mpif.h` and the list of MPI's procedures.
    pub share: &'a Path,
    /// A folder of the caller's own, for the objects of a link.
    pub scratch: &'a Path,
}

impl Fortran<'_> {
    /// Compiles or links as gfortran would with these arguments.
    pub fn compile(
        &self,
        tools: &mut dyn Tools,
        arguments: &Arguments,
        stdin: &[u8],
    ) -> io::Result<Output> {
        let mut command = Command::read(arguments);
        let mut all = Output::default();
        if let Some(refusal) = arguments.refusal().or_else(|| command.refusal()) {
            return Ok(Output::refusing(&refusal));
        }
        if command.is_for_flang_alone() {
            let mut args = Vec::from_iter(command.sources.iter().flat_map(Source::arguments));
            args.extend(command.output.iter().flat_map(|path| ["-o".into(), path.clone()]));
            let output = self.run_flang(tools, &mut command, &args, stdin)?;
            all.extend(output);
        } else {
            for (number, source) in command.sources.clone().iter().enumerate() {
                let object = match (command.ending_of_output, &command.output) {
                    (None, _) => {
                        self.scratch.join(format!("{number}-{}.o", source.stem().display()))
                    }
                    (Some(_), Some(path)) => path.into(),
                    (Some(ending), None) => {
                        PathBuf::from(source.stem()).with_added_extension(ending)
                    }
                };
                all.extend(self.compile_source(tools, &mut command, source, &object, stdin)?);
                command.replace_source(source, object);
            }
            if let Some(rest) = command.for_clang().filter(|_| all.status == 0) {
                all.extend(compile(
                    tools,
                    self.clang,
                    self.defaults,
                    &arguments.with(rest),
                    stdin,
                )?);
            }
        }
        let notes = command.notes.iter().map(|note| format!("rmpi-wasm: note: {note}\n"));
        all.stderr.splice(..0, notes.collect::<String>().into_bytes());
        Ok(all)
    }

    /// Runs it again without each option that it lacks, and with an `mpif.h` that has interfaces if it
    /// demands one. gfortran passes a VOLATILE variable without.
    fn run_flang(
        &self,
        tools: &mut dyn Tools,
        command: &mut Command,
        args: &[OsString],
        stdin: &[u8],
    ) -> io::Result<Output> {
        let folder = |option: &str, name| [option.into(), OsString::from(self.share.join(name))];
        let mut ours =
            [folder("-I", "include"), folder("-fintrinsic-modules-path", "include")].concat();
        let mut interfaces = Some(folder("-I", "with-interfaces"));
        let start = [vec![self.flang.into()], FLANG.iter().map(Into::into).collect()].concat();
        loop {
            let output =
                tools.run(&[&start, &command.for_flang, &ours[..], args].concat(), stdin)?;
            let messages = String::from_utf8_lossy(&output.stderr);
            let ignored =
                refused_options(&messages).filter(|option| command.ignore(option)).count();
            match interfaces.take_if(|_| messages.contains("' requires an explicit interface")) {
                Some(folder) => drop(ours.splice(..0, folder)),
                None if ignored == 0 => return Ok(output),
                None => {}
            }
        }
    }

    fn compile_source(
        &self,
        tools: &mut dyn Tools,
        command: &mut Command,
        source: &Source,
        object: &Path,
        stdin: &[u8],
    ) -> io::Result<Output> {
        let args = [TO_IR.iter().map(Into::into).collect(), source.arguments()].concat();
        let mut output = self.run_flang(tools, command, &args, stdin)?;
        let mut ir = std::mem::take(&mut output.stdout);
        if output.status != 0 {
            return Ok(output);
        }
        if reallocation::may_apply(&ir) {
            let plan =
                self.run_flang(tools, command, &[&["-###".into()], &args[..]].concat(), &[])?;
            if let [job] = &read_plan(&plan.stderr).0[..] {
                ir = reallocation::compile(tools, job, stdin)?.unwrap_or(ir);
            }
        }

        let mut module = Module::parse(&String::from_utf8_lossy(&ir));
        retarget::to_webassembly(&mut module, command.has_address_sanitizer);
        let procedures = fs::read_to_string(self.share.join("procedures.txt"))?;
        let warnings =
            [mpi_calls::fit(&mut module, &procedures), by_value::pass_addresses(&mut module)];
        trampolines::replace(&mut module);
        common_blocks::leave_to_the_link(&mut module);
        if command.shows_warnings {
            output.stderr.extend(warnings.concat().concat().into_bytes());
        }

        let action = if command.ending_of_output == Some("s") { "-S" } else { "-c" };
        let ours = Vec::from_iter(FROM_IR.iter().chain(&[action, "-o"]).map(OsString::from));
        let args = [&ours[..], &[object.into()], &command.for_code].concat();
        let ir = module.to_string();
        output.extend(crate::run_clang(
            tools,
            self.clang,
            &self.defaults.around(args, false),
            ir.as_bytes(),
        )?);
        Ok(output)
    }
}
