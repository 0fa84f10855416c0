# A backup that retries through the night, and tells others how it ended.
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: backup
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  retry: {limit: 6, delay: 5m, maxDelay: 1h}
  expectSuccessWithin: 32h
  onFailure: [page-on-call]
  onSuccess: [backup-check-in]
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: busybox:1.37
              # Stands in for a dump of the database.
              command: [sh, -c, 'echo "attempt $PERIODICJOB_ATTEMPT"; wget -q -O /tmp/dump "$SOURCE"']
              env: [{name: SOURCE, value: "http://database:8080/dump"}]
              # The end of the log becomes the failure's message, and so part of the page.
              terminationMessagePolicy: FallbackToLogsOnError
---
# Without a body, the call sends JSON whose `text` says what happened.
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: page-on-call
spec:
  schedule: "@manual"
  retry: {limit: 10, delay: 10s}
  http:
    url: https://chat.example.com/hooks/on-call
---
# A dead-man's switch: a service elsewhere, which raises the alarm when these calls stop.
apiVersion: periodicjob.io/v1
kind: PeriodicJob
metadata:
  name: backup-check-in
spec:
  schedule: "@manual"
  retry: {limit: 10, delay: 10s}
  http:
    url: https://monitor.example.com/ping/backup
