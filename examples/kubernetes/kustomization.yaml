apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]

images:
  - name: multi-camera
    newName: registry.example/multi-camera
    newTag: "1"

configMapGenerator:
  - name: multi-camera
    files: [cameras.txt, door.zones, gate.zones]
    literals: [workers=0] # replaced below
    # The pods watch their files. A new name for each edit would restart them all.
    options: {disableNameSuffixHash: true}

replacements:
  - source: {kind: StatefulSet, fieldPath: spec.replicas}
    targets:
      - select: {kind: ConfigMap}
        fieldPaths: [data.workers]
