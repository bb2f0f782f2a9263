//! A real Gitea on loopback, with the accounts `owner`, `writer` and `reader`.

use std::collections::HashMap;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{User, getuid};
use serde_json::Value;

use crate::process::Running;
use crate::scene::Scene;
use crate::wait::until_true;
use crate::web::request_with_body;

pub const PASSWORD: &str = "made-up-password";

pub struct Gitea {
    pub url: String,
    pub tokens: HashMap<&'static str, String>,
    pub server: Running,
    _folder: tempfile::TempDir,
}

impl Gitea {
    /// `TEST_GITEA` is the program to test with.
    pub fn start(scene: &Scene) -> Self {
        let program = std::env::var("TEST_GITEA").expect("TEST_GITEA names the gitea program");
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        // Gitea does not run as root, and another user may not reach root's tools.
        let user = match getuid() {
            me if me.is_root() => User::from_name("nobody"),
            me => User::from_uid(me),
        };
        let user = user.unwrap().unwrap();
        let copy = scene
            .tool("cp")
            .arg(program)
            .arg(home.join("gitea"))
            .status();
        assert!(copy.unwrap().success());
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        fs::write(home.join("app.ini"), settings(address.port())).unwrap();
        for path in [home, &home.join("app.ini")] {
            nix::unistd::chown(path, Some(user.uid), Some(user.gid)).unwrap();
        }
        let gitea = |words: &str| {
            let mut command = Command::new(home.join("gitea"));
            command
                .arg("--config")
                .arg(home.join("app.ini"))
                .args(words.split(' '));
            command.env_clear().env("PATH", "/usr/bin:/bin");
            command
                .env("HOME", home)
                .env("USER", &user.name)
                .current_dir(home);
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            command
        };
        Scene::output(&mut gitea("migrate")).exits(0);
        let mut tokens = HashMap::new();
        for name in ["owner", "writer", "reader"] {
            let said = Scene::output(&mut gitea(&format!(
                "admin user create --username {name} --password {PASSWORD} \
                 --email {name}@example.invalid --must-change-password=false --access-token"
            )))
            .exits(0);
            tokens.insert(name, said.rsplit(' ').next().unwrap().into());
        }
        let server = scene.spawn(&mut gitea("web"));
        until_true("Gitea to listen", || TcpStream::connect(address).is_ok());
        Self {
            url: format!("http://{address}"),
            tokens,
            server,
            _folder: folder,
        }
    }

    /// `call` is a method and a path below the API's, and it must succeed.
    #[track_caller]
    pub fn api(&self, user: &str, call: &str, body: Value) -> Value {
        let (method, path) = call.split_once(' ').unwrap();
        let login = format!("token {}", self.tokens[user]);
        let headers = [
            ("authorization", &*login),
            ("content-type", "application/json"),
        ];
        let url = format!("{}/api/v1/{path}", self.url);
        let response = request_with_body(method, &url, &headers, body.to_string());
        assert!(
            response.status < 300,
            "{call}: {} {}",
            response.status,
            response.body
        );
        serde_json::from_str(&response.body).unwrap_or(response.body.into())
    }
}

/// Its pages are short, so that every list has several.
fn settings(port: u16) -> String {
    format!(
        "[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[api]
MAX_RESPONSE_ITEMS = 2
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"
    )
}
