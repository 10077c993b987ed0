//! Measured values as people read them. Rounding never makes one say more than was measured, or contradict its verdict.

/// Differences below this come from floating-point arithmetic.
const NOISE: f64 = 1e-12;

/// Gives two decimals, or as many more as keep the value on its side of `bound` and of the nearest whole number.
pub fn figure(value: f64, bound: Option<f64>) -> String {
    let marks = [Some(value.round()), bound];
    let mut digits = 2;
    loop {
        let text = format!("{value:.digits$}");
        let shown = text.parse().unwrap_or(value);
        let mut marks = marks.iter().flatten();
        if digits == 12 || marks.all(|&mark| side(shown, mark) == side(value, mark)) {
            return text;
        }
        digits += 1;
    }
}

fn side(value: f64, mark: f64) -> Option<bool> {
    ((value - mark).abs() > NOISE * mark.abs()).then_some(value > mark)
}

/// The decimals for values that are read side by side: three, or as many more as give each two significant digits
/// and tell neighbours apart.
pub fn decimals(values: &[f64]) -> usize {
    let is_enough = |&digits: &usize| {
        let scale = 10f64.powi(digits as i32);
        let are_legible = values
            .iter()
            .all(|value| value.abs() < NOISE || (value.abs() * scale).round() >= 10.0);
        let are_distinct = values
            .array_windows()
            .all(|[a, b]| (a - b).abs() < NOISE || (a * scale).round() != (b * scale).round());
        are_legible && are_distinct
    };
    (3..12).find(is_enough).unwrap_or(12)
}

/// Rounds outwards, to two decimals.
pub fn interval(low: f64, high: f64) -> String {
    let low = ((low + NOISE) * 100.0).floor() / 100.0;
    // Adding zero turns a negative zero into a plain one.
    let high = ((high - NOISE) * 100.0).ceil() / 100.0 + 0.0;
    format!("[{low:.2}, {high:.2}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_stays_on_its_side_of_the_bound() {
        for (value, bound, shown) in [
            (0.75, None, "0.75"),
            (0.999, None, "0.999"),
            (0.7983, Some(0.8), "0.798"),
            (0.8004, Some(0.8), "0.8004"),
            (0.1 + 0.7, Some(0.8), "0.80"),
            (2.0 / 3.0, Some(0.667), "0.6667"),
            (2.0 / 3.0, Some(0.5), "0.67"),
        ] {
            assert_eq!(figure(value, bound), shown);
        }
    }

    #[test]
    fn small_or_close_values_get_more_decimals() {
        assert_eq!(decimals(&[0.0, 0.5]), 3);
        assert_eq!(decimals(&[0.00012]), 5);
        assert_eq!(decimals(&[-0.004]), 4);
        assert_eq!(decimals(&[0.9991, 0.9993]), 4);
    }

    #[test]
    fn an_interval_only_widens() {
        assert_eq!(interval(0.4385, 0.9612), "[0.43, 0.97]");
        assert_eq!(interval(0.29, 0.56), "[0.29, 0.56]");
        assert_eq!(interval(0.9962, 1.0), "[0.99, 1.00]");
        assert_eq!(interval(0.0, 0.0), "[0.00, 0.00]");
    }
}
