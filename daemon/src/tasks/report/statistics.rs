//! Estimates with 95% intervals that stay honest for a handful of trials.

use lab_protocol::tasks::Estimate;

const Z: f64 = 1.959_964;
/// With fewer independent cases than this, no interval here can rule anything out.
const ENOUGH: usize = 6;

/// `hits` of `n`, with Wilson's interval. Repeats of one task are not independent, so the interval is
/// as wide as `independent` cases would make it.
pub fn share(hits: u64, n: u64, independent: usize) -> Estimate {
    if n == 0 {
        return Estimate::default();
    }
    let (rate, size) = (hits as f64 / n as f64, independent.max(1) as f64);
    let centre = rate + Z * Z / (2.0 * size);
    let margin = Z * (rate * (1.0 - rate) / size + Z * Z / (4.0 * size * size)).sqrt();
    let interval =
        [centre - margin, centre + margin].map(|end| (end / (1.0 + Z * Z / size)).clamp(0.0, 1.0));
    let interval = [interval[0].min(rate), interval[1].max(rate)];
    Estimate {
        value: Some(rate),
        hits: Some(hits),
        n,
        interval: Some(interval),
        enough: independent >= ENOUGH,
    }
}

/// The median, between the two order statistics that hold it with 95% probability. Under six values
/// there are no such two.
pub fn median(mut values: Vec<f64>) -> Estimate {
    values.sort_by(f64::total_cmp);
    let n = values.len();
    // The binomial tail is summed in logarithms, since 0.5^n is zero for a large n.
    let (mut term, mut tail) = (n as f64 * 0.5_f64.ln(), 0.0);
    let outside = (0..n).take_while(|&k| {
        tail += term.exp();
        term += ((n - k) as f64 / (k + 1) as f64).ln();
        tail <= 0.025
    });
    let interval = outside.last().map(|k| [values[k], values[n - 1 - k]]);
    let value = (n > 0).then(|| (values[(n - 1) / 2] + values[n / 2]) / 2.0);
    Estimate {
        value,
        hits: None,
        n: n as u64,
        interval,
        enough: interval.is_some(),
    }
}

/// The sum of each task's first term over the sum of its second, with a bootstrap interval over the tasks.
pub fn ratio(terms: &[[f64; 2]]) -> Estimate {
    const DRAWS: usize = 2000;
    let of = |picks: &mut dyn Iterator<Item = usize>| {
        let [above, below] = picks.fold([0.0, 0.0], |[above, below], at| {
            [above + terms[at][0], below + terms[at][1]]
        });
        if below > 0.0 {
            above / below
        } else {
            f64::INFINITY
        }
    };
    let (n, mut random) = (terms.len(), fastrand::Rng::with_seed(1));
    let mut draws: Vec<f64> = (0..DRAWS)
        .map(|_| of(&mut (0..n).map(|_| random.usize(..n))))
        .collect();
    draws.sort_by(f64::total_cmp);
    let interval = Some([draws[DRAWS / 40], draws[DRAWS - DRAWS / 40 - 1]])
        .filter(|[_, high]| n >= ENOUGH && high.is_finite());
    Estimate {
        value: Some(of(&mut (0..n))).filter(|value| value.is_finite()),
        hits: None,
        n: n as u64,
        interval,
        enough: interval.is_some(),
    }
}

/// A difference as large as the one seen, or of ten points, and how many pairs would show it four times in five.
pub fn tasks_needed(differences: &[f64]) -> (f64, u64) {
    const POWER: f64 = 0.841_621;
    let n = differences.len() as f64;
    let gap = (differences.iter().sum::<f64>() / n).abs().max(0.1);
    let disagreement =
        ((1.0 + differences.iter().map(|one| one * one).sum::<f64>()) / (n + 2.0)).max(gap);
    let needed =
        (Z * disagreement.sqrt() + POWER * (disagreement - gap * gap).sqrt()).powi(2) / (gap * gap);
    (gap, needed.max(ENOUGH as f64).max(n + 1.0).ceil() as u64)
}

/// The mean of paired differences between two shares. The interval is Agresti and Min's: it adds half
/// a pair to each of the four outcomes, so that pairs that all agree do not give it zero width.
pub fn paired(differences: &[f64]) -> Estimate {
    if differences.is_empty() {
        return Estimate::default();
    }
    let (sum, squares) = differences.iter().fold((0.0, 1.0), |(sum, squares), one| {
        (sum + one, squares + one * one)
    });
    let (value, size) = (
        sum / differences.len() as f64,
        differences.len() as f64 + 2.0,
    );
    let margin = Z * (squares - sum * sum / size).sqrt() / size;
    let interval = [
        (sum / size - margin).clamp(-1.0, value),
        (sum / size + margin).clamp(value, 1.0),
    ];
    let n = differences.len();
    Estimate {
        value: Some(value),
        hits: None,
        n: n as u64,
        interval: Some(interval),
        enough: n >= ENOUGH,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(estimate: Estimate) -> [f64; 2] {
        estimate
            .interval
            .unwrap()
            .map(|end| (end * 1000.0).round() / 1000.0)
    }

    #[test]
    fn a_share_has_wilsons_interval_and_repeats_do_not_narrow_it() {
        assert_eq!(ends(share(8, 10, 10)), [0.49, 0.943]);
        assert_eq!(ends(share(0, 20, 20)), [0.0, 0.161]);
        assert_eq!(ends(share(80, 100, 10)), ends(share(8, 10, 10)));
        assert!(!share(50, 50, 5).enough && share(1, 6, 6).enough);
        assert_eq!(share(0, 0, 0).value, None);
    }

    #[test]
    fn a_median_has_an_interval_from_six_values_on() {
        let of = |n: u32| median((1..=n).rev().map(f64::from).collect());
        assert_eq!((of(5).value, of(5).interval), (Some(3.0), None));
        assert_eq!((of(6).value, ends(of(6))), (Some(3.5), [1.0, 6.0]));
        assert_eq!(ends(of(20)), [6.0, 15.0]);
        assert_eq!(ends(of(2000)), [956.0, 1045.0]);
    }

    #[test]
    fn pairs_that_all_agree_still_leave_doubt() {
        assert_eq!(ends(paired(&[0.0; 8])), [-0.196, 0.196]);
        let mixed = paired(&[1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, -1.0]);
        assert_eq!((mixed.value, ends(mixed)), (Some(0.375), [-0.143, 0.743]));
    }
}
