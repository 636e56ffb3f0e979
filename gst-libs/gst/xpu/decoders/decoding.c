#include "decoders/decoding.h"

#include "analytics/objects.h"
#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/labels.h"

gboolean xpu_decoding_init(XpuDecoding *self, const XpuDescription *description, const char *keep_labels,
                           GError **error)
{
  GArray *labels = description->labels;
  self->description = description;
  if (!xpu_decoding_kind(self)->has_labels)
    return TRUE;
  if (!labels->len)
    xpu_labels_fill_to_named(labels, keep_labels);
  self->kept = xpu_labels_select(labels, keep_labels, error);
  if (self->kept)
    self->first_dropped = xpu_labels_first_dropped(self->kept, labels->len + 1);
  return self->kept != NULL;
}

static const char *make_defines(const XpuDescription *description)
{
  const XpuHead *head = &description->head;
  g_autoptr(GString) defines = g_string_new(head->defines->str);
  xpu_glsl_define_all(defines, (XpuGlslDefine[]){{"WIDTH", description->setup.width},
                                                 {"HEIGHT", description->setup.height},
                                                 {"CANDIDATES", head->n_candidates},
                                                 {"CLASSES", head->n_classes},
                                                 {"KEYPOINTS", head->n_keypoints},
                                                 {"MASK_SIDE", head->mask_side},
                                                 {"ORIENTED", head->is_oriented},
                                                 {"OPEN_UNITS", !head->units},
                                                 {0}});
  return g_intern_string(defines->str);
}

gboolean xpu_decoding_load(XpuDecoding *self, GError **error)
{
  const XpuDescription *description = self->description;
  const XpuResultKind *kind = xpu_decoding_kind(self);
  XpuDevice *device = description->setup.model->device;
  if (kind->scratch_bytes && kind->scratch_bytes(self) > xpu_device_info(device)->limits.max_binding_bytes)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the model gives %" G_GINT64_FORMAT " candidates, which is too many for the device",
                    description->head.n_candidates);
  self->defines = make_defines(description);
  if (!self->kept)
    return TRUE;
  gsize bytes = (description->labels->len + 1) * sizeof *self->kept;
  self->flags = xpu_buffer_new(device, (gint64)bytes, XPU_PLACE_HOST, error);
  if (self->flags)
    memcpy(self->flags->data, self->kept, bytes);
  return self->flags != NULL;
}

void xpu_decoding_clear(XpuDecoding *self)
{
  g_clear_pointer(&self->kept, g_free);
  g_clear_pointer(&self->flags, xpu_buffer_unref);
}

void xpu_decode_open_kernel(XpuAssembly *assembly, const XpuDecodeJob *job)
{
  const XpuThresholds *thresholds = &job->thresholds;
  xpu_assembly_print(assembly, "#define THREADS %d\n#define SCORE_SLACK %s\n%s", XPU_DECODE_THREADS,
                     G_STRINGIFY(XPU_SCORE_SLACK), SELECT_GLSL);
  xpu_assembly_floats(assembly, "threshold", &thresholds->threshold, 1);
  xpu_assembly_floats(assembly, "iou_threshold", &thresholds->iou_threshold, 1);
  xpu_assembly_words(assembly, "uint", "max_results", "", &thresholds->max_results, 1);
}

void xpu_decode_bind_list(XpuAssembly *assembly, const char *header, const char *type, const char *items,
                          XpuView view, XpuUse use)
{
  g_autofree char *members = assembly->source ? g_strdup_printf("Header %s; %s", header, type) : NULL;
  xpu_assembly_array(assembly, members ? members : "", items, view, use);
}

void xpu_decode_bind_gathered(XpuAssembly *assembly, const XpuDecodeJob *job)
{
  xpu_assembly_array(assembly, "uint", "words", job->results, XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "result_words", "", &(guint32){job->results.size / job->count / 4}, 1);
  xpu_assembly_print(
      assembly,
      "void put_word(uint at, uint word) { words[gl_WorkGroupID.z * result_words + at] = word; }\n");
}

void xpu_decode_close_kernel(XpuAssembly *assembly, const XpuDecodeJob *job, gboolean filters,
                             const char *const *templates)
{
  const XpuDecoding *self = job->decoding;
  const XpuHead *head = &self->description->head;
  const XpuModel *model = job->workspace->model;
  xpu_assembly_key(assembly, (gintptr)head->glsl);
  xpu_assembly_key(assembly, (gintptr)self->defines);
  if (filters)
    xpu_assembly_array(assembly, "uint", "is_kept", xpu_buffer_view(self->flags), XPU_READS);
  for (guint i = 0; i < head->n_sources - (filters ? head->n_keypoint_sources : 0); i++) {
    guint output = head->sources[i];
    const XpuLayout *layout = &model->outputs[output].layout;
    char name[24], start[24];
    g_snprintf(name, sizeof name, "source_%u", i);
    g_snprintf(start, sizeof start, "start_%u", i);
    xpu_assembly_key(assembly, output);
    /* Only this frame's part is bound, since a whole batch may be more than the device can address. */
    XpuView view = xpu_workspace_output(job->workspace, output);
    gint64 bytes = xpu_layout_content_bytes(layout) / model->batch;
    view.size = MAX(job->count * bytes, 4);
    view.offset += job->index * bytes;
    guint32 first = xpu_assembly_view(assembly, layout->store == XPU_STORE_INT32 ? "int" : "float", 4, name,
                                      view, XPU_READS);
    xpu_assembly_words(assembly, "uint", start, "", &first, 1);
    xpu_assembly_print(
        assembly, "float read_%u(uint at) { return noted(float(%s[%s + gl_WorkGroupID.z * %uu + at])); }\n",
        i, name, start, xpu_decoding_kind(self)->is_gathered ? (guint)(bytes / 4) : 0);
  }
  xpu_assembly_print(assembly, "%s", self->defines);
  for (; *templates; templates++)
    xpu_assembly_print(assembly, "%s", *templates);
  xpu_assembly_print(assembly, "%s", head->glsl);
}

void xpu_decode_set_grid(XpuAssembly *assembly, const XpuDecodeJob *job, gint64 n_items)
{
  xpu_limits_grid(&xpu_device_info(job->workspace->model->device)->limits,
                  xpu_div_up(n_items, XPU_DECODE_THREADS), assembly->launch.grid);
  assembly->launch.grid[2] = job->count;
}

void xpu_result_origin_point(const XpuResultOrigin *origin, float *x, float *y)
{
  XpuAffine back = xpu_placement_to_pixels(&origin->placement, origin->box.w, origin->box.h);
  double point[] = {*x, *y};
  xpu_affine_apply(&back, point);
  *x = (float)(origin->box.x + point[0]);
  *y = (float)(origin->box.y + point[1]);
}

/* A stretch shears the box. The result keeps the direction of its longer side, and covers all of it. */
gboolean xpu_result_origin_oriented_box(const XpuResultOrigin *origin, const float corners[4], float *angle,
                                        GstVideoRectangle *box)
{
  const GstVideoRectangle *whole = &origin->box;
  XpuAffine back = xpu_placement_to_pixels(&origin->placement, whole->w, whole->h);
  double width = corners[2] - corners[0], height = corners[3] - corners[1], turn = *angle;
  double centre[] = {corners[0] + width / 2, corners[1] + height / 2};
  double across[] = {width * cos(turn), width * sin(turn)},
         down[] = {-height * sin(turn), height * cos(turn)};
  xpu_affine_apply(&back, centre);
  back.x0 = back.y0 = 0;
  xpu_affine_apply(&back, across);
  xpu_affine_apply(&back, down);
  turn = width >= height ? atan2(across[1], across[0]) : atan2(-down[0], down[1]);
  double c = cos(turn), s = sin(turn);
  double w = round(fabs(across[0] * c + across[1] * s) + fabs(down[0] * c + down[1] * s));
  double h = round(fabs(across[1] * c - across[0] * s) + fabs(down[1] * c - down[0] * s));
  double reach = fmax(fmax(w, h), fmax(fabs(centre[0]), fabs(centre[1])));
  if (!(width > 0 && height > 0 && w > 0 && h > 0 && reach < G_MAXINT / 8.0))
    return FALSE;
  *angle = (float)turn;
  *box = (GstVideoRectangle){.x = whole->x + (int)round(centre[0] - w / 2),
                             .y = whole->y + (int)round(centre[1] - h / 2),
                             .w = (int)w,
                             .h = (int)h};
  GstVideoRectangle bounds = xpu_oriented_bounds(box, *angle);
  return bounds.x < whole->x + whole->w && bounds.y < whole->y + whole->h && bounds.x + bounds.w > whole->x &&
         bounds.y + bounds.h > whole->y;
}

gboolean xpu_result_origin_box(const XpuResultOrigin *origin, const float corners[4], GstVideoRectangle *box)
{
  /* So that half a pixel rounds up, whichever way the matrix was rounded. */
  static const double NUDGE = 1e-9;
  const GstVideoRectangle *whole = &origin->box;
  XpuAffine back = xpu_placement_to_pixels(&origin->placement, whole->w, whole->h);
  double exact[] = {corners[0], corners[1], corners[2], corners[3]};
  int at[4];
  if (!(corners[2] > corners[0] && corners[3] > corners[1]))
    return FALSE;
  xpu_affine_bound(&back, exact);
  for (int i = 0; i < 4; i++)
    at[i] = (int)fmin(fmax(round(exact[i] + NUDGE), 0), i % 2 ? whole->h : whole->w);
  *box = (GstVideoRectangle){
      .x = whole->x + at[0], .y = whole->y + at[1], .w = at[2] - at[0], .h = at[3] - at[1]};
  return box->w > 0 && box->h > 0;
}
