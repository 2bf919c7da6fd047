{{- if .Values.worker.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "eventail.name" . }}-worker
  labels: {{- include "eventail.labels" . | nindent 4 }}
spec:
  {{- if not (kindIs "invalid" .Values.worker.replicaCount) }}
  replicas: {{ int .Values.worker.replicaCount }}
  {{- end }}
  selector:
    matchLabels: {{- include "eventail.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: {{- include "eventail.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
    spec:
      {{- include "eventail.pod" . | nindent 6 }}
      # The drain plus 15 s: 5 to stop the jobs that outlast the drain, and 10 to spare.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      containers:
        - name: worker
          args: [runworker]
          {{- include "eventail.container" . | nindent 10 }}
          env:
            {{- $own := dict "JOBS_ALIVE_FILE" "/tmp/alive" }}
            {{- include "eventail.env" (list . $own .Values.worker.extraEnv) | trim | nindent 12 }}
          # The worker's main loop touches the file, whether or not the database answers.
          livenessProbe:
            exec:
              command: [sh, -c, 'find "$JOBS_ALIVE_FILE" -mmin -1 | grep -q .']
            initialDelaySeconds: 30
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
{{- end }}
