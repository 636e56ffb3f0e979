/* Where ONNX Runtime is to run one user's networks: on the CPU, on the NPU, or with any execution provider.
 * Wherever one is taken, NULL stands for our own kernels on Vulkan. Reference-counted. */
#pragma once

#include "ort/npus.h"

#include <gst/gst.h>

typedef enum {
  XPU_LOAD_BEGINS,
  XPU_LOAD_GOES_ON, /* twenty times a second */
  XPU_LOAD_ENDS,
  XPU_LOAD_FAILS,
  XPU_LOAD_IS_STOPPED,
} XpuLoadStage;

/* Called by a thread that waits for a provider to compile. @text is for the user, and is NULL when there is
 * no news. To return FALSE is to stop waiting. */
typedef gboolean XpuLoadWatcher(XpuLoadStage stage, const char *text, gpointer data);

typedef struct {
  const char *name;        /* as ONNX Runtime has it, without "ExecutionProvider"; interned */
  const char *device;      /* "cpu", "npu", or else the name again; interned */
  GstStructure *options;   /* the user's, as strings; or NULL */
  XpuNpuHardware hardware; /* with no vendor unless it is "npu", and that was found */
  gboolean is_optional;    /* "auto" chose it, so Vulkan may have a model that it refuses */

  /* For its user to set: */
  XpuLoadWatcher *watcher;
  gpointer watcher_data;
  int defers; /* atomic: loading a model does not wait for the provider to compile it */
} XpuProvider;

/* Whether a @device's name is one of those that mean ONNX Runtime, and no GPU. */
gboolean xpu_provider_is_device(const char *device);
/* For "cpu", "npu", or any other @device with a provider's @name. That and @options may be NULL. Fails unless
 * the library has such a provider. */
XpuProvider *xpu_provider_new(const char *device, const char *name, const GstStructure *options,
                              GError **error);
XpuProvider *xpu_provider_ref(XpuProvider *provider);
void xpu_provider_unref(XpuProvider *provider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuProvider, xpu_provider_unref)

static inline gboolean xpu_provider_is_cpu(const XpuProvider *provider)
{
  return g_str_equal(provider->name, "CPU");
}

/* Of the library, as in "1.21.0". For when there is a provider. */
const char *xpu_provider_version(void);
/* The same for two that would compile a model alike. */
char *xpu_provider_key(const XpuProvider *provider);
/* The names of those in the library and its plugins. */
GStrv xpu_provider_list(GError **error);
/* Whether @full_name, as in "QNNExecutionProvider", is that of @name, in whatever case. */
gboolean xpu_provider_has_name(const char *full_name, const char *name);
