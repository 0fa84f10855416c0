# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: periodicjobruns.periodicjob.io
spec:
  group: periodicjob.io
  scope: Namespaced
  names:
    kind: PeriodicJobRun
    plural: periodicjobruns
    singular: periodicjobrun
    shortNames:
    - pjr
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: PeriodicJob
      type: string
      jsonPath: .spec.periodicJob
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Total
      type: integer
      jsonPath: .status.total
      priority: 0
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
      priority: 0
    - name: Failed
      type: integer
      jsonPath: .status.failed
      priority: 0
    - name: Active
      type: integer
      jsonPath: .status.active
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: For
      type: string
      jsonPath: .spec.for
      priority: 1
    - name: From
      type: string
      jsonPath: .spec.from
      priority: 1
    - name: To
      type: string
      jsonPath: .spec.to
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A request to a PeriodicJob for one run, or for a backfill of past slots.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              periodicJob:
                description: The PeriodicJob to run, in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              periodicJobUID:
                maxLength: 64
                type: string
                description: Run only the PeriodicJob with this uid, and not one that is made again.
              for:
                type: string
                description: 'The run''s scheduled time. Default: this request''s creation.'
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches('^[0-9]{4}(-[0-9]{2}){2}[Tt][0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})$')
                  message: write the date, the time with seconds and the offset, like 2027-03-01T09:00:00Z
              from:
                type: string
                description: 'Backfill: run each slot from this time, included.'
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches('^[0-9]{4}(-[0-9]{2}){2}[Tt][0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})$')
                  message: write the date, the time with seconds and the offset, like 2027-03-01T09:00:00Z
              to:
                type: string
                description: 'Backfill: up to this time, included.'
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches('^[0-9]{4}(-[0-9]{2}){2}[Tt][0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})$')
                  message: write the date, the time with seconds and the offset, like 2027-03-01T09:00:00Z
              maxActive:
                maximum: 100
                minimum: 1
                type: integer
                description: 'A backfill''s runs at once. Default: 1. More needs the Allow policy.'
              parameters:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: Values for the PeriodicJob's parameters.
                maxProperties: 32
                type: object
              cancel:
                description: Start nothing more. Active runs go on.
                type: boolean
              ttlSecondsAfterFinished:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: 'Delete this request so long after it ends. Default: a day with periodicJobUID,
                  and otherwise never.'
            required:
            - periodicJob
            type: object
            x-kubernetes-validations:
            - rule: '!has(self.from) || has(self.to)'
              message: '`from` needs `to`; add the end of the backfill'
            - rule: '!has(self.to) || has(self.from)'
              message: '`to` needs `from`; add the start of the backfill'
            - rule: '!(has(self.__for__) && has(self.from))'
              message: write `for` for one run, or `from` and `to` for a backfill
            - rule: 'has(self.periodicJob) ? has(oldSelf.periodicJob) && self.periodicJob == oldSelf.periodicJob
                : !has(oldSelf.periodicJob)'
              message: periodicJob can't be changed; create another PeriodicJobRun
            - rule: 'has(self.periodicJobUID) ? has(oldSelf.periodicJobUID) && self.periodicJobUID ==
                oldSelf.periodicJobUID : !has(oldSelf.periodicJobUID)'
              message: periodicJobUID can't be changed; create another PeriodicJobRun
            - rule: 'has(self.__for__) ? has(oldSelf.__for__) && self.__for__ == oldSelf.__for__ : !has(oldSelf.__for__)'
              message: for can't be changed; create another PeriodicJobRun
            - rule: 'has(self.from) ? has(oldSelf.from) && self.from == oldSelf.from : !has(oldSelf.from)'
              message: from can't be changed; create another PeriodicJobRun
            - rule: 'has(self.to) ? has(oldSelf.to) && self.to == oldSelf.to : !has(oldSelf.to)'
              message: to can't be changed; create another PeriodicJobRun
            - rule: 'has(self.maxActive) ? has(oldSelf.maxActive) && self.maxActive == oldSelf.maxActive
                : !has(oldSelf.maxActive)'
              message: maxActive can't be changed; create another PeriodicJobRun
            - rule: 'has(self.parameters) ? has(oldSelf.parameters) && self.parameters == oldSelf.parameters
                : !has(oldSelf.parameters)'
              message: parameters can't be changed; create another PeriodicJobRun
            - rule: 'has(self.ttlSecondsAfterFinished) ? has(oldSelf.ttlSecondsAfterFinished) && self.ttlSecondsAfterFinished
                == oldSelf.ttlSecondsAfterFinished : !has(oldSelf.ttlSecondsAfterFinished)'
              message: ttlSecondsAfterFinished can't be changed; create another PeriodicJobRun
            - rule: '!has(oldSelf.cancel) || !oldSelf.cancel || has(self.cancel) && self.cancel'
              message: cancel can't be taken back; create another PeriodicJobRun
            description: What to run. Only cancel can be set later.
          status:
            properties:
              total:
                type: integer
                description: The number of runs that it asks for.
              succeeded:
                description: Runs that succeeded.
                type: integer
              failed:
                description: Runs that ended in any other way.
                type: integer
              failedTimes:
                description: The scheduled times of the first 100 of those.
                items:
                  format: date-time
                  type: string
                type: array
              lastRun:
                description: Its newest active run, or the last to end.
                properties:
                  id:
                    description: Unique to the run, and the same in all its attempts.
                    type: string
                  trigger:
                    type: string
                    description: One of Schedule, Manual, Start, Backfill.
                  scheduledTime:
                    description: The slot. In a stretch, the newest.
                    format: date-time
                    type: string
                  dueTime:
                    description: The slot plus jitter, or when it was asked for. After a failed attempt,
                      when the next one is due.
                    format: date-time
                    type: string
                  startTime:
                    format: date-time
                    type: string
                    description: When its latest attempt started.
                  completionTime:
                    format: date-time
                    type: string
                    description: When it ended.
                  result:
                    type: string
                    description: One of Pending, Running, Retrying, Succeeded, Failed, Replaced, Skipped,
                      Missed, Lost.
                  reason:
                    type: string
                    description: The cause, in a word.
                  message:
                    type: string
                    description: The cause, in at most 1 KiB.
                  exitCode:
                    type: integer
                    description: The command's exit code.
                  httpStatus:
                    type: integer
                    description: The status of the HTTP response.
                  job:
                    type: string
                    description: Its Job.
                  pod:
                    type: string
                    description: Its pod.
                  count:
                    type: integer
                    description: The number of slots, in a stretch.
                  firstScheduledTime:
                    format: date-time
                    type: string
                    description: A stretch's oldest slot.
                  owed:
                    type: boolean
                    description: It came due during a hand-over, so no newer slot displaces it.
                  request:
                    type: string
                    description: The PeriodicJobRun that asked for it.
                  attempt:
                    type: integer
                    description: 'With retry: its latest attempt, from 1.'
                  nextAttemptTime:
                    format: date-time
                    type: string
                    description: 'While Retrying: when that ends.'
                  attemptLost:
                    type: boolean
                    description: 'While Retrying: the latest attempt was Lost, and may have succeeded.'
                required:
                - id
                - scheduledTime
                - dueTime
                type: object
                x-kubernetes-map-type: atomic
              phase:
                type: string
                description: One of Pending, Running, Succeeded, Failed, Cancelled.
                default: Pending
              reason:
                type: string
                description: Why it waits, or how it ended, in a word.
              message:
                type: string
                description: The same in a sentence.
              active:
                description: Runs in progress, including those between attempts.
                type: integer
              completionTime:
                format: date-time
                type: string
                description: When it ended.
              periodicJobUID:
                type: string
                description: The PeriodicJob that has taken it up.
              origin:
                description: 'If the operator made it: why.'
                properties:
                  chain:
                    description: The PeriodicJobs that led to it, oldest first.
                    items:
                      type: string
                    type: array
                  source:
                    description: 'For onSuccess and onFailure: the event.'
                    properties:
                      text:
                        description: What happened, in a sentence.
                        type: string
                      namespace:
                        description: The namespace of the PeriodicJob that it happened to.
                        type: string
                      name:
                        description: That PeriodicJob's name.
                        type: string
                      run:
                        description: Its run, unless it only turned unhealthy.
                        properties:
                          id:
                            description: Unique to the run, and the same in all its attempts.
                            type: string
                          trigger:
                            type: string
                            description: One of Schedule, Manual, Start, Backfill.
                          scheduledTime:
                            description: The slot. In a stretch, the newest.
                            format: date-time
                            type: string
                          dueTime:
                            description: The slot plus jitter, or when it was asked for. After a failed
                              attempt, when the next one is due.
                            format: date-time
                            type: string
                          startTime:
                            format: date-time
                            type: string
                            description: When its latest attempt started.
                          completionTime:
                            format: date-time
                            type: string
                            description: When it ended.
                          result:
                            type: string
                            description: One of Pending, Running, Retrying, Succeeded, Failed, Replaced,
                              Skipped, Missed, Lost.
                          reason:
                            type: string
                            description: The cause, in a word.
                          message:
                            type: string
                            description: The cause, in at most 1 KiB.
                          exitCode:
                            type: integer
                            description: The command's exit code.
                          httpStatus:
                            type: integer
                            description: The status of the HTTP response.
                          job:
                            type: string
                            description: Its Job.
                          pod:
                            type: string
                            description: Its pod.
                          count:
                            type: integer
                            description: The number of slots, in a stretch.
                          firstScheduledTime:
                            format: date-time
                            type: string
                            description: A stretch's oldest slot.
                          owed:
                            type: boolean
                            description: It came due during a hand-over, so no newer slot displaces it.
                          request:
                            type: string
                            description: The PeriodicJobRun that asked for it.
                          attempt:
                            type: integer
                            description: 'With retry: its latest attempt, from 1.'
                          nextAttemptTime:
                            format: date-time
                            type: string
                            description: 'While Retrying: when that ends.'
                          attemptLost:
                            type: boolean
                            description: 'While Retrying: the latest attempt was Lost, and may have succeeded.'
                        required:
                        - id
                        - scheduledTime
                        - dueTime
                        type: object
                    required:
                    - text
                    - namespace
                    - name
                    type: object
                  backfill:
                    type: boolean
                    description: The chain began with a backfill's run.
                  runId:
                    type: string
                    description: 'For a trigger annotation: the id of its run.'
                type: object
                x-kubernetes-map-type: atomic
              conditions:
                description: Complete or Failed, once it has ended.
                items:
                  properties:
                    type:
                      description: What it is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation that it speaks of.
                      type: integer
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
            type: object
            default:
              phase: Pending
            description: How far its runs have come.
