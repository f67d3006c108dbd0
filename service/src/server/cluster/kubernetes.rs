//! Runs each job as an Indexed Job of Kubernetes, with a pod for each node.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, PostParams};
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::allocation::AllocationEnd;
use super::remote::{Remote, Request};
use super::{Cluster, ClusterSettings, Run};
use crate::result::JobResult;

/// How often a Job's status is read. Its nodes tell of their own start and end, so this only finds
/// pods that never come.
const POLL_PERIOD: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// When Kubernetes itself removes a finished Job, should the service not come back.
const TTL_SECONDS: u32 = 600;
/// The user in the shipped image.
const USER: u32 = 65532;

pub struct Kubernetes {
    remote: Remote,
    jobs: Api<Job>,
    secrets: Api<Secret>,
    image: String,
    command: String,
    cores: u64,
}

impl Kubernetes {
    pub async fn open(
        remote: Remote,
        settings: &ClusterSettings,
        image: &str,
        namespace: Option<&str>,
    ) -> Result<Self> {
        let mut config = Config::infer().await.context("cannot find a Kubernetes cluster")?;
        (config.connect_timeout, config.read_timeout) =
            (Some(REQUEST_TIMEOUT), Some(REQUEST_TIMEOUT));
        let namespace = namespace.unwrap_or(&config.default_namespace).to_owned();
        let client = Client::try_from(config)?;
        let jobs = Api::<Job>::namespaced(client.clone(), &namespace);
        let probe = jobs.get_opt("rmpi-probe").await;
        probe.with_context(|| format!("cannot read Jobs in the namespace {namespace}"))?;
        Ok(Self {
            remote,
            jobs,
            secrets: Api::namespaced(client, &namespace),
            image: image.into(),
            command: settings
                .command
                .as_ref()
                .map_or("rmpi-wasm".into(), |it| it.display().to_string()),
            cores: settings.cores.unwrap_or(1),
        })
    }

    fn job(&self, request: &Request) -> Value {
        let Request { name, nodes, .. } = request;
        let memory = request.memory.to_string();
        let container = json!({
            "name": "node",
            "image": self.image,
            "command": [self.command],
            "args": request.args,
            "envFrom": [{ "secretRef": { "name": name } }],
            "resources": {
                "requests": { "cpu": request.threads.min(self.cores).to_string(), "memory": memory },
                "limits": { "memory": memory },
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": { "drop": ["ALL"] },
            },
            "volumeMounts": [{ "name": "tmp", "mountPath": "/tmp" }],
        });
        let pod = json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "topologySpreadConstraints": [{
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": { "matchLabels": { "batch.kubernetes.io/job-name": name } },
            }],
            "containers": [container],
            "volumes": [{ "name": "tmp", "emptyDir": {} }],
        });
        json!({
            "metadata": { "name": name, "labels": labels() },
            "spec": {
                "completionMode": "Indexed",
                "completions": nodes,
                "parallelism": nodes,
                // A pod that fails is not started again, and does not end the others.
                "backoffLimitPerIndex": 0,
                "ttlSecondsAfterFinished": TTL_SECONDS,
                "template": { "metadata": { "labels": labels() }, "spec": pod },
            },
        })
    }
}

fn labels() -> Value {
    json!({ "app.kubernetes.io/name": "rmpi-wasm", "app.kubernetes.io/component": "node" })
}

/// Makes the Job, and waits until a pod has failed or all have ended.
async fn allocate(
    (jobs, job): (Api<Job>, Value),
    (secrets, request): (Api<Secret>, Request),
) -> Result<String, kube::Error> {
    let Request { name, nodes, variables, .. } = request;
    // Whoever may only view Jobs and pods cannot read the credential in a Secret.
    let secret = json!({
        "metadata": { "name": name, "labels": labels() },
        "immutable": true,
        "stringData": BTreeMap::from_iter(variables),
    });
    let secret = serde_json::from_value(secret).map_err(kube::Error::SerdeError)?;
    let job = serde_json::from_value(job).map_err(kube::Error::SerdeError)?;
    secrets.create(&PostParams::default(), &secret).await?;
    jobs.create(&PostParams::default(), &job).await?;
    loop {
        sleep(POLL_PERIOD).await;
        // The pods go on while the API server cannot be reached.
        let Ok(job) = jobs.get_opt(&name).await else { continue };
        let Some(job) = job else { return Ok("its Job was deleted".into()) };
        let status = job.status.unwrap_or_default();
        if let Some(failed) = status.failed_indexes.filter(|list| !list.is_empty()) {
            return Ok(format!("the pods with these indexes have failed: {failed}"));
        }
        if status.succeeded == Some(nodes as i32) {
            return Ok("its pods have ended".into());
        }
    }
}

fn explain(error: kube::Error) -> AllocationEnd {
    let words = error.to_string();
    match error {
        // A full quota has room again when other jobs end.
        kube::Error::Api(status)
            if matches!(status.code, 400 | 403 | 404 | 422)
                && !status.message.contains("exceeded quota") =>
        {
            AllocationEnd::Refused { reason: status.reason, words }
        }
        _ => AllocationEnd::Unreachable(words),
    }
}

fn unless_absent<T>(deleted: Result<T, kube::Error>) -> Result<()> {
    match deleted {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        deleted => Ok(deleted.map(drop)?),
    }
}

impl Cluster for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<JobResult>>> {
        Box::pin(self.remote.run(run, |request| {
            let job = (self.jobs.clone(), self.job(&request));
            let lasting = allocate(job, (self.secrets.clone(), request));
            Box::pin(async move { lasting.await.map_or_else(explain, AllocationEnd::Over) })
        }))
    }

    fn release<'a>(&'a self, allocation: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // By default, a Job that is deleted leaves its pods.
            let with_pods = DeleteParams::background();
            unless_absent(self.jobs.delete(allocation, &with_pods).await)?;
            unless_absent(self.secrets.delete(allocation, &with_pods).await)
        })
    }
}
