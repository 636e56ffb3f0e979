apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: multi-camera
spec:
  replicas: 3 # Change it here and apply, so that the ConfigMap's count follows.
  podManagementPolicy: Parallel
  serviceName: multi-camera
  selector:
    matchLabels: {app.kubernetes.io/name: multi-camera}
  template:
    metadata:
      labels: {app.kubernetes.io/name: multi-camera}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60 # Frames in flight are given up to 30 s, and then the broker 10 s.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        supplementalGroups: [] # Add the group that owns /dev/dri/renderD* on your nodes.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: multi-camera
          image: multi-camera
          args:
            - --model=/models/model.onnx
            - --set=labels-file=/models/labels.txt
            - --set=skip-when-busy=true
            - --tracks
            - --broker=mqtts://broker.example
            - --mqtt=username=cameras
            - --mqtt=password-file=/mqtt/password
            - --metrics-address=[::]:9464 # IPv6 and IPv4. Write 0.0.0.0:9464 if the nodes' kernels have no IPv6.
            - --worker=$(POD_INDEX)
            - --workers-file=/config/workers
            - /config/cameras.txt
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: XDG_CACHE_HOME, value: /cache}
            # With no GPU the pod fails and says why, and does not crawl on the CPU.
            - {name: VK_LOADER_DRIVERS_DISABLE, value: "*lvp*"}
            # NVIDIA's container toolkit brings its Vulkan driver and its video decoders only when asked.
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,graphics,utility,video"}
          ports:
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits:
              memory: 4Gi
              amd.com/gpu: 1 # or nvidia.com/gpu, or gpu.intel.com/i915
          # /healthz fails when the GPU is lost, which a restart mends. A dead camera is no reason to restart.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: mqtt, mountPath: /mqtt, readOnly: true}
            - {name: cache, mountPath: /cache}
      volumes:
        - name: config
          configMap: {name: multi-camera}
        - name: mqtt
          secret: {secretName: multi-camera-mqtt}
        - name: cache # compiled kernels, which outlive a restart of the container
          emptyDir: {}
