//! What the comments in and after a function expect of it.

use anyhow::{Result, anyhow, bail, ensure};
use filecheck::{CheckerBuilder, NO_VARIABLES};
use looplift::ir::text::{self, Run};
use looplift::ir::{Function, Module};
use looplift::{Architecture, Cpu, OptLevel, Remark, Target};

use crate::input::Source;
use crate::output::kind_name;

const PATTERNS: [&str; 6] = ["check", "sameln", "nextln", "unordered", "not", "regex"];
const REMARKS: [&str; 4] = ["remark", "missed", "warning", "no-remark"];
const TAGS: [&str; 12] = ["ir", "asm", "O0", "O1", "O2", "Os", "hexagon", "hvx", "nohvx", "thumb2", "mve", "nomve"];

/// A comment such as `; hvx asm check: vmem`.
struct Directive<'a> {
    line: usize,
    /// It applies to an output that has all of these.
    tags: Vec<&'a str>,
    keyword: &'a str,
    text: &'a str,
    is_used: std::cell::Cell<bool>,
}

pub struct Expectations<'a> {
    pub name: String,
    /// With their line numbers.
    pub runs: Vec<(usize, Run)>,
    directives: Vec<Directive<'a>>,
}

/// The tags of an output.
pub fn tags(output: &'static str, target: Option<&Target>, level: OptLevel) -> Vec<String> {
    let of_target = target.map(|target| match (target.architecture(), target.vector_bytes()) {
        (Architecture::Hexagon, 128) => [target.cpu().name, "hexagon", "hvx"],
        (Architecture::Hexagon, _) => [target.cpu().name, "hexagon", "nohvx"],
        (Architecture::Thumb2, 0) => [target.cpu().name, "thumb2", "nomve"],
        (Architecture::Thumb2, _) => [target.cpu().name, "thumb2", "mve"],
    });
    of_target.into_iter().flatten().chain([output]).map(String::from).chain([format!("{level:?}")]).collect()
}

/// The expectations of each function of `module`, which was parsed from `source`.
pub fn parse<'a>(source: &'a Source, module: &Module) -> Result<Vec<Expectations<'a>>> {
    let mut all: Vec<Expectations> = Vec::new();
    for (line, text) in (1..).zip(source.text.lines()) {
        let (code, comment) = text.split_once(';').unwrap_or((text, ""));
        if code.split_whitespace().take(2).any(|word| word == "function") {
            let func = module.functions.get(all.len()).ok_or_else(|| anyhow!("line {line} starts no function"))?;
            all.push(Expectations { name: func.name.clone(), runs: Vec::new(), directives: Vec::new() });
        }
        let Some(index) = all.len().checked_sub(1) else { continue };
        let added = all[index].add(line, comment.trim(), &module.functions[index]);
        added.map_err(|error| source.point_at(line, None, &error.to_string()))?;
    }
    ensure!(all.len() == module.functions.len(), "in a filetest, each function starts a line");
    Ok(all)
}

impl<'a> Expectations<'a> {
    fn add(&mut self, line: usize, comment: &'a str, func: &Function) -> Result<()> {
        if let Some(run) = text::parse_run(comment, &func.signature).map_err(|error| anyhow!(error.message))? {
            self.runs.push((line, run));
        } else if let Some((head, text)) = comment.split_once(':') {
            let mut tags: Vec<_> = head.split_whitespace().collect();
            let is_tag = |word: &&str| TAGS.contains(word) || Cpu::all().any(|cpu| cpu.name == *word);
            let is_keyword = |word: &&str| PATTERNS.contains(word) || REMARKS.contains(word) || *word == "error";
            let Some(keyword) = tags.pop().filter(is_keyword) else { return Ok(()) };
            if tags.iter().all(is_tag) {
                self.directives.push(Directive { line, tags, keyword, text: text.trim(), is_used: false.into() });
            } else if tags.len() == 1 || tags.iter().any(is_tag) {
                bail!("before `{keyword}:` come only the name of a CPU and {}", TAGS.join(", "));
            }
        }
        Ok(())
    }

    fn applicable(&self, keywords: &[&str], tags: &[String]) -> impl Iterator<Item = &Directive<'a>> {
        let applies = |directive: &&Directive| {
            keywords.contains(&directive.keyword) && directive.tags.iter().all(|tag| tags.iter().any(|own| own == tag))
        };
        self.directives.iter().filter(applies).inspect(|directive| directive.is_used.set(true))
    }

    pub fn check_output(&self, output: Option<&str>, remarks: &[Remark], tags: &[String]) -> Result<()> {
        let mut patterns = CheckerBuilder::new();
        for Directive { line, keyword, text, .. } in self.applicable(&PATTERNS, tags) {
            let added = patterns.directive(&format!("{keyword}: {text}"));
            added.map_err(|error| anyhow!("line {line}: {error}"))?;
        }
        let checker = patterns.finish();
        if !checker.is_empty() {
            let output = output.ok_or_else(|| anyhow!("`{}` is no longer in the module", self.name))?;
            let (matches, explanation) = checker.explain(output, NO_VARIABLES)?;
            ensure!(matches, "`{}` does not match:\n{explanation}", self.name);
        }

        let lines: Vec<_> =
            remarks.iter().map(|it| (kind_name(it.kind), format!("{}: {}", it.pass, it.text))).collect();
        for &Directive { line, keyword, text, .. } in self.applicable(&REMARKS, tags) {
            let (kind, is_wanted) = if keyword == "no-remark" { ("remark", false) } else { (keyword, true) };
            if lines.iter().any(|line| line.0 == kind && line.1.contains(text)) != is_wanted {
                let all: String = lines.iter().map(|(kind, text)| format!("\n  {kind}: {text}")).collect();
                bail!("line {line}: expected `{keyword}: {text}`; the remarks are:{all}");
            }
        }
        Ok(())
    }

    pub fn check_error(&self, error: Option<String>, tags: &[String]) -> Result<()> {
        match (self.applicable(&["error"], tags).next(), error) {
            (None, None) => Ok(()),
            (Some(expected), Some(error)) if error.contains(expected.text) => Ok(()),
            (Some(Directive { line, text, .. }), error) => {
                bail!("line {line}: expected the error `{text}`, but got {}", error.as_deref().unwrap_or("none"))
            }
            (None, Some(error)) => bail!(error),
        }
    }

    /// The line of a directive that no test has looked at.
    pub fn unused(&self) -> Option<usize> {
        self.directives.iter().find(|directive| !directive.is_used.get()).map(|directive| directive.line)
    }
}
