# Teaches Argo CD the health of both kinds. Merge it into the argocd-cm ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations.health.periodicjob.io_PeriodicJob: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function is(type, value)
      return conditions[type] ~= nil and conditions[type].status == value
    end
    local function message(type)
      return conditions[type].message or conditions[type].reason
    end

    if status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
      return {status = "Progressing", message = "Waiting for the operator to see this spec"}
    elseif is("Stalled", "True") then
      return {status = "Degraded", message = message("Stalled")}
    elseif not is("Ready", "True") then
      return {status = "Progressing", message = message("Ready")}
    end

    -- Anything but Healthy holds up later sync waves, which may carry the fix for a failing run.
    if obj.spec.suspend then
      return {status = "Healthy", message = "Suspended"}
    elseif is("Healthy", "False") then
      return {status = "Healthy", message = "Its runs need attention: " .. message("Healthy")}
    end
    return {status = "Healthy", message = message("Ready")}
  resource.customizations.health.periodicjob.io_PeriodicJobRun: |
    local status = obj.status or {}
    -- As for a Job, later sync waves go ahead only once the work has been done.
    local health = {Succeeded = "Healthy", Failed = "Degraded", Cancelled = "Degraded"}
    return {
      status = health[status.phase] or "Progressing",
      message = status.message or status.phase or "Pending",
    }
