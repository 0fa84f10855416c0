# Loads each hour once it is over, and then reports on that hour.
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: etl
spec:
  every: 1h
  concurrencyPolicy: Queue
  previousTimeEnv: FROM
  scheduledTimeEnv: TO
  parameters: {TABLES: all}
  retry: {limit: 3}
  onSuccess: [etl-report]
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: etl
              image: busybox:1.37
              command: [sh, -c, 'echo "loading $TABLES from $FROM to $TO"']
---
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: etl-report
spec:
  schedule: "@manual"
  scheduledTimeEnv: TO
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: busybox:1.37
              command: [sh, -c, 'echo "reporting on the hour up to $TO"']
