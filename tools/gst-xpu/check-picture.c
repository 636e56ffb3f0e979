#include "check-picture.h"

#include "base/error.h"
#include "frames/decode.h"
#include "frames/tags.h"
#include "infer/preprocess.h"

static void pipeline_free(GstElement *pipeline)
{
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

typedef GstElement Pipeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

static Pipeline *pipeline_new(const char *description, GError **error)
{
  return gst_init_check(NULL, NULL, error)
             ? gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error)
             : NULL;
}

static gboolean wait_for_end(Pipeline *pipeline, GError **error)
{
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, error, NULL);
  return GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR;
}

GstSample *read_picture(const char *path, GError **error)
{
  return gst_init_check(NULL, NULL, error) ? xpu_decode_picture(path, error) : NULL;
}

static gboolean upload(GstSample *picture, GstVideoInfo *info, XpuDevice *device, XpuFrame *frame,
                       XpuBuffer **memory, GError **error)
{
  GstVideoFrame pixels;
  if (!gst_video_info_from_caps(info, gst_sample_get_caps(picture)) ||
      !gst_video_frame_map(&pixels, info, gst_sample_get_buffer(picture), GST_MAP_READ))
    return xpu_fail(error, XPU_ERROR_INVALID, "the picture's pixels cannot be read");
  XpuFrameFormat format = xpu_frame_format(info);
  gboolean done =
      xpu_frame_init(frame, &format, info->width, info->height, device, XPU_PLACE_HOST, memory, error);
  for (gsize y = 0; done && y < (gsize)info->height; y++)
    memcpy((char *)(*memory)->data + frame->planes[0].offset + frame->offsets[0] + y * frame->strides[0],
           (const char *)pixels.data[0] + y * pixels.info.stride[0], 4 * (gsize)info->width);
  gst_video_frame_unmap(&pixels);
  return done;
}

XpuTensor *preprocess_picture(GstSample *picture, const XpuInferenceSetup *setup, XpuType type,
                              XpuDevice *device, GError **error)
{
  XpuLayout layout = xpu_layout_dense(xpu_store_for(type, FALSE), &setup->shape);
  g_autoptr(XpuBuffer) pixels = NULL, tensor = xpu_buffer_new(device, layout.bytes, XPU_PLACE_HOST, error);
  g_autoptr(XpuVariants) variants = xpu_variants_new(device, "preprocess", FALSE);
  g_autoptr(XpuGraph) graph = xpu_graph_new(device);
  GstVideoInfo info;
  XpuFrame frame;
  if (!tensor || !upload(picture, &info, device, &frame, &pixels, error))
    return NULL;
  frame.orientation = xpu_sample_orientation(picture);
  double aspect = info.width * (info.par_n > 0 ? (double)info.par_n / info.par_d : 1) / info.height;
  XpuPreprocess job = {.frame = &frame,
                       .steps = &setup->preprocessing,
                       .placement = xpu_preprocess_fit(&frame, aspect, &setup->preprocessing, &setup->shape),
                       .layout = &layout,
                       .input = xpu_buffer_view(tensor)};
  if (!xpu_assemble_into(graph, variants, xpu_preprocess_assemble, &job, error))
    return NULL;
  return xpu_graph_run(graph, error) ? xpu_layout_unpack(&layout, type, tensor->data) : NULL;
}

JsonObject *parse_line(GstSample *sample, GError **error)
{
  g_autoptr(JsonParser) parser = json_parser_new();
  g_autofree char *text = NULL;
  gsize size;
  gst_buffer_extract_dup(gst_sample_get_buffer(sample), 0, G_MAXSIZE, (gpointer *)&text, &size);
  return json_parser_load_from_data(parser, text, (gssize)size, error)
             ? json_node_dup_object(json_parser_get_root(parser))
             : NULL;
}

JsonObject *decode_picture(GstSample *picture, const char *const *properties, GError **error)
{
  g_autoptr(Pipeline) pipeline = pipeline_new(
      "appsrc name=source format=time ! xpuinfer name=infer ! xpujson name=json ! fakesink sync=false "
      "json.json ! fakesink name=sink sync=false async=false",
      error);
  if (!pipeline)
    return NULL;
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source"),
                        infer = gst_bin_get_by_name(GST_BIN(pipeline), "infer");
  g_autoptr(GstSample) line = NULL;
  GstFlowReturn flow;
  for (; *properties; properties += 2)
    if (G_IS_PARAM_SPEC_STRING(g_object_class_find_property(G_OBJECT_GET_CLASS(infer), properties[0])))
      g_object_set(infer, properties[0], properties[1], NULL); /* with no quotes taken out */
    else
      gst_util_set_object_arg(G_OBJECT(infer), properties[0], properties[1]);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  GstTagList *tags = gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION,
                                      xpu_orientation_name(xpu_sample_orientation(picture)), NULL);
  gst_element_send_event(source, gst_event_new_tag(tags));
  g_signal_emit_by_name(source, "push-sample", picture, &flow);
  g_signal_emit_by_name(source, "end-of-stream", &flow);
  if (!wait_for_end(pipeline, error))
    return NULL;
  gst_child_proxy_get(GST_CHILD_PROXY(pipeline), "sink::last-sample", &line, NULL);
  if (line)
    return parse_line(line, error);
  xpu_fail(error, XPU_ERROR_INVALID, "the picture gave no result");
  return NULL;
}
