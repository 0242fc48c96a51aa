# Headless: its name has the address of each ready pod, and the clients take turns among those. One
# virtual address would keep each connection on one pod.
apiVersion: v1
kind: Service
metadata:
  name: gpulane
spec:
  clusterIP: None
  ports:
    - name: grpc
      port: 7450
      targetPort: grpc
