{{- if and .Values.rbac.create .Values.rbac.aggregate (not .Values.watchNamespaces) }}
{{- /* Kubernetes passes view's rules on to edit, and edit's to admin. */}}
{{- $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
{{- range $role, $list := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "periodicjob.globalName" $ }}:{{ $role }}
  labels:
    {{- include "periodicjob.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [periodicjob.io]
    resources: [periodicjobs, periodicjobruns]
    verbs: [{{ $list }}]
{{- end }}
{{- end }}
