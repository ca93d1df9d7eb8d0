//! A project that needs no `lab.toml`: Lab builds and tests it with Cargo.

const METRES_PER_FOOT: f64 = 0.3048;

/// The area in square metres of a wall that is measured in feet.
pub fn area(length: f64, height: f64) -> f64 {
    length * height * METRES_PER_FOOT * METRES_PER_FOOT
}

#[test]
fn area_is_in_square_metres() {
    assert_eq!((area(100.0, 10.0) * 100.0).round() / 100.0, 92.9);
}
