/* For the files that build a report. */
#pragma once

#include "monitor/report.h"
#include "runtime/shared-model.h"
#include "runtime/stream.h"

/* Each but the first is a GstValueArray of structures. */
typedef struct {
  XpuSettings settings;
  GValue devices, models, streams, kernels, suggestions, zones, lines;
} XpuReport;

/* Appends a structure with a name. */
GstStructure *xpu_entry_add(GValue *array, const char *kind, const char *name);
/* These leave out NULL, and what is not finite. */
void xpu_entry_text(GstStructure *entry, const char *field, const char *value);
void xpu_entry_count(GstStructure *entry, const char *field, double value);
void xpu_entry_real(GstStructure *entry, const char *field, double value);

void xpu_report_device(XpuReport *report, XpuDevice *device);
/* Adds nothing unless one of the GPUs in @devices has opened it. */
void xpu_report_npu(XpuReport *report, const GPtrArray *devices);
/* The devices on which ONNX Runtime has run a model. */
void xpu_report_providers(XpuReport *report, XpuRuntime *runtime);
void xpu_report_model(XpuReport *report, XpuSharedModel *shared);
void xpu_report_stream(XpuReport *report, XpuStream *stream);
void xpu_report_zones(XpuReport *report, XpuRuntime *runtime);
void xpu_report_active_kernels(XpuReport *report, XpuDevice *device);
/* @sampled_ns has one for each kernel. */
void xpu_report_sampled_kernels(XpuReport *report, const XpuModel *model, const gint64 *sampled_ns);

/* @recent holds the model's sums for the last interval. */
void xpu_suggest_for_model(XpuReport *report, const XpuModel *model, const double *recent);
void xpu_suggest_for_stream(XpuReport *report, const XpuStream *stream);
