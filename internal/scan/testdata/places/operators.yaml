apiVersion: cdi.kubevirt.io/v1alpha1
kind: DataVolume
spec:
  source:
    registry: docker://orchard/disk #> sure docker.io/orchard/disk:latest
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
spec:
  url: oci://r.example.com/o/filter:1 #> likely r.example.com/o/filter:1
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
spec:
  predictor:
    storageUri: oci://r.example.com/o/model:1 #> likely r.example.com/o/model:1
  explainer:
    storageUri: s3://bucket/model:1
---
apiVersion: operator.knative.dev/v1beta1
kind: KnativeServing
spec:
  registry:
    default: r.example.com/o/${NAME}:v1 #> unknown r.example.com/o/${NAME}:v1
    override:
      webhook: orchard/webhook:v1 #> likely docker.io/orchard/webhook:v1
---
apiVersion: tekton.dev/v1
kind: TaskRun
spec:
  taskRef: {name: test}
  params:
  - {name: image, value: "golang:1.23"} #> sure docker.io/library/golang:1.23
---
apiVersion: tekton.dev/v1
kind: TaskRun
spec:
  taskRef: {name: build}
  params:
  - {name: image, value: "r.example.com/o/built:1"} #> skipped r.example.com/o/built:1
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: test}
spec:
  params:
  - name: image
    default: golang:1.22 #> sure docker.io/library/golang:1.22
  - {name: version, default: "20"}
  - name: RUNNER
  - {name: tool-image, default: r.example.com/o/tool} #> skipped r.example.com/o/tool
  steps:
  - image: $(params.tool-image):2 #> sure r.example.com/o/tool:2
  - image: $(params.image)
  - image: node:$(params.version) #> sure docker.io/library/node:20
  - image: $(params.RUNNER) #> unknown $(params.RUNNER)
---
apiVersion: tekton.dev/v1
kind: PipelineRun
spec:
  pipelineRef:
    params:
    - name: bundle
      value: orchard/tasks:0.1 #> likely docker.io/orchard/tasks:0.1
---
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
spec:
  version: 8.1.0 #> unknown Elasticsearch/8.1.0
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
spec:
  image: r.example.com/o/prometheus:v3 #> sure r.example.com/o/prometheus:v3
  version: v3
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
spec:
  name: press
  config:
    env:
    - name: RELATED_IMAGE_PRESS
      value: r.example.com/o/press:2 #> sure r.example.com/o/press:2
---
apiVersion: helm.crossplane.io/v1beta1
kind: Release
spec:
  forProvider:
    chart:
      name: shop #> unknown shop
---
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
spec:
  repo: https://git.example.com/o/fleet #> unknown https://git.example.com/o/fleet
---
releases:
- chart: orchard/shop #> unknown orchard/shop
---
apiVersion: mirror.openshift.io/v2alpha1
kind: ImageSetConfiguration
mirror:
  additionalImages:
  - name: r.example.com/o/extra:1 #> likely r.example.com/o/extra:1
  blockedImages:
  - name: r.example.com/o/blocked:1
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    config.example.com/proxy-image: r.example.com/o/proxy #> unpinnable r.example.com/o/proxy:stable-2
    config.example.com/proxy-version: stable-2
    image.openshift.io/triggers: '[{"from":{"kind":"ImageStreamTag","name":"web:1"},"fieldPath":"spec.containers[?(@.name==\"web\")].image"}]' #> unknown ImageStream/web:1
spec:
  containers:
  - name: web
    image: web:1 #> skipped web:1
    args: ["--image-gc-window=1:2"]
  - name: other
    image: other:1 #> sure docker.io/library/other:1
---
apiVersion: v1
kind: ConfigMap
data:
  base: cgr.dev/static:1 #> likely cgr.dev/static:1
  dotted: quay.io/o/my.app:3 #> likely quay.io/o/my.app:3
  engine.conf: |
    engine.container.image orchard/engine:3.5 #> likely docker.io/orchard/engine:3.5
  agent.xml: |
    <image>orchard/agent:4</image> #> likely docker.io/orchard/agent:4
    <login>admin:hunter2</login>
  run.sh: |
    docker run --name job r.example.com/o/job:3 sh #> likely r.example.com/o/job:3
