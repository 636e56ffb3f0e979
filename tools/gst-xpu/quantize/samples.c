#include "samples.h"
#include "pipeline.h"
#include "progress.h"

#include "base/error.h"
#include "base/file.h"
#include "frames/tags.h"

#include <gst/video/video.h>
#include <unistd.h>

enum { HOLD_OUT_EVERY = 4 };
/* A seek decodes from the key frame before it, so for fewer frames than lie between two it is no gain. */
enum { LEAST_SEEK_FRAMES = 250 };
static const GstClockTime PATIENCE = 60 * GST_SECOND;

typedef struct {
  const char *path;
  gint64 n_frames; /* reckoned from the @duration, if there is one */
  gint64 duration; /* or 0 when it cannot be sought in */
  guint share;     /* how many are taken */
} Source;

typedef struct {
  const Scratch *scratch;
  GPtrArray *frames;
  GHashTable *checksums;
  Progress *progress;
} Picker;

static Pipeline *open_file(const char *path, GError **error)
{
  g_auto(XpuFile) file;
  Pipeline *pipeline =
      xpu_file_open(&file, path, error)
          ? pipeline_parse("filesrc name=source ! decodebin ! video/x-raw ! appsink name=sink sync=false "
                           "max-buffers=1 enable-last-sample=false",
                           error)
          : NULL;
  if (pipeline) {
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::location", path, NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
  }
  return pipeline;
}

static gboolean pull(Pipeline *pipeline, GstSample **frame, GError **error)
{
  g_autoptr(GError) fault = NULL;
  g_clear_pointer(frame, gst_sample_unref);
  *frame = pipeline_pull(pipeline, PATIENCE, &fault);
  return !fault ||
         xpu_fail(error, XPU_ERROR_INVALID, "cannot be decoded as a picture or a video: %s", fault->message);
}

static gint64 seekable_duration(Pipeline *pipeline)
{
  g_autoptr(GstQuery) query = gst_query_new_seeking(GST_FORMAT_TIME);
  gboolean can_seek = FALSE;
  gint64 duration = 0;
  if (gst_element_query(pipeline, query))
    gst_query_parse_seeking(query, NULL, &can_seek, NULL, NULL);
  return can_seek && gst_element_query_duration(pipeline, GST_FORMAT_TIME, &duration) ? MAX(duration, 0) : 0;
}

/* Counts the frames, but takes a long video's word for its length. */
static gboolean measure(Source *source, GError **error)
{
  g_autoptr(Pipeline) pipeline = open_file(source->path, error);
  g_autoptr(GstSample) frame = NULL;
  if (!pipeline)
    return FALSE;
  for (;; source->n_frames++) {
    if (!pull(pipeline, &frame, error))
      return FALSE;
    if (!frame)
      return source->n_frames ||
             xpu_fail(error, XPU_ERROR_INVALID,
                      "gave no picture, as happens with some grey JPEGs. Save those as PNG.");
    if (source->n_frames != LEAST_SEEK_FRAMES)
      continue;
    GstClockTime time = gst_segment_to_stream_time(gst_sample_get_segment(frame), GST_FORMAT_TIME,
                                                   GST_BUFFER_PTS(gst_sample_get_buffer(frame)));
    gint64 duration = seekable_duration(pipeline);
    if (time > 0 && time < (GstClockTime)duration) {
      source->duration = duration;
      source->n_frames = (gint64)gst_util_uint64_scale(LEAST_SEEK_FRAMES, duration, time);
      return TRUE;
    }
  }
}

/* The same number from each file, as far as it has them. With more files than frames, some get none. */
static void share_out(Source *sources, guint count, guint most)
{
  for (guint i = 0; count > most && i < most; i++)
    sources[(guint64)i * count / most].share = 1;
  for (guint left = count > most ? 0 : most, before = 0; left && left != before;) {
    before = left;
    for (guint i = 0; left && i < count; i++)
      if (sources[i].share < sources[i].n_frames) {
        sources[i].share++;
        left--;
      }
  }
}

/* Moves the pixels to a file that has no name, so that the kernel can page them out. */
static GstBuffer *spool(const Picker *picker, GBytes *pixels, GError **error)
{
  const char *path = picker->scratch->frame;
  g_autoptr(GMappedFile) file =
      scratch_write(path, g_bytes_get_data(pixels, NULL), g_bytes_get_size(pixels), error)
          ? g_mapped_file_new(path, FALSE, error)
          : NULL;
  unlink(path);
  g_autoptr(GBytes) mapped = file ? g_mapped_file_get_bytes(file) : NULL;
  return mapped ? gst_buffer_new_wrapped_bytes(mapped) : NULL;
}

static gboolean keep_frame(const Picker *picker, Pipeline *pipeline, GstSample *decoded, GError **error)
{
  g_autoptr(GstCaps) caps = gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "RGBA", NULL);
  g_autoptr(GstSample) frame = gst_video_convert_sample(decoded, caps, PATIENCE, error);
  if (!frame)
    return FALSE;
  gpointer data;
  gsize size;
  gst_buffer_extract_dup(gst_sample_get_buffer(frame), 0, G_MAXSIZE, &data, &size);
  g_autoptr(GBytes) pixels = g_bytes_new_take(data, size);
  /* A frame that is held out must not be one that is calibrated on. */
  if (!g_hash_table_add(picker->checksums, g_compute_checksum_for_bytes(G_CHECKSUM_MD5, pixels)))
    return TRUE;
  g_autoptr(GstBuffer) buffer = spool(picker, pixels, error);
  if (!buffer)
    return FALSE;
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  GstSample *kept = gst_sample_new(buffer, gst_sample_get_caps(frame), NULL, NULL);
  xpu_sample_take_orientation(&kept, sink->sinkpads->data);
  g_ptr_array_add(picker->frames, kept);
  return TRUE;
}

static gboolean pick(const Picker *picker, const Source *source, GError **error)
{
  g_autoptr(Pipeline) pipeline = open_file(source->path, error);
  g_autoptr(GstSample) frame = NULL;
  if (!pipeline || !pull(pipeline, &frame, error))
    return FALSE;
  for (gint64 i = 0, at = 0; frame && i < source->share; i++) {
    gint64 wanted = (2 * i + 1) * source->n_frames / (2 * (gint64)source->share);
    if (source->duration && wanted - at > LEAST_SEEK_FRAMES &&
        gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE,
                                (gint64)gst_util_uint64_scale(wanted, source->duration, source->n_frames)))
      at = wanted - 1;
    for (; frame && at < wanted; at++)
      if (!pull(pipeline, &frame, error))
        return FALSE;
    if (frame && !keep_frame(picker, pipeline, frame, error))
      return FALSE;
    progress_step(picker->progress);
  }
  return TRUE;
}

static gboolean name_file(const char *path, GError **error)
{
  g_autofree char *name = g_filename_display_name(path);
  g_prefix_error(error, "%s: ", name);
  return FALSE;
}

static gboolean measure_all(Source *sources, guint count, char *const *paths, GError **error)
{
  g_auto(Progress) progress = progress_start("Opening the samples", count);
  for (guint i = 0; i < count; i++) {
    sources[i].path = paths[i];
    if (!measure(&sources[i], error))
      return name_file(paths[i], error);
    progress_step(&progress);
  }
  return TRUE;
}

gboolean samples_read(Samples *samples, char *const *paths, guint most, const Scratch *scratch,
                      GError **error)
{
  guint count = g_strv_length((char **)paths), total = 0;
  g_autofree Source *sources = g_new0(Source, count);
  samples->calibration = g_ptr_array_new_with_free_func((GDestroyNotify)gst_sample_unref);
  samples->held_out = g_ptr_array_new_with_free_func((GDestroyNotify)gst_sample_unref);
  if (!measure_all(sources, count, paths, error))
    return FALSE;
  share_out(sources, count, most);
  for (guint i = 0; i < count; i++)
    total += sources[i].share;
  g_auto(Progress) progress = progress_start("Reading the samples", total);
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)gst_sample_unref);
  g_autoptr(GHashTable) checksums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < count; i++)
    if (sources[i].share && !pick(&(Picker){scratch, frames, checksums, &progress}, &sources[i], error))
      return name_file(paths[i], error);
  if (frames->len < 2)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "the samples have only one distinct frame, but it takes one to calibrate on and another to "
        "test on. Give more pictures or a video with --sample.");
  for (guint i = 0; i < frames->len; i++)
    g_ptr_array_add(i % HOLD_OUT_EVERY == 1 ? samples->held_out : samples->calibration,
                    gst_sample_ref(frames->pdata[i]));
  return TRUE;
}

void samples_clear(Samples *samples)
{
  g_clear_pointer(&samples->calibration, g_ptr_array_unref);
  g_clear_pointer(&samples->held_out, g_ptr_array_unref);
}
