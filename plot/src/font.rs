//! The embedded typeface, Inter. Its licence is in `fonts/`.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, GlyphId};
use plot::scene::{Font, Point};
use unicode_normalization::UnicodeNormalization;

static REGULAR: LazyLock<FontRef> =
    LazyLock::new(|| load(include_bytes!("../fonts/Inter-Regular.otf")));
static BOLD: LazyLock<FontRef> =
    LazyLock::new(|| load(include_bytes!("../fonts/Inter-SemiBold.otf")));

/// The height of Inter's capitals, as a share of its size.
const CAPITALS: f32 = 0.727;

fn load(bytes: &'static [u8]) -> FontRef<'static> {
    FontRef::try_from_slice(bytes).expect("the embedded fonts are sound")
}

/// For each character: its face, its glyph, and the logical pixels in one of the face's units.
/// The bold face holds only Latin letters, and the regular one stands in for the rest.
fn glyphs(
    text: &str,
    font: Font,
) -> impl Iterator<Item = (&'static FontRef<'static>, GlyphId, f32)> {
    text.nfc().map(move |c| {
        let c = if c.is_whitespace() { ' ' } else { c };
        let face: &FontRef = if font.bold && BOLD.glyph_id(c).0 != 0 { &BOLD } else { &REGULAR };
        (face, face.glyph_id(c), font.size / face.units_per_em().unwrap_or(1.0))
    })
}

pub fn measure(text: &str, font: Font) -> f32 {
    glyphs(text, font).map(|(face, id, unit)| face.h_advance_unscaled(id) * unit).sum()
}

/// Calls `cover` with each pixel that the text touches, and how much of it.
pub fn trace(text: &str, at: Point, font: Font, scale: f32, mut cover: impl FnMut(i32, i32, f32)) {
    let mut pen =
        ab_glyph::point(at.x * scale, ((at.y + font.size * CAPITALS / 2.0) * scale).round());
    for (face, id, unit) in glyphs(text, font) {
        if let Some(outline) = face
            .outline_glyph(id.with_scale_and_position(face.height_unscaled() * unit * scale, pen))
        {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, share| {
                cover(corner.x as i32 + x as i32, corner.y as i32 + y as i32, share)
            });
        }
        pen.x += face.h_advance_unscaled(id) * unit * scale;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_dashes_and_arrows_have_glyphs_in_both_weights() {
        for bold in [false, true] {
            for c in "éñüßçøŁőșệ\u{301}–—−‘’“”…·→≥€λЖ\u{202F}".chars()
            {
                assert!(
                    glyphs(&c.to_string(), Font { size: 12.0, bold }).all(|(_, id, _)| id.0 != 0),
                    "{c}"
                );
            }
        }
    }

    #[test]
    fn a_combining_accent_is_drawn_as_part_of_its_letter() {
        let ids = |text| {
            glyphs(text, Font { size: 12.0, bold: false }).map(|(_, id, _)| id).collect::<Vec<_>>()
        };
        assert_eq!(ids("cafe\u{301}"), ids("café"));
    }
}
