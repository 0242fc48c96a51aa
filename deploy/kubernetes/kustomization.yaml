# A base to build on. It needs two secrets, which docs/scaling.md makes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: gpulane
    includeSelectors: true
resources:
  - autoscaler.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
images:
  - name: gpulane
    newTag: 0.2.0
