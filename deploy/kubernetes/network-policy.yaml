# These hold only where the cluster's network plugin enforces NetworkPolicy.
# Both kinds of pod may look up names and reach the internet, for models, packages, forges and notices.
# Nothing else in the cluster, on its nodes' private network or at a cloud's metadata address is in reach.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agentloop
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [agentloop-coordinator, agentloop-worker]}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
---
# Add a rule here for a model server or a package mirror on a private address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agentloop-worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agentloop-worker}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: agentloop-coordinator}
      ports:
        - {port: 7700}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agentloop-coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agentloop-coordinator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: agentloop-worker}
      ports:
        - {port: 7700}
    # The metrics need no token.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
      ports:
        - {port: 7701}
