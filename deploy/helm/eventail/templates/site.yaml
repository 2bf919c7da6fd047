apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "eventail.name" . }}-site
  labels: {{- include "eventail.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  {{- if not .Values.s3.bucket }}
  strategy: { type: Recreate } # Only one pod at a time can use the volume.
  {{- end }}
  selector:
    matchLabels: {{- include "eventail.labels" . | nindent 6 }}
      app.kubernetes.io/component: site
  template:
    metadata:
      labels: {{- include "eventail.labels" . | nindent 8 }}
        app.kubernetes.io/component: site
    spec:
      {{- include "eventail.pod" . | nindent 6 }}
      # The drain plus 20 s: 5 for the pod to leave the Service, 5 for open requests, 5 to stop the
      # jobs that outlast the drain, and 5 to spare.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 20 }}
      containers:
        - name: site
          args: [serve]
          {{- include "eventail.container" . | nindent 10 }}
          env:
            {{- $own := dict "WORKER_DISABLE_BUILT_IN" .Values.worker.enabled }}
            {{- include "eventail.env" (list . $own list) | trim | nindent 12 }}
          ports:
            - { name: http, containerPort: 3000 }
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 1800 # An hour, since migrations run first.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 15
          # Liveness checks only the port. During a database outage /healthz can be stuck behind
          # requests that wait for the database, and restarting the pod would not help.
          livenessProbe:
            tcpSocket: { port: http }
          resources: {{- toYaml .Values.resources | nindent 12 }}
