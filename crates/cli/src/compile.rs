//! `looplift compile`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use looplift::{CompiledFunction, Context, Error, ObjectModule, Observer, Remark, Settings, Target, ir};

use crate::arguments::{BadUsage, CodeArguments, Jobs, TargetArguments, suggest};
use crate::input::InputArguments;
use crate::output::{self, RemarkFormat};
use crate::progress::{Progress, Step};
use crate::stages::Watcher;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// A relocatable ELF object
    Obj,
    /// Assembly, in LLVM's syntax
    Asm,
    /// The IR after optimization
    Ir,
    /// An execute-in-place image, for `looplift-loader`
    Image,
}

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write, or - for standard output [default: FILE.o or FILE.xip here; standard output for text]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "obj")]
    emit: Emit,
    /// Include the helper routines, so that the output needs no runtime library
    #[arg(long)]
    bundle_helpers: bool,
    /// Say on standard error what each pass did, or why it declined
    #[arg(long, value_enum, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    remarks: Option<RemarkFormat>,
    /// Print each function on standard error after a pass or stage, or after `all`
    #[arg(long, value_name = "STAGE", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print how long each pass and stage took
    #[arg(long)]
    time_passes: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    code: CodeArguments,
}

/// The output, and each function's remarks.
type Compiled = (Vec<u8>, Vec<(String, Vec<Remark>)>);

impl Compile {
    pub fn run(self) -> Result<()> {
        let (target, destination) = (self.target.required()?, self.destination()?);
        let assembly = self.emit == Emit::Asm || !self.print_after.is_empty();
        let settings = Settings { remarks: self.remarks.is_some(), assembly, ..self.code.settings()? };

        let mut watcher = Watcher::new(&self.print_after);
        let source = self.input.read()?;
        let is_watched = self.time_passes || !self.print_after.is_empty();
        let (bytes, remarks) = Progress::during(self.print_after.is_empty(), |progress| {
            let module = source.parse(Some(&target))?;
            watcher.lap("parse");
            progress.report(Step::Compiling);
            let observer = is_watched.then_some(&mut watcher as &mut dyn Observer);
            let compiled = match self.emit {
                Emit::Ir => optimize(module, &target, &settings, observer),
                Emit::Image => {
                    looplift::build_image(&target, &settings, module).map(|it| (it.bytes, remarks(&it.functions)))
                }
                Emit::Obj | Emit::Asm => self.compile(module, target, settings, observer, progress),
            };
            compiled.map_err(|error| source.locate(error))
        })?;
        output::write(&destination, &bytes)?;
        watcher.lap("write");

        for (function, remarks) in &remarks {
            output::print_remarks(function, remarks, self.remarks.unwrap_or(RemarkFormat::Text))?;
        }
        if let Some((unknown, known)) = watcher.unknown_stage() {
            eprintln!(
                "warning: no stage called `{unknown}` ran; these did: {}{}",
                known.join(", "),
                suggest(unknown, known.iter().copied())
            );
        }
        if self.time_passes {
            watcher.print_times();
        }
        Ok(())
    }

    fn destination(&self) -> Result<PathBuf> {
        let (input, dash) = (&self.input.file, Path::new("-"));
        let is_text = matches!(self.emit, Emit::Asm | Emit::Ir);
        let extension = if self.emit == Emit::Image { "xip" } else { "o" };
        let path = self.output.clone().unwrap_or_else(|| match input.file_name() {
            Some(name) if !is_text && input != dash => Path::new(name).with_extension(extension),
            _ => dash.into(),
        });
        if path == dash && !is_text && io::stdout().is_terminal() {
            return Err(BadUsage("the output is not text; name a file for it with `-o`".into()).into());
        }
        if path.is_file() && path.canonicalize().ok() == input.canonicalize().ok() {
            return Err(BadUsage(format!("the output would overwrite the input, {}", path.display())).into());
        }
        Ok(path)
    }

    fn compile(
        &self,
        module: ir::Module,
        target: Target,
        settings: Settings,
        observer: Option<&mut dyn Observer>,
        progress: &Progress,
    ) -> Result<Compiled, Error> {
        let (mut object, mut context) = (ObjectModule::new(target, settings), Context::default());
        if observer.is_some() {
            object.define_observed(&mut context, module, observer)?;
        } else {
            let report = |index, total| progress.report(Step::Function(index + 1, total));
            object.define_in_parallel(module, self.jobs.threads(), &report)?;
        }
        let remarks = remarks(object.functions());
        if self.bundle_helpers {
            object.bundle_helpers(&mut context)?;
        }
        let bytes = match self.emit {
            Emit::Asm => object.to_assembly()?.into(),
            _ => object.to_elf()?,
        };
        Ok((bytes, remarks))
    }
}

fn remarks(functions: &[CompiledFunction]) -> Vec<(String, Vec<Remark>)> {
    let remarked = functions.iter().filter(|func| !func.remarks.is_empty());
    remarked.map(|func| (func.name.clone(), func.remarks.clone())).collect()
}

fn optimize(
    mut module: ir::Module,
    target: &Target,
    settings: &Settings,
    mut observer: Option<&mut dyn Observer>,
) -> Result<Compiled, Error> {
    looplift::inline(&mut module, settings)?;
    let (mut context, mut remarks) = (Context::default(), Vec::new());
    for func in &mut module.functions {
        remarks.push((func.name.clone(), context.optimize(target, settings, func, observer.as_deref_mut())?));
    }
    Ok((module.to_string().into(), remarks))
}
