//! An interval for a rate, and a test for paired differences.

/// Wilson's 95% interval for a rate that was measured `count` times.
pub(super) fn wilson(rate: f64, count: f64) -> [f64; 2] {
    const Z: f64 = 1.96;
    let centre = rate + Z * Z / (2.0 * count);
    let spread = Z * (rate * (1.0 - rate) / count + Z * Z / (4.0 * count * count)).sqrt();
    let scale = 1.0 + Z * Z / count;
    [centre - spread, centre + spread].map(|bound| (bound / scale).clamp(0.0, 1.0))
}

/// The exact paired permutation test: the chance of a sum this high if each difference were as
/// likely to be negated.
///
/// The sizes are the same under every choice of signs, so the sum is fixed by the total of the
/// positive ones. With sizes in whole steps, the chance of each total can be built up one
/// difference at a time, instead of trying every choice.
pub(super) fn sign_flip_p(differences: &[f64]) -> f64 {
    let mut chance_of_total = vec![1.0];
    let mut observed_total = 0;
    for steps in in_whole_steps(differences) {
        let size = steps.unsigned_abs() as usize;
        if steps > 0 {
            observed_total += size;
        }
        let mut next = vec![0.0; chance_of_total.len() + size];
        for (total, chance) in chance_of_total.iter().enumerate() {
            next[total] += chance / 2.0;
            next[total + size] += chance / 2.0;
        }
        chance_of_total = next;
    }
    chance_of_total[observed_total..].iter().sum()
}

fn in_whole_steps(differences: &[f64]) -> Vec<i64> {
    let sizes = differences.iter().map(|difference| difference.abs());
    let largest = sizes.fold(1e-9, f64::max);
    // 840 keeps ties exact for up to 8 repeats. Fewer steps keep a large suite quick.
    let steps_in_largest = if differences.len() <= 100 {
        840.0
    } else {
        60.0
    };
    differences
        .iter()
        .map(|difference| (difference / largest * steps_in_largest).round() as i64)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statistics_match_known_values() {
        assert_eq!(sign_flip_p(&[1.0; 5]), 1.0 / 32.0);
        assert_eq!(sign_flip_p(&[2.0, 1.0, -1.0]), 3.0 / 8.0);
        assert_eq!(sign_flip_p(&[0.0; 4]), 1.0);
        assert_eq!(sign_flip_p(&[]), 1.0);
        let in_thousandths = wilson(0.5, 10.0).map(|bound| (bound * 1000.0).round());
        assert_eq!(in_thousandths, [237.0, 763.0]);
    }
}
