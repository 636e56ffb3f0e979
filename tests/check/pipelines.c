#include "pipelines.h"

static void forget(Player *player)
{
  g_array_set_size(player->times, 0);
  g_checksum_reset(player->pixels);
}

static GstPadProbeReturn note(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  Player *player = data;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&player->lock);
  GstMapInfo map;
  if (GST_IS_BUFFER(probe->data) && gst_buffer_map(probe->data, &map, GST_MAP_READ)) {
    g_array_append_val(player->times, GST_BUFFER_PTS(probe->data));
    g_checksum_update(player->pixels, map.data, (gssize)map.size);
    gst_buffer_unmap(probe->data, &map);
  } else if (GST_IS_EVENT(probe->data) && (GST_EVENT_TYPE(probe->data) == GST_EVENT_FLUSH_STOP ||
                                           GST_EVENT_TYPE(probe->data) == GST_EVENT_STREAM_START)) {
    forget(player);
  }
  g_cond_broadcast(&player->changed);
  return GST_PAD_PROBE_OK;
}

Player *player_new(const char *elements, int frames)
{
  g_autoptr(GString) line = g_string_new(NULL);
  g_string_printf(
      line,
      "xpuruntime name=runtime videotestsrc pattern=smpte75 horizontal-speed=1 num-buffers=%d "
      "! video/x-raw,format=RGBA,width=64,height=48,framerate=10/1 ! %s ! fakesink name=sink sync=false",
      frames, elements);
  g_string_replace(line, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  Player *player = g_new0(Player, 1);
  player->pipeline =
      gst_object_ref_sink(gst_parse_launch_full(line->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL));
  player->times = g_array_new(FALSE, FALSE, sizeof(GstClockTime));
  player->pixels = g_checksum_new(G_CHECKSUM_MD5);
  gst_pipeline_set_auto_flush_bus(GST_PIPELINE(player->pipeline), FALSE);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(player->pipeline), "sink");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(sink, "sink");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH, note, player,
                    NULL);
  return player;
}

/* After an element's own error, whichever element upstream has the last frame adds that the stream has
 * stopped. That is the source, or else one of ours. */
static gboolean only_tells_of_flow(GstMessage *message)
{
  const GstStructure *details = NULL;
  gst_message_parse_error_details(message, &details);
  return details && gst_structure_has_field(details, "flow-return");
}

/* Messages hold the elements that sent them. */
static char *take_errors(Player *player, GstMessage *message)
{
  GString *errors = g_string_new(NULL);
  GstBus *bus = GST_ELEMENT_BUS(player->pipeline);
  for (message = message ? message : gst_bus_pop(bus); message; message = gst_bus_pop(bus)) {
    g_autoptr(GError) error = NULL;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR &&
        g_str_has_prefix(G_OBJECT_TYPE_NAME(message->src), "GstXpu") &&
        !(errors->len && only_tells_of_flow(message))) {
      gst_message_parse_error(message, &error, NULL);
      g_string_append_printf(errors, "%s: %s\n", GST_MESSAGE_SRC_NAME(message), error->message);
    }
    gst_message_unref(message);
  }
  return g_string_free(errors, FALSE);
}

void player_set_state(Player *player, GstState state)
{
  if (gst_element_set_state(player->pipeline, state) != GST_STATE_CHANGE_FAILURE && state >= GST_STATE_PAUSED)
    return;
  g_autofree char *errors = take_errors(player, NULL);
  fail_unless_equals_string(errors, "");
  forget(player);
}

void player_free(Player *player)
{
  player_set_state(player, GST_STATE_NULL);
  gst_object_unref(player->pipeline);
  g_array_unref(player->times);
  g_checksum_free(player->pixels);
  g_free(player);
}

void player_wait_for_frames(Player *player, guint count)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&player->lock);
  while (player->times->len < count)
    g_cond_wait(&player->changed, &player->lock);
}

char *player_finish(Player *player)
{
  gst_element_set_state(player->pipeline, GST_STATE_PLAYING);
  GstMessage *last = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(player->pipeline), GST_CLOCK_TIME_NONE,
                                                GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gboolean has_ended = GST_MESSAGE_TYPE(last) == GST_MESSAGE_EOS;
  gst_element_set_state(player->pipeline, GST_STATE_NULL);
  g_autofree char *errors = take_errors(player, last);
  return has_ended && !*errors ? NULL : g_steal_pointer(&errors);
}

GstStructure *player_stats(Player *player)
{
  g_autoptr(GstElement) runtime = gst_bin_get_by_name(GST_BIN(player->pipeline), "runtime");
  GstStructure *stats = NULL;
  g_object_get(runtime, "stats", &stats, NULL);
  return stats;
}
