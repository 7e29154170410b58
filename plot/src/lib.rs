//! Everything about the plot that needs no pixels: reading run logs, and laying them out.

pub mod axis;
pub mod dump;
pub mod follow;
pub mod layout;
pub mod log;
pub mod motion;
pub mod number;
pub mod scene;
pub mod text;

#[cfg(test)]
mod fixtures;
