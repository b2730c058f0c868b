# The built-in search rules. For each value, the first rule that matches counts.
# Those in a user's pinmirror.yaml have the same form and come before these.

# Objects and fields that hold no image to pull, whatever they look like.
- name: secret
  kinds: [Secret, SealedSecret, ExternalSecret, SopsSecret]
  paths: ["**"]
  as: nothing
- name: rbac
  kinds: [Role, ClusterRole, RoleBinding, ClusterRoleBinding]
  paths: ["**"]
  as: nothing
- name: mirror-rules
  kinds: [ImageContentSourcePolicy, ImageDigestMirrorSet, ImageTagMirrorSet, ImagePolicy, ClusterImagePolicy, ImageRepository, ImageUpdater]
  paths: ["**"]
  as: nothing
- name: mirror-rules
  paths: ["**.blockedImages.**"]
  as: nothing
- name: crd-default
  kinds: [CustomResourceDefinition]
  paths: ["**.properties.*image|*imageref|*imagename.default", "**.default.**.*image"]
  as: value
- name: crd
  kinds: [CustomResourceDefinition]
  paths: ["**"]
  as: nothing
- name: record
  paths:
  - status.**
  - "**.metadata.labels.*"
  - "**.lastTriggeredImage|lastTriggeredImageID"
  - metadata.managedFields|labels|ownerReferences.**
  - '**.annotations."kubectl.kubernetes.io/last-applied-configuration|argocd-image-updater.argoproj.io/*|artifacthub.io/changes|pinmirror/built-from"'
  - "**.selector|nodeSelector|matchLabels|matchExpressions|tolerations.**"
  as: nothing
- name: prose
  paths:
  - '**."*description|*displayName|*display-name|summary|message|*readme*|*.md|notes|doc|documentation|help|comment|_example|base64data"'
  as: nothing
- name: query
  paths: ["**.expr|promql|logql|regex", "**.*matchers[]", "**.groups[].rules[].labels|annotations.*"]
  as: nothing
- name: machine-image
  kinds: ["*.machine.openshift.io", "*MachineTemplate.infrastructure.cluster.x-k8s.io", "*Machine.infrastructure.cluster.x-k8s.io"]
  paths: ["**.image", "**.image.*"]
  as: nothing
- name: machine-image
  paths: ["**.bootDisk.**.image"]
  as: nothing
- name: admission-pattern
  kinds: ["*.kyverno.io", "*.constraints.gatekeeper.sh", "ValidatingAdmissionPolicy*"]
  paths: ["**.validate|verifyImages|preconditions|match|exclude|parameters|validations.**"]
  as: nothing
- name: push-target
  paths: ["**.output|outputs|destination|push.image", "**.output.to.name", "**.outputImage|destinationImage|pushImage"]
  as: pushed
- name: tekton-parameter
  kinds: ["*.tekton.dev"]
  paths: ["**.params[].value"]
  when: {name: "image|image_url|image-url|image_name|image-name"}
  as: parameter
- name: push-target
  kinds: ["*.tekton.dev"]
  paths: ["**.params[].value|default"]
  when: {name: "image|image_url|image-url|image_name|image-name|*output_image|*output-image|*outputImage"}
  as: pushed

# OLM's own fields.
- name: related-images
  kinds: [ClusterServiceVersion, olm.*]
  paths: ["**.relatedImages[].image"]
  as: olm
- name: related-images
  paths: ["**.relatedImages[].name"]
  as: nothing
- name: csv-container
  kinds: [ClusterServiceVersion]
  paths: ["**.containers|initContainers[].image", "**.volumes[].image.reference"]
  as: olm
- name: related-image-env
  paths: ["**.env[].value"]
  when: {name: RELATED_IMAGE_*}
  as: olm
- name: container-image-annotation
  kinds: [ClusterServiceVersion, olm.*]
  paths: ["**.annotations.containerImage"]
  as: olm
- name: alm-examples
  paths: ['**.annotations."alm-examples|operatorframework.io/initialization-resource"']
  as: examples
- name: catalog-source
  kinds: [CatalogSource, ClusterCatalog]
  paths: [spec.image, spec.source.image.ref]
  as: olm
- name: catalog-bundle
  kinds: [olm.bundle, olm.semver, olm.template.*]
  paths: [image, "**.bundles[].image"]
  as: olm
- name: catalog-data
  kinds: [olm.*]
  paths: ["properties[].value.data"]
  as: nothing

# What stands for images that it does not name. Flux, Argo CD and k3s are not here, since their charts are rendered.
- name: helm-release
  kinds: ["Release.helm*.crossplane.io", HelmRelease.helm.fluxcd.io, HelmRelease.flux.weave.works]
  paths: ["spec.**.chart.name|path|url"]
  as: manifests
- name: helm-release
  kinds: [HelmChartProxy, "*.k0sproject.io", "*.projectsveltos.io"]
  paths: ["spec.**.chartName"]
  as: manifests
- name: helm-release # Fleet's fleet.yaml and HelmOp, and Helmfile
  paths: [helm.chart, spec.helm.chart, "releases[].chart"]
  as: manifests
- name: carvel-app
  kinds: ["*.carvel.dev", App.kappctrl.k14s.io]
  paths: ["**.fetch[].git|http|image.url", "**.fetch[].helmChart.name", "**.fetch[].imgpkgBundle.image", spec.packageRef.refName]
  as: manifests
- name: git-sync
  kinds: [GitRepo.fleet.cattle.io, "*.configsync.gke.io", Subscription.apps.open-cluster-management.io]
  paths: [spec.repo|channel, spec.git.repo, spec.oci.image]
  as: manifests

# Resources whose controller picks the images. A rule for "kind" is about the whole object.
- name: operand-version
  kinds: ["*.monitoring.coreos.com"]
  paths: [spec.thanos.version|tag]
  when: &unnamed {image: "", baseImage: ""}
  as: operand
  image: quay.io/thanos/thanos:VERSION
- name: operand-version
  kinds: [ThanosRuler.monitoring.coreos.com]
  paths: [spec.version]
  when: *unnamed
  as: operand
  image: quay.io/thanos/thanos:VERSION
- name: operand-version
  kinds: ["Prometheus*.monitoring.coreos.com"]
  paths: [spec.version|tag]
  when: *unnamed
  as: operand
  image: quay.io/prometheus/prometheus:VERSION
- name: operand-version
  kinds: [Alertmanager.monitoring.coreos.com]
  paths: [spec.version|tag]
  when: *unnamed
  as: operand
  image: quay.io/prometheus/alertmanager:VERSION
- name: operand-default
  kinds: [Prometheus.monitoring.coreos.com, PrometheusAgent.monitoring.coreos.com, Alertmanager.monitoring.coreos.com, ThanosRuler.monitoring.coreos.com]
  paths: [kind]
  when: {spec.image: "", spec.baseImage: "", spec.version: "", spec.tag: ""}
  as: operand
- name: operand-default
  kinds: [IstioOperator]
  paths: [kind]
  as: operand
  image: pilot, proxyv2 and others, at its hub and tag
- name: operand-version
  kinds: [ArgoCD.argoproj.io]
  paths: [spec.version, spec.repo|applicationSet|notifications.version]
  when: *unnamed
  as: operand
  image: quay.io/argoproj/argocd:VERSION
- name: operand-version
  kinds: [ArgoCD.argoproj.io, ArgoCDExport.argoproj.io, RolloutManager.argoproj.io]
  paths: [spec.version, spec.redis|dex|grafana|sso.version, spec.sso.*.version, spec.ha.redisProxyVersion]
  when: {image: "", redisProxyImage: ""}
  as: operand
- name: operand-version
  kinds: [Elasticsearch.elasticsearch.k8s.elastic.co]
  paths: [spec.version]
  when: *unnamed
  as: operand
  image: docker.elastic.co/elasticsearch/elasticsearch:VERSION
- name: operand-version
  kinds: [Kibana.kibana.k8s.elastic.co]
  paths: [spec.version]
  when: *unnamed
  as: operand
  image: docker.elastic.co/kibana/kibana:VERSION
- name: operand-version
  kinds: ["Kafka*.kafka.strimzi.io"]
  paths: [spec.version, spec.kafka.version]
  when: {image: "", class: ""} # a KafkaConnector has a class, and its version is a plugin's
  as: operand
  image: the one for VERSION in STRIMZI_KAFKA_IMAGES, so add the operator's manifests to the inputs
- name: grafana-image
  kinds: [Grafana.grafana.integreatly.org]
  paths: [spec.version]
  when: {version: "*/*"}
  as: image
- name: operand-version
  kinds: [Grafana.grafana.integreatly.org]
  paths: [spec.version]
  as: operand
  image: docker.io/grafana/grafana:VERSION
- name: operand-version
  kinds:
  - "*.k8s.elastic.co"
  - "*.sailoperator.io"
  - "*.operator.knative.dev"
  - MongoDBCommunity
  - MongoDB.mongodb.com
  - InnoDBCluster.mysql.oracle.com
  - "OpenSearchCluster.opensearch.opster.io"
  - "OpenSearchCluster.opensearch.org"
  - CassandraDatacenter.cassandra.datastax.com
  paths: [spec.version|serverVersion, spec.general|dashboards|router.version]
  when: {image: "", serverImage: ""}
  as: operand
- name: operand-version
  kinds: [ImageStream]
  paths: [spec.dockerImageRepository]
  as: operand
  image: every tag of VERSION

# What a node pulls.
- name: container
  kinds: ["*.serving.knative.dev"]
  paths: ["**.containers|initContainers[].image"]
  as: container
  fetchedBy: Knative
- name: container
  paths: ["**.containers|initContainers|ephemeralContainers[].image"]
  as: container
- name: image-volume
  paths: ["**.volumes[].image.reference"]
  as: container
- name: container-disk
  kinds: ["*.kubevirt.io"]
  paths: ["**.containerDisk.image", "**.kernelBoot.container.image"]
  as: container
- name: disk-import
  kinds: ["*.kubevirt.io"]
  paths: ["**.source.registry", "**.source.registry.url"]
  as: olm
- name: knative-registry
  kinds: ["*.operator.knative.dev"]
  paths: [spec.registry.default]
  as: container
- name: tekton-step
  kinds: ["*.tekton.dev", "*.shipwright.io"]
  paths: ["**.steps|buildSteps|sidecars[].image", "**.stepTemplate.image"]
  as: container
- name: tekton-step
  kinds: [StepAction]
  paths: [spec.image]
  as: container
- name: workflow-step
  kinds: ["*Workflow.argoproj.io", "*WorkflowTemplate.argoproj.io"]
  paths: ["**.container|script.image", "**.sidecars[].image"]
  as: container
- name: image-stream
  kinds: [ImageStream, ImageStreamTag, ImageStreamImport, BuildConfig, Build]
  paths: ["**.from.name"]
  when: {kind: DockerImage}
  as: olm
- name: image-stream-tag
  paths: ["**.from.name"]
  when: {kind: "ImageStream*"}
  as: imagestream
- name: image-stream-tag
  paths: ["**.imageChangeParams.from.name"]
  when: {kind: ""}
  as: imagestream
- name: push-target
  paths: ["**.to.name"]
  when: {kind: "ImageStream*"}
  as: pushed

# kustomize, and the controllers that take its fields.
- name: kustomize-images
  paths: ["**.images|imageTags[].name|newName"]
  as: image
- name: patch
  paths: ["**.patches|patchesJson6902[].patch", "**.patchesStrategicMerge[]"]
  as: patch

# What a program reads.
- name: env
  paths: ["**.env|envs|extraEnv*|envVars[].value", "**.env|envs|extraEnv*|envVars.*"]
  as: setting
- name: argument
  paths: ["**.*args|command[]", "**.*args|command"]
  as: setting
- name: config-map
  kinds: [ConfigMap]
  paths: [data.*]
  as: text
- name: generator-literal
  paths: ["configMapGenerator[].literals[]"]
  as: text
- name: secret
  paths: ["secretGenerator.**"]
  as: nothing
- name: dockerfile
  kinds: [BuildConfig, Build]
  paths: [spec.source.dockerfile]
  as: dockerfile
- name: script
  paths: ["**.script", "**.script.source", "**.dockerfile"]
  as: text
- name: annotation
  paths: ["**.annotations.*"]
  as: value
- name: crossplane-package
  kinds: ["*.pkg.crossplane.io"]
  paths: [spec.package]
  as: crossplane
  fetchedBy: Crossplane
- name: crossplane-dependency
  kinds: ["*.meta.pkg.crossplane.io", Project.meta.dev.upbound.io]
  paths: ["spec.dependsOn[].package|provider|configuration|function"]
  as: crossplane
  fetchedBy: Crossplane
- name: knative-registry
  kinds: ["*.operator.knative.dev"]
  paths: [spec.registry.override.*]
  as: image
- name: tekton-bundle
  kinds: ["*.tekton.dev"]
  paths: ["**.params[].value"]
  when: {name: bundle}
  as: image
  fetchedBy: Tekton
- name: oci-address
  kinds: [WasmPlugin, EnvoyExtensionPolicy]
  paths: [spec.url, "**.image.url"]
  as: image
  fetchedBy: the Wasm loader
- name: oci-address
  kinds: ["*.kserve.io"]
  paths: [spec.url, "**.image.url", "**.storageUri", "**.model.uri"]
  as: image
- name: image-tag
  paths: ["spec.**.*image.tag|digest|version|productVersion", "spec.**.*images.*.tag", "spec.**.*imageTag"]
  when: {image: "", repository: "", repo: "", custom: ""}
  as: tag
- name: image-field
  paths: ["**.*image|*imageName|*imageRef|*image_name|*repository|repo", "**.*image.name", "**.*images.*.name"]
  as: image
- name: value
  paths: ["**"]
  as: value
