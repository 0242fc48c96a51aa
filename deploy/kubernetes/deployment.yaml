apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpulane
spec:
  # The autoscaler sets the replicas. A surge would wait for a spare GPU, which there may never be.
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7451"
    spec:
      # Above --drain-timeout, and the two seconds in which the last calls end.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: gpulaned
          image: gpulane
          args:
            - --backend=cuda
            - --listen=0.0.0.0:7450
            - --metrics-listen=0.0.0.0:7451
            - --metrics-insecure
            - --health-listen=0.0.0.0:7452
            - --tls-cert=/etc/gpulane/tls/tls.crt
            - --tls-key=/etc/gpulane/tls/tls.key
            - --token-file=/etc/gpulane/tokens/tokens
            - --drain-timeout=30s
            # Stock gRPC clients look for new pods only when a connection ends.
            - --max-connection-age=5m
            # These keep the daemon under its memory limit. No other pod can share a region.
            - --max-message-size=256MiB
            - --network-memory=4GiB
            - --queue-memory=2GiB
            - --reply-memory=2GiB
            - --max-streams=128
            - --region-memory=0
          ports:
            - name: grpc
              containerPort: 7450
            - name: metrics
              containerPort: 7451
            - name: health
              containerPort: 7452
          resources:
            requests:
              cpu: "8"
              memory: 12Gi
              nvidia.com/gpu: 1
            limits:
              memory: 12Gi
              nvidia.com/gpu: 1
          # On a GPU for which the archive has no machine code, the first start compiles it.
          startupProbe:
            grpc:
              port: 7452
            periodSeconds: 2
            failureThreshold: 450
          readinessProbe:
            grpc:
              port: 7452
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc:
              port: 7452
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Whole folders, since a file mounted by subPath would not follow its secret.
          volumeMounts:
            - name: tls
              mountPath: /etc/gpulane/tls
              readOnly: true
            - name: tokens
              mountPath: /etc/gpulane/tokens
              readOnly: true
            - name: cache
              mountPath: /var/cache/gpulane
      volumes:
        - name: tls
          secret:
            secretName: gpulane-tls
            defaultMode: 0440
        - name: tokens
          secret:
            secretName: gpulane-tokens
            defaultMode: 0440
        - name: cache
          emptyDir:
            sizeLimit: 2Gi
