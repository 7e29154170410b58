//! What layout hands to drawing: shapes in logical pixels, measured from the top left corner.

use crate::log::Status;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

pub fn point(x: f32, y: f32) -> Point {
    Point { x, y }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Rect {
    pub fn new(left: f32, top: f32, width: f32, height: f32) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn around(centre: Point, width: f32, height: f32) -> Self {
        Self::new(centre.x - width / 2.0, centre.y - height / 2.0, width, height)
    }

    pub fn centre(self) -> Point {
        point((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub fn width(self) -> f32 {
        self.right - self.left
    }

    pub fn height(self) -> f32 {
        self.bottom - self.top
    }

    pub fn contains(self, at: Point) -> bool {
        (self.left..self.right).contains(&at.x) && (self.top..self.bottom).contains(&at.y)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}

/// A colour, named for its role.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Bright,
    Muted,
    /// For text on a pill.
    Dark,
    Grid,
    Axis,
    Champion,
    Of(Status),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Font {
    pub size: f32,
    pub bold: bool,
}

/// Gives the width of a line of text.
pub type Measure<'a> = &'a dyn Fn(&str, Font) -> f32;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// One line. `at` is its left end, halfway up a capital letter.
    Text {
        text: String,
        at: Point,
        font: Font,
        ink: Ink,
    },
    /// A thin level or upright line.
    Rule {
        from: Point,
        to: Point,
        ink: Ink,
        dashed: bool,
    },
    /// The champion's line.
    Line(Vec<Point>),
    /// The tint between the champion's line and the level `to`.
    Wash {
        line: Vec<Point>,
        to: f32,
    },
    Marker {
        status: Status,
        at: Point,
        radius: f32,
    },
    /// A keep's marker, grown to hold its count of edits.
    Pill(Rect),
    /// The glow around the marker that the pointer is on.
    Halo {
        status: Status,
        at: Point,
    },
    Badge {
        rect: Rect,
        ink: Ink,
    },
    Card {
        rect: Rect,
        edge: Ink,
    },
}
