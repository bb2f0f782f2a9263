//! Podman as `.ci/container-env` sets it up, with the images of `.ci/images`.

use crate::scene::Scene;

/// Lets this scene's programs find that Podman's settings and store.
pub fn offer_to(scene: &mut Scene) {
    for name in [
        "CONTAINERS_CONF",
        "CONTAINERS_REGISTRIES_CONF",
        "CONTAINERS_STORAGE_CONF",
    ] {
        let value = std::env::var_os(name).expect("source .ci/container-env, and run .ci/images");
        scene.env.insert(name.into(), value);
    }
}

#[track_caller]
pub fn podman(scene: &Scene, args: &[&str]) -> String {
    Scene::output(scene.tool("podman").args(args)).exits(0)
}
