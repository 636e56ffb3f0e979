#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_XPU_ERROR (gst_xpu_error_quark())
GQuark gst_xpu_error_quark(void);

/**
 * GstXpuError:
 * @GST_XPU_ERROR_FILE: a file cannot be read
 * @GST_XPU_ERROR_INVALID: damaged input, a kernel that does not compile, or a broken contract
 * @GST_XPU_ERROR_UNSUPPORTED: valid input that gst-xpu or the device cannot run
 * @GST_XPU_ERROR_DEVICE: the device is absent, out of memory or lost
 * @GST_XPU_ERROR_BUDGET: the memory budget is short
 * @GST_XPU_ERROR_BUSY: a queue is full; try again when something has ended
 * @GST_XPU_ERROR_TIMED_OUT: the work goes on
 * @GST_XPU_ERROR_CANCELLED: the work was cancelled
 * @GST_XPU_ERROR_POISONED: the work that was to write an input failed, or was cancelled
 */
typedef enum {
  GST_XPU_ERROR_FILE,
  GST_XPU_ERROR_INVALID,
  GST_XPU_ERROR_UNSUPPORTED,
  GST_XPU_ERROR_DEVICE,
  GST_XPU_ERROR_BUDGET,
  GST_XPU_ERROR_BUSY,
  GST_XPU_ERROR_TIMED_OUT,
  GST_XPU_ERROR_CANCELLED,
  GST_XPU_ERROR_POISONED,
} GstXpuError;

/**
 * GstXpuZeroCopy:
 * @GST_XPU_ZERO_COPY_PREFER: a frame is copied when it must be, and that is counted
 * @GST_XPU_ZERO_COPY_REQUIRE: a frame that would be copied is an error
 */
typedef enum { GST_XPU_ZERO_COPY_PREFER, GST_XPU_ZERO_COPY_REQUIRE } GstXpuZeroCopy;

#define GST_TYPE_XPU_ZERO_COPY (gst_xpu_zero_copy_get_type())
GType gst_xpu_zero_copy_get_type(void);

/**
 * GstXpuRuntime:
 *
 * Devices, loaded models, a memory budget and statistics. It has the properties stats, stats-interval,
 * memory-budget, zero-copy, max-batch-size and batch-timeout, as the xpuruntime element does.
 */
#define GST_TYPE_XPU_RUNTIME (gst_xpu_runtime_get_type())
G_DECLARE_FINAL_TYPE(GstXpuRuntime, gst_xpu_runtime, GST, XPU_RUNTIME, GstObject)

/**
 * GST_XPU_RUNTIME_CONTEXT_TYPE:
 *
 * The type of the GstContext that carries a runtime.
 */
#define GST_XPU_RUNTIME_CONTEXT_TYPE "gst.xpu.runtime"

/**
 * gst_xpu_runtime_new:
 *
 * Returns: (transfer full): a runtime, which has opened no device yet
 */
GstXpuRuntime *gst_xpu_runtime_new(void);

/**
 * gst_xpu_runtime_get_stats:
 *
 * Returns: (transfer full): the xpu-stats structure, as of now
 */
GstStructure *gst_xpu_runtime_get_stats(GstXpuRuntime *runtime);

/**
 * gst_xpu_runtime_to_context:
 *
 * Set the result on any number of pipelines before they start, and their elements use this runtime.
 *
 * Returns: (transfer full): a persistent context
 */
GstContext *gst_xpu_runtime_to_context(GstXpuRuntime *runtime);

/**
 * gst_xpu_runtime_from_context:
 *
 * A pipeline that makes its own runtime announces it in a have-context message.
 *
 * Returns: (transfer full) (nullable): the runtime, or NULL for another type of context
 */
GstXpuRuntime *gst_xpu_runtime_from_context(const GstContext *context);

/**
 * GstXpuDevice:
 *
 * A GPU, as one runtime uses it. Things made on different devices do not mix.
 */
typedef struct _GstXpuDevice GstXpuDevice;
#define GST_TYPE_XPU_DEVICE (gst_xpu_device_get_type())
GType gst_xpu_device_get_type(void);

/**
 * gst_xpu_device_open:
 * @name: (nullable): a name that `gst-xpu-1.0 doctor` lists, or "auto" or NULL for the most capable.
 * With "cpu" and "npu", ONNX Runtime runs the models, and the most capable GPU does the rest.
 *
 * Returns: (transfer full): the device, which everyone in @runtime shares
 */
GstXpuDevice *gst_xpu_device_open(GstXpuRuntime *runtime, const char *name, GError **error);
GstXpuDevice *gst_xpu_device_ref(GstXpuDevice *device);
void gst_xpu_device_unref(GstXpuDevice *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuDevice, gst_xpu_device_unref)

/**
 * gst_xpu_device_get_name:
 *
 * Returns: its name in the statistics, such as "gpu0"
 */
const char *gst_xpu_device_get_name(GstXpuDevice *device);

G_END_DECLS
