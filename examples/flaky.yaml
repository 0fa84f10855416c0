# Each run fails twice, and succeeds in its third attempt. Then `after-flaky` runs.
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: flaky
spec:
  afterFinish: 30s
  retry: {limit: 3, delay: 3s}
  onSuccess: [after-flaky]
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: flaky
              image: busybox:1.37
              command: [sh, -c, 'echo "attempt $PERIODICJOB_ATTEMPT"; [ "$PERIODICJOB_ATTEMPT" -ge 3 ]']
---
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: after-flaky
spec:
  schedule: "@manual"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: after-flaky
              image: busybox:1.37
              command: [sh, -c, 'echo "$PERIODICJOB_SOURCE"']
