//! What setup fetched can be read in the sandbox, and the user's folders cannot be written.

use agentloop_tests::model::write;
use agentloop_tests::shop::right;
use agentloop_tests::{namespaces, shop};
use serde_json::json;

use crate::scene;

/// Each tool's way to its folder, and a stand-in for fetching a package into each.
const TOOLS: &str = "import os, pathlib, re
def folder(variable, usual):
    return pathlib.Path(os.environ.get(variable) or pathlib.Path.home() / usual)
gradle = folder('GRADLE_USER_HOME', '.gradle')
maven = re.search('\"(.*)\"', os.environ.get('JAVA_TOOL_OPTIONS', ''))
folders = [
    folder('NUGET_PACKAGES', '.nuget/packages'),
    folder('GOMODCACHE', 'go/pkg/mod'),
    folder('COREPACK_HOME', '.cache/node/corepack'),
    folder('YARN_GLOBAL_FOLDER', '.yarn/berry') / 'cache',
    pathlib.Path(maven[1]) if maven else pathlib.Path.home() / '.m2/repository',
]
wanted = open('wanted.txt').read().strip()
def fetch(*more):
    for each in [*folders, gradle / 'caches/modules-2', *more]:
        each.mkdir(parents=True, exist_ok=True)
        (each / wanted).write_text('')
";

const CHECK: &str = "
(gradle / 'wrapper/dists/9/sum/zip.lck').write_text('')
assert (gradle / 'wrapper/dists/9/sum/old').exists()
for each in [*folders, folder('GRADLE_RO_DEP_CACHE', '') / 'modules-2']:
    assert (each / wanted).exists(), each
    assert not os.access(each, os.W_OK), each
import shop.price
assert shop.price.total(2, 3) == 6
";

#[test]
fn tools_find_what_setup_and_refresh_fetched() {
    if !namespaces::are_allowed() {
        return;
    }
    let scene = scene();
    let python = |code: &str| json!(["python", "-c", format!("{TOOLS}{code}")]);
    let keys = json!({
        "repo": {
            "path": scene.repo(&shop::files_with(&[("wanted.txt", "old\n")])),
            "setup": [python("fetch(gradle / 'wrapper/dists/9/sum')")],
            "refresh": {"when": ["wanted.txt"], "argv": python("fetch()")},
        },
        "checks": [{"type": "command", "argv": python(CHECK)}],
    });
    scene.expect("PASSED", keys.clone());
    scene.model.script([right() + write("wanted.txt", "new\n")]);
    scene.expect("PASSED", keys);
    for users in [".gradle/caches/modules-2", ".m2/repository", "go/pkg/mod"] {
        assert!(scene.path(&format!("home/{users}/old")).exists());
        assert!(!scene.path(&format!("home/{users}/new")).exists());
    }
    assert!(
        !scene
            .path("home/.gradle/wrapper/dists/9/sum/zip.lck")
            .exists()
    );
}
