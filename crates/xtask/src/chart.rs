//! `cargo xtask chart REPORT OUT.svg`: draws the speed-ups that `compare.py` printed for `opt -O`.
//!
//! The chart has a bar for each directory of modules, at the geometric mean, and a dot for each module.

use std::collections::BTreeMap;
use std::fmt::Write;

/// The layout, in pixels.
const LEFT: f64 = 150.0;
const DECADE: f64 = 130.0;
const ROW: f64 = 26.0;
const TOP: f64 = 40.0;
const DECADES: i32 = 4;

pub fn run(arguments: &[String]) -> crate::Result {
    let [report, output] = arguments else { return Err("usage: cargo xtask chart REPORT OUT.svg".into()) };
    let mut groups: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for (directory, speedup) in std::fs::read_to_string(report)?.lines().filter_map(parse_row) {
        groups.entry(directory.to_owned()).or_default().push(speedup);
    }
    if groups.is_empty() {
        return Err(format!("{report} has no row of the form `DIRECTORY/MODULE.spv 12.3x`").into());
    }
    let all: Vec<f64> = groups.values().flatten().copied().collect();
    let mut rows: Vec<(String, Vec<f64>)> = groups.into_iter().collect();
    rows.sort_by(|a, b| compute_geometric_mean(&b.1).total_cmp(&compute_geometric_mean(&a.1)));
    rows.push((format!("all {} modules", all.len()), all));
    Ok(std::fs::write(output, draw_chart(&rows)?)?)
}

/// The directory and the speed-up of a line that describes one module.
fn parse_row(line: &str) -> Option<(&str, f64)> {
    let mut fields = line.split_whitespace();
    Some((fields.next()?.split_once('/')?.0, fields.next()?.strip_suffix('x')?.parse().ok()?))
}

fn compute_geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn draw_chart(rows: &[(String, Vec<f64>)]) -> Result<String, std::fmt::Error> {
    let x = |speedup: f64| (LEFT + DECADE * speedup.log10().clamp(0.0, DECADES.into())).round();
    let (width, bottom) = (LEFT + DECADE * f64::from(DECADES) + 40.0, TOP + ROW * rows.len() as f64);
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{}" font-family="sans-serif" font-size="13">"#,
        bottom + 30.0
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="{LEFT}" y="22" font-weight="bold">How many times faster spirula opt -O is than spirv-opt -O</text>"#
    )?;
    for tick in (0..=DECADES).map(|power| 10f64.powi(power)) {
        writeln!(svg, r##"<path d="M{} {TOP}V{bottom}" stroke="#ddd"/>"##, x(tick))?;
        writeln!(
            svg,
            r##"<text x="{}" y="{}" text-anchor="middle" fill="#666">{tick}×</text>"##,
            x(tick),
            bottom + 18.0
        )?;
    }
    for (at, (name, speedups)) in rows.iter().enumerate() {
        let (y, mean, is_total) =
            (TOP + ROW * (at as f64 + 0.5), compute_geometric_mean(speedups), at + 1 == rows.len());
        let name = name.replace('&', "&amp;").replace('<', "&lt;");
        let colour = if is_total { "#b4531b" } else { "#2b6a8f" };
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LEFT - 8.0, y + 4.0)?;
        writeln!(svg, r#"<rect x="{LEFT}" y="{}" width="{}" height="18" fill="{colour}"/>"#, y - 9.0, x(mean) - LEFT)?;
        writeln!(svg, r#"<text x="{}" y="{}" fill="white" font-weight="bold">{mean:.0}×</text>"#, LEFT + 6.0, y + 4.0)?;
        for &speedup in speedups.iter().filter(|_| !is_total) {
            writeln!(svg, r##"<circle cx="{}" cy="{y}" r="3" fill="white" stroke="#222"/>"##, x(speedup))?;
        }
    }
    Ok(svg + "</svg>\n")
}
