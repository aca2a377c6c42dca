//! Learning curves, label histograms and calibration plots, as SVG files.

use super::evaluation::Evaluation;
use super::run::Epoch;
use crate::model::scores;
use crate::store::replace_file;
use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use std::path::{Path, PathBuf};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Line<'a> = (&'a str, Vec<(f64, f64)>);

const FONT: &str = "sans-serif";
/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0)];

/// Draws what there is to draw of each evaluation, and returns the files.
pub fn draw(evaluations: &[Evaluation], folder: &Path) -> Result<Vec<PathBuf>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut files = Vec::new();
    for (number, evaluation) in (1..).zip(evaluations) {
        let mut save = |name: &str, width: u32, plot: &dyn Fn(&Area) -> Result<()>| -> Result<()> {
            let mut svg = String::new();
            {
                let page = SVGBackend::with_string(&mut svg, (width, 440)).into_drawing_area();
                page.fill(&WHITE)?;
                plot(&page.titled(&evaluation.model, (FONT, 18))?)?;
                page.present()?;
            }
            files.push(folder.join(format!("{number}-{name}.svg")));
            replace_file(&files[files.len() - 1], svg.as_bytes())
        };
        save("labels", 640, &|area| labels(area, evaluation))?;
        if let Some(training) = &evaluation.training {
            save("learning", 1000, &|area| learning_curves(area, &training.epochs))?;
        }
        if !evaluation.guesses.is_empty() {
            save("calibration", 640, &|area| calibration(area, evaluation))?;
        }
    }
    Ok(files)
}

fn lines(area: &Area, axes: [&str; 2], lines: [Line; 2]) -> Result<()> {
    let points = || lines.iter().flat_map(|line| &line.1);
    let [right, top] = [
        points().map(|point| point.0).fold(1.0, f64::max),
        points().map(|point| point.1).fold(1.0, f64::max),
    ];
    let mut chart = ChartBuilder::on(area)
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(52)
        .build_cartesian_2d(0.0..right, 0.0..top)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .label_style((FONT, 14))
        .x_desc(axes[0])
        .y_desc(axes[1])
        .draw()?;
    for ((name, points), colour) in lines.into_iter().zip(COLOURS) {
        let style = colour.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points, style).point_size(2))?;
        series.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend
        .position(SeriesLabelPosition::MiddleRight)
        .label_font((FONT, 14))
        .background_style(WHITE.mix(0.8))
        .draw()?)
}

fn learning_curves(area: &Area, epochs: &[Epoch]) -> Result<()> {
    let curve = |score: fn(&Epoch) -> f64| {
        (1..).map(f64::from).zip(epochs.iter().map(score)).filter(|point| point.1.is_finite()).collect()
    };
    let halves = area.split_evenly((1, 2));
    lines(
        &halves[0],
        ["epoch", "loss"],
        [("train", curve(|own| own.train_loss)), ("validation", curve(|own| own.validation_loss))],
    )?;
    lines(
        &halves[1],
        ["epoch", "accuracy"],
        [("train", curve(|own| own.train_accuracy)), ("validation", curve(|own| own.validation_accuracy))],
    )
}

fn calibration(area: &Area, evaluation: &Evaluation) -> Result<()> {
    let bins =
        scores::calibration_bins(&evaluation.guesses).into_iter().map(|bin| (bin.predicted, bin.measured));
    let axes = ["predicted probability", "measured probability"];
    lines(area, axes, [("model", bins.collect()), ("perfect", vec![(0.0, 0.0), (1.0, 1.0)])])
}

/// On a logarithmic scale, since the classes are far from even.
fn labels(area: &Area, evaluation: &Evaluation) -> Result<()> {
    const FLOOR: f64 = 0.5;
    let (names, classes) = (evaluation.task.class_names(), &evaluation.metrics.classes);
    let top = classes.iter().map(|class| class.queries).max().unwrap_or(1) as f64 * 2.0;
    let mut chart = ChartBuilder::on(area)
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(72)
        .build_cartesian_2d((0..names.len() - 1).into_segmented(), (FLOOR..top).log_scale())?;
    let name = |position: &SegmentValue<usize>| match position {
        SegmentValue::CenterOf(class) => names.get(*class).copied().unwrap_or_default().to_owned(),
        _ => String::new(),
    };
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh().light_line_style(TRANSPARENT).label_style((FONT, 14)).x_label_formatter(&name);
    mesh.y_label_formatter(&|count| format!("{count:.0}"))
        .x_desc("class")
        .y_desc(format!("queries of {}", evaluation.part))
        .draw()?;
    chart.draw_series(classes.iter().filter_map(|class| {
        let position = names.iter().position(|name| *name == class.class)?;
        let corners = [
            (SegmentValue::Exact(position), FLOOR),
            (SegmentValue::Exact(position + 1), class.queries as f64),
        ];
        let mut bar = Rectangle::new(corners, COLOURS[0].filled());
        bar.set_margin(0, 0, 6, 6);
        Some(bar)
    }))?;
    Ok(())
}
