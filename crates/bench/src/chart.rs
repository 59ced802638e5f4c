//! The chart of speed-ups: a dot for each kernel, on a line for each group and platform.

use std::fmt::{self, Display};

use crate::platform::Platform;
use crate::report::geometric_mean;
use crate::speed::Row;

const WIDTH: f64 = 860.0;
const LEFT: f64 = 210.0;
const RIGHT: f64 = WIDTH - 70.0;
const TOP: f64 = 56.0;
const LINE: f64 = 22.0;
const GAP: f64 = 14.0;
const COLOURS: [&str; 3] = ["#0969da", "#8250df", "#1a7f37"];
const LOSS: &str = "#cf222e";

pub fn draw(rows: &[Row], platforms: &[Platform]) -> impl Display {
    let groups: Vec<_> = rows.chunk_by(|a, b| a.0.group == b.0.group).collect();
    let all = || rows.iter().flat_map(|(_, results)| results).map(|result| result.speed_up().log2());
    let (low, high) = (all().fold(-1.0, f64::min).floor(), all().fold(1.0, f64::max).ceil());
    let x = move |speed_up: f64| LEFT + (RIGHT - LEFT) * (speed_up.log2() - low) / (high - low);
    let group_height = LINE * platforms.len() as f64 + GAP;
    let bottom = TOP + group_height * groups.len() as f64 - GAP;

    fmt::from_fn(move |f| {
        let height = bottom + 34.0;
        let font = r##"font-family="sans-serif" font-size="13" fill="#1f2328""##;
        writeln!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" {font}>"#)?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        writeln!(
            f,
            r#"<text x="12" y="22" font-weight="bold">Speed-up over LLVM 22's best build, in modelled cycles</text>"#
        )?;
        writeln!(
            f,
            r#"<text x="12" y="40">A dot is a kernel, red where LLVM wins. A bar is the geometric mean.</text>"#
        )?;
        for tick in (low as i32..=high as i32).map(|power| 2_f64.powi(power)) {
            let (at, colour) = (x(tick), if tick == 1.0 { "#1f2328" } else { "#d1d9e0" });
            writeln!(f, r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#)?;
            writeln!(f, r#"<text x="{at:.1}" y="{}" text-anchor="middle">{tick}x</text>"#, bottom + 20.0)?;
        }
        for (number, group) in groups.iter().enumerate() {
            let top = TOP + group_height * number as f64 + LINE / 2.0;
            writeln!(f, r#"<text x="12" y="{}" font-weight="bold">{}</text>"#, top + 4.0, group[0].0.group)?;
            for (index, (platform, colour)) in platforms.iter().zip(COLOURS).enumerate() {
                let y = top + LINE * index as f64;
                for (kernel, results) in *group {
                    let speed_up = results[index].speed_up();
                    let (at, fill) = (x(speed_up), if speed_up < 0.995 { LOSS } else { colour });
                    write!(f, r#"<circle cx="{at:.1}" cy="{y}" r="4.5" fill="{fill}" opacity=".55">"#)?;
                    writeln!(f, "<title>{} {speed_up:.2}x</title></circle>", kernel.name)?;
                }
                let mean = geometric_mean(group.iter().map(|(_, results)| results[index].speed_up()));
                writeln!(f, r#"<rect x="{:.1}" y="{}" width="3" height="18"/>"#, x(mean) - 1.5, y - 9.0)?;
                for (end, text) in [(LEFT - 10.0, platform.title()), (WIDTH - 12.0, &format!("{mean:.2}x"))] {
                    writeln!(f, r#"<text x="{end}" y="{}" text-anchor="end" fill="{colour}">{text}</text>"#, y + 4.0)?;
                }
            }
        }
        writeln!(f, "</svg>")
    })
}
