{{- /* A template, because Helm never upgrades a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- /* Deleting a CRD deletes all its resources, so each tool is told to keep it. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- /* These protect the resources, so they stay for as long as the CRDs do. */}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- range .Files.Get "files/helm-policy.yaml" | splitList "\n---\n" }}
{{- $policy := fromYaml . }}
{{- $_ := set $policy.metadata "annotations" $keep }}
---
{{ toYaml $policy }}
{{- end }}
{{- end }}
{{- end }}
