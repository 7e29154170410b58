//! Turns shapes into pixels. It needs no display, so the window and `--png` show the very same
//! picture.

use plot::log::Status;
use plot::scene::{Ink, Point, Rect, Shape, point};
use tiny_skia::{
    Color, ColorU8, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke,
    StrokeDash, Transform,
};

use crate::font;

const fn rgb(hex: u32) -> ColorU8 {
    ColorU8::from_rgba((hex >> 16) as u8, (hex >> 8) as u8, hex as u8, 255)
}

const BACKGROUND: ColorU8 = rgb(0x0F131A);
const CARD: ColorU8 = rgb(0x1A202B);

fn colour(ink: Ink) -> ColorU8 {
    rgb(match ink {
        Ink::Bright => 0xEEF2F7,
        Ink::Muted => 0x939FB1,
        Ink::Dark => return BACKGROUND,
        Ink::Grid => 0x202835,
        Ink::Axis => 0x4A5568,
        Ink::Champion => 0x7FB6FF,
        Ink::Of(Status::Baseline) => 0xD5DCE6,
        Ink::Of(Status::Keep) => 0x3DDC84,
        Ink::Of(Status::Discard) => 0xFF6363,
        Ink::Of(Status::Crash) => 0xF5C043,
    })
}

fn faded(colour: ColorU8, opacity: f32) -> Color {
    Color::from_rgba8(colour.red(), colour.green(), colour.blue(), (opacity * 255.0) as u8)
}

fn paint(colour: ColorU8, opacity: f32) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color(faded(colour, opacity));
    paint
}

/// An opaque picture with `scale` pixels to each logical pixel.
#[derive(Clone)]
pub struct Canvas {
    pixmap: Pixmap,
    scale: f32,
}

impl Canvas {
    pub fn new(size: Point, scale: f32) -> Self {
        let pixels = |length: f32| ((length * scale).round() as u32).max(1);
        let mut pixmap = Pixmap::new(pixels(size.x), pixels(size.y))
            .expect("a window is never too large for a pixmap");
        pixmap.fill(faded(BACKGROUND, 1.0));
        Self { pixmap, scale }
    }

    pub fn size(&self) -> (u32, u32) {
        (self.pixmap.width(), self.pixmap.height())
    }

    pub fn rgba(&self) -> &[u8] {
        self.pixmap.data()
    }

    pub fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.pixmap.width(), self.pixmap.height());
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Default);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.rgba())?;
        writer.finish()?;
        Ok(bytes)
    }

    pub fn draw(&mut self, shapes: &[Shape]) {
        for shape in shapes {
            match *shape {
                Shape::Text { ref text, at, font, ink } => {
                    font::trace(text, at, font, self.scale, |x, y, cover| {
                        self.blend(x, y, colour(ink), cover)
                    });
                }
                Shape::Rule { from, to, ink, dashed } => self.rule(from, to, ink, dashed),
                Shape::Line(ref line) => {
                    self.stroke(&polyline(line).finish(), colour(Ink::Champion), 2.5)
                }
                Shape::Wash { ref line, to } => self.wash(line, to),
                Shape::Marker { status, at, radius } => self.marker(status, at, radius),
                Shape::Pill(rect) => {
                    let path = rounded(rect, rect.height() / 2.0);
                    self.stroke(&path, BACKGROUND, 2.0);
                    self.fill(&path, &paint(colour(Ink::Of(Status::Keep)), 1.0));
                }
                Shape::Halo { status, at } => {
                    self.fill(
                        &PathBuilder::from_circle(at.x, at.y, 14.0),
                        &paint(colour(Ink::Of(status)), 0.25),
                    );
                }
                Shape::Badge { rect, ink } => {
                    self.fill(&rounded(rect, rect.height() / 2.0), &paint(colour(ink), 0.15))
                }
                Shape::Card { rect, edge } => {
                    let inner = Rect::new(
                        rect.left + 1.0,
                        rect.top + 1.0,
                        rect.width() - 2.0,
                        rect.height() - 2.0,
                    );
                    self.fill(&rounded(self.snapped(rect), 9.0), &paint(colour(edge), 0.7));
                    self.fill(&rounded(self.snapped(inner), 8.0), &paint(CARD, 1.0));
                }
            }
        }
    }

    /// Each status has a shape of its own, for those who cannot tell the colours apart.
    fn marker(&mut self, status: Status, at: Point, radius: f32) {
        let outline = |corners: &[(f32, f32)]| {
            polyline(
                &corners
                    .iter()
                    .map(|(x, y)| point(at.x + x * radius, at.y + y * radius))
                    .collect::<Vec<_>>(),
            )
        };
        let polygon = |corners: &[(f32, f32)]| {
            let mut path = outline(corners);
            path.close();
            path.finish()
        };
        let ink = colour(Ink::Of(status));
        let path = match status {
            Status::Keep => PathBuilder::from_circle(at.x, at.y, radius),
            Status::Baseline => {
                polygon(&[(-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)])
            }
            Status::Crash => polygon(&[(0.0, -1.2), (1.15, 0.85), (-1.15, 0.85)]),
            Status::Discard => {
                let mut cross = outline(&[(-0.75, -0.75), (0.75, 0.75)]);
                cross.move_to(at.x + 0.75 * radius, at.y - 0.75 * radius);
                cross.line_to(at.x - 0.75 * radius, at.y + 0.75 * radius);
                cross.finish()
            }
        };
        // A rim of background sets a marker off from the line beneath it. Small ones would only rub
        // each other out.
        if radius > 4.0 {
            self.stroke(
                &path,
                BACKGROUND,
                radius * if status == Status::Discard { 0.9 } else { 0.6 },
            );
        }
        match status {
            Status::Discard => self.stroke(&path, ink, radius * 0.42),
            _ => self.fill(&path, &paint(ink, 1.0)),
        }
    }

    /// Lies on whole pixels, so that it is sharp at any scale.
    fn rule(&mut self, from: Point, to: Point, ink: Ink, dashed: bool) {
        let width = self.scale.round().max(1.0);
        let snap = |value: f32| (value * self.scale - width / 2.0).round() + width / 2.0;
        let Some(path) = polyline(&[from, to].map(|at| point(snap(at.x), snap(at.y)))).finish()
        else {
            return;
        };
        let dash = StrokeDash::new(vec![3.0 * width, 4.0 * width], 0.0).filter(|_| dashed);
        let opacity = if matches!(ink, Ink::Of(_)) { 0.5 } else { 1.0 };
        let paint = Paint { anti_alias: false, ..paint(colour(ink), opacity) };
        self.pixmap.stroke_path(
            &path,
            &paint,
            &Stroke { width, dash, ..Stroke::default() },
            Transform::identity(),
            None,
        );
    }

    fn wash(&mut self, line: &[Point], to: f32) {
        let (Some(first), Some(last)) = (line.first(), line.last()) else { return };
        let mut path = polyline(line);
        path.line_to(last.x, to);
        path.line_to(first.x, to);
        self.fill(
            &path.finish(),
            &Paint { anti_alias: false, ..paint(colour(Ink::Champion), 0.08) },
        );
    }

    fn snapped(&self, rect: Rect) -> Rect {
        let snap = |value: f32| (value * self.scale).round() / self.scale;
        Rect {
            left: snap(rect.left),
            top: snap(rect.top),
            right: snap(rect.right),
            bottom: snap(rect.bottom),
        }
    }

    /// A shape with no extent, such as a marker that has yet to grow, has no path.
    fn fill(&mut self, path: &Option<Path>, paint: &Paint) {
        if let Some(path) = path {
            self.pixmap.fill_path(
                path,
                paint,
                FillRule::Winding,
                Transform::from_scale(self.scale, self.scale),
                None,
            );
        }
    }

    fn stroke(&mut self, path: &Option<Path>, colour: ColorU8, width: f32) {
        if let Some(path) = path.as_ref().filter(|_| width > 0.0) {
            let stroke = Stroke {
                width,
                line_cap: LineCap::Round,
                line_join: LineJoin::Round,
                ..Stroke::default()
            };
            let transform = Transform::from_scale(self.scale, self.scale);
            self.pixmap.stroke_path(path, &paint(colour, 1.0), &stroke, transform, None);
        }
    }

    fn blend(&mut self, x: i32, y: i32, colour: ColorU8, cover: f32) {
        let (width, height) = self.size();
        if (0..width as i32).contains(&x) && (0..height as i32).contains(&y) {
            // Light text on a dark ground looks thin unless its edges are given more than their
            // share.
            let cover = cover.clamp(0.0, 1.0).powf(0.8);
            let pixel =
                &mut self.pixmap.data_mut()[4 * (y as usize * width as usize + x as usize)..];
            for (old, new) in pixel.iter_mut().zip([colour.red(), colour.green(), colour.blue()]) {
                *old = (f32::from(*old) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    }
}

fn polyline(points: &[Point]) -> PathBuilder {
    let mut path = PathBuilder::new();
    for at in points {
        if path.is_empty() { path.move_to(at.x, at.y) } else { path.line_to(at.x, at.y) }
    }
    path
}

fn rounded(Rect { left, top, right, bottom }: Rect, radius: f32) -> Option<Path> {
    // How far from a corner the control points of a quarter circle lie.
    let near = radius * 0.448;
    let mut path = PathBuilder::new();
    path.move_to(left, top + radius);
    path.cubic_to(left, top + near, left + near, top, left + radius, top);
    path.line_to(right - radius, top);
    path.cubic_to(right - near, top, right, top + near, right, top + radius);
    path.line_to(right, bottom - radius);
    path.cubic_to(right, bottom - near, right - near, bottom, right - radius, bottom);
    path.line_to(left + radius, bottom);
    path.cubic_to(left + near, bottom, left, bottom - near, left, bottom - radius);
    path.finish()
}
