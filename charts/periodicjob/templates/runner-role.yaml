{{- if .Values.rbac.create }}
{{- range .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRole" "Role" }}
metadata:
  name: {{ include "periodicjob.runnerRole" $ | quote }}
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "periodicjob.labels" $ | nindent 4 }}
rules:
  {{- $.Files.Get "files/runner-rules.yaml" | fromYamlArray | toYaml | nindent 2 }}
{{- end }}
{{- end }}
