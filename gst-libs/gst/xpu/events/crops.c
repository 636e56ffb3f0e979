#include "events/crops.h"

#include "analytics/objects.h"
#include "frames/antialias.h"

#include <math.h>

/* Added to each side of a box, as a part of its size. */
static const double MARGIN = 0.1;
/* A new picture must score this much higher, so that a track is cut out a few times and not in each frame. */
static const double LEAST_GAIN = 1.15;

typedef struct {
  guint64 track;
  double score;
  GstVideoRectangle area; /* in the stored frame */
} Plan;

struct XpuCrops {
  XpuDevice *device;
  int most_side;
  GHashTable *best; /* XpuCrop, by track */
  gint64 bytes;     /* of those */
  GArray *plans;
  gint64 planned_bytes; /* at the most */
  XpuVariants *kernels;
  XpuGraph *graph;
  XpuFrameAccess access;
};

typedef struct {
  const XpuFrame *frame;
  const XpuCrop *crop;
  XpuAffine to_frame;
} Cut;

XpuCrop *xpu_crop_ref(XpuCrop *crop)
{
  return g_atomic_rc_box_acquire(crop);
}

static void crop_clear(gpointer data)
{
  XpuCrop *crop = data;
  xpu_buffer_unref(crop->pixels);
  g_free(crop->file);
}

void xpu_crop_unref(XpuCrop *crop)
{
  if (crop)
    g_atomic_rc_box_release_full(crop, crop_clear);
}

XpuBuffer *xpu_crop_download(const XpuCrop *crop, GError **error)
{
  g_autoptr(XpuBuffer) copy = xpu_buffer_new_staging(crop->pixels->device, crop->pixels->size, error);
  if (!copy)
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new(copy->device);
  xpu_graph_add_copy(graph, xpu_buffer_view(copy), xpu_buffer_view(crop->pixels));
  return xpu_graph_run(graph, error) ? g_steal_pointer(&copy) : NULL;
}

XpuCrops *xpu_crops_new(XpuDevice *device, int most_side)
{
  XpuCrops crops = {
      .device = xpu_device_ref(device),
      .most_side = most_side,
      .best = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)xpu_crop_unref),
      .plans = g_array_new(FALSE, FALSE, sizeof(Plan)),
      .kernels = xpu_variants_new(device, "snapshot", FALSE),
      .graph = xpu_graph_new(device)};
  return g_memdup2(&crops, sizeof crops);
}

void xpu_crops_free(XpuCrops *crops)
{
  if (!crops)
    return;
  xpu_graph_free(crops->graph);
  xpu_frame_access_clear(&crops->access);
  xpu_variants_free(crops->kernels);
  g_hash_table_unref(crops->best);
  g_array_unref(crops->plans);
  xpu_device_unref(crops->device);
  g_free(crops);
}

XpuCrop *xpu_crops_find(const XpuCrops *crops, guint64 track)
{
  return g_hash_table_lookup(crops->best, &track);
}

static GstVideoRectangle clip(const GstVideoRectangle *box, double margin, XpuSize size)
{
  int left = (int)CLAMP(round(box->x - margin * box->w), 0, size.width);
  int top = (int)CLAMP(round(box->y - margin * box->h), 0, size.height);
  int right = (int)CLAMP(round(box->x + (1 + margin) * box->w), 0, size.width);
  int bottom = (int)CLAMP(round(box->y + (1 + margin) * box->h), 0, size.height);
  return (GstVideoRectangle){left, top, right - left, bottom - top};
}

/* Large and confident is good. One that touches the picture's edge is probably not all there. */
static double score_of(const GstVideoRectangle *box, float confidence, XpuSize size)
{
  gboolean is_whole =
      box->x > 0 && box->y > 0 && box->x + box->w < size.width && box->y + box->h < size.height;
  return sqrt((double)box->w * box->h) * (confidence > 0 && confidence <= 1 ? confidence : 1) *
         (is_whole ? 1 : 0.5);
}

void xpu_crops_consider(XpuCrops *crops, const XpuSubject *subject, XpuSize visible, gboolean is_needed)
{
  GstVideoRectangle bounds = xpu_oriented_bounds(&subject->box, subject->angle),
                    box = clip(&bounds, 0, visible);
  const XpuCrop *best = xpu_crops_find(crops, subject->track);
  Plan plan = {.track = subject->track,
               .score = score_of(&box, subject->confidence, visible),
               .area = clip(&bounds, MARGIN, visible)};
  gint64 bytes = 4 * (gint64)MIN(plan.area.w, crops->most_side) * MIN(plan.area.h, crops->most_side);
  gint64 growth = bytes - (best ? best->pixels->size : 0);
  gboolean has_room = growth <= 0 || crops->bytes + crops->planned_bytes + growth <= XPU_MAX_CROP_BYTES;
  if (MIN(box.w, box.h) <= 0 || (best && plan.score < LEAST_GAIN * best->score) || !(has_room || is_needed))
    return;
  crops->planned_bytes += growth;
  g_array_append_val(crops->plans, plan);
}

gboolean xpu_crops_have_plans(const XpuCrops *crops)
{
  return crops->plans->len > 0;
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const Cut *cut = data;
  xpu_assembly_read_frame(assembly, "frame", cut->frame);
  xpu_assembly_array(assembly, "uint", "crop", xpu_buffer_view(cut->crop->pixels), XPU_WRITES);
  xpu_assembly_words(assembly, "int", "crop_width", "int", &cut->crop->size.width, 1);
  xpu_assembly_print(
      assembly,
      "void put(ivec2 at, vec4 colour) { crop[at.y * crop_width + at.x] = packUnorm4x8(colour); }\n");
  xpu_assembly_antialias(assembly, &(XpuResampling){.to_frame = cut->to_frame,
                                                    .size = cut->crop->size,
                                                    .clamps = TRUE,
                                                    .interpolates_chroma = TRUE});
}

/* Upright, and in square pixels. Nothing is enlarged. */
static XpuSize choose_size(const XpuCrops *crops, const GstVideoRectangle *area, const GstVideoInfo *info,
                           XpuOrientation orientation)
{
  double aspect = info->par_n > 0 ? (double)info->par_n / info->par_d : 1;
  double width = area->w * MIN(aspect, 1), height = area->h / MAX(aspect, 1);
  double scale = MIN(crops->most_side / MAX(width, height), 1);
  return xpu_orientation_turn_size(orientation, (int)MAX(round(width * scale), 1),
                                   (int)MAX(round(height * scale), 1));
}

static gboolean add_cut(XpuCrops *crops, const Plan *plan, const XpuVideo *video, XpuOrientation orientation,
                        GPtrArray *made, GError **error)
{
  XpuSize size = choose_size(crops, &plan->area, &video->info, orientation);
  XpuBuffer *pixels =
      xpu_buffer_new(crops->device, 4 * (gint64)size.width * size.height, XPU_PLACE_DEVICE, error);
  if (!pixels)
    return FALSE;
  XpuCrop *crop = g_atomic_rc_box_new(XpuCrop);
  *crop = (XpuCrop){.track = plan->track, .score = plan->score, .size = size, .pixels = pixels};
  g_ptr_array_add(made, crop);
  XpuAffine to_unit = xpu_affine_rectangle(0, 0, 1.0 / size.width, 1.0 / size.height);
  XpuAffine turn = xpu_orientation_to_stored(orientation, 1, 1), to_stored = xpu_affine_join(&to_unit, &turn);
  XpuAffine to_area = xpu_affine_rectangle(plan->area.x, plan->area.y, plan->area.w, plan->area.h);
  Cut cut = {.frame = &crops->access.frame, .crop = crop, .to_frame = xpu_affine_join(&to_stored, &to_area)};
  return xpu_assemble_into(crops->graph, crops->kernels, assemble, &cut, error);
}

static void drop_plans(XpuCrops *crops)
{
  g_array_set_size(crops->plans, 0);
  crops->planned_bytes = 0;
}

gboolean xpu_crops_cut(XpuCrops *crops, const XpuVideo *video, XpuOrientation orientation, GstBuffer *frame,
                       GError **error)
{
  g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_crop_unref);
  gboolean done = xpu_frame_access_begin(&crops->access, crops->device, video, frame, FALSE, error) &&
                  xpu_runtime_count_transfer(crops->device->runtime, &crops->access.transfer, error);
  for (guint i = 0; done && i < crops->plans->len; i++)
    done = add_cut(crops, &g_array_index(crops->plans, Plan, i), video, orientation, made, error);
  done = done && xpu_graph_run(crops->graph, error);
  xpu_graph_reset(crops->graph);
  xpu_frame_access_end(&crops->access);
  drop_plans(crops);
  for (guint i = 0; done && i < made->len; i++) {
    XpuCrop *crop = made->pdata[i];
    const XpuCrop *before = xpu_crops_find(crops, crop->track);
    crops->bytes += crop->pixels->size - (before ? before->pixels->size : 0);
    g_hash_table_replace(crops->best, &crop->track, xpu_crop_ref(crop));
  }
  return done;
}

void xpu_crops_prune(XpuCrops *crops, const XpuWatcher *watcher)
{
  GHashTableIter iter;
  XpuCrop *crop;
  drop_plans(crops);
  for (g_hash_table_iter_init(&iter, crops->best); g_hash_table_iter_next(&iter, NULL, (gpointer *)&crop);)
    if (!xpu_watcher_last_box(watcher, crop->track)) {
      crops->bytes -= crop->pixels->size;
      g_hash_table_iter_remove(&iter);
    }
}

void xpu_crops_forget(XpuCrops *crops, gboolean drops_plans)
{
  g_hash_table_remove_all(crops->best);
  crops->bytes = 0;
  if (drops_plans)
    drop_plans(crops);
}
