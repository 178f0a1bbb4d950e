# An API on CPUs and workers on GPUs, which share a PostgreSQL database and a bucket of yours.
# docs/deployment.md says how to make the images and the secret.
apiVersion: v1
kind: Service
metadata: {name: mixergan}
spec:
  selector: {app: mixergan, role: api}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mixergan-api}
spec:
  replicas: 2
  selector:
    matchLabels: {app: mixergan, role: api}
  template:
    metadata:
      labels: {app: mixergan, role: api}
    spec:
      terminationGracePeriodSeconds: 80
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: api
          image: mixergan:cpu
          args: [serve]
          envFrom: [{secretRef: {name: mixergan}}]
          env: [{name: MIXERGAN_RUN_JOBS, value: "false"}]
          ports: [{name: http, containerPort: 8000}]
          volumeMounts: [{name: data, mountPath: /data}]
          resources:
            limits: {cpu: "2", memory: 2560Mi}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}}  # until the Service has stopped sending to it
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mixergan-worker}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # an update then needs no spare GPU
  selector:
    matchLabels: {app: mixergan, role: worker}
  template:
    metadata:
      labels: {app: mixergan, role: worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: worker
          image: mixergan:cuda
          args: [worker, --health-port, "8000"]
          envFrom: [{secretRef: {name: mixergan}}]
          ports: [{name: http, containerPort: 8000}]
          volumeMounts: [{name: data, mountPath: /data}]
          resources:
            limits: {cpu: "4", memory: 6Gi, nvidia.com/gpu: 1}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
