//! The text of a function at one stage, with the source line that each of its lines came from.

use looplift::Stage;
use looplift::ir::SourceLoc;

pub struct Listing {
    pub text: String,
    /// One for each line of the text; 0 where there is none.
    pub origins: Vec<u32>,
}

impl Listing {
    pub fn of(stage: Stage) -> Listing {
        let text = stage.to_string();
        let origins = match stage {
            Stage::Ir(func) => {
                match_up(&text, func.all_insts().map(|inst| (func.display_inst(inst).to_string(), func.source(inst))))
            }
            Stage::Machine(func) => match_up(&text, func.all_insts().map(|inst| (format!("{inst:?}"), inst.origin.0))),
            Stage::Code(code) => {
                let (mut origins, mut start) = (code.assembly_origins.iter().peekable(), 0);
                let origin_of = |line: &str| {
                    start += line.len() + 1;
                    origins.next_if(|&&(offset, _)| offset < start).map_or(0, |(_, origin)| origin.0)
                };
                text.lines().map(origin_of).collect()
            }
        };
        Listing { text, origins }
    }
}

/// Finds each instruction's line, given their texts in order.
fn match_up(text: &str, insts: impl Iterator<Item = (String, SourceLoc)>) -> Vec<u32> {
    let mut insts = insts.peekable();
    text.lines().map(|line| insts.next_if(|(inst, _)| line.ends_with(inst)).map_or(0, |(_, origin)| origin.0)).collect()
}
