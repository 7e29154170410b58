//! Fits text into the room that there is.

use crate::scene::{Font, Measure};

/// The longest start of `text` that fits, found without measuring the whole of a long text.
fn fitting(text: &str, fits: impl Fn(&str) -> bool) -> &str {
    const LONGEST_LINE: usize = 1000;
    let ends: Vec<usize> =
        text.char_indices().take(LONGEST_LINE).map(|(at, c)| at + c.len_utf8()).collect();
    let count = ends.partition_point(|&end| fits(&text[..end]));
    &text[..ends[..count].last().copied().unwrap_or(0)]
}

/// `text`, cut short with an ellipsis if it is wider than `width`.
pub fn shorten(text: &str, font: Font, width: f32, measure: Measure) -> String {
    if fitting(text, |start| measure(start, font) <= width) == text {
        return text.to_owned();
    }
    match fitting(text, |start| measure(start, font) + measure("…", font) <= width).trim_end() {
        "" => String::new(),
        start => format!("{start}…"),
    }
}

/// At most `most` lines, broken between words where possible. The last is cut short if need be.
pub fn wrap(text: &str, font: Font, width: f32, most: usize, measure: Measure) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), text.trim());
    while lines.len() + 1 < most && !rest.is_empty() {
        let mut line = fitting(rest, |start| measure(start, font) <= width);
        if rest[line.len()..].starts_with(|c| c != ' ') {
            line = line.rsplit_once(' ').map_or(line, |(words, _)| words);
        }
        lines.push(line.trim_end().to_owned());
        rest = rest[line.len()..].trim_start();
    }
    if !rest.is_empty() {
        lines.push(shorten(rest, font, width, measure));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str, width: f32, most: usize) -> Vec<String> {
        wrap(text, Font { size: 1.0, bold: false }, width, most, &|text, _| {
            text.chars().count() as f32
        })
    }

    #[test]
    fn lines_break_between_words_and_the_last_is_cut_short() {
        assert_eq!(lines("café au lait", 12.0, 2), ["café au lait"]);
        assert_eq!(lines("café au lait", 7.0, 2), ["café au", "lait"]);
        assert_eq!(lines("café au lait — très chaud", 9.0, 2), ["café au", "lait — t…"]);
        assert_eq!(lines("éééééééé", 3.0, 3), ["ééé", "ééé", "éé"]);
        assert!(lines("", 3.0, 3).is_empty());
    }
}
