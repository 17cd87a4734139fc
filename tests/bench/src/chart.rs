//! Draws the ratios in the manual's tables, so that the figures stand only there.

use std::{fmt::Write, fs, path::Path};

const ROW: usize = 24;
/// Where a ratio of 1 lies, and how wide a factor of 10 is.
const ORIGIN: f64 = 330.0;
const DECADE: f64 = 150.0;

pub fn draw(page: &Path, picture: &Path) {
    let page = fs::read_to_string(page).unwrap();
    let tables = page.split("\n\n").filter(|block| block.starts_with("| Measure | Salt | Skosh |"));
    let rows: Vec<(String, f64)> = tables
        .flat_map(|table| table.lines().skip(2))
        .map(|row| {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            (cells[1].replace('`', ""), cells[4].parse().unwrap())
        })
        .collect();

    let bottom = 40 + rows.len() * ROW;
    let at = |ratio: f64| (ORIGIN + DECADE * ratio.log10()).round();
    let mut body = String::new();
    for ratio in [1.0, 10.0, 100.0, 1000.0] {
        let (x, y) = (at(ratio), bottom + 16);
        writeln!(body, r##"<path d="M{x} 36V{bottom}" stroke="#ccc"/>"##).unwrap();
        writeln!(body, r#"<text x="{x}" y="{y}" text-anchor="middle">{ratio}×</text>"#).unwrap();
    }
    for (index, (name, ratio)) in rows.iter().enumerate() {
        let (y, end) = (40 + index * ROW + ROW / 2, at(*ratio));
        let (label, figure) = (ORIGIN - 20.0, end.max(ORIGIN) + 6.0);
        writeln!(
            body,
            r##"<text x="{label}" y="{y}" dy="4" text-anchor="end">{name}</text><path d="M{ORIGIN} {y}H{end}" stroke="#2a6f97" stroke-width="14"/><text x="{figure}" y="{y}" dy="4">{ratio}×</text>"##
        )
        .unwrap();
    }
    let height = bottom + 28;
    let svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{ORIGIN}" y="22" font-weight="bold">Salt's figure over Skosh's, on a logarithmic scale</text>
{body}</svg>
"##
    );
    fs::write(picture, svg).unwrap();
}
