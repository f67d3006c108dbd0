//! Plots a series' speed-up beside the ideal one, on logarithmic axes.

use anyhow::Result;
use plotters::prelude::*;

use super::table::Row;

const MEASURED: RGBColor = RGBColor(0x1f, 0x6f, 0xc5);
const IDEAL: RGBColor = RGBColor(0x88, 0x88, 0x88);

/// The text of an SVG file.
pub fn draw(rows: &[Row], is_weak: bool) -> Result<String> {
    // The axes count powers of two, so that each doubling gets a tick.
    let points: Vec<_> =
        rows.iter().map(|row| (f64::from(row.ranks).log2(), row.speed_up().log2())).collect();
    let span = |values: &mut dyn Iterator<Item = f64>| {
        let (low, high) =
            values.fold((f64::MAX, 0.0f64), |(low, high), it| (low.min(it), high.max(it)));
        let low = low.min(high).floor();
        low..high.ceil().max(low + 1.0)
    };
    let across = span(&mut points.iter().map(|it| it.0));
    let up = span(&mut points.iter().flat_map(|it| [it.0, it.1]));
    let ticks = |range: &std::ops::Range<f64>| (range.end - range.start) as usize + 1;
    let label = |power: &f64| power.exp2().to_string();

    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (640, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(if is_weak { "Weak scaling" } else { "Strong scaling" }, ("sans-serif", 22))
        .margin(20)
        .x_label_area_size(45)
        .y_label_area_size(60)
        .build_cartesian_2d(across.clone(), up.clone())?;
    (chart.configure_mesh().max_light_lines(0).label_style(("sans-serif", 15)))
        .x_labels(ticks(&across))
        .y_labels(ticks(&up))
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .x_desc("ranks")
        .y_desc(if is_weak { "scaled speed-up" } else { "speed-up" })
        .draw()?;
    let ideal = points.iter().map(|&(ranks, _)| (ranks, ranks)).collect();
    for (name, line, colour) in
        [("ideal", ideal, IDEAL), ("this program", points.clone(), MEASURED)]
    {
        let style = colour.stroke_width(2);
        let drawn = chart.draw_series(LineSeries::new(line, style))?.label(name);
        drawn.legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart.draw_series(points.into_iter().map(|point| Circle::new(point, 4, MEASURED.filled())))?;
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 15)).draw()?;
    area.present()?;
    drop((chart, area));
    Ok(text)
}
