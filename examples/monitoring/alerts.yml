groups:
  - name: gst-xpu
    rules:
      - alert: XpuPipelineDown
        expr: up{job="gst-xpu"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: XpuDeviceReset
        expr: increase(xpu_device_resets_total[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.device }} was lost. The pipeline must be restarted."}
      - alert: XpuWorkFails
        expr: increase(xpu_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Work on a device has failed."}
      - alert: XpuStreamStalled
        expr: xpu_stream_last_frame_age_seconds > 10
        for: 30s
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} gets no frames."}
      - alert: XpuStreamOverloaded
        expr: >
          sum without (reason) (rate(xpu_stream_skipped_frames_total{reason=~"busy|late"}[5m]))
          > 0.1 * rate(xpu_stream_received_frames_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} skips over a tenth of its frames for want of time."}
      - alert: XpuStreamLags
        expr: xpu_stream_lag_seconds > 2
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} is over two seconds behind its camera."}
      - alert: XpuResultsNotFinite
        expr: increase(xpu_stream_not_finite_frames_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The model of {{ $labels.stream }} gives numbers that are not finite."}
      - alert: XpuFramesCopied
        expr: rate(xpu_cpu_copied_bytes_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations: {summary: "The CPU copies frames. xpu_stream_info has the reason."}
