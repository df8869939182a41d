apiVersion: apps/v1
kind: Deployment
metadata:
  name: filter-service-server
spec:
  replicas: 1
  strategy: {type: Recreate}  # an old release must not run on a database that a new one migrates
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: filter-service
      app.kubernetes.io/component: server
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
        - name: server
          image: filter-service
          args: [serve]
          envFrom:
            - configMapRef: {name: filter-service}
            - secretRef: {name: filter-service}
          env:
            # Named, so that a pod without it cannot start on a private SQLite file.
            - name: FILTER_SERVICE_DB
              valueFrom:
                secretKeyRef: {name: filter-service, key: FILTER_SERVICE_DB}
            - name: FILTER_SERVICE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: filter-service, key: FILTER_SERVICE_ADMIN_TOKEN}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: filter-service-server
spec:
  selector:
    app.kubernetes.io/name: filter-service
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 80, targetPort: http}
