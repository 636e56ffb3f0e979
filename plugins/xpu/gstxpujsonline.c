#include "gstxpujsonline.h"

#include "analytics/keypoints.h"
#include "analytics/metadata.h"
#include "model/network.h"

#include <json-glib/json-glib.h>
#include <math.h>

enum { FORMAT_VERSION = 1 };

/* json-glib escapes the strings. It is not given the numbers, since it prints a float with 17 digits, and a
 * NaN as something that is not JSON. */
static void append_text(GString *json, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), valid);
  g_autofree char *quoted = json_to_string(node, FALSE);
  g_string_append(json, quoted);
}

static void append_number(GString *json, const char *format, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  g_string_append(json, isfinite(value) ? g_ascii_formatd(digits, sizeof digits, format, value) : "null");
}

static void separate(GString *json)
{
  if (json->len && !strchr("[{", json->str[json->len - 1]))
    g_string_append_c(json, ',');
}

static void append_key(GString *json, const char *key)
{
  separate(json);
  g_string_append_printf(json, "\"%s\":", key);
}

/* Leaves the object open. */
static void begin_labelled(GString *json, GQuark label, float confidence)
{
  separate(json);
  g_string_append_c(json, '{');
  if (label) {
    append_key(json, "label");
    append_text(json, g_quark_to_string(label));
  }
  append_key(json, "confidence");
  append_number(json, "%.5g", confidence);
}

typedef struct {
  GQuark label;
  float confidence;
} Class;

static int best_first(gconstpointer a, gconstpointer b)
{
  float x = ((const Class *)a)->confidence, y = ((const Class *)b)->confidence;
  return (x < y) - (x > y);
}

/* Those of @object, or of the whole frame when it is NULL. */
static void append_classes(GString *json, const XpuObjects *objects, const XpuObject *object)
{
  g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Class));
  GstAnalyticsClsMtd classes;
  for (guint at = 0;
       xpu_objects_next_part(objects, object, gst_analytics_cls_mtd_get_mtd_type(), &at, &classes);)
    for (gsize i = 0; i < gst_analytics_cls_mtd_get_length(&classes); i++)
      g_array_append_vals(found,
                          &(Class){gst_analytics_cls_mtd_get_quark(&classes, i),
                                   gst_analytics_cls_mtd_get_level(&classes, i)},
                          1);
  if (!found->len)
    return;
  g_array_sort(found, best_first);
  append_key(json, "classes");
  g_string_append_c(json, '[');
  for (guint i = 0; i < found->len; i++) {
    begin_labelled(json, g_array_index(found, Class, i).label, g_array_index(found, Class, i).confidence);
    g_string_append_c(json, '}');
  }
  g_string_append_c(json, ']');
}

static void append_keypoints(GString *json, const XpuObjects *objects, const XpuObject *object)
{
  GstAnalyticsMtd keypoints;
  guint count;
  if (!xpu_objects_next_part(objects, object, xpu_keypoints_mtd_type(), &(guint){0}, &keypoints))
    return;
  const XpuKeypoint *points = xpu_keypoints_get(&keypoints, &count);
  g_string_append(json, ",\"keypoints\":[");
  for (guint i = 0; i < count; i++) {
    g_string_append(json, i ? ",[" : "[");
    append_number(json, "%.2f", points[i].x);
    separate(json);
    append_number(json, "%.2f", points[i].y);
    separate(json);
    append_number(json, "%.5g", points[i].confidence);
    g_string_append_c(json, ']');
  }
  g_string_append_c(json, ']');
}

#if XPU_HAS_TENSOR_META
static guint read_region(const GstVideoMeta *video, const guint8 *pixels, gsize at)
{
  const guint8 *row = pixels + video->offset[0] + at / video->width * video->stride[0];
  gsize x = at % video->width;
  return video->format == GST_VIDEO_FORMAT_GRAY8       ? row[x]
         : video->format == GST_VIDEO_FORMAT_GRAY16_LE ? GST_READ_UINT16_LE(row + 2 * x)
                                                       : GST_READ_UINT16_BE(row + 2 * x);
}

/* A mask that cannot be read, which only another element attaches, gets none. */
static void append_runs(GString *json, GstBuffer *mask)
{
  const GstVideoMeta *video = gst_buffer_get_video_meta(mask);
  GstMapInfo map;
  if (!video || !video->width || !video->height || video->stride[0] < 0 ||
      video->offset[0] + (gsize)(video->height - 1) * video->stride[0] +
              (gsize)video->width * (video->format == GST_VIDEO_FORMAT_GRAY8 ? 1 : 2) >
          gst_buffer_get_size(mask) ||
      !gst_buffer_map(mask, &map, GST_MAP_READ))
    return;
  g_string_append_printf(json, ",\"size\":[%u,%u],\"runs\":[", video->width, video->height);
  for (gsize at = 0, count = (gsize)video->width * video->height; at < count;) {
    gsize start = at;
    guint region = read_region(video, map.data, at);
    while (at < count && read_region(video, map.data, at) == region)
      at++;
    g_string_append_printf(json, "%s[%u,%" G_GSIZE_FORMAT "]", start ? "," : "", region, at - start);
  }
  g_string_append_c(json, ']');
  gst_buffer_unmap(mask, &map);
}

static void append_region_labels(GString *json, const GstAnalyticsSegmentationMtd *mask)
{
  GstAnalyticsClsMtd classes;
  if (!xpu_mask_find_names(mask, &classes))
    return;
  gsize count =
      MIN(gst_analytics_segmentation_mtd_get_region_count(mask), gst_analytics_cls_mtd_get_length(&classes));
  g_string_append(json, ",\"labels\":{");
  for (gsize i = 0; i < count; i++) {
    GQuark label = gst_analytics_cls_mtd_get_quark(&classes, i);
    g_string_append_printf(json, "%s\"%u\":", i ? "," : "",
                           gst_analytics_segmentation_mtd_get_region_id(mask, i));
    append_text(json, label ? g_quark_to_string(label) : "");
  }
  g_string_append_c(json, '}');
}
#endif

/* Those of @object, or of the whole frame when it is NULL. */
static void append_masks(GString *json, const XpuObjects *objects, const XpuObject *object)
{
#if XPU_HAS_TENSOR_META
  GstAnalyticsSegmentationMtd mask;
  guint count = 0;
  for (guint at = 0;
       xpu_objects_next_part(objects, object, gst_analytics_segmentation_mtd_get_mtd_type(), &at, &mask);) {
    int x, y;
    guint width, height;
    g_autoptr(GstBuffer) pixels = gst_analytics_segmentation_mtd_get_mask(&mask, &x, &y, &width, &height);
    g_string_append(json, count == 0 ? ",\"mask\":" : count == 1 ? ",\"other_masks\":[" : ",");
    g_string_append_printf(json, "{\"box\":[%d,%d,%u,%u]", x, y, width, height);
    append_runs(json, pixels);
    append_region_labels(json, &mask);
    g_string_append_c(json, '}');
    count++;
  }
  if (count > 1)
    g_string_append_c(json, ']');
#endif
}

/* Only other elements attach tensors with no type, and those get no data. */
static void append_tensor_data(GString *json, const XpuTensorEntry *tensor)
{
  for (XpuType type = 0; type <= XPU_TYPE_BOOL; type++) {
    if (g_strcmp0(xpu_type_info(type)->name, tensor->type) != 0)
      continue;
    g_autoptr(XpuTensor) values =
        xpu_tensor_new(type, &XPU_SHAPE((gint64)tensor->size / xpu_type_info(type)->bytes));
    xpu_tensor_read_raw(values, tensor->data);
    g_string_append(json, ",\"data\":[");
    for (gint64 i = 0; i < values->count; i++) {
      separate(json);
      append_number(json, xpu_type_is_float(type) ? "%.9g" : "%.0f", xpu_tensor_get(values, i));
    }
    g_string_append_c(json, ']');
  }
}

/* The first begins the list, which is left open. */
static void append_tensor(GString *json, const XpuTensorEntry *tensor, gboolean is_first)
{
  g_string_append(json, is_first ? ",\"tensors\":[{\"name\":" : ",{\"name\":");
  append_text(json, tensor->name ? g_quark_to_string(tensor->name) : "");
  g_string_append(json, ",\"dims\":[");
  for (gsize axis = 0; axis < tensor->rank; axis++)
    g_string_append_printf(json, "%s%" G_GSIZE_FORMAT, axis ? "," : "", tensor->dims[axis]);
  g_string_append_c(json, ']');
  append_tensor_data(json, tensor);
  g_string_append_c(json, '}');
}

static void append_frame_tensors(GString *json, GstBuffer *buffer)
{
#if XPU_HAS_TENSOR_META
  GstMeta *meta;
  guint count = 0;
  for (gpointer state = NULL;
       (meta = gst_buffer_iterate_meta_filtered(buffer, &state, GST_TENSOR_META_API_TYPE));)
    for (gsize i = 0; i < ((GstTensorMeta *)meta)->num_tensors; i++) {
      const GstTensor *tensor = ((GstTensorMeta *)meta)->tensors[i];
      GstMapInfo map = GST_MAP_INFO_INIT;
      gboolean is_mapped = tensor->data && gst_buffer_map(tensor->data, &map, GST_MAP_READ);
      XpuTensorEntry entry = xpu_tensor_entry_of(tensor, &map);
      entry.type = is_mapped ? entry.type : NULL;
      append_tensor(json, &entry, !count++);
      if (is_mapped)
        gst_buffer_unmap(tensor->data, &map);
    }
  if (count)
    g_string_append_c(json, ']');
#endif
}

static void append_object_tensors(GString *json, const XpuObjects *objects, const XpuObject *object)
{
  GstAnalyticsMtd entry;
  XpuTensorEntry tensor;
  guint count = 0;
  for (guint at = 0; xpu_objects_next_part(objects, object, xpu_tensor_mtd_type(), &at, &entry);)
    if (xpu_tensor_mtd_get(&entry, &tensor))
      append_tensor(json, &tensor, !count++);
  if (count)
    g_string_append_c(json, ']');
}

/* A number from -1 to 1, with six decimals. A crowd's embeddings have 50,000, and printf() would take longer
 * over those than the model does. */
static void append_fraction(GString *json, float value)
{
  char digits[] = "-0.000000";
  guint millionths = (guint)(fminf(fabsf(value), 1) * 1e6F + 0.5F);
  const char *start = value < 0 && millionths ? digits : digits + 1;
  for (gsize at = sizeof digits - 2; digits[at] != '.'; at--, millionths /= 10)
    digits[at] = (char)('0' + millionths % 10);
  digits[1] = (char)('0' + millionths);
  g_string_append(json, start);
}

static void append_embedding(GString *json, const GstAnalyticsMtd *entry, gboolean include_tensors)
{
  guint count;
  const float *values = xpu_embedding_get(entry, &count);
  g_string_append_c(json, '[');
  for (guint i = 0; i < count; i++) {
    if (i)
      g_string_append_c(json, ',');
    append_fraction(json, values[i]);
  }
  g_string_append_c(json, ']');
}

static void append_reading(GString *json, const GstAnalyticsMtd *entry, gboolean include_tensors)
{
  append_text(json, xpu_text_mtd_get(entry, &(float){0}));
}

/* Its numbers are as many as a tensor's, so they come only with those. */
static void append_depth(GString *json, const GstAnalyticsMtd *entry, gboolean include_tensors)
{
  XpuDepth depth = xpu_depth_get(entry);
  gsize count = (gsize)depth.width * depth.height;
  float least = INFINITY, most = -INFINITY;
  for (gsize i = 0; i < count; i++) {
    least = depth.values[i] < least ? depth.values[i] : least;
    most = depth.values[i] > most ? depth.values[i] : most;
  }
  g_string_append_printf(json, "{\"box\":[%d,%d,%d,%d],\"size\":[%u,%u],\"range\":[", depth.box.x,
                         depth.box.y, depth.box.w, depth.box.h, depth.width, depth.height);
  append_number(json, "%.9g", least);
  separate(json);
  append_number(json, "%.9g", most);
  g_string_append_c(json, ']');
  if (include_tensors)
    append_tensor_data(
        json, &(XpuTensorEntry){.type = "float32", .size = count * sizeof(float), .data = depth.values});
  g_string_append_c(json, '}');
}

/* Those of @object, or of the whole frame when it is NULL. When several models made one, the first has the
 * key, and the rest are a list. */
static void append_entries(GString *json, const XpuObjects *objects, const XpuObject *object,
                           gboolean include_tensors)
{
  static const struct {
    const char *key, *others;
    GstAnalyticsMtdType (*type)(void);
    void (*append)(GString *json, const GstAnalyticsMtd *entry, gboolean include_tensors);
  } KINDS[] = {{"text", "other_texts", xpu_text_mtd_type, append_reading},
               {"embedding", "other_embeddings", xpu_embedding_mtd_type, append_embedding},
               {"depth", "other_depths", xpu_depth_mtd_type, append_depth}};
  GstAnalyticsMtd entry;
  float confidence;
  for (guint i = 0; i < G_N_ELEMENTS(KINDS); i++) {
    guint count = 0;
    for (guint at = 0; xpu_objects_next_part(objects, object, KINDS[i].type(), &at, &entry); count++) {
      if (count < 2)
        append_key(json, count ? KINDS[i].others : KINDS[i].key);
      if (count)
        g_string_append_c(json, count == 1 ? '[' : ',');
      KINDS[i].append(json, &entry, include_tensors);
      if (!count && xpu_text_mtd_get(&entry, &confidence)) {
        append_key(json, "text_confidence");
        append_number(json, "%.5g", confidence);
      }
    }
    if (count > 1)
      g_string_append_c(json, ']');
  }
}

gboolean gst_xpu_json_find_box(const GstXpuJsonLine *line, const XpuObject *object, GstVideoRectangle *box)
{
  *box = object->box;
  return !line->was_cropped || xpu_object_clip(object, line->visible_width, line->visible_height, box);
}

static void append_object(GString *json, const GstXpuJsonLine *line, const XpuObjects *objects,
                          const XpuObject *object, gboolean include_tensors)
{
  GstVideoRectangle box;
  if (!gst_xpu_json_find_box(line, object, &box))
    return;
  begin_labelled(json, object->label, object->confidence);
  g_string_append_printf(json, ",\"box\":[%d,%d,%d,%d]", box.x, box.y, box.w, box.h);
  if (object->angle != 0) {
    append_key(json, "angle");
    append_number(json, "%.5g", object->angle);
  }
  if (object->has_track)
    g_string_append_printf(json, ",\"track\":%" G_GUINT64_FORMAT, object->track);
  append_classes(json, objects, object);
  append_keypoints(json, objects, object);
  append_masks(json, objects, object);
  append_entries(json, objects, object, include_tensors);
  if (include_tensors)
    append_object_tensors(json, objects, object);
  g_string_append_c(json, '}');
}

char *gst_xpu_json_object(const GstXpuJsonLine *line, const XpuObjects *objects, const XpuObject *object)
{
  GString *json = g_string_new(NULL);
  append_object(json, line, objects, object, FALSE);
  return g_string_free(json, FALSE);
}

static void append_time(GString *json, const char *key, gint64 microseconds)
{
  g_autoptr(GDateTime) time =
      microseconds > 0 ? g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC) : NULL;
  g_autofree char *seconds = time ? g_date_time_format(time, "%Y-%m-%dT%H:%M:%S") : NULL;
  if (seconds)
    g_string_append_printf(json, ",\"%s\":\"%s.%03dZ\"", key, seconds, (int)(microseconds / 1000 % 1000));
}

static void append_pts(GString *json, const char *key, GstClockTime pts)
{
  if (GST_CLOCK_TIME_IS_VALID(pts))
    g_string_append_printf(json, ",\"%s\":%" G_GUINT64_FORMAT, key, pts);
}

static GString *begin_line(const GstXpuJsonLine *line)
{
  GString *json = g_string_new(NULL);
  g_string_append_printf(json, "{\"version\":%d", FORMAT_VERSION);
  if (line->stream) {
    append_key(json, "stream");
    append_text(json, line->stream);
  }
  g_string_append_printf(json, ",\"frame\":%" G_GUINT64_FORMAT, line->frame);
  append_pts(json, "pts", line->pts);
  append_time(json, "time", g_get_real_time());
  append_time(json, "capture_time", line->capture_time);
  if (line->width && line->height)
    g_string_append_printf(json, ",\"width\":%d,\"height\":%d", line->width, line->height);
  return json;
}

char *gst_xpu_json_frame_line(const GstXpuJsonLine *line, GstBuffer *buffer, gboolean include_tensors)
{
  g_auto(XpuObjects) objects = xpu_objects_read(buffer, XPU_READ_PARTS);
  GString *json = begin_line(line);
  g_string_append_printf(json, ",\"inferred\":%s%s,\"objects\":[", line->inferred ? "true" : "false",
                         line->is_truncated ? ",\"truncated\":true" : "");
  for (guint i = 0; i < objects.count; i++)
    append_object(json, line, &objects, &objects.items[i], include_tensors);
  g_string_append_c(json, ']');
  append_classes(json, &objects, NULL);
  append_masks(json, &objects, NULL);
  append_entries(json, &objects, NULL, include_tensors);
  if (include_tensors)
    append_frame_tensors(json, buffer);
  g_string_append(json, "}\n");
  return g_string_free(json, FALSE);
}

char *gst_xpu_json_start_line(const GstXpuJsonLine *line, const GstXpuJsonSighting *sighting)
{
  GString *json = begin_line(line);
  g_string_append_printf(json, ",\"event\":\"track-start\",\"objects\":[%s]}\n", sighting->object);
  return g_string_free(json, FALSE);
}

char *gst_xpu_json_end_line(const GstXpuJsonLine *line, const GstXpuJsonSighting *sighting)
{
  GString *json = begin_line(line);
  g_string_append(json, ",\"event\":\"track-end\"");
  append_pts(json, "first_pts", sighting->first_pts);
  append_pts(json, "last_pts", sighting->last_pts);
  g_string_append_printf(json, ",\"objects\":[%s]}\n", sighting->object);
  return g_string_free(json, FALSE);
}

char *gst_xpu_json_object_line(const GstXpuJsonLine *line, const char *object)
{
  GString *json = begin_line(line);
  g_string_append_printf(json, ",\"objects\":[%s]}\n", object);
  return g_string_free(json, FALSE);
}
