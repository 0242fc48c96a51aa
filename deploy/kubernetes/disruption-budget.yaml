apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpulane
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpulane
