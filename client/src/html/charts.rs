//! The geometry of the charts that `charts.html` draws. Every position is in per cent of its axis.

/// An estimate on its axis.
#[derive(serde::Serialize)]
pub struct Bar {
    zero: f64,
    value: f64,
    interval: Option<[f64; 2]>,
}

impl Bar {
    /// On an axis from `low` to `high`.
    pub fn new(value: f64, interval: Option<[f64; 2]>, (low, high): (f64, f64)) -> Self {
        let place = |value| percent(value - low, high - low);
        Self {
            zero: place(0.0),
            value: place(value),
            interval: interval.map(|ends| ends.map(place)),
        }
    }
}

/// To one decimal place.
pub fn percent(part: f64, whole: f64) -> f64 {
    (part / whole * 1000.0).round() / 10.0
}

/// The SVG points of a level that changes in steps. Each step is where it changes and to what, as shares of the two axes.
pub fn step_line(steps: impl Iterator<Item = (f64, f64)>) -> String {
    let (mut points, mut level) = (String::from("0,100"), 100.0);
    for (across, up) in steps {
        let (x, y) = (across * 100.0, 100.0 - 100.0 * up);
        points += &format!(" {x:.2},{level:.1} {x:.2},{y:.1}");
        level = y;
    }
    points + &format!(" 100,{level:.1}")
}
