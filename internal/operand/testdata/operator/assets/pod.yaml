apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: c
    image: quay.io/orchard/asset:5.0
