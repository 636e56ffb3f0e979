#include "filters/prefilter.h"

#include "filters/filter.h"

typedef struct {
  XpuGraph *graph;
  XpuBuffer *memory; /* of the result */
} Slot;

struct XpuPrefilter {
  XpuDevice *device;
  XpuFilter *filter;
  int width, height; /* of the result */
  int needs_reset;   /* atomic */
  guint next, n_slots;
  Slot slots[];
};

XpuPrefilter *xpu_prefilter_new(XpuDevice *device, XpuProvider *provider, const char *path,
                                gboolean antialiases, guint n_jobs, GError **error)
{
  XpuFilterOptions options = {.model.provider = provider, .graph_file = g_strdup(path)};
  options.model.antialias = antialiases ? XPU_ANTIALIAS_TRUE : XPU_ANTIALIAS_FALSE;
  XpuFilter *filter = xpu_filter_new(device, &options, error);
  if (!filter)
    return NULL;
  XpuPrefilter *self = g_malloc0(sizeof *self + n_jobs * sizeof(Slot));
  *self = (XpuPrefilter){device, filter, .n_slots = n_jobs};
  return self;
}

static void clear_slots(XpuPrefilter *self)
{
  for (guint i = 0; i < self->n_slots; i++) {
    g_clear_pointer(&self->slots[i].graph, xpu_graph_free);
    g_clear_pointer(&self->slots[i].memory, xpu_buffer_unref);
  }
}

void xpu_prefilter_free(XpuPrefilter *self)
{
  if (!self)
    return;
  clear_slots(self);
  xpu_filter_free(self->filter);
  g_free(self);
}

gboolean xpu_prefilter_set_input(XpuPrefilter *self, const XpuVideo *input, XpuOrientation orientation,
                                 GError **error)
{
  GstVideoInfo wish = input->info;
  clear_slots(self);
  xpu_filter_set_orientation(self->filter, orientation);
  if (!xpu_filter_set_input(self->filter, input, &wish, error))
    return FALSE;
  self->width = wish.width;
  self->height = wish.height;
  return xpu_filter_write(self->filter, &(XpuFrameAccess){xpu_video_expected_frame(input, FALSE)},
                          &(XpuFrame){XPU_SCRATCH_FORMAT, .visible = {0, 0, wish.width, wish.height}}, NULL,
                          error);
}

char *xpu_prefilter_take_warning(XpuPrefilter *self)
{
  return xpu_filter_take_warning(self->filter);
}

void xpu_prefilter_reset(XpuPrefilter *self)
{
  g_atomic_int_set(&self->needs_reset, TRUE);
}

XpuGraph *xpu_prefilter_write(gpointer data, XpuFrameAccess *input, XpuFrame *result, GError **error)
{
  XpuPrefilter *self = data;
  Slot *slot = &self->slots[self->next];
  slot->graph = slot->graph ? slot->graph : xpu_graph_new(self->device);
  xpu_graph_reset(slot->graph);
  if (g_atomic_int_compare_and_exchange(&self->needs_reset, TRUE, FALSE))
    xpu_filter_reset(self->filter);
  if (!xpu_frame_init(result, &XPU_SCRATCH_FORMAT, self->width, self->height, self->device, XPU_PLACE_DEVICE,
                      &slot->memory, error) ||
      !xpu_filter_write(self->filter, input, result, slot->graph, error))
    return NULL;
  self->next = (self->next + 1) % self->n_slots;
  return slot->graph;
}
