# whittled on CPU nodes. Build the image from the Dockerfile, and put its name below.
# The server has no authentication, so keep the Service inside the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: whittle
spec:
  replicas: 2
  selector:
    matchLabels: {app: whittle}
  template:
    metadata:
      labels: {app: whittle}
    spec:
      containers:
        - name: whittled
          image: whittle:0.1.0
          args: [--allow-unauthenticated, --workers=2]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            grpc: {port: 50051, service: whittle.v1.OptimizerService}
          resources:
            requests: {cpu: "2", memory: 1Gi}
          volumeMounts:
            - {name: spool, mountPath: /var/tmp}
      volumes:
        - name: spool
          emptyDir: {sizeLimit: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: whittle
spec:
  selector: {app: whittle}
  ports:
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
