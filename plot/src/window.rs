//! The macroquad window: follows the log, redraws when something changes, and otherwise sleeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use cpu_time::ProcessTime;
use macroquad::prelude as quad;
use plot::follow::Follower;
use plot::layout::{Layout, SMALLEST};
use plot::log::Log;
use plot::motion::Motion;
use plot::scene::{Point, point};

use crate::draw::Canvas;
use crate::font::measure;
use crate::{Failure, SIZE};

/// The time between frames while anything moves. Not every driver waits for the screen's refresh.
const FRAME: Duration = Duration::from_millis(16);
/// The time between looks at the log.
const POLL: Duration = Duration::from_millis(50);
/// Only a frame can hear the pointer, so frames go on at rest. With no GPU they are costly, and
/// each is followed by a nap this many times its CPU time, which holds the plot to a twentieth of a
/// core.
const NAP_FACTOR: u32 = 20;
const SHORTEST_NAP: Duration = Duration::from_millis(100);
const LONGEST_NAP: Duration = Duration::from_millis(1500);
/// How long the window stays quick after the pointer has moved or the size has changed.
const ALERT: Duration = Duration::from_millis(600);

/// Returns when the window is closed. A failure ends the process, as not every platform's event
/// loop returns.
pub fn show(follower: Follower) {
    // The windowing library's only way to say that it has no display is to panic.
    static OPEN: AtomicBool = AtomicBool::new(false);
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if OPEN.load(Ordering::Relaxed) {
            return report(info);
        }
        let message = "Cannot open a window: there is no display, or it lacks OpenGL. \
                       Use --png FILE or --dump, which need neither.";
        process::exit(Failure::Failed(message.into()).report().into());
    }));
    let conf = quad::Conf {
        window_title: format!("auto-improve: {}", follower.target()),
        window_width: SIZE.x as i32,
        window_height: SIZE.y as i32,
        high_dpi: true,
        sample_count: 0,
        icon: None,
        ..Default::default()
    };
    macroquad::Window::from_config(conf, async {
        OPEN.store(true, Ordering::Relaxed);
        // X11 takes the first size as real pixels, which on a high-DPI screen makes the window too
        // small.
        if cfg!(target_os = "linux") && quad::screen_dpi_scale() > 1.0 {
            quad::request_new_screen_size(SIZE.x, SIZE.y);
        }
        if let Err(message) = watch(follower).await {
            process::exit(Failure::Input(message).report().into());
        }
    });
}

/// The window's size in logical pixels, and the real pixels in each.
#[derive(Clone, Copy, PartialEq)]
struct Screen {
    size: Point,
    scale: f32,
}

impl Screen {
    fn now() -> Self {
        let (width, height) = quad::miniquad::window::screen_size();
        let (width, height) = (width.max(1.0), height.max(1.0));
        let scale = quad::screen_dpi_scale().min(width / SMALLEST.x).min(height / SMALLEST.y);
        Self { size: point(width / scale, height / scale), scale }
    }

    fn pointer(self) -> Point {
        let ((x, y), zoom) = (quad::mouse_position(), quad::screen_dpi_scale() / self.scale);
        point(x * zoom, y * zoom)
    }
}

async fn watch(mut follower: Follower) -> Result<(), String> {
    let (start, no_log) = (Instant::now(), Log::default());
    let mut motion = Motion::still(&no_log);
    let mut texture = quad::Texture2D::empty();
    // The picture is kept without its tooltip, so that pointing about in a long run draws only
    // tooltips.
    let mut picture: Option<(Layout, Canvas)> = None;
    let (mut input, mut touched, mut hovered) = ((Screen::now(), point(0.0, 0.0)), start, None);
    let (mut changed, mut moving) = (true, false);

    while !quad::is_key_pressed(quad::KeyCode::Escape) && !quad::is_key_pressed(quad::KeyCode::Q) {
        let (began, cpu, screen) = (Instant::now(), ProcessTime::now(), Screen::now());
        let (now, pointer) = ((began - start).as_secs_f64(), screen.pointer());
        let log = follower.run().map_or(&no_log, |run| &run.log);
        if changed {
            motion.update(log, now);
        }
        let stale = changed || moving || screen != input.0;
        moving = motion.moving(now);
        if (screen, pointer) != input {
            (input, touched) = ((screen, pointer), began);
        }

        let kept = picture.take().filter(|_| !stale);
        let (layout, canvas) =
            picture.insert(kept.unwrap_or_else(|| render(&follower, &motion, now, screen)));
        let row = layout.row_at(pointer);
        if stale || row != hovered {
            hovered = row;
            match row {
                Some(row) => {
                    let mut canvas = canvas.clone();
                    canvas.draw(&layout.tooltip(log, row));
                    upload(&mut texture, &canvas);
                }
                None => upload(&mut texture, canvas),
            }
        }
        let dest_size = Some(quad::vec2(quad::screen_width(), quad::screen_height()));
        quad::draw_texture_ex(
            &texture,
            0.0,
            0.0,
            quad::WHITE,
            quad::DrawTextureParams { dest_size, ..Default::default() },
        );
        quad::next_frame().await;

        let nap = (cpu.elapsed() * NAP_FACTOR).clamp(SHORTEST_NAP, LONGEST_NAP);
        let pause = if moving || stale || touched.elapsed() < ALERT { FRAME } else { nap };
        changed = wait(&mut follower, began + pause)?;
    }
    Ok(())
}

fn render(
    follower: &Follower,
    motion: &Motion,
    now: f64,
    screen: Screen,
) -> (Layout<'static>, Canvas) {
    let layout = match follower.run() {
        Some(run) => Layout::of(run, motion, now, screen.size, &measure),
        None => Layout::waiting(&follower.target(), screen.size, &measure),
    };
    let mut canvas = Canvas::new(screen.size, screen.scale);
    canvas.draw(&layout.shapes);
    (layout, canvas)
}

fn upload(texture: &mut quad::Texture2D, canvas: &Canvas) {
    let (width, height) = canvas.size();
    if texture.size() == quad::vec2(width as f32, height as f32) {
        texture.update_from_bytes(width, height, canvas.rgba());
    } else {
        *texture = quad::Texture2D::from_rgba8(width as u16, height as u16, canvas.rgba());
        texture.set_filter(quad::FilterMode::Nearest);
    }
}

/// Sleeps until the deadline or until the log changes, and says whether it did.
fn wait(follower: &mut Follower, deadline: Instant) -> Result<bool, String> {
    loop {
        thread::sleep(deadline.saturating_duration_since(Instant::now()).min(POLL));
        let changed = follower.poll()?;
        if changed || Instant::now() >= deadline {
            return Ok(changed);
        }
    }
}
