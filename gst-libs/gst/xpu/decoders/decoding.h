/* From a model's outputs to findings. Kernels reduce the outputs to a few results on the device, and the host
 * reads those. All that depends on what the results are is in the decoder's XpuResultKind. */
#pragma once

#include "analytics/findings.h"
#include "analytics/marks.h"
#include "decoders/description.h"
#include "frames/assembly.h"
#include "model/placement.h"
#include "model/workspace.h"

typedef struct {
  float threshold, iou_threshold;
  guint32 max_results;
} XpuThresholds;

/* How one stream reads its model. */
typedef struct {
  const XpuDescription *description;
  const char *defines; /* for its GLSL; interned */
  /* With labels: */
  guint32 *kept;       /* a flag for each, and one more for all the classes after them */
  guint first_dropped; /* of those classes, or G_MAXUINT */
  XpuBuffer *flags;    /* the same, for kernels */
  XpuBoxUnits units;   /* that its first boxes showed, where the head leaves them open */
} XpuDecoding;

/* @self starts as zeros, and needs clearing after a failure too. @description outlives it. */
gboolean xpu_decoding_init(XpuDecoding *self, const XpuDescription *description, const char *keep_labels,
                           GError **error);
/* Once the description has its model. */
gboolean xpu_decoding_load(XpuDecoding *self, GError **error);
void xpu_decoding_clear(XpuDecoding *self);

static inline const XpuResultKind *xpu_decoding_kind(const XpuDecoding *self)
{
  return self->description->setup.decoder->results;
}

/* A batch takes all its frames through one stage before the next, so that each stage is behind one barrier.
 */
typedef enum {
  XPU_DECODE_CLEAR, /* before the model */
  XPU_DECODE_READ,
  XPU_DECODE_SUPPRESS,
  XPU_DECODE_DETAIL,
  XPU_N_DECODE_STAGES
} XpuDecodeStage;

/* The device's work for one picture of a batch. */
typedef struct {
  const XpuDecoding *decoding;
  XpuThresholds thresholds;
  XpuPlacement placement;
  const XpuWorkspace *workspace;
  guint index;           /* in the batch */
  guint count;           /* of the pictures from that on, which is 1 unless their results are gathered */
  XpuView scratch;       /* on the device */
  XpuView results;       /* on the host */
  XpuGraph *graph;       /* NULL to only compile */
  XpuVariants *variants; /* for this stage */
} XpuDecodeJob;

/* Where in the frame some results come from. They are clipped to @box. */
typedef struct {
  XpuPlacement placement; /* of the box */
  GstVideoRectangle box;
  guint parent; /* the id of the object that has the box, or XPU_NO_ENTRY */
  XpuThresholds thresholds;
} XpuResultOrigin;

struct XpuResultKind {
  gboolean has_labels;
  gboolean may_be_objects; /* here, or once another element has decoded them */
  /* Its results are few, and of a fixed size. So one dispatch decodes many pictures, each in a layer of its
   * grid, whatever their thresholds and placements are. */
  gboolean is_gathered;
  const char *newer_meta; /* the name of the metadata that it needs, if that came with GStreamer 1.26 */

  /* Optional. */
  gint64 (*scratch_bytes)(const XpuDecoding *decoding);
  /* The room for @count results. */
  gint64 (*result_bytes)(const XpuDecoding *decoding, gint64 count);
  /* Optional: how many there are in @results, if that may be less than there is room for. */
  guint32 (*count)(const void *results);
  gboolean (*add_stage)(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error);
  /* Optional: sees new @results before they are read, and fails if they prove the head wrong. */
  gboolean (*weigh)(XpuDecoding *decoding, const void *results, GError **error);
  /* For a line of text, which may be cut into @count pieces that are @stride of the head's candidates apart:
   * makes one thing of their results. Only that is given to the next two. */
  GBytes *(*join_pieces)(const XpuDecoding *decoding, const void *const *pieces, guint count, guint stride);
  /* Optional. A tracked object then keeps its most confident results. */
  float (*confidence)(const void *results);
  /* Appends to @findings. */
  XpuCoverage (*read)(const XpuDecoding *decoding, const void *results, const XpuResultOrigin *origin,
                      GArray *findings);
};

/* The rest is for the kinds of results. */

enum { XPU_DECODE_THREADS = 128 };

/* As Header in kernels/select.glsl. */
typedef struct {
  guint32 count;
  guint32 n_confident;      /* candidates that reach the threshold, whatever their class */
  guint32 is_not_finite;    /* Some output that mattered was not. */
  guint32 has_more;         /* than max_results */
  guint32 wild_score;       /* the one furthest outside 0 to 1, as its bits with the sign last; or 0 */
  guint32 signs;            /* of a wrong reading, or of the boxes' units: see proof.c */
  guint32 n_large, n_small; /* boxes that are too large for fractions, and others, while that is open */
} XpuResultHeader;

/* Begins a kernel with kernels/select.glsl and the thresholds. */
void xpu_decode_open_kernel(XpuAssembly *assembly, const XpuDecodeJob *job);
/* Declares a Header of this name, and then @items of a @type. */
void xpu_decode_bind_list(XpuAssembly *assembly, const char *header, const char *type, const char *items,
                          XpuView view, XpuUse use);
/* For results that are gathered: declares put_word(at, word), which writes this picture's. */
void xpu_decode_bind_gathered(XpuAssembly *assembly, const XpuDecodeJob *job);
/* Ends a kernel: is_kept[] if it @filters, read_0() and so on for this picture's part of each source, the
 * NULL-terminated @templates, and the decoder's own GLSL. */
void xpu_decode_close_kernel(XpuAssembly *assembly, const XpuDecodeJob *job, gboolean filters,
                             const char *const *templates);
/* Gives it one invocation for each of so many items. */
void xpu_decode_set_grid(XpuAssembly *assembly, const XpuDecodeJob *job, gint64 n_items);

/* From the input's pixels to the frame's. */
void xpu_result_origin_point(const XpuResultOrigin *origin, float *x, float *y);
/* For a box with these @corners that is then turned by *@angle about its centre. The result is not clipped.
 */
gboolean xpu_result_origin_oriented_box(const XpuResultOrigin *origin, const float corners[4], float *angle,
                                        GstVideoRectangle *box);
/* FALSE when nothing is left of the box with these @corners, as when it is all in a letterbox bar. */
gboolean xpu_result_origin_box(const XpuResultOrigin *origin, const float corners[4], GstVideoRectangle *box);
