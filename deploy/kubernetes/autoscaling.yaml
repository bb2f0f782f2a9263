# Needs KEDA, in the namespace `keda`. It then sets the number of workers.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: agentloop-worker
spec:
  scaleTargetRef: {name: agentloop-worker}
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 15
  triggers:
    - type: metrics-api
      metadata:
        # The Service, in the namespace `agentloop`.
        url: http://agentloop.agentloop.svc:7701/metrics
        format: prometheus
        # By the queue's depth alone, workers would be taken away as soon as they had the jobs.
        valueLocation: agentloop_slots_wanted
        # A worker's --slots.
        targetValue: "1"
