# What it takes to run a PeriodicJob as it is, and to wait for the result.
- apiGroups: [periodicjob.io]
  resources: [periodicjobruns]
  verbs: [create, get, list, watch]
- apiGroups: [periodicjob.io]
  resources: [periodicjobs]
  verbs: [get]
