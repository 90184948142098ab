# Deploys a bundle on every node, one node at a time. The image is one of your own that has the static parsegate
# binary on its PATH and the bundle at /bundle/edge.bundle, so a new tag is a new rollout.
#
# The parser outlives the pod. To take it off, run `parsegate detach` on each node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: parsegate
spec:
  selector:
    matchLabels: {app: parsegate}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  # A node that the parser cuts off never stays ready, so the rollout stops there.
  minReadySeconds: 60
  template:
    metadata:
      labels: {app: parsegate}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      initContainers:
        - name: deploy
          image: &image parsegate-edge:1
          workingDir: /bundle
          command: [parsegate, deploy, edge.bundle, --dev, "$(DEVICE)"]
          env: &env
            - {name: DEVICE, value: eth0}
          securityContext: &privileges
            capabilities:
              drop: [ALL]
              add: [BPF, NET_ADMIN, PERFMON]
          volumeMounts: &mounts
            - {name: state, mountPath: /var/lib/parsegate}
            - {name: bpffs, mountPath: /sys/fs/bpf}
      containers:
        - name: metrics
          image: *image
          command: [parsegate, status, --dev, "$(DEVICE)", --metrics, "9435"]
          env: *env
          securityContext: *privileges
          volumeMounts: *mounts
          readinessProbe:
            exec:
              command: [parsegate, status]
            timeoutSeconds: 5
      volumes:
        - name: state
          hostPath: {path: /var/lib/parsegate, type: DirectoryOrCreate}
        - name: bpffs
          hostPath: {path: /sys/fs/bpf, type: Directory}
