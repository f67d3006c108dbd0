//! The service on a real API server and Job controller of Kubernetes, with the shipped manifests'
//! rights. There is no container engine, so the test starts each pod's command as a kubelet would.

use std::collections::HashMap;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;
use crate::support::{Finished, root, target};

const JOBS: &str = "/apis/batch/v1/namespaces/rmpi-wasm-jobs/jobs";
const PODS: &str = "/api/v1/namespaces/rmpi-wasm-jobs/pods";
const SECRETS: &str = "/api/v1/namespaces/rmpi-wasm-jobs/secrets";

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

struct Kubernetes {
    /// A plain HTTP proxy to the API server, with all rights.
    proxy: String,
    is_held: AtomicBool,
    daemons: Vec<Daemon>,
    scratch: Scratch,
    server: String,
}

impl Kubernetes {
    fn start() -> Self {
        let ports = [0; 3].map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let [etcd, peer, api] = ports.map(|it| it.local_addr().unwrap().port());
        let (scratch, server) = (Scratch::new(), format!("https://127.0.0.1:{api}"));
        let (proxy, is_held, daemons) = Default::default();
        let mut cluster = Self { proxy, is_held, daemons, scratch, server };
        let keys = rcgen::KeyPair::generate().unwrap();
        cluster.scratch.write("accounts.key", keys.serialize_pem());
        cluster.scratch.write("accounts.pub", keys.public_key_pem());
        let token = format!("{:x}", fastrand::u128(..));
        cluster.scratch.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));
        cluster.write_config("admin", &token);

        let (etcd, peer) = (format!("http://127.0.0.1:{etcd}"), format!("http://127.0.0.1:{peer}"));
        cluster.spawn(&format!(
            "etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer}
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        ));
        cluster.spawn(&format!(
            "kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={api}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=.
             --authorization-mode=RBAC --token-auth-file=tokens.csv --service-account-issuer=test
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --service-cluster-ip-range=10.0.0.0/24"
        ));
        eventually(|| {
            thread::sleep(Duration::from_millis(400));
            for (number, Daemon(daemon)) in cluster.daemons.iter_mut().enumerate() {
                let log = || fs::read_to_string(cluster.scratch.path(&format!("{number}.log")));
                assert!(daemon.try_wait().unwrap().is_none(), "{}", log().unwrap());
            }
            cluster.kubectl("get --raw /readyz").status.success()
        });
        cluster.spawn(
            "kube-controller-manager --kubeconfig=admin --leader-elect=false --secure-port=0
             --controllers=job,garbagecollector,serviceaccount",
        );
        let mut proxy = cluster.command("kubectl --kubeconfig=admin proxy --port=0");
        let mut proxy = Daemon(proxy.stdout(Stdio::piped()).spawn().unwrap());
        let line =
            BufReader::new(proxy.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        cluster.proxy = format!("http://{}", line.rsplit(' ').next().unwrap());
        cluster.daemons.push(proxy);

        fs::copy(root().join("deploy/kubernetes.yaml"), cluster.scratch.path("all.yaml")).unwrap();
        cluster.kubectl("apply --warnings-as-errors -f all.yaml").exits(0);
        let token =
            cluster.kubectl("create token service -n rmpi-wasm --duration=2h").exits(0).stdout;
        cluster.write_config("service", token.trim());
        eventually(|| {
            cluster.get("/api/v1/namespaces/rmpi-wasm-jobs/serviceaccounts/default").is_some()
        });
        cluster
    }

    fn write_config(&self, name: &str, token: &str) {
        let cluster = json!({ "server": self.server, "certificate-authority": "apiserver.crt" });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{ "name": "test", "cluster": cluster }],
            "users": [{ "name": name, "user": { "token": token } }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": name } }],
        });
        self.scratch.write(name, config.to_string());
    }

    fn command(&self, line: &str) -> Command {
        let folder = target().join("peers/kubernetes/bin");
        assert!(folder.exists(), "run `make schedulers` first");
        let mut words = line.split_whitespace();
        let mut command = Command::new(folder.join(words.next().unwrap()));
        command.args(words).env_clear().env("HOME", self.scratch.folder());
        command.current_dir(self.scratch.folder());
        command
    }

    fn spawn(&mut self, line: &str) {
        let log = File::create(self.scratch.path(&format!("{}.log", self.daemons.len()))).unwrap();
        let daemon = self.command(line).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        self.daemons.push(Daemon(daemon));
    }

    fn kubectl(&self, line: &str) -> Finished {
        finish(&mut self.command(&format!("kubectl --kubeconfig=admin {line}")))
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).build().into()
    }

    fn get(&self, path: &str) -> Option<Value> {
        let mut answer = Self::agent().get(format!("{}{path}", self.proxy)).call().ok()?;
        serde_json::from_reader(answer.body_mut().as_reader()).ok()
    }

    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).unwrap()["items"].take()).unwrap()
    }

    /// The pod may have been deleted meanwhile.
    fn set_phase(&self, pod: &str, phase: &str) {
        let request = Self::agent().patch(format!("{}{PODS}/{pod}/status", self.proxy));
        let patch = json!({ "status": { "phase": phase } }).to_string();
        request.content_type("application/merge-patch+json").send(patch).ok();
    }

    /// `None` while its Secret is missing.
    fn start_pod(&self, pod: &Value) -> Option<Daemon> {
        let container = &pod["spec"]["containers"][0];
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let secret = text(&container["envFrom"][0]["secretRef"]["name"]);
        let secret = self.get(&format!("{SECRETS}/{secret}"))?;
        assert_eq!([&container["image"], &container["command"][0]], ["the-image", "rmpi-wasm"]);
        assert_eq!(container["env"][0]["name"], "JOB_COMPLETION_INDEX");
        let index = &pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"];
        let mut command = Command::new(rmpi_wasm().get_program());
        command.args(container["args"].as_array().unwrap().iter().map(text)).env_clear();
        command
            .env("JOB_COMPLETION_INDEX", text(index))
            .env("HOSTNAME", text(&pod["spec"]["hostname"]));
        for (name, value) in secret["data"].as_object().unwrap() {
            command.env(
                name,
                String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap(),
            );
        }
        Some(Daemon(command.current_dir("/").stderr(Stdio::null()).spawn().unwrap()))
    }

    /// Does a kubelet's work for as long as `goes_on` says.
    fn run_pods(&self, goes_on: impl Fn() -> bool) {
        let mut running = HashMap::<String, Daemon>::new();
        while goes_on() {
            let pods = self.list(PODS);
            let pods = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
            let pods: HashMap<_, _> =
                pods.map(|it| (it["metadata"]["name"].as_str().unwrap(), it)).collect();
            for (&name, pod) in &pods {
                if pod["status"]["phase"] == "Pending"
                    && !self.is_held.load(Ordering::SeqCst)
                    && !running.contains_key(name)
                    && let Some(process) = self.start_pod(pod)
                {
                    self.set_phase(name, "Running");
                    running.insert(name.into(), process);
                }
            }
            running.retain(|name, Daemon(process)| {
                let status = process.try_wait().unwrap();
                match status {
                    Some(status) => {
                        self.set_phase(name, if status.success() { "Succeeded" } else { "Failed" })
                    }
                    None if !pods.contains_key(&**name) => signal(process.id(), Signal::TERM),
                    None => {}
                }
                status.is_none()
            });
            thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Cluster for Kubernetes {
    fn setup(&self) -> Setup {
        let options = ["--cluster=kubernetes", "--namespace=rmpi-wasm-jobs", "--image=the-image"];
        let variables = vec![("KUBECONFIG", self.scratch.path("service"))];
        Setup { options: options.map(String::from).into(), variables }
    }

    fn allocations(&self) -> usize {
        let [jobs, secrets, pods] = [JOBS, SECRETS, PODS].map(|path| self.list(path).len());
        jobs.max(secrets).max(pods.min(1))
    }

    fn hold(&self, is_held: bool) {
        self.is_held.store(is_held, Ordering::SeqCst);
    }

    fn preempt(&self) {
        let pod = self.list(PODS).remove(0)["metadata"]["name"].take();
        self.kubectl(&format!(
            "delete pod {} -n rmpi-wasm-jobs --wait=false",
            pod.as_str().unwrap()
        ))
        .exits(0);
    }
}

fn the_service_has_few_rights_and_needs_them(cluster: &Kubernetes) {
    for question in [
        "get secrets -n rmpi-wasm-jobs",
        "create pods -n rmpi-wasm-jobs",
        "create jobs -n rmpi-wasm",
    ] {
        let account = "--as=system:serviceaccount:rmpi-wasm:service";
        assert_eq!(cluster.kubectl(&format!("auth can-i {question} {account}")).stdout, "no\n");
    }
    let service = serve(cluster, &[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    assert_eq!(finish(&mut ada.submit(64, &["--nodes", "4"], &sum)).exits(0).stdout, "2016\n");
    leaves_nothing(cluster, &service);

    let patch = r#"[{"op":"replace","path":"/rules/0/verbs","value":["get","delete"]}]"#;
    cluster
        .kubectl(&format!("patch role run-jobs -n rmpi-wasm-jobs --type=json -p {patch}"))
        .exits(0);
    finish(&mut ada.submit(1, &[], &sum))
        .exits(70)
        .says(&["the cluster has refused it: Forbidden"]);
    leaves_nothing(cluster, &service);
}

/// One test, since the API server is slow to start.
#[test]
fn the_service_runs_its_jobs_as_indexed_jobs() {
    let cluster = Kubernetes::start();
    thread::scope(|scope| {
        let tests = scope.spawn(|| {
            macro_rules! on_kubernetes {
                ($($name:ident),*) => { $($name(&cluster);)* };
            }
            for_each_test!(on_kubernetes);
            the_service_has_few_rights_and_needs_them(&cluster);
        });
        cluster.run_pods(|| !tests.is_finished());
    });
}
