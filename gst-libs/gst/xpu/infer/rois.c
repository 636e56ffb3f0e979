#include "infer/rois.h"

#include "infer/reading-order.h"

#include <math.h>

/* What is left of a line at the frame's edge may be read as surely as all of it, so it counts less. */
static const float CUT_WEIGHT = 0.75F;

/* A line below the first confidence is read upside down too, and is taken to be so from the second on. The
 * gap keeps a blurred "NO" from becoming "ON". */
static const float UNREAD = 0.75F, SURE = 0.9F;

static void add_upright(GArray *rois, const XpuCanvas *canvas, GstVideoRectangle box)
{
  g_array_append_vals(rois, &(XpuRoi){.crop = xpu_crop_upright(canvas, &box), .object = XPU_NO_ENTRY}, 1);
}

void xpu_rois_add_frame(GArray *rois, const XpuCanvas *canvas, XpuSize tiles)
{
  add_upright(rois, canvas, (GstVideoRectangle){.w = canvas->width, .h = canvas->height});
  for (int i = 0; i < tiles.width * tiles.height; i++)
    add_upright(rois, canvas, xpu_tiling_box(tiles, canvas, i));
}

/* Those that outlast the job are a copy. */
static GBytes *take_results(const XpuDecoding *decoding, const XpuRoi *roi, XpuRequest *const *requests)
{
  const XpuResultKind *kind = xpu_decoding_kind(decoding);
  if (kind->join_pieces) {
    g_autofree const void **pieces = g_new(const void *, roi->pieces.count);
    for (guint i = 0; i < roi->pieces.count; i++)
      pieces[i] = requests[i]->results->data;
    return kind->join_pieces(decoding, pieces, roi->pieces.count, roi->pieces.stride);
  }
  const void *results = requests[0]->results->data;
  gint64 bytes = kind->result_bytes(decoding, kind->count ? kind->count(results) : 1);
  return roi->answer ? g_bytes_new(results, bytes) : g_bytes_new_static(results, bytes);
}

static float confidence_of(const XpuDecoding *decoding, GBytes *results)
{
  return xpu_decoding_kind(decoding)->confidence(g_bytes_get_data(results, NULL));
}

static void turn_round(const XpuDecoding *decoding, const XpuRoi *roi, XpuRequest *const *requests,
                       GPtrArray *turned)
{
  static const XpuAffine HALF_TURN = {.xx = -1, .x0 = 1, .yy = -1, .y0 = 1};
  XpuCrop crop = roi->crop;
  crop.from_box = xpu_affine_join(&roi->crop.from_box, &HALF_TURN);
  for (guint i = 0; i < roi->pieces.count; i++) {
    requests[i]->placement =
        xpu_crop_place(&crop, &roi->pieces, i, &decoding->description->setup, &requests[i]->edges);
    g_ptr_array_add(turned, requests[i]);
  }
}

GPtrArray *xpu_rois_turn_unread(const XpuDecoding *decoding, GArray *rois, XpuRequest *const *requests)
{
  GPtrArray *turned = g_ptr_array_new();
  for (guint i = 0, n_used = 0; xpu_decoding_kind(decoding)->join_pieces && i < rois->len; i++) {
    XpuRoi *roi = &g_array_index(rois, XpuRoi, i);
    if (roi->is_known)
      continue;
    g_autoptr(GBytes) reading = roi->may_be_inverted ? take_results(decoding, roi, requests + n_used) : NULL;
    if (reading && confidence_of(decoding, reading) < UNREAD) {
      roi->first_reading = g_steal_pointer(&reading);
      turn_round(decoding, roi, requests + n_used, turned);
    }
    n_used += roi->pieces.count;
  }
  return turned;
}

static GBytes *choose_results(const XpuDecoding *decoding, const XpuRoi *roi, XpuRequest *const *requests)
{
  g_autoptr(GBytes) last = take_results(decoding, roi, requests);
  return g_bytes_ref(roi->first_reading && confidence_of(decoding, last) < SURE ? roi->first_reading : last);
}

static float rate(const XpuDecoding *decoding, const XpuAnswer *answer)
{
  return confidence_of(decoding, answer->results) * (answer->is_cut ? CUT_WEIGHT : 1);
}

static gboolean replaces(const XpuDecoding *decoding, const XpuAnswer *fresh, const XpuAnswer *old)
{
  if (!xpu_decoding_kind(decoding)->confidence || !old->results)
    return TRUE;
  return rate(decoding, old) == 0 || rate(decoding, fresh) > rate(decoding, old);
}

/* The caller frees its results. It has none if the frame that was to give them was flushed. */
static XpuAnswer find_answer(const XpuDecoding *decoding, const XpuRoi *roi, XpuRequest *const *requests)
{
  XpuAnswer own = {0}, *kept = roi->answer;
  if (!roi->is_known)
    own = (XpuAnswer){.results = choose_results(decoding, roi, requests),
                      .placement = requests[0]->placement,
                      .is_cut = roi->is_cut};
  if (!kept)
    return own;
  if (own.results && replaces(decoding, &own, kept)) {
    g_bytes_unref(kept->results);
    *kept = own;
  } else {
    g_bytes_unref(own.results);
  }
  return (XpuAnswer){.results = kept->results ? g_bytes_ref(kept->results) : NULL,
                     .placement = kept->placement};
}

static XpuCoverage merge_tiles(const XpuRoiResults *self, const XpuTileResults *tiles, GArray *findings)
{
  gboolean are_lines = self->decoding->description->head.finds_lines;
  xpu_tiling_merge(findings, tiles, self->rois->len, are_lines);
  gboolean has_more = findings->len > self->thresholds.max_results;
  if (has_more)
    g_array_set_size(findings, self->thresholds.max_results);
  if (are_lines)
    xpu_sort_for_reading(findings, 0, self->canvas);
  return has_more ? XPU_COVERAGE_TRUNCATED : XPU_COVERAGE_FULL;
}

GArray *xpu_rois_read(const XpuRoiResults *self, XpuCoverage *coverage)
{
  const XpuDecoding *decoding = self->decoding;
  g_autoptr(GArray) findings = xpu_findings_new();
  g_autofree XpuTileResults *tiles = g_new0(XpuTileResults, self->rois->len + 1);
  gboolean has_looked = FALSE;
  *coverage = XPU_COVERAGE_FULL;
  for (guint i = 0, n_used = 0; i < self->rois->len; i++) {
    const XpuRoi *roi = &g_array_index(self->rois, XpuRoi, i);
    XpuAnswer answer = find_answer(decoding, roi, roi->is_known ? NULL : self->requests + n_used);
    g_autoptr(GBytes) results = answer.results;
    n_used += roi->pieces.count;
    if (!results)
      continue;
    XpuResultOrigin origin = {.placement = answer.placement,
                              .box = roi->crop.box,
                              .parent = roi->object,
                              .thresholds = self->thresholds};
    guint first = findings->len;
    XpuCoverage own =
        xpu_decoding_kind(decoding)->read(decoding, g_bytes_get_data(results, NULL), &origin, findings);
    if (decoding->description->head.finds_lines)
      xpu_sort_for_reading(findings, first, self->canvas);
    const XpuPlacement *shown = &answer.placement;
    tiles[i] = (XpuTileResults){.box = roi->crop.box,
                                .shown_area = fabs(shown->xx * shown->yy - shown->xy * shown->yx),
                                .end = findings->len};
    *coverage = MAX(*coverage, own);
    has_looked = TRUE;
  }
  XpuCoverage merged = self->are_tiles ? merge_tiles(self, tiles, findings) : XPU_COVERAGE_FULL;
  *coverage = MAX(*coverage, merged);
  return has_looked ? g_steal_pointer(&findings) : NULL;
}
