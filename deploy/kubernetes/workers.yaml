# Needs the Secret `agentloop-worker` with the keys `connect` and `api-key`; see docs/fleet.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentloop-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: agentloop-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentloop-worker}
    spec:
      # Time to finish the round under way. A job that is cut off goes on elsewhere from the round before.
      terminationGracePeriodSeconds: 900
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: agentloop
          # On a node where nothing can confine a check, the worker does not start.
          args: [worker, --provider, anthropic, --isolation, sandbox]
          # As files, the secrets are in no process's environment, and checks cannot read them.
          env:
            - {name: AGENTLOOP_CONNECT_FILE, value: /secrets/connect}
            - {name: ANTHROPIC_API_KEY_FILE, value: /secrets/api-key}
          # Ready means in touch with the coordinator. Alive means still trying, so an outage there restarts no worker.
          readinessProbe:
            exec:
              command: [sh, -c, "agentloop worker --status | grep -q '\"connected\": true'"]
            periodSeconds: 15
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [sh, -c, "agentloop worker --status | grep -q '\"running\": true'"]
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            # A command is stopped at three quarters of this, before the kernel would end the whole pod.
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: data
          emptyDir: {}
        - name: secrets
          secret: {secretName: agentloop-worker, defaultMode: 0440}
