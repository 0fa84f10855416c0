{{- define "periodicjob.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for the suffixes that the templates add. */}}
{{- define "periodicjob.fullname" -}}
{{- $name := include "periodicjob.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 55 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, since releases in two may share a name. */}}
{{- define "periodicjob.globalName" -}}
{{ .Release.Namespace }}:{{ include "periodicjob.fullname" . }}
{{- end }}

{{/* Only one release installs the CRDs, so that one can have the short name. */}}
{{- define "periodicjob.runnerRole" -}}
{{- $own := print (include "periodicjob.globalName" .) ":runner" }}
{{- .Values.rbac.runnerRole | default (.Values.crds.install | ternary "periodicjob-runner" $own) }}
{{- end }}

{{- define "periodicjob.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "periodicjob.fullname" .) }}
{{- end }}

{{- define "periodicjob.selectorLabels" -}}
app.kubernetes.io/name: {{ include "periodicjob.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "periodicjob.labels" -}}
{{ include "periodicjob.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{- define "periodicjob.metadata" -}}
name: {{ include "periodicjob.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "periodicjob.labels" . | nindent 2 }}
{{- end }}

{{- define "periodicjob.image" -}}
{{- $advice := "No image is published. Run `make install IMAGE=your.registry/periodicjob`, or set image.repository." }}
{{- required $advice .Values.image.repository }}
{{- with .Values.image.digest }}@{{ . }}{{ else }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* Where the operator's image has to run: its own pods, and those of `helm test`. */}}
{{- define "periodicjob.placement" -}}
{{- $fields := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- range $field, $value := set $fields "securityContext" .Values.podSecurityContext }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "periodicjob.container" -}}
image: {{ include "periodicjob.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}
