# The service, and the rights that it needs. Put your image's name in both places that say IMAGE.
# Jobs have a namespace of their own, since whoever may make Jobs in one can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: rmpi-wasm
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: rmpi-wasm-jobs
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: service, namespace: rmpi-wasm }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: run-jobs, namespace: rmpi-wasm-jobs }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, delete] }
  - { apiGroups: [""], resources: [secrets], verbs: [create, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: run-jobs, namespace: rmpi-wasm-jobs }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: run-jobs }
subjects:
  - { kind: ServiceAccount, name: service, namespace: rmpi-wasm }
---
# A job's pod takes no connection, and reaches only the service and the cluster's DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: only-the-service, namespace: rmpi-wasm-jobs }
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: rmpi-wasm } }
      ports: [{ port: 7490 }]
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
apiVersion: v1
kind: Service
metadata: { name: service, namespace: rmpi-wasm }
spec:
  selector: { app.kubernetes.io/name: rmpi-wasm, app.kubernetes.io/component: service }
  ports: [{ port: 7490 }]
  # While the service drains, its running jobs and their clients still connect.
  publishNotReadyAddresses: true
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: service, namespace: rmpi-wasm }
spec:
  # One service has one state folder.
  replicas: 1
  serviceName: service
  selector:
    matchLabels: { app.kubernetes.io/name: rmpi-wasm, app.kubernetes.io/component: service }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rmpi-wasm, app.kubernetes.io/component: service }
    spec:
      serviceAccountName: service
      # Longer than --drain, and the fetches after it.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: service
          image: IMAGE
          args:
            - serve
            - --listen=0.0.0.0:7490
            - --cert=/tls/tls.crt
            - --key=/tls/tls.key
            - --cluster=kubernetes
            - --namespace=rmpi-wasm-jobs
            - --image=IMAGE
            - --node-url=https://service.rmpi-wasm.svc:7490
          env:
            - { name: RMPI_WASM_STATE, value: /data/state }
            - { name: RMPI_WASM_CA, value: /tls/tls.crt }
          ports: [{ containerPort: 7490 }]
          readinessProbe:
            httpGet: { path: /healthz, port: 7490, scheme: HTTPS }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: tls } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
