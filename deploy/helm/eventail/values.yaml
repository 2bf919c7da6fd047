image:
  repository: eventail
  tag: "" # The chart's appVersion when empty.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: the address at which people reach the site, such as https://events.example.com.
frontendBaseUrl: ""

# A Secret that you create. Each key becomes a variable: DATABASE_URL and SECRET_KEY at least,
# and any credentials for email and S3.
existingSecret: eventail

# Required for more than one pod, since every pod must see every upload.
s3:
  bucket: ""
  region: ""
  endpoint: ""
  forcePathStyle: false
  publicBaseUrl: ""

# The volume that holds uploads when there is one pod and no S3 bucket.
persistence:
  size: 10Gi
  storageClass: ""

# How long running jobs get to finish at shutdown. The chart sets the pods' grace periods above it.
drainSeconds: 15

# Variables for every pod, in Kubernetes' form: [{name: EMAIL_SMTP_HOST, value: smtp.example.com}].
extraEnv: []

replicaCount: 2
resources:
  requests: { cpu: 100m, memory: 256Mi }

worker:
  # When false, each site pod runs its built-in worker instead.
  enabled: true
  # Set it to null under an autoscaler, so that an upgrade leaves the number of pods alone.
  replicaCount: 2
  # Variables for the workers alone, such as WORKER_RUNTIME_CONCURRENCY.
  extraEnv: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }

service:
  type: ClusterIP
  port: 80

# An Ingress for the host named in frontendBaseUrl.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecretName: ""
