/* A camera on loopback, with a white picture at /white and a black one at /black: rtsp-server PORT
 * /late is white too, and its sound comes a second before its picture.
 * It prints its port once it listens. Port 0 takes a free one. */
#include <gst/rtsp-server/rtsp-server.h>

/* The server needs the first packet to describe the stream. */
static GstPadProbeReturn drop_early_packets(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  enum { N_DROPPED = 12 };
  guint *count = data;
  ++*count;
  return *count > 1 && *count <= 1 + N_DROPPED ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

static void delay_picture(GstRTSPMediaFactory *factory, GstRTSPMedia *media, gpointer unused)
{
  g_autoptr(GstElement) bin = gst_rtsp_media_get_element(media);
  g_autoptr(GstElement) payloader = gst_bin_get_by_name(GST_BIN(bin), "pay0");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(payloader, "src");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST, drop_early_packets,
                    g_new0(guint, 1), g_free);
}

/* The server keeps the factory. */
static GstRTSPMediaFactory *mount(GstRTSPServer *server, const char *path, const char *pattern)
{
  g_autoptr(GstRTSPMountPoints) mounts = gst_rtsp_server_get_mount_points(server);
  g_autofree char *line = g_strdup_printf(
      "videotestsrc is-live=true pattern=%s ! video/x-raw,format=I420,width=64,height=48,framerate=10/1 ! "
      "openh264enc gop-size=5 ! rtph264pay name=pay0 config-interval=-1 "
      "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay1",
      pattern);
  GstRTSPMediaFactory *factory = gst_rtsp_media_factory_new();
  gst_rtsp_media_factory_set_launch(factory, line);
  gst_rtsp_media_factory_set_protocols(factory, GST_RTSP_LOWER_TRANS_TCP); /* UDP would listen everywhere */
  gst_rtsp_mount_points_add_factory(mounts, path, factory);
  return factory;
}

int main(int argc, char **argv)
{
  gst_init(&argc, &argv);
  g_autoptr(GstRTSPServer) server = gst_rtsp_server_new();
  g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
  g_object_set(server, "address", "127.0.0.1", "service", argc > 1 ? argv[1] : "0", NULL);
  mount(server, "/white", "white");
  mount(server, "/black", "black");
  g_signal_connect(mount(server, "/late", "white"), "media-configure", G_CALLBACK(delay_picture), NULL);
  if (!gst_rtsp_server_attach(server, NULL)) {
    g_printerr("rtsp-server: cannot listen\n");
    return EXIT_FAILURE;
  }
  g_print("%d\n", gst_rtsp_server_get_bound_port(server));
  g_main_loop_run(loop);
  return EXIT_SUCCESS;
}
