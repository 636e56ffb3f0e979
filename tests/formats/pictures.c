#include "pictures.h"

#include <math.h>

Picture picture_new(int width, int height)
{
  return (Picture){width, height, g_malloc0_n((gsize)width * height, sizeof(double[4]))};
}

void picture_clear(Picture *picture)
{
  g_free(picture->pixels);
}

typedef struct {
  int offsets[4], scales[4];
  int shifts[4]; /* to the top of an unpacked sample, which has 8 or 16 bits */
  gboolean is_wide;
  guint n_components;
} Coding;

static Coding find_coding(const GstVideoInfo *info)
{
  const GstVideoFormatInfo *pixels = info->finfo;
  int bits = (int)gst_video_format_get_info(pixels->unpack_format)->bits;
  Coding coding = {.is_wide = bits == 16,
                   .n_components = GST_VIDEO_INFO_HAS_ALPHA(info) ? 4 : MIN(pixels->n_components, 3)};
  gst_video_color_range_offsets(info->colorimetry.range, pixels, coding.offsets, coding.scales);
  for (int c = 0; c < 4; c++)
    coding.shifts[c] = bits - (int)pixels->depth[c];
  return coding;
}

double sample_step(const GstVideoInfo *info, int component)
{
  Coding coding = find_coding(info);
  return 1.0 / coding.scales[component < (int)coding.n_components ? component : 0];
}

static GstVideoPackFlags pack_flags(const GstVideoFrame *frame)
{
  gboolean has_two_fields = GST_VIDEO_FRAME_IS_INTERLACED(frame) &&
                            frame->info.interlace_mode != GST_VIDEO_INTERLACE_MODE_ALTERNATE;
  return GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE | (has_two_fields ? GST_VIDEO_PACK_FLAG_INTERLACED : 0);
}

/* Some formats are unpacked in whole groups of pixels. */
static guint16 *new_line(int width)
{
  return g_new0(guint16, 4 * (gsize)(width + 64));
}

Picture unpack_frame(const GstVideoInfo *info, GstBuffer *buffer)
{
  GstVideoFrame frame;
  fail_unless(gst_video_frame_map(&frame, info, buffer, GST_MAP_READ));
  Picture picture = picture_new(frame.info.width, GST_VIDEO_INFO_FIELD_HEIGHT(&frame.info));
  Coding coding = find_coding(info);
  g_autofree guint16 *line = new_line(picture.width);
  for (int y = 0; y < picture.height; y++) {
    info->finfo->unpack_func(info->finfo, pack_flags(&frame), line, frame.data, frame.info.stride, 0, y,
                             picture.width);
    for (int x = 0; x < picture.width; x++) {
      double *pixel = picture_at(&picture, x, y);
      pixel[3] = 1;
      for (guint c = 0; c < coding.n_components; c++) {
        guint at = 4 * x + (c + 1) % 4; /* Alpha comes first there. */
        int sample = (coding.is_wide ? line[at] : ((guint8 *)line)[at]) >> coding.shifts[c];
        pixel[c] = (double)(sample - coding.offsets[c]) / coding.scales[c];
      }
    }
  }
  gst_video_frame_unmap(&frame);
  return picture;
}

GstBuffer *pack_frame(const GstVideoInfo *info, const Picture *picture, guint flags)
{
  GstBuffer *buffer = make_flat_frame(info, 0);
  GstVideoFrame frame;
  Coding coding = find_coding(info);
  g_autofree guint16 *line = new_line(picture->width);
  GST_BUFFER_FLAG_SET(buffer, flags);
  fail_unless(gst_video_frame_map(&frame, info, buffer, GST_MAP_WRITE));
  for (int y = 0; y < picture->height; y++) {
    for (int x = 0; x < picture->width; x++)
      for (guint c = 0; c < coding.n_components; c++) {
        guint at = 4 * x + (c + 1) % 4;
        long sample = lround(picture_at(picture, x, y)[c] * coding.scales[c] + coding.offsets[c]);
        if (coding.is_wide)
          line[at] = sample << coding.shifts[c];
        else
          ((guint8 *)line)[at] = sample;
      }
    info->finfo->pack_func(info->finfo, pack_flags(&frame), line, 0, frame.data, frame.info.stride,
                           info->chroma_site, y, picture->width);
  }
  gst_video_frame_unmap(&frame);
  return buffer;
}

GstVideoInfo parse_caps(const char *caps)
{
  g_autoptr(GstCaps) parsed = gst_caps_from_string(caps);
  GstVideoInfo info;
  fail_unless(gst_video_info_from_caps(&info, parsed), "cannot read %s", caps);
  return info;
}

static GstBuffer *pass(GstHarness *harness, GstBuffer *frame)
{
  GstFlowReturn flow = gst_harness_push(harness, frame);
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ERROR);
  g_autoptr(GError) error = NULL;
  if (message)
    gst_message_parse_error(message, &error, NULL);
  fail_unless(flow == GST_FLOW_OK, "%s", error ? error->message : gst_flow_get_name(flow));
  return gst_harness_pull(harness);
}

Picture push_frame(GstHarness *harness, GstBuffer *frame, GstVideoInfo *output)
{
  g_autoptr(GstBuffer) result = pass(harness, frame);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  fail_unless(gst_video_info_from_caps(output, caps));
  return unpack_frame(output, result);
}

#if HAS_TENSORS
Picture push_to_model(GstHarness *harness, GstBuffer *frame)
{
  enum { PIXELS = INPUT_WIDTH * INPUT_HEIGHT };
  g_autoptr(GstBuffer) result = pass(harness, frame);
  g_autofree float *tensor = read_tensor(result, (gsize)3 * PIXELS);
  Picture picture = picture_new(INPUT_WIDTH, INPUT_HEIGHT);
  for (int i = 0; i < 3 * PIXELS; i++)
    picture.pixels[i % PIXELS][i / PIXELS] = tensor[i];
  return picture;
}
#endif
