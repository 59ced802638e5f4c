//! `looplift explain`: one HTML page that says why each loop is fast or slow.

mod listing;
mod outcome;
mod page;
mod record;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use looplift::{Context, ObjectModule, Settings};

use crate::arguments::{BadUsage, CodeArguments, TargetArguments, suggest};
use crate::input::InputArguments;
use crate::output;
use record::Recorder;

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write the page, or - for standard output
    #[arg(short, long, default_value = "report.html")]
    output: PathBuf,
    /// Report on this function alone; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    code: CodeArguments,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let target = self.target.required()?;
        let settings = Settings { remarks: true, assembly: true, ..self.code.settings()? };
        let source = self.input.read()?;
        let module = source.parse(Some(&target))?;
        let names = || module.functions.iter().map(|func| &*func.name);
        if let Some(unknown) = self.function.iter().find(|&wanted| names().all(|name| name != wanted)) {
            return Err(BadUsage(format!("there is no function `{unknown}`{}", suggest(unknown, names()))).into());
        }

        let title = format!("{} for {target} at -{:?}", source.name, settings.level);
        let (mut object, mut recorder) =
            (ObjectModule::new(target.clone(), settings), Recorder::new(&self.function, target.isa()));
        let compiled = object.define_observed(&mut Context::default(), module, Some(&mut recorder));
        compiled.map_err(|error| source.locate(error))?;
        let page = page::render(
            &title,
            if source.is_wasm() { "" } else { &source.text },
            &recorder.finish(object.functions()),
        );
        output::write(&self.output, page.as_bytes())
    }
}
