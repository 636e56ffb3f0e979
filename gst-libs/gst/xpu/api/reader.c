#include "gstxpuresults.h"

#include "analytics/objects.h"
#include "analytics/settle.h"

struct _GstXpuReader {
  GstBuffer *frame; /* settled */
  XpuObjects objects;
  GArray *visible; /* GstXpuObjectInfo */
};

G_DEFINE_BOXED_TYPE(GstXpuReader, gst_xpu_reader, gst_xpu_reader_ref, gst_xpu_reader_unref)

/* With no caps, the frame is taken to have the size that its results were last fitted to. */
static XpuGeometry settle(GstBuffer **frame, const GstCaps *caps)
{
  const XpuGeometry *noted = xpu_geometry_get(*frame);
  int width = noted ? noted->visible.w : 0, height = noted ? noted->visible.h : 0;
  if (caps && gst_caps_get_size(caps) == 1) {
    gst_structure_get_int(gst_caps_get_structure(caps, 0), "width", &width);
    gst_structure_get_int(gst_caps_get_structure(caps, 0), "height", &height);
  }
  return xpu_results_settle(frame, width, height);
}

/* By id: 1 more than the id of the last object that contains it, which in a cascade is the innermost. */
static guint *find_parents(const XpuObjects *objects)
{
  guint *parents = g_new0(guint, objects->meta ? gst_analytics_relation_get_length(objects->meta) : 0);
  GstAnalyticsMtd child;
  for (guint i = 0; i < objects->count; i++) {
    guint id = objects->items[i].entry.id;
    for (gpointer state = NULL;
         gst_analytics_relation_meta_get_direct_related(objects->meta, id, GST_ANALYTICS_REL_TYPE_CONTAIN,
                                                        gst_analytics_od_mtd_get_mtd_type(), &state, &child);)
      if (child.id != id)
        parents[child.id] = id + 1;
  }
  return parents;
}

GstXpuReader *gst_xpu_reader_new(GstBuffer *frame, const GstCaps *caps)
{
  g_return_val_if_fail(GST_IS_BUFFER(frame), NULL);
  GstXpuReader *self = g_atomic_rc_box_new0(GstXpuReader);
  self->frame = gst_buffer_ref(frame);
  XpuGeometry geometry = settle(&self->frame, caps);
  self->objects = xpu_objects_read(self->frame, XPU_READ_PARTS);
  self->visible = g_array_new(FALSE, FALSE, sizeof(GstXpuObjectInfo));
  g_autofree guint *parents = find_parents(&self->objects);
  for (guint i = 0; i < self->objects.count; i++) {
    const XpuObject *object = &self->objects.items[i];
    GstVideoRectangle box = object->box;
    if (geometry.was_cropped && !xpu_object_clip(object, geometry.visible.w, geometry.visible.h, &box))
      continue;
    GstXpuObjectInfo info = {.id = (int)object->entry.id,
                             .parent = (int)parents[object->entry.id] - 1,
                             .label = g_quark_to_string(object->label),
                             .confidence = object->confidence,
                             .x = box.x,
                             .y = box.y,
                             .width = box.w,
                             .height = box.h,
                             .angle = object->angle,
                             .has_track = object->has_track,
                             .track = object->track};
    g_array_append_val(self->visible, info);
  }
  return self;
}

GstXpuReader *gst_xpu_reader_ref(GstXpuReader *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void reader_clear(gpointer data)
{
  GstXpuReader *self = data;
  g_array_unref(self->visible);
  xpu_objects_clear(&self->objects);
  gst_buffer_unref(self->frame);
}

void gst_xpu_reader_unref(GstXpuReader *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, reader_clear);
}

GstAnalyticsRelationMeta *gst_xpu_reader_get_meta(GstXpuReader *self)
{
  g_return_val_if_fail(self != NULL, NULL);
  return self->objects.meta;
}

gboolean gst_xpu_reader_is_inferred(GstXpuReader *self, gboolean *is_truncated)
{
  g_return_val_if_fail(self != NULL, FALSE);
  XpuFrameStatus status = xpu_frame_status(self->frame);
  if (is_truncated)
    *is_truncated = status.is_truncated;
  return status.is_inferred;
}

const GstXpuObjectInfo *gst_xpu_reader_get_object(GstXpuReader *self, guint index)
{
  g_return_val_if_fail(self != NULL, NULL);
  return index < self->visible->len ? &g_array_index(self->visible, GstXpuObjectInfo, index) : NULL;
}

static const XpuObject *find_object(const XpuObjects *objects, int id)
{
  for (guint i = 0; i < objects->count; i++)
    if (objects->items[i].entry.id == (guint)id)
      return &objects->items[i];
  return NULL;
}

guint *gst_xpu_reader_list_parts(GstXpuReader *self, gint id, gsize *count)
{
  g_return_val_if_fail(self != NULL && count != NULL, NULL);
  GstAnalyticsRelationMeta *meta = self->objects.meta;
  const XpuObject *object = find_object(&self->objects, id);
  g_autoptr(GArray) ids = g_array_new(TRUE, FALSE, sizeof(guint));
  GstAnalyticsMtd part, mask;
  if (object || id < 0) {
    for (guint at = 0; xpu_objects_next_part(&self->objects, object, GST_ANALYTICS_MTD_TYPE_ANY, &at, &part);)
      if (gst_analytics_mtd_get_mtd_type(&part) != gst_analytics_od_mtd_get_mtd_type())
        g_array_append_val(ids, part.id);
  } else if (meta && (gsize)id < gst_analytics_relation_get_length(meta) &&
             gst_analytics_relation_meta_get_mtd(meta, id, GST_ANALYTICS_MTD_TYPE_ANY, &mask) &&
             xpu_entry_is_mask(&mask) && xpu_mask_find_names(&mask, (GstAnalyticsClsMtd *)&part)) {
    g_array_append_val(ids, part.id);
  }
  return g_array_steal(ids, count);
}

GBytes *gst_xpu_reader_get_tensor(GstXpuReader *self, guint index, const gchar **name, const gchar **type,
                                  const gsize **dims, gsize *rank)
{
  g_return_val_if_fail(self != NULL && name != NULL && type != NULL && dims != NULL && rank != NULL, NULL);
  XpuTensorEntry entry = {0};
  GBytes *data = NULL;
#if XPU_HAS_TENSOR_META
  const GstTensorMeta *meta;
  gpointer state = NULL;
  while ((meta = (GstTensorMeta *)gst_buffer_iterate_meta_filtered(self->frame, &state,
                                                                   GST_TENSOR_META_API_TYPE)) &&
         index >= meta->num_tensors)
    index -= meta->num_tensors;
  if (meta) {
    const GstTensor *tensor = meta->tensors[index];
    GstMapInfo map = GST_MAP_INFO_INIT;
    gboolean is_mapped = tensor->data && gst_buffer_map(tensor->data, &map, GST_MAP_READ);
    entry = xpu_tensor_entry_of(tensor, &map);
    entry.type = is_mapped ? entry.type : NULL;
    data = g_bytes_new(entry.data, entry.size);
    if (is_mapped)
      gst_buffer_unmap(tensor->data, &map);
  }
#endif
  *name = g_quark_to_string(entry.name);
  *type = entry.type;
  *dims = entry.dims;
  *rank = entry.rank;
  return data;
}
