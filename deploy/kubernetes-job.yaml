# Several pods work one board through its git remote. First make the secret:
#   kubectl create secret generic ralphloop --from-literal=ANTHROPIC_API_KEY=... --from-literal=GIT_TOKEN=...
apiVersion: batch/v1
kind: Job
metadata:
  name: ralphloop
spec:
  parallelism: 4
  # Without this, no pod is replaced once any has succeeded.
  completions: 4
  backoffLimit: 4
  activeDeadlineSeconds: 43200
  podFailurePolicy:
    rules:
      # An eviction is no failure: the pod has pushed its work, and another takes it up.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      # Exit 2 is a wrong flag, which every pod would meet.
      - action: FailJob
        onExitCodes: { operator: In, values: [2] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Time to push unfinished work after TERM.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ralphloop
          # Your build of deploy/Dockerfile, with your project's toolchain.
          image: ralphloop:latest
          # Limits count for each pod.
          args: ["iterations:20", "retries:1", "--lease", "10m", "--agent", "claude"]
          env:
            - name: REPOSITORY
              value: https://git.example.com/you/project.git
          envFrom:
            - secretRef: { name: ralphloop }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
