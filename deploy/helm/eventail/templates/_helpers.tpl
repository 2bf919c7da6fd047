{{- define "eventail.name" -}}
{{- $name := ternary .Release.Name (printf "%s-eventail" .Release.Name) (contains "eventail" .Release.Name) -}}
{{- $name | trunc 56 | trimSuffix "-" -}}
{{- end }}

{{- define "eventail.labels" -}}
app.kubernetes.io/name: eventail
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What the site's and the worker's pods share. */}}
{{- define "eventail.pod" -}}
automountServiceAccountToken: false
# A Service named "postgres" would otherwise set POSTGRES_PORT to a URL.
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  runAsNonRoot: true
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
volumes:
  - { name: tmp, emptyDir: {} }
  - name: data
    {{- if .Values.s3.bucket }}
    emptyDir: {}
    {{- else }}
    persistentVolumeClaim: { claimName: {{ include "eventail.name" . }} }
    {{- end }}
{{- end }}

{{- define "eventail.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  - { name: data, mountPath: /data }
envFrom:
  - secretRef:
      name: {{ required "existingSecret must name a Secret with DATABASE_URL and SECRET_KEY" .Values.existingSecret | quote }}
{{- end }}

{{/* Renders a container's `env`. Its argument is a list of three: the root context, a dict of the
variables that the chart sets for this kind of pod, and the user's extra variables for that kind.
A later entry replaces an earlier one of the same name, since Kubernetes refuses duplicates. */}}
{{- define "eventail.env" -}}
{{- $values := (index . 0).Values -}}
{{- $own := merge (index . 1) (dict
  "FRONTEND_BASE_URL" (required "frontendBaseUrl is required, for example https://events.example.com" $values.frontendBaseUrl)
  "WORKER_RUNTIME_DRAIN_TIMEOUT" (printf "PT%dS" (int $values.drainSeconds))
  "S3_BUCKET_NAME" $values.s3.bucket
  "S3_CLIENT_REGION" $values.s3.region
  "S3_CLIENT_ENDPOINT" $values.s3.endpoint
  "S3_CLIENT_FORCE_PATH_STYLE" $values.s3.forcePathStyle
  "S3_PUBLIC_BASE_URL" $values.s3.publicBaseUrl) -}}
{{- $entries := dict -}}
{{- range $name, $value := $own -}}
  {{- if $value -}}
    {{- $_ := set $entries $name (dict "name" $name "value" $value) -}}
  {{- end -}}
{{- end -}}
{{- range concat $values.extraEnv (index . 2) -}}
  {{- if eq .name "WORKER_RUNTIME_DRAIN_TIMEOUT" -}}
    {{- fail "Set drainSeconds in place of WORKER_RUNTIME_DRAIN_TIMEOUT, so that the grace period follows it" -}}
  {{- end -}}
  {{- $_ := set $entries .name . -}}
{{- end -}}
{{- range $name, $entry := $entries }}
- name: {{ $name | quote }}
  {{- if $entry.valueFrom }}
  valueFrom: {{ toJson $entry.valueFrom }}
  {{- else }}
  value: {{ kindIs "string" $entry.value | ternary $entry.value (toJson $entry.value) | quote }}
  {{- end }}
{{- end }}
{{- end }}
