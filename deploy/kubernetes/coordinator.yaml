apiVersion: v1
kind: Service
metadata:
  name: agentloop
spec:
  selector: {app.kubernetes.io/name: agentloop-coordinator}
  ports:
    - {name: grpc, port: 7700}
    - {name: metrics, port: 7701}
---
# One replica: it owns a SQLite file. Workers keep their jobs while it restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agentloop-coordinator
spec:
  serviceName: agentloop
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentloop-coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentloop-coordinator}
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise set variables that start with AGENTLOOP_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: agentloop
          args: [coordinator, --listen, "0.0.0.0:7700", --metrics, "0.0.0.0:7701"]
          ports:
            - {name: grpc, containerPort: 7700}
            - {name: metrics, containerPort: 7701}
          readinessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 5
          livenessProbe:
            exec:
              command: [agentloop, ctl, status]
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
