//! Kubernetes' real API server and controllers on loopback, with Podman in place of a node.
//!
//! The ports are fixed, so a test first enters a network of its own.

use serde_json::{Value, json};

use crate::podman::podman;
use crate::process::{Output, Running};
use crate::scene::Scene;
use crate::wait::{until, until_true};

const ETCD: &str = "etcd --data-dir etcd --unsafe-no-fsync";
const API_SERVER: &str = "kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --cert-dir certificates --token-auth-file tokens.csv --service-cluster-ip-range 10.96.0.0/24 \
    --service-account-issuer test --service-account-key-file accounts.key \
    --service-account-signing-key-file accounts.key";
const CONTROLLERS: &str = "kube-controller-manager --kubeconfig kubeconfig --leader-elect=false \
    --secure-port 0 --controllers deployment,replicaset,statefulset,serviceaccount";
const KUBECONFIG: &str = "
clusters: [{name: it, cluster: {server: 'https://127.0.0.1:6443', \
    certificate-authority: certificates/apiserver.crt}}]
users: [{name: it, user: {token: for-the-test}}]
contexts: [{name: it, context: {cluster: it, user: it, namespace: agentloop}}]
current-context: it";

/// Marks what this has started in Podman.
const LABEL: &str = "agentloop-test-cluster";

pub struct Cluster<'a> {
    scene: &'a Scene,
    servers: Vec<Running>,
}

impl<'a> Cluster<'a> {
    /// With the namespace `agentloop`, which admits only pods of the "restricted" standard.
    pub fn start(scene: &'a Scene) -> Self {
        scene.write("tokens.csv", "for-the-test,admin,1,system:masters\n");
        scene.write("kubeconfig", KUBECONFIG);
        let make_key = ["genrsa", "-out", "accounts.key", "2048"];
        Scene::output(scene.tool("openssl").args(make_key)).exits(0);
        let mut cluster = Self {
            scene,
            servers: Vec::new(),
        };
        cluster.remove_pods();
        cluster.serve(ETCD);
        cluster.serve(API_SERVER);
        until_true("the API server", || {
            for server in &mut cluster.servers {
                let is_running = server.child.try_wait().unwrap().is_none();
                assert!(is_running, "{}", server.stderr());
            }
            cluster.try_kubectl(&["get", "--raw", "/readyz"]).code == Some(0)
        });
        cluster.serve(CONTROLLERS);
        cluster.kubectl(&["create", "namespace", "agentloop"]);
        let standard = "pod-security.kubernetes.io/enforce=restricted";
        cluster.kubectl(&["label", "namespace", "agentloop", standard]);
        cluster
    }

    fn serve(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut command = self.scene.tool(words[0]);
        self.servers
            .push(self.scene.spawn(command.args(&words[1..])));
    }

    fn try_kubectl(&self, args: &[&str]) -> Output {
        let mut kubectl = self.scene.tool("kubectl");
        Scene::output(kubectl.args(["--kubeconfig", "kubeconfig"]).args(args))
    }

    /// A warning is a failure too.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        let strict = [&["--warnings-as-errors"], args].concat();
        self.try_kubectl(&strict).exits(0)
    }

    pub fn get(&self, what: &[&str]) -> Value {
        serde_json::from_str(&self.kubectl(&[&["get", "-o", "json"], what].concat())).unwrap()
    }

    /// Waits until the controllers have made so many pods of this app, and returns their names.
    pub fn pods(&self, app: &str, count: usize) -> Vec<String> {
        let selector = format!("app.kubernetes.io/name={app}");
        let names = "jsonpath={.items[*].metadata.name}";
        until(&selector, || {
            let listed = self.kubectl(&["get", "pods", "-l", &selector, "-o", names]);
            let pods: Vec<String> = listed.split_whitespace().map(String::from).collect();
            (pods.len() == count).then_some(pods)
        })
    }

    /// Runs a pod as the API server has it, and returns the name of its container. There is no
    /// cluster network, so it shares the test's, where the Service's name means loopback.
    pub fn run_pod(&self, name: &str) -> String {
        let mut pod = self.get(&["pod", name]);
        pod["metadata"] = json!({"name": name, "labels": {LABEL: "yes"}});
        let spec = &mut pod["spec"];
        spec["hostNetwork"] = true.into();
        spec["restartPolicy"] = "Never".into();
        let container = &mut spec["containers"][0];
        container["imagePullPolicy"] = "Never".into();
        container["ports"] = json!([]);
        let hosts = json!({"name": "hosts", "mountPath": "/etc/hosts"});
        container["volumeMounts"]
            .as_array_mut()
            .unwrap()
            .push(hosts);
        let container_name = format!("{name}-{}", container["name"].as_str().unwrap());
        let volumes = spec["volumes"].as_array_mut().unwrap();
        for volume in volumes.iter_mut() {
            self.provide(name, volume);
        }
        self.scene.write("hosts", "127.0.0.1 localhost agentloop\n");
        let hosts = json!({"path": self.scene.path("hosts"), "type": "File"});
        volumes.push(json!({"name": "hosts", "hostPath": hosts}));
        self.scene.write("pod.json", pod.to_string());
        podman(self.scene, &["kube", "play", "--quiet", "pod.json"]);
        container_name
    }

    /// Makes a volume as a node does: a folder of the pod's own, with any Secret's keys as files.
    fn provide(&self, pod: &str, volume: &mut Value) {
        let folder = format!("volumes/{pod}/{}", volume["name"].as_str().unwrap());
        let path = self.scene.path(&folder);
        std::fs::create_dir_all(&path).unwrap();
        if let Some(secret) = volume["secret"]["secretName"].as_str() {
            for key in self.get(&["secret", secret])["data"]
                .as_object()
                .unwrap()
                .keys()
            {
                let decode = format!("go-template={{{{index .data {key:?} | base64decode}}}}");
                let content = self.kubectl(&["get", "secret", secret, "-o", &decode]);
                self.scene.write(&format!("{folder}/{key}"), content);
            }
        }
        Scene::output(self.scene.tool("chown").args(["-R", "10001"]).arg(&path)).exits(0);
        *volume = json!({"name": volume["name"], "hostPath": {"path": path}});
    }

    fn remove_pods(&self) {
        let filter = format!("label={LABEL}");
        for pod in podman(self.scene, &["pod", "ps", "--quiet", "--filter", &filter]).lines() {
            podman(self.scene, &["pod", "rm", "--force", "--time", "0", pod]);
        }
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        self.remove_pods();
    }
}
