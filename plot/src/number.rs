//! Writes scores for people.

/// The significant digits that a run log holds.
const LOGGED_DIGITS: usize = 10;
/// The significant digits that can be read at a glance.
const SHORT_DIGITS: usize = 4;

/// `value` to so many significant digits, with no trailing zeros. Whole digits are never rounded
/// away.
fn rounded(value: f64, digits: usize) -> String {
    let parse = |text: String| text.parse::<f64>().unwrap_or(value) + 0.0;
    if value == 0.0 || (1e-5..1e12).contains(&value.abs()) {
        let decimals =
            (digits as f64 - 1.0 - value.abs().log10().floor()).clamp(0.0, 20.0) as usize;
        parse(format!("{value:.decimals$}")).to_string()
    } else {
        format!("{:e}", parse(format!("{value:.*e}", digits - 1)))
    }
}

/// A score with every digit that the log holds.
pub fn exact(value: f64) -> String {
    rounded(value, LOGGED_DIGITS)
}

/// A score in few digits, but in enough to tell it from `other`.
pub fn short(value: f64, other: f64) -> String {
    let digits = (SHORT_DIGITS..=LOGGED_DIGITS)
        .find(|&n| value == other || rounded(value, n) != rounded(other, n));
    rounded(value, digits.unwrap_or(LOGGED_DIGITS))
}

/// The signed step from one score to another.
pub fn change(from: f64, to: f64) -> String {
    let sign = if to < from { '-' } else { '+' };
    format!("{sign}{}", rounded((to - from).abs(), SHORT_DIGITS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_keep_their_digits_and_lose_their_noise() {
        let cases = [
            (72.0, "72"),
            (0.1 + 0.2, "0.3"),
            (-0.0, "0"),
            (-1234.567891, "-1234.567891"),
            (2.5e-9, "2.5e-9"),
        ];
        for (value, text) in cases {
            assert_eq!(exact(value), text);
        }
    }

    #[test]
    fn short_scores_that_differ_look_different() {
        assert_eq!(short(66.66666667, 50.0), "66.67");
        assert_eq!(short(123456.7, 1.0), "123457");
        assert_eq!(
            [short(0.999991, 0.999994), short(0.999994, 0.999991)],
            ["0.999991", "0.999994"]
        );
    }

    #[test]
    fn a_change_has_a_sign() {
        assert_eq!([change(0.1, 0.3), change(72.3, 70.1)], ["+0.2", "-2.2"]);
    }
}
