//! The report as HTML. All text from the input goes through [`Escaped`].

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter, Write};

use looplift::{Remark, RemarkKind};

use super::record::{FunctionReport, LoopReport};

/// The most source lines that are quoted of a loop.
const QUOTED_LINES: usize = 60;
/// The number of colours that the style sheet has for the stages of a schedule.
const STAGE_COLOURS: usize = 6;

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            _ => out.write_char(character),
        })
    }
}

/// A sentence in which backticks mark code.
fn prose(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        text.split('`').enumerate().try_for_each(|(index, piece)| match index % 2 {
            0 => Escaped(piece).fmt(out),
            _ => write!(out, "<code>{}</code>", Escaped(piece)),
        })
    })
}

pub fn render(title: &str, source: &str, functions: &[FunctionReport]) -> String {
    let (title, style, script) = (Escaped(title), include_str!("page.css"), include_str!("page.js"));
    let lines: Vec<_> = source.lines().collect();
    let body = fmt::from_fn(|out| {
        if functions.len() > 1 {
            out.write_str("<nav>")?;
            for (number, func) in functions.iter().enumerate() {
                writeln!(out, "<a href=\"#function{number}\">{}</a>", Escaped(&func.compiled.name))?;
            }
            out.write_str("</nav>")?;
        }
        functions.iter().enumerate().try_for_each(|(number, func)| write_function(out, number, func, &lines))
    });
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n<style>\n{style}</style>\n\
         <h1>{title}</h1>\n{body}<script>\n{script}</script>\n</html>\n"
    )
}

fn write_function(out: &mut Formatter, number: usize, func: &FunctionReport, source: &[&str]) -> fmt::Result {
    let (name, code_bytes) = (Escaped(&func.compiled.name), func.compiled.code.bytes.len());
    writeln!(out, "<section id=\"function{number}\"><h2>{name}")?;
    writeln!(out, "<small>{code_bytes} bytes of code, {} of stack</small></h2>", func.compiled.frame_bytes())?;
    func.loops.iter().try_for_each(|report| write_loop(out, report, source))?;
    if !func.other_remarks.is_empty() {
        out.write_str("<article><h3>Elsewhere</h3>")?;
        func.other_remarks.iter().try_for_each(|remark| write_remark(out, remark))?;
        out.write_str("</article>")?;
    }

    let hint = "Click a value, register or block to follow it. The lines that compute it are shaded.";
    write!(out, "<h3>After each pass <small>{hint}</small></h3>")?;
    out.write_str("<div class=\"stages\">")?;
    for (index, (name, listing)) in func.stages.iter().enumerate() {
        let name = if index + 1 == func.stages.len() { "assembly" } else { name };
        let origins = listing.origins.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
        write!(out, "<details open><summary>{name}</summary>")?;
        writeln!(out, "<pre data-origins=\"{origins}\">{}</pre></details>", Escaped(&listing.text))?;
    }
    out.write_str("</div></section>\n")
}

fn write_loop(out: &mut Formatter, report: &LoopReport, source: &[&str]) -> fmt::Result {
    write!(out, "<article style=\"--depth: {}\"><h3>Loop at {}", report.depth.min(6) - 1, report.header)?;
    let mut applied: Vec<_> =
        report.remarks.iter().filter(|it| it.kind == RemarkKind::Applied).map(|it| it.pass).collect();
    applied.sort_unstable();
    applied.dedup();
    applied.iter().try_for_each(|pass| write!(out, " <span class=\"badge\">{pass}</span>"))?;
    out.write_str("</h3>")?;
    if let Some(lines) = &report.lines {
        write!(out, "<details><summary>Lines {} to {}</summary><pre>", lines.start(), lines.end())?;
        for number in lines.clone().take(QUOTED_LINES) {
            writeln!(out, "{number:>5}  {}", Escaped(source.get(number as usize - 1).unwrap_or(&"")))?;
        }
        out.write_str("</pre></details>")?;
    }
    if report.remarks.is_empty() {
        out.write_str("<p>No pass says anything of this loop alone; see the loops around and inside it.</p>")?;
    }
    report.remarks.iter().try_for_each(|remark| write_remark(out, remark))?;
    for outcome in &report.outcomes {
        write!(out, "<div class=\"remark outcome\"><div><b>result</b> <small>{}</small></div>", outcome.header)?;
        writeln!(out, "<div>{outcome}</div></div>")?;
    }
    let mut said = HashSet::new();
    for advice in report.remarks.iter().filter_map(|&remark| looplift::advice(remark)).filter(|&it| said.insert(it)) {
        writeln!(
            out,
            "<div class=\"remark advice\"><div><b>what would help</b></div><div>{}</div></div>",
            prose(advice)
        )?;
    }
    out.write_str("</article>\n")
}

fn write_remark(out: &mut Formatter, remark: &Remark) -> fmt::Result {
    let (class, verdict) = match remark.kind {
        RemarkKind::Applied => ("applied", "did"),
        RemarkKind::Missed => ("missed", "declined"),
        RemarkKind::Warning => ("warning", "could not"),
    };
    let Remark { pass, block, text, details, .. } = remark;
    write!(out, "<div class=\"remark {class}\"><div><b>{pass}</b> <small>{verdict}, {block}</small></div>")?;
    write!(out, "<div>{}", prose(text))?;
    if let Some((before, after)) = details.strip_prefix("before:\n").and_then(|rest| rest.split_once("after:\n")) {
        let nests = if before.trim_end() == after.trim_end() {
            &[("nest", before)][..]
        } else {
            &[("before", before), ("after", after)]
        };
        out.write_str("<div class=\"nests\">")?;
        nests.iter().try_for_each(|(title, nest)| write!(out, "<pre><b>{title}</b>\n{}</pre>", Escaped(nest)))?;
        return out.write_str("</div></div></div>\n");
    }
    let lines: Vec<_> = details.lines().collect();
    for run in lines.chunk_by(|a, b| a.contains('\t') == b.contains('\t')) {
        if run[0].contains('\t') {
            write_grid(out, run)?;
        } else {
            write!(out, "<pre>{}</pre>", Escaped(&run.join("\n")))?;
        }
    }
    out.write_str("</div></div>\n")
}

/// Rows of cells apart by tabs, the first with the headings. A cell that starts with `[2]` is of stage 2.
fn write_grid(out: &mut Formatter, rows: &[&str]) -> fmt::Result {
    out.write_str("<table>")?;
    for (index, row) in rows.iter().enumerate() {
        out.write_str("<tr>")?;
        for cell in row.split('\t') {
            let staged = cell.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            match staged.and_then(|(stage, text)| Some((stage.parse::<usize>().ok()?, text))) {
                _ if index == 0 => write!(out, "<th>{}</th>", Escaped(cell))?,
                Some((stage, text)) => {
                    let colour = stage % STAGE_COLOURS;
                    write!(out, "<td class=\"stage{colour}\"><small>stage {stage}</small>{}</td>", Escaped(text))?;
                }
                None => write!(out, "<td>{}</td>", Escaped(cell))?,
            }
        }
        out.write_str("</tr>")?;
    }
    out.write_str("</table>")
}
