//! The web page.

#[cfg(target_os = "linux")]
mod chromium;
mod desk;
mod door;
mod reading;

use agentloop_tests::{Browser, Running, Scene};

/// Starts a service, and signs in to its page.
fn open(scene: &Scene, flags: &[&str]) -> (Running, Browser) {
    let service = scene.serve(flags);
    service.wait_until_it_says("serving");
    (service, Browser::sign_in(scene))
}
