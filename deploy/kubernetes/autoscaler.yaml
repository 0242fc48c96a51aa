# It needs an adapter that serves Prometheus's series as custom metrics.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gpulane
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: gpulane
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric:
          name: gpulane_jobs_queued
        target:
          type: AverageValue
          averageValue: "4"
  behavior:
    # An empty queue does not mean an idle GPU, and a pod's stored arrays go with it.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - type: Pods
          value: 1
          periodSeconds: 300
