apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: c
    image: {{ .Values.repository }}:{{ .Chart.AppVersion }}
