# Applies a folder of PeriodicJobs. With `wait`, an invalid spec fails it and a failed run does not.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: schedules
  namespace: flux-system
spec:
  interval: 10m
  retryInterval: 1m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./schedules
  prune: true
  wait: true
  timeout: 3m
  # Without this, which needs Flux 2.5, a PeriodicJobRun in the folder is not waited for.
  healthCheckExprs:
    - apiVersion: periodicjob.io/v1
      kind: PeriodicJobRun
      current: status.phase == 'Succeeded'
      failed: status.phase in ['Failed', 'Cancelled']
