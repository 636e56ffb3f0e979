#include "vision/select.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "vision/labels.h"
#include "vision/vision-glsl.h"

enum { THREADS = 128, WORD = sizeof(guint32) };

struct XpuSelector {
  const XpuDecoder *decoder;
  const XpuHead *head;
  const char *defines; /* interned */
  XpuBuffer *kept;
  gint64 width, height; /* of the input */
};

static gint64 mask_words(const XpuHead *head)
{
  return (gint64)head->mask_side * head->mask_side / 32;
}

static gint64 detail_bytes(const XpuHead *head)
{
  return head->mask_side ? (gint64)sizeof(XpuMaskBits) + mask_words(head) * WORD
                         : 3L * WORD * head->n_keypoints;
}

const void *xpu_candidates_details(const XpuCandidates *found, const XpuHead *head, guint item)
{
  return (const char *)&found->items[found->count] + item * detail_bytes(head);
}

void xpu_placement_picture(const XpuPlacement *placement, gint64 width, gint64 height, float corners[4])
{
  corners[0] = (float)MAX(placement->x, 0);
  corners[1] = (float)MAX(placement->y, 0);
  corners[2] = (float)MIN(placement->x + placement->width, (double)width);
  corners[3] = (float)MIN(placement->y + placement->height, (double)height);
}

static gint64 list_bytes(gint64 count)
{
  return (gint64)sizeof(XpuCandidates) + count * (gint64)sizeof(XpuCandidate);
}

XpuSelector *xpu_selector_new(const XpuModel *model, const XpuDecoder *decoder, const XpuHead *head,
                              const guint32 *kept, guint n_flags, GError **error)
{
  if (list_bytes(head->n_candidates) > xpu_device_info(model->device)->limits.max_binding_bytes) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "the model gives %" G_GINT64_FORMAT " candidates, which is too many for the device",
             head->n_candidates);
    return NULL;
  }
  XpuBuffer *flags = xpu_buffer_new(model->device, n_flags * (gint64)sizeof *kept, XPU_PLACE_HOST, error);
  if (!flags)
    return NULL;
  memcpy(flags->data, kept, n_flags * sizeof *kept);
  const XpuShape *input = &model->inputs[0].layout.shape;
  XpuPictureAxes axes;
  xpu_picture_axes(input, &axes);
  XpuSelector selector = {decoder, head, NULL, flags, input->dims[axes.width], input->dims[axes.height]};
  g_autoptr(GString) defines = g_string_new(head->defines->str);
  xpu_glsl_define_all(defines, (XpuGlslDefine[]){{"WIDTH", selector.width},
                                                 {"HEIGHT", selector.height},
                                                 {"CANDIDATES", head->n_candidates},
                                                 {"CLASSES", head->n_classes},
                                                 {"KEYPOINTS", head->n_keypoints},
                                                 {"MASK_SIDE", head->mask_side},
                                                 {"DETAIL_WORDS", detail_bytes(head) / WORD},
                                                 {0}});
  if (decoder->finds == XPU_FINDS_REGIONS)
    xpu_glsl_define(defines, "DROPPED_REGION", xpu_labels_first_dropped(kept, n_flags) % 256);
  selector.defines = g_intern_string(defines->str);
  return g_memdup2(&selector, sizeof selector);
}

void xpu_selector_free(XpuSelector *self)
{
  if (!self)
    return;
  xpu_buffer_unref(self->kept);
  g_free(self);
}

gint64 xpu_selector_list_bytes(const XpuSelector *self)
{
  return list_bytes(self->head->n_candidates);
}

static gint64 result_bytes(const XpuSelector *self, gint64 count)
{
  return self->decoder->finds == XPU_FINDS_REGIONS
             ? list_bytes(0) + xpu_round_up(self->width, WORD) * self->height
             : list_bytes(count) + count * detail_bytes(self->head);
}

gint64 xpu_selector_result_bytes(const XpuSelector *self, const XpuThresholds *thresholds)
{
  return result_bytes(self, MIN(self->head->n_candidates, thresholds->max_results));
}

gint64 xpu_selector_used_bytes(const XpuSelector *self, const void *results)
{
  return result_bytes(self, ((const XpuCandidates *)results)->count);
}

/* A Header of this name, and then @items of a @type. */
static void bind_list(XpuAssembly *assembly, const char *header, const char *type, const char *items,
                      XpuView view, XpuUse use)
{
  g_autofree char *members = assembly->source ? g_strdup_printf("Header %s; %s", header, type) : NULL;
  xpu_assembly_array(assembly, members ? members : "", items, view, use);
}

static void open_kernel(XpuAssembly *assembly, const XpuSelection *selection, XpuSelectionStep step)
{
  const XpuThresholds *thresholds = &selection->thresholds;
  xpu_assembly_key(assembly, step);
  xpu_assembly_print(assembly, "#define THREADS %d\n%s", THREADS, SELECT_GLSL);
  xpu_assembly_floats(assembly, "threshold", &thresholds->threshold, 1);
  xpu_assembly_floats(assembly, "iou_threshold", &thresholds->iou_threshold, 1);
  xpu_assembly_words(assembly, "uint", "max_results", "", &thresholds->max_results, 1);
}

/* Ends the kernel: read_0() and so on for this frame's part of each source, @opening, @body, and the decoder.
 */
static void add_decoder(XpuAssembly *assembly, const XpuSelection *selection, const char *opening,
                        const char *body)
{
  const XpuSelector *self = selection->selector;
  const XpuModel *model = selection->workspace->model;
  xpu_assembly_key(assembly, (gintptr)self->decoder);
  xpu_assembly_key(assembly, (gintptr)self->defines);
  xpu_assembly_words(assembly, "uint", "slot", "", &selection->index, 1);
  for (guint i = 0; i < self->head->n_sources; i++) {
    guint output = self->head->sources[i];
    const XpuLayout *layout = &model->outputs[output].layout;
    char name[24];
    g_snprintf(name, sizeof name, "source_%u", i);
    xpu_assembly_key(assembly, output);
    xpu_assembly_array(assembly, layout->store == XPU_STORE_INT32 ? "int" : "float", name,
                       xpu_workspace_output(selection->workspace, output), XPU_READS);
    xpu_assembly_print(assembly, "float read_%u(uint at) { return noted(float(%s[slot * %uu + at])); }\n", i,
                       name, (guint)(xpu_shape_count(&layout->shape) / model->batch));
  }
  xpu_assembly_print(assembly, "%s%s%s%s", self->defines, opening, body, self->decoder->glsl);
}

static void assemble_decode(XpuAssembly *assembly, gconstpointer data)
{
  const XpuSelection *selection = data;
  const XpuSelector *self = selection->selector;
  gboolean finds_regions = self->decoder->finds == XPU_FINDS_REGIONS;
  open_kernel(assembly, selection, XPU_STEP_DECODE);
  if (finds_regions)
    bind_list(assembly, "found", "uint", "words", selection->results, XPU_WRITES);
  else
    bind_list(assembly, "list", "Candidate", "candidates", selection->list, XPU_READS | XPU_WRITES);
  xpu_assembly_array(assembly, "uint", "is_kept", xpu_buffer_view(self->kept), XPU_READS);
  add_decoder(assembly, selection, "", finds_regions ? REGIONS_GLSL : CANDIDATES_GLSL);
  xpu_limits_grid(
      &xpu_device_info(selection->workspace->model->device)->limits,
      xpu_div_up(finds_regions ? result_bytes(self, 0) / WORD : self->head->n_candidates, THREADS),
      assembly->launch.grid);
}

static void assemble_suppress(XpuAssembly *assembly, gconstpointer data)
{
  const XpuSelection *selection = data;
  gboolean suppresses = selection->selector->head->suppresses;
  open_kernel(assembly, selection, XPU_STEP_SUPPRESS);
  xpu_assembly_key(assembly, suppresses);
  bind_list(assembly, "list", "Candidate", "candidates", selection->list, XPU_READS | XPU_WRITES);
  bind_list(assembly, "found", "Candidate", "results", selection->results, XPU_WRITES);
  xpu_assembly_print(assembly, "#define SUPPRESSES %d\n%s", suppresses, SUPPRESS_GLSL);
  assembly->launch.grid[0] = assembly->launch.grid[1] = assembly->launch.grid[2] = 1;
}

static void assemble_detail(XpuAssembly *assembly, gconstpointer data)
{
  const XpuSelection *selection = data;
  const XpuSelector *self = selection->selector;
  const XpuHead *head = self->head;
  float picture[4];
  xpu_placement_picture(&selection->placement, self->width, self->height, picture);
  open_kernel(assembly, selection, XPU_STEP_DETAIL);
  xpu_assembly_floats(assembly, "picture", picture, 4);
  xpu_assembly_array(assembly, "uint", "words", selection->results, XPU_READS | XPU_WRITES);
  add_decoder(assembly, selection, DETAILS_GLSL, head->mask_side ? MASK_GLSL : KEYPOINTS_GLSL);
  assembly->launch.grid[0] = xpu_div_up(head->mask_side ? mask_words(head) : head->n_keypoints, THREADS);
  assembly->launch.grid[1] = MIN(head->n_candidates, selection->thresholds.max_results);
  assembly->launch.grid[2] = 1;
}

XpuAssembler *xpu_selector_step(const XpuSelector *self, XpuSelectionStep step)
{
  if (step == XPU_STEP_DECODE)
    return assemble_decode;
  if (step == XPU_STEP_SUPPRESS)
    return self->decoder->finds == XPU_FINDS_REGIONS ? NULL : assemble_suppress;
  return detail_bytes(self->head) ? assemble_detail : NULL;
}
