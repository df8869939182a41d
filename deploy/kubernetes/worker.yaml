apiVersion: apps/v1
kind: Deployment
metadata:
  name: filter-service-worker
spec:
  replicas: 2
  strategy: {type: Recreate}  # an old release must not run on a database that a new one migrates
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: filter-service
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      # Service links would set FILTER_SERVICE_PORT to tcp://..., which is one of our settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: filter-service
          args: [worker]
          envFrom:
            - configMapRef: {name: filter-service}
            - secretRef: {name: filter-service}
          env:
            # Named, so that a pod without it cannot start on a private SQLite file.
            - name: FILTER_SERVICE_DB
              valueFrom:
                secretKeyRef: {name: filter-service, key: FILTER_SERVICE_DB}
            - {name: FILTER_SERVICE_KAFKA_METRICS_HOST, value: 0.0.0.0}
            - {name: FILTER_SERVICE_KAFKA_METRICS_PORT, value: "9100"}
          ports:
            - {name: metrics, containerPort: 9100}
          # It answers through an outage of Kafka or PostgreSQL, which a restart would not cure.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            initialDelaySeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
