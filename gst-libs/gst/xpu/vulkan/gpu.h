/* A thin layer over Vulkan, with none of its types showing. It checks and tracks nothing: the runtime keeps
 * objects alive while the device uses them, and places the barriers.
 *
 * Any thread may use an XpuGpu. Each other object is for one thread at a time. Destructors accept NULL. */
#pragma once

#include "base/limits.h"

#include <sys/types.h>

typedef struct {
  char name[16]; /* "gpu0" and so on */
  char description[256], driver[520], vulkan_version[32];
  const char *kind;    /* "discrete", "integrated", "virtual", "other" or "cpu" */
  const char *quirk;   /* what is done about a fault of its driver, or NULL */
  const char *problem; /* why it cannot be used, or NULL */
  int preference;      /* for device=auto; higher is better */
  gint64 memory_bytes;
  gboolean is_discrete; /* so host memory lies across a bus */
  gboolean has_timestamps;
  gboolean uploads_apart;      /* a copy engine can bring data across the bus while kernels run */
  gboolean caches_host_memory; /* otherwise the CPU reads XPU_PLACE_HOST very slowly */
  gboolean imports_dma_bufs, imports_images, imports_opaque_fds;
  gboolean shares_with_cuda;
  gint64 host_import_alignment; /* 0 when it cannot import the host's memory */
  dev_t drm_node;               /* 0 when the driver does not tell */
  guint8 uuid[16];
  XpuLimits limits;
} XpuGpuInfo;

typedef struct XpuGpu XpuGpu;
typedef struct XpuGpuMemory XpuGpuMemory;
typedef struct XpuGpuPipeline XpuGpuPipeline;
typedef struct XpuGpuCommands XpuGpuCommands;
typedef struct XpuGpuClock XpuGpuClock;
typedef struct XpuGpuFence XpuGpuFence;

/* Of XpuGpuInfo. */
GArray *xpu_gpu_list(GError **error);
/* @name is one from the list, or "auto" for the most capable. Everyone in the process who opens a GPU shares
 * it, until it is lost. */
XpuGpu *xpu_gpu_open(const char *name, GError **error);
void xpu_gpu_close(XpuGpu *gpu);
const XpuGpuInfo *xpu_gpu_info(const XpuGpu *gpu);
/* Changes with the device and its driver: for keys of the disk cache. */
const char *xpu_gpu_identity(const XpuGpu *gpu);
gboolean xpu_gpu_is_lost(const XpuGpu *gpu);
/* Lost, with work that may still be running. Its objects are then never destroyed, and memory that it
 * imported must stay mapped. */
gboolean xpu_gpu_is_hung(const XpuGpu *gpu);
/* Drivers reset a GPU that spends as little as half a second on one job. This gives an amount of work in jobs
 * that are safely short, even on the slowest device of its kind. It never changes, so it may decide how a
 * kernel is compiled. runtime/speed.h scales it by what has been measured. */
double xpu_gpu_jobs(const XpuGpu *gpu, double flops, gint64 bytes);

/* Memory */

typedef enum {
  XPU_PLACE_DEVICE,
  XPU_PLACE_HOST,     /* mapped, coherent, and cached where the device allows; the device uses it too */
  XPU_PLACE_EXPORTED, /* on the device, with an fd if it can give one */
  /* On the host, where the kind is XPU_FD_DMA_BUF: for those who reach only what the CPU can map. */
  XPU_PLACE_MAPPED_DMA_BUF,
} XpuPlace;

XpuGpuMemory *xpu_gpu_memory_new(XpuGpu *gpu, gint64 size, XpuPlace place, GError **error);
void xpu_gpu_memory_free(XpuGpuMemory *memory);
/* NULL unless it is on the host. */
void *xpu_gpu_memory_data(const XpuGpuMemory *memory);
gint64 xpu_gpu_memory_size(const XpuGpuMemory *memory);

typedef enum { XPU_FD_NONE, XPU_FD_DMA_BUF, XPU_FD_OPAQUE } XpuFdKind;

/* What XPU_PLACE_EXPORTED gives. Drivers advertise more than they can do, so the first call tries it. */
XpuFdKind xpu_gpu_export_kind(XpuGpu *gpu);
/* A new fd, or -1. */
int xpu_gpu_memory_export(const XpuGpuMemory *memory, GError **error);
/* These borrow @fd. */
XpuGpuMemory *xpu_gpu_import_dma_buf(XpuGpu *gpu, int fd, GError **error);
/* All of an allocation of @size that CUDA or another Vulkan device has made in this GPU's own memory. */
XpuGpuMemory *xpu_gpu_import_opaque(XpuGpu *gpu, int fd, gint64 size, GError **error);
/* @data and @size are multiples of host_import_alignment, and stay mapped. */
XpuGpuMemory *xpu_gpu_import_host(XpuGpu *gpu, void *data, gint64 size, GError **error);

/* One plane of a frame in a dma-buf, in any tiling. Kernels read it as a texture, and copies write it. */
typedef struct {
  int texel_bytes, sample_bytes; /* 1, 2 or 4, in samples of 1 or 2 */
  int width, height;
  gboolean written;
  guint64 modifier;
  gint64 offset, stride;
} XpuGpuImage;

/* Of guint64: the modifiers that suit the texels of @image, and its use. */
GArray *xpu_gpu_image_modifiers(XpuGpu *gpu, const XpuGpuImage *image);
/* Sets the stride that the driver would choose, and returns the bytes that it needs, or 0. */
gint64 xpu_gpu_image_measure(XpuGpu *gpu, XpuGpuImage *image, GError **error);
XpuGpuMemory *xpu_gpu_import_image(XpuGpu *gpu, int fd, const XpuGpuImage *image, GError **error);

typedef struct {
  XpuGpuMemory *memory;
  gint64 offset, size;
} XpuGpuRange;

/* Kernels */

enum { XPU_MAX_PUSHED_BYTES = 128 };

typedef struct {
  const char *source; /* GLSL, with storage buffers at bindings 0 to n_bindings - 1 */
  guint n_bindings;
  guint parameter_bytes; /* of push constants */
  int subgroup_size;     /* needed in full subgroups; 0 for any */
  guint images;          /* a bit for each binding that is a texture instead */
  gboolean from_user;    /* so it is checked against what the device can do */
  gboolean is_long;      /* see xpu_gpu_dispatch_long() */
} XpuGpuProgram;

typedef struct {
  guint32 workgroup[3];
  gint64 shared_bytes;
  gboolean was_cached;
  int registers; /* for each invocation; 0 when the driver does not tell */
  int spills;    /* registers that its compiler had to keep in memory; 0 when the driver does not tell */
} XpuGpuPipelineInfo;

/* Compiles through the disk cache. Threads may compile at once. The error is XPU_ERROR_INVALID for wrong
 * GLSL, and XPU_ERROR_UNSUPPORTED when the driver refuses this kernel but might take another. */
XpuGpuPipeline *xpu_gpu_pipeline_new(XpuGpu *gpu, const XpuGpuProgram *program, GError **error);
void xpu_gpu_pipeline_free(XpuGpuPipeline *pipeline);
const XpuGpuPipelineInfo *xpu_gpu_pipeline_info(const XpuGpuPipeline *pipeline);

/* The GLSL compiler takes about as long to build its tables as a driver does to open a device. With no disk
 * cache yet, it is sure to be needed, and so this has it begin on another thread. It returns NULL otherwise.
 * The tables last only if a device is open when this is freed. */
typedef struct XpuCompilerStart XpuCompilerStart;
XpuCompilerStart *xpu_compiler_start_new(void);
void xpu_compiler_start_free(XpuCompilerStart *start);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuCompilerStart, xpu_compiler_start_free)

/* Commands */

XpuGpuCommands *xpu_gpu_commands_new(XpuGpu *gpu, GError **error);
/* For a device that uploads_apart. They take only copies, between memory that has no fd. As the first
 * commands of a submission they start at once, whatever else runs, and the rest wait for them. */
XpuGpuCommands *xpu_gpu_uploads_new(XpuGpu *gpu, GError **error);
void xpu_gpu_commands_free(XpuGpuCommands *commands);
/* Forgets what was recorded. A failure while recording is reported by xpu_gpu_commands_end(). Only
 * @overlapping commands may be submitted again before they have ended. */
void xpu_gpu_commands_begin(XpuGpuCommands *commands, gboolean overlapping);
gboolean xpu_gpu_commands_end(XpuGpuCommands *commands, GError **error);
/* Takes what was recorded as @factor times as many jobs. FALSE when it should be recorded again instead,
 * since it would be cut in other places. */
gboolean xpu_gpu_commands_scale(XpuGpuCommands *commands, double factor);
void xpu_gpu_dispatch(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline, const XpuGpuRange *bindings,
                      const void *parameters, const guint32 grid[3]);
/* For a kernel that is so many @jobs, and has no parameters. If its program is_long, it is split along the
 * grid, so it may use the number of workgroups only as the length of a row, and must skip those past the last
 * that it needs. */
void xpu_gpu_dispatch_long(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline,
                           const XpuGpuRange *bindings, const guint32 whole[3], double jobs);
/* The grid is three numbers in @counts. */
void xpu_gpu_dispatch_indirect(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline,
                               const XpuGpuRange *bindings, const void *parameters,
                               const XpuGpuRange *counts);
void xpu_gpu_copy(XpuGpuCommands *commands, const XpuGpuRange *to, const XpuGpuRange *from);
/* The rows of @from are @stride bytes apart, a whole number of texels. */
void xpu_gpu_copy_to_image(XpuGpuCommands *commands, const XpuGpuMemory *image, const XpuGpuRange *from,
                           gint64 stride);
void xpu_gpu_fill(XpuGpuCommands *commands, const XpuGpuRange *range, guint32 word);
/* @data is copied into the commands. At most 64 KiB. */
void xpu_gpu_update(XpuGpuCommands *commands, const XpuGpuRange *range, const void *data);

typedef enum {
  XPU_BARRIER_KERNELS, /* between dispatches */
  XPU_BARRIER_ALL,     /* between dispatches, copies and fills */
  XPU_BARRIER_HOST,    /* before the host reads */
} XpuBarrier;

void xpu_gpu_barrier(XpuGpuCommands *commands, XpuBarrier barrier);
/* Takes memory that has an fd from the others who use it, or gives it back. Does nothing to other memory. */
void xpu_gpu_transfer_ownership(XpuGpuCommands *commands, const XpuGpuMemory *memory, gboolean takes);

/* Timestamps, on a device that has them. Reset the clock before each submission that writes to it. */
XpuGpuClock *xpu_gpu_clock_new(XpuGpu *gpu, guint n_timestamps, GError **error);
void xpu_gpu_clock_free(XpuGpuClock *clock);
void xpu_gpu_clock_reset(XpuGpuClock *clock);
/* Notes when everything before it has ended. */
void xpu_gpu_timestamp(XpuGpuCommands *commands, const XpuGpuClock *clock, guint index);
/* The first @count, in nanoseconds of the device's own time. */
gboolean xpu_gpu_clock_read(const XpuGpuClock *clock, guint count, gint64 *times);

XpuGpuFence *xpu_gpu_fence_new(XpuGpu *gpu, GError **error);
void xpu_gpu_fence_free(XpuGpuFence *fence);
gboolean xpu_gpu_submit(XpuGpu *gpu, XpuGpuCommands *const *commands, guint count, XpuGpuFence *fence,
                        GError **error);
/* Whether the submission has ended, well or with @error, within the time. Threads may wait at once.
 * One that is long overdue ends with an error, and the GPU is hung. */
gboolean xpu_gpu_wait(const XpuGpuFence *fence, gint64 timeout_ns, GError **error);
