# The app, as it would be without PeriodicJob.
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      serviceAccountName: shop
      # The timer gets this user too, with --user, so that it may open the app's socket.
      securityContext: {runAsUser: 1000, runAsNonRoot: true}
      containers:
        - name: app
          image: python:3.15-slim
          command: [python3, /app/app.py]
          volumeMounts:
            - {name: code, mountPath: /app}
          lifecycle:
            # Keep answering until the timer has handed over.
            preStop:
              exec: {command: [sleep, "2"]}
      volumes:
        - name: code
          configMap: {name: shop-code}
