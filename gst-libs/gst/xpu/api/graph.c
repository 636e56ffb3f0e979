#include "api/private.h"
#include "base/error.h"
#include "frames/access.h"
#include "frames/memory-types.h"
#include "recipes/recipe.h"
#include "runtime/queue.h"

enum { N_SLOTS = 2 };

typedef struct {
  char *name;
  GstBuffer *buffer;
  XpuVideo video;
} Frame;

/* A frame in one submission. */
typedef struct {
  GstBuffer *buffer;
  XpuVideo video;
  gboolean is_written;
  XpuFrameAccess access;
} FrameUse;

typedef struct {
  GstXpuGraph *owner;
  XpuGraph *graph;
  GArray *uses;                 /* FrameUse, one for each frame */
  gboolean is_current;          /* the graph is the recipe as it stands; under the lock while it runs */
  GstXpuCompletion *completion; /* while it runs; under the lock */
} Slot;

struct _GstXpuGraph {
  XpuDevice *device;
  XpuRecipe *recipe;
  GArray *frames; /* Frame */
  GMutex lock;
  Slot slots[N_SLOTS];
};

G_DEFINE_BOXED_TYPE(GstXpuGraph, gst_xpu_graph, gst_xpu_graph_ref, gst_xpu_graph_unref)

static void frame_clear(gpointer data)
{
  g_free(((Frame *)data)->name);
  gst_buffer_unref(((Frame *)data)->buffer);
}

static void use_clear(gpointer data)
{
  xpu_frame_access_clear(&((FrameUse *)data)->access);
}

GstXpuGraph *gst_xpu_graph_new(GstXpuDevice *device)
{
  g_return_val_if_fail(device != NULL, NULL);
  GstXpuGraph *self = g_atomic_rc_box_new0(GstXpuGraph);
  self->device = xpu_device_of(device); /* which the recipe holds */
  self->recipe = xpu_recipe_new(self->device);
  self->frames = g_array_new(FALSE, FALSE, sizeof(Frame));
  g_array_set_clear_func(self->frames, frame_clear);
  g_mutex_init(&self->lock);
  for (int i = 0; i < N_SLOTS; i++) {
    self->slots[i] = (Slot){self, xpu_graph_new(self->device), g_array_new(FALSE, TRUE, sizeof(FrameUse))};
    g_array_set_clear_func(self->slots[i].uses, use_clear);
  }
  return self;
}

GstXpuGraph *gst_xpu_graph_ref(GstXpuGraph *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void graph_clear(gpointer data)
{
  GstXpuGraph *self = data;
  for (int i = 0; i < N_SLOTS; i++) {
    xpu_graph_free(self->slots[i].graph);
    g_array_unref(self->slots[i].uses);
  }
  g_array_unref(self->frames);
  xpu_recipe_free(self->recipe);
  g_mutex_clear(&self->lock);
}

void gst_xpu_graph_unref(GstXpuGraph *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, graph_clear);
}

/* Returns @has_changed. An idle slot lets go at once of what it held. */
static gboolean note_change(GstXpuGraph *self, gboolean has_changed)
{
  XPU_LOCKED(&self->lock);
  for (int i = 0; has_changed && i < N_SLOTS; i++) {
    self->slots[i].is_current = FALSE;
    if (!self->slots[i].completion)
      xpu_graph_reset(self->slots[i].graph);
  }
  return has_changed;
}

gboolean gst_xpu_graph_set_buffer(GstXpuGraph *self, const char *name, GstXpuBuffer *buffer, GError **error)
{
  g_return_val_if_fail(self != NULL && name != NULL && buffer != NULL, FALSE);
  return note_change(self, xpu_recipe_set_buffer(self->recipe, name, buffer->view, error));
}

gboolean gst_xpu_graph_set_frame(GstXpuGraph *self, const char *name, GstBuffer *frame, const GstCaps *caps,
                                 GError **error)
{
  g_return_val_if_fail(self != NULL && name != NULL && GST_IS_BUFFER(frame) && GST_IS_CAPS(caps), FALSE);
  XpuVideo video;
  if (!xpu_video_from_caps(&video, caps, error))
    return FALSE;
  XpuFrame expected = xpu_video_expected_frame(&video, FALSE);
  if (!xpu_recipe_set_frame(self->recipe, name, &expected, error))
    return FALSE;
  guint index = 0;
  while (index < self->frames->len && !g_str_equal(g_array_index(self->frames, Frame, index).name, name))
    index++;
  g_array_insert_vals(self->frames, index, &(Frame){g_strdup(name), gst_buffer_ref(frame), video}, 1);
  if (index + 1 < self->frames->len)
    g_array_remove_index(self->frames, index + 1);
  return note_change(self, TRUE);
}

gboolean gst_xpu_graph_set_parameters(GstXpuGraph *self, const GstStructure *parameters, GError **error)
{
  g_return_val_if_fail(self != NULL && parameters != NULL, FALSE);
  return note_change(self, xpu_recipe_set_parameters(self->recipe, parameters, error));
}

gboolean xpu_grid_from_counts(guint32 grid[3], const guint *counts, GError **error)
{
  for (int i = 0; i < 3; i++)
    grid[i] = counts ? counts[i] : 0;
  return !counts || (grid[0] && grid[1] && grid[2]) ||
         xpu_fail(error, XPU_ERROR_INVALID, "%ux%ux%u workgroups would do nothing. Use 1 for an unused axis.",
                  grid[0], grid[1], grid[2]);
}

gboolean gst_xpu_graph_add_kernel(GstXpuGraph *self, GstXpuKernel *kernel, const char *const *arguments,
                                  const GstStructure *parameters, const guint *counts, GstXpuMode mode,
                                  GError **error)
{
  g_return_val_if_fail(self != NULL && kernel != NULL && arguments != NULL, FALSE);
  XpuKernelCallOptions options = {parameters, mode == GST_XPU_MODE_UNCHECKED};
  return note_change(
      self, xpu_grid_from_counts(options.grid, counts, error) &&
                xpu_recipe_add_kernel(self->recipe, xpu_kernel_of(kernel), arguments, &options, error));
}

gboolean gst_xpu_graph_add_model(GstXpuGraph *self, GstXpuModel *model, const char *const *buffers,
                                 GError **error)
{
  g_return_val_if_fail(self != NULL && model != NULL && buffers != NULL, FALSE);
  g_autoptr(XpuModel) compiled = xpu_model_acquire(model, error);
  return note_change(self, compiled && xpu_recipe_add_model(self->recipe, compiled, buffers, NULL, error));
}

gboolean gst_xpu_graph_add_program(GstXpuGraph *self, GstXpuProgram *program, const char *const *arguments,
                                   GError **error)
{
  g_return_val_if_fail(self != NULL && program != NULL && arguments != NULL, FALSE);
  return note_change(self, xpu_recipe_add_program(self->recipe, (XpuProgram *)program, arguments, error));
}

gboolean gst_xpu_graph_add_copy(GstXpuGraph *self, const char *to, const char *from, GError **error)
{
  g_return_val_if_fail(self != NULL && to != NULL && from != NULL, FALSE);
  return note_change(self, xpu_recipe_add_copy(self->recipe, to, from, error));
}

gboolean gst_xpu_graph_add_fill(GstXpuGraph *self, const char *name, guint32 word, GError **error)
{
  g_return_val_if_fail(self != NULL && name != NULL, FALSE);
  return note_change(self, xpu_recipe_add_fill(self->recipe, name, word, error));
}

static gboolean at_once(gpointer unused)
{
  return TRUE;
}

static gboolean reach_frame(GstXpuGraph *self, Slot *slot, guint index, GError **error)
{
  const Frame *frame = &g_array_index(self->frames, Frame, index);
  FrameUse *use = &g_array_index(slot->uses, FrameUse, index);
  XpuUse how = xpu_recipe_use(self->recipe, frame->name);
  if (!how)
    return TRUE;
  use->buffer = gst_buffer_ref(frame->buffer);
  use->video = frame->video;
  use->is_written = (how & XPU_WRITES) != 0;
  for (guint i = 0; i < index; i++) {
    const FrameUse *other = &g_array_index(slot->uses, FrameUse, i);
    if (other->buffer == use->buffer && (other->is_written || use->is_written))
      return xpu_fail(error, XPU_ERROR_INVALID, "it has another name too, and is written");
  }
  if (!xpu_memory_wait(use->buffer, use->is_written, at_once, NULL))
    return xpu_fail(error, XPU_ERROR_BUSY, "another device is still using it");
  return xpu_frame_access_begin(&use->access, self->device, &use->video, use->buffer, use->is_written,
                                error) &&
         xpu_runtime_count_transfer(self->device->runtime, &use->access.transfer, error) &&
         (use->is_written || !xpu_recipe_rereads(self->recipe, frame->name) ||
          xpu_frame_access_upload(&use->access, slot->graph, error)) &&
         xpu_recipe_set_frame(self->recipe, frame->name, &use->access.frame, error);
}

static gboolean write_slot(GstXpuGraph *self, Slot *slot, GError **error)
{
  if (slot->is_current)
    return TRUE;
  xpu_graph_reset(slot->graph);
  g_array_set_size(slot->uses, self->frames->len);
  for (guint i = 0; i < self->frames->len; i++)
    if (!reach_frame(self, slot, i, error)) {
      g_prefix_error(error, "the frame \"%s\": ", g_array_index(self->frames, Frame, i).name);
      return FALSE;
    }
  if (!xpu_recipe_write(self->recipe, slot->graph, error))
    return FALSE;
  for (guint i = 0; i < slot->uses->len; i++)
    xpu_frame_access_add_output(&g_array_index(slot->uses, FrameUse, i).access, slot->graph);
  slot->is_current = !self->frames->len; /* A frame may need copying each time. */
  return TRUE;
}

static void release_frames(Slot *slot, gboolean delivers, GError **error)
{
  for (guint i = 0; i < slot->uses->len; i++) {
    FrameUse *use = &g_array_index(slot->uses, FrameUse, i);
    if (delivers && use->buffer && use->is_written)
      delivers = xpu_frame_access_deliver(&use->access, &use->video, use->buffer, error);
    xpu_frame_access_end(&use->access);
    gst_clear_buffer(&use->buffer);
  }
}

static Slot *find_idle_slot(GstXpuGraph *self)
{
  XPU_LOCKED(&self->lock);
  for (int i = 0; i < N_SLOTS; i++)
    if (!self->slots[i].completion)
      return &self->slots[i];
  return NULL;
}

gboolean gst_xpu_graph_prepare(GstXpuGraph *self, GError **error)
{
  g_return_val_if_fail(self != NULL, FALSE);
  Slot *slot = self->frames->len ? NULL : find_idle_slot(self);
  for (guint i = 0; i < self->frames->len; i++) {
    const Frame *frame = &g_array_index(self->frames, Frame, i);
    XpuFrame expected = xpu_video_expected_frame(
        &frame->video, (xpu_recipe_use(self->recipe, frame->name) & XPU_WRITES) != 0);
    xpu_recipe_set_frame(self->recipe, frame->name, &expected, NULL);
  }
  return slot ? write_slot(self, slot, error) && xpu_graph_prepare(slot->graph, error)
              : xpu_recipe_write(self->recipe, NULL, error);
}

static void vacate(Slot *slot, GError *error)
{
  GstXpuGraph *self = slot->owner;
  g_mutex_lock(&self->lock);
  GstXpuCompletion *completion = g_steal_pointer(&slot->completion);
  if (!slot->is_current)
    xpu_graph_reset(slot->graph);
  g_mutex_unlock(&self->lock);
  gst_xpu_graph_unref(self);
  xpu_completion_end(completion, error);
}

static void slot_ended(XpuRun *run, gpointer data)
{
  GError *error = NULL;
  release_frames(data, xpu_run_check(run, NULL), &error);
  vacate(data, error);
}

GstXpuCompletion *gst_xpu_graph_submit(GstXpuGraph *self, GError **error)
{
  g_return_val_if_fail(self != NULL, NULL);
  xpu_queue_poll(self->device->queue);
  Slot *slot = find_idle_slot(self);
  if (!slot) {
    xpu_runtime_count(self->device->runtime, XPU_COUNT_REJECTIONS, 1);
    xpu_fail(error, XPU_ERROR_BUSY, "the graph is busy: %d submissions of it have not ended", N_SLOTS);
    return NULL;
  }
  g_autoptr(GstXpuCompletion) completion = xpu_completion_new();
  slot->completion = completion;
  gst_xpu_graph_ref(self);
  gboolean is_ready = write_slot(self, slot, error) && xpu_graph_prepare(slot->graph, error);
  if (!is_ready)
    xpu_runtime_count(self->device->runtime, XPU_COUNT_REJECTIONS, 1);
  XpuRun *run = is_ready ? xpu_graph_submit(slot->graph,
                                            &(XpuSubmission){TRUE, .ended = slot_ended, .data = slot}, error)
                         : NULL;
  if (!run) {
    release_frames(slot, FALSE, NULL);
    vacate(slot, NULL);
    return NULL;
  }
  xpu_completion_start(completion, run);
  return g_steal_pointer(&completion);
}
