/* Detects and tracks objects on every camera in a list, and prints lines of JSON. See README.md. */
#include "camera.h"
#include "list.h"
#include "share.h"
#include "watched.h"

#include <glib-unix.h>
#include <locale.h>

enum { EXIT_USAGE = 2, LIST_POLL_MS = 500, DEFAULT_TIMEOUT = 10, BROKER_PATIENCE = 10, NO_WORKER = G_MININT };

typedef struct {
  char *model, *metrics_address, *broker, **assignments, **broker_assignments;
  Watched list, count; /* of cameras, and of workers */
  int worker;
  CameraSettings settings;
  GstElement *pipeline;
  GMainLoop *loop;
  GHashTable *cameras, *listings; /* by name: those that run, and those that should */
  int status;
} App;

static gboolean G_GNUC_PRINTF(1, 2) complain(const char *format, ...)
{
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_printerr("multi-camera: %s\n", text);
  return FALSE;
}

static gboolean is_unwanted(gpointer name, gpointer camera, gpointer wanted)
{
  return !camera_is_as_listed(camera, g_hash_table_lookup(wanted, name));
}

static void stop_if_unwanted(gpointer name, gpointer camera, gpointer wanted)
{
  if (is_unwanted(name, camera, wanted))
    camera_request_stop(camera);
}

static gboolean start_camera(App *app, const char *name, Listing *listing)
{
  watched_look(&listing->zones);
  watched_mark_handled(&listing->zones);
  Camera *camera = camera_start(GST_BIN(app->pipeline), name, listing, &app->settings);
  if (camera)
    g_hash_table_insert(app->cameras, g_strdup(name), camera);
  return camera != NULL;
}

/* Leaves alone the cameras whose lines are unchanged. One that cannot start is fatal only at the beginning.
 */
static gboolean set_cameras(App *app, GHashTable *wanted)
{
  GHashTableIter entries;
  gpointer name, value;
  g_autoptr(GHashTable) before = app->listings;
  app->listings = g_hash_table_ref(wanted);
  g_hash_table_foreach(app->cameras, stop_if_unwanted, wanted);
  g_hash_table_foreach_remove(app->cameras, is_unwanted, wanted);
  for (g_hash_table_iter_init(&entries, wanted); g_hash_table_iter_next(&entries, &name, &value);) {
    Listing *listing = value;
    if (g_hash_table_contains(app->cameras, name))
      listing->zones.handled = g_strdup(((Listing *)g_hash_table_lookup(before, name))->zones.handled);
    else if (!start_camera(app, name, listing) && !g_main_loop_is_running(app->loop))
      return FALSE;
  }
  return TRUE;
}

/* A camera that could not start, for a fault in its zones, gets another chance. */
static void poll_zones(gpointer name, gpointer value, gpointer data)
{
  App *app = data;
  Listing *listing = value;
  if (!watched_look(&listing->zones) || !watched_is_news(&listing->zones))
    return;
  Camera *camera = g_hash_table_lookup(app->cameras, name);
  watched_mark_handled(&listing->zones);
  if (camera)
    camera_reread_zones(camera);
  else
    start_camera(app, name, listing);
}

static gboolean take_share(const App *app, GHashTable *wanted)
{
  g_autofree char *text = g_strdup(app->count.seen);
  guint64 n_workers;
  guint all = g_hash_table_size(wanted);
  if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, MAX_WORKERS, &n_workers, NULL))
    return complain("%s: is not a number of workers from 1 to %d", app->count.path, MAX_WORKERS);
  share_keep(wanted, app->worker, n_workers);
  g_printerr("multi-camera: worker %d of %u has %u of %u cameras\n", app->worker, (guint)n_workers,
             g_hash_table_size(wanted), all);
  return TRUE;
}

static gboolean apply_files(App *app)
{
  const GError *unreadable = app->list.error ? app->list.error : app->count.error;
  g_autoptr(GError) error = NULL;
  watched_mark_handled(&app->list);
  watched_mark_handled(&app->count);
  if (unreadable)
    return complain("%s", unreadable->message);
  g_autoptr(GHashTable) wanted = list_parse(app->list.seen, app->list.path, &error);
  if (!wanted)
    return complain("%s: %s", app->list.path, error->message);
  return (!app->count.path || take_share(app, wanted)) && set_cameras(app, wanted);
}

/* Polling sees through renames, symbolic links and network mounts. A change must last for two looks, so that
 * a file that is still being written stops no camera. */
static gboolean poll_files(gpointer data)
{
  App *app = data;
  gboolean list_is_steady = watched_look(&app->list), count_is_steady = watched_look(&app->count);
  if (list_is_steady && count_is_steady && (watched_is_news(&app->list) || watched_is_news(&app->count)))
    apply_files(app);
  g_hash_table_foreach(app->listings, poll_zones, app);
  return G_SOURCE_CONTINUE;
}

/* Cameras keep their own errors, so one that comes here ends the program. */
static gboolean on_message(GstBus *bus, GstMessage *message, gpointer data)
{
  App *app = data;
  g_autoptr(GError) error = NULL;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
    gst_message_parse_warning(message, &error, NULL);
    complain("warning from %s: %s", GST_MESSAGE_SRC_NAME(message), error->message);
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && app->status == EXIT_SUCCESS) {
    gst_message_parse_error(message, &error, NULL);
    complain("%s", error->message);
    app->status = EXIT_FAILURE;
    g_main_loop_quit(app->loop);
  }
  return G_SOURCE_CONTINUE;
}

/* With its source removed, the same signal again kills the program. */
static gboolean on_signal(gpointer loop)
{
  g_main_loop_quit(loop);
  return G_SOURCE_REMOVE;
}

static gboolean start_pipeline(App *app)
{
  /* Not a camera's clock, which would go with the camera. */
  g_autoptr(GstClock) clock = gst_system_clock_obtain();
  gst_pipeline_use_clock(GST_PIPELINE(app->pipeline), clock);
  if (app->metrics_address)
    gst_bin_add(GST_BIN(app->pipeline),
                gst_element_factory_make_full("xpuruntime", "metrics-address", app->metrics_address, NULL));
  if (gst_element_set_state(app->pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    return FALSE;
  watched_look(&app->list);
  watched_look(&app->count);
  return apply_files(app);
}

static int run(App *app)
{
  g_autoptr(GstElement) pipeline = app->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
  g_autoptr(GMainLoop) loop = app->loop = g_main_loop_new(NULL, FALSE);
  g_autoptr(GHashTable) cameras = app->cameras =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)camera_finish);
  g_autoptr(GHashTable) none = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gst_bus_add_watch(bus, on_message, app);
  g_unix_signal_add(SIGTERM, on_signal, loop);
  g_unix_signal_add(SIGINT, on_signal, loop);
  g_timeout_add(LIST_POLL_MS, poll_files, app);
  gboolean started = start_pipeline(app);
  if (started)
    g_main_loop_run(loop);
  set_cameras(app, none);
  g_clear_pointer(&app->listings, g_hash_table_unref);
  /* The start may have failed, and so may the last lines. */
  for (GstMessage *message; (message = gst_bus_pop(bus)); gst_message_unref(message))
    on_message(bus, message, app);
  gst_bus_remove_watch(bus);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return started ? app->status : EXIT_FAILURE;
}

static gboolean has_elements(const App *app)
{
  const char *names[] = {"uridecodebin3",
                         "xpuinfer",
                         "xputrack",
                         "xpujson",
                         "fakesink",
                         app->broker ? "xpumqttsink" : NULL,
                         NULL};
  for (const char **name = names; *name; name++) {
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(*name);
    if (!factory)
      return complain("the element %s is not installed. Is its plugin on GST_PLUGIN_PATH?", *name);
  }
  return TRUE;
}

static gboolean add_setting(GstStructure *settings, GObjectClass *element, const char *option,
                            const char *assignment)
{
  g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
  g_auto(GValue) value = G_VALUE_INIT;
  GParamSpec *spec = g_strv_length(parts) == 2 ? g_object_class_find_property(element, parts[0]) : NULL;
  if (!spec || spec->owner_type == GST_TYPE_OBJECT || !(spec->flags & G_PARAM_WRITABLE))
    return complain("%s %s: is not PROPERTY=VALUE with a property of %s", option,
                    g_str_has_prefix(assignment, "password") ? "password" : assignment,
                    gst_structure_get_name(settings));
  g_value_init(&value, spec->value_type);
  if (G_VALUE_HOLDS_STRING(&value))
    g_value_set_string(&value, parts[1]);
  else if (!gst_value_deserialize(&value, parts[1]) || g_param_value_validate(spec, &value))
    return complain("%s %s: the property cannot have that value", option, assignment);
  gst_structure_set_value(settings, spec->name, &value);
  return TRUE;
}

/* @settings are named after their element. */
static gboolean add_settings(GstStructure *settings, const char *option, char **assignments)
{
  g_autoptr(GstElement) element =
      gst_object_ref_sink(gst_element_factory_make(gst_structure_get_name(settings), NULL));
  for (char **assignment = assignments; assignment && *assignment; assignment++)
    if (!add_setting(settings, G_OBJECT_GET_CLASS(element), option, *assignment))
      return FALSE;
  return TRUE;
}

static gboolean read_settings(App *app)
{
  CameraSettings *settings = &app->settings;
  settings->inference = gst_structure_new("xpuinfer", "model-file", G_TYPE_STRING, app->model, NULL);
  if (!add_settings(settings->inference, "--set", app->assignments))
    return FALSE;
  if (!app->broker)
    return TRUE;
  settings->tracks_only = TRUE;
  settings->publishing =
      gst_structure_new("xpumqttsink", "uri", G_TYPE_STRING, app->broker, "topic", G_TYPE_STRING, "cameras",
                        "drain-timeout", G_TYPE_UINT64, BROKER_PATIENCE * GST_SECOND, NULL);
  return add_settings(settings->publishing, "--mqtt", app->broker_assignments) &&
         (!gst_structure_has_field(settings->publishing, "client-id") ||
          complain("--mqtt client-id: each camera has a connection, and they cannot share an id"));
}

static gboolean read_options(App *app, int argc, char **argv)
{
  const GOptionEntry entries[] = {
      {"model", 'm', 0, G_OPTION_ARG_FILENAME, &app->model, "The ONNX detector", "FILE"},
      {"set", 's', 0, G_OPTION_ARG_FILENAME_ARRAY, &app->assignments, "Set a property of every xpuinfer",
       "PROPERTY=VALUE"},
      {"tracks", 0, 0, G_OPTION_ARG_NONE, &app->settings.tracks_only, "Print only tracks' starts and ends"},
      {"broker", 0, 0, G_OPTION_ARG_STRING, &app->broker, "Publish each camera's events to this MQTT broker",
       "URI"},
      {"mqtt", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &app->broker_assignments,
       "Set a property of every xpumqttsink", "PROPERTY=VALUE"},
      {"timeout", 0, 0, G_OPTION_ARG_INT, &app->settings.timeout,
       "Reconnect a camera that sends no frame for this long (10)", "SECONDS"},
      {"metrics-address", 0, 0, G_OPTION_ARG_STRING, &app->metrics_address, "Serve /metrics here",
       "HOST:PORT"},
      {"worker", 0, 0, G_OPTION_ARG_INT, &app->worker, "Take only this worker's share of the cameras, from 0",
       "NUMBER"},
      {"workers-file", 0, 0, G_OPTION_ARG_FILENAME, &app->count.path, "Holds the number of workers", "FILE"},
      {0},
  };
  g_autoptr(GOptionContext) context = g_option_context_new("LIST - detect and track on many cameras");
  g_autoptr(GError) error = NULL;
  g_option_context_add_main_entries(context, entries, NULL);
  g_option_context_add_group(context, gst_init_get_option_group());
  if (!g_option_context_parse(context, &argc, &argv, &error))
    return complain("%s", error->message);
  if (argc != 2 || !app->model)
    return complain("give --model and one list of cameras. See --help.");
  if (app->count.path ? app->worker < 0 : app->worker != NO_WORKER)
    return complain("--worker, which counts from 0, and --workers-file need each other");
  if (app->broker_assignments && !app->broker)
    return complain("--mqtt needs --broker");
  app->list.path = g_strdup(argv[1]);
  return app->settings.timeout > 0 || complain("--timeout must be at least 1");
}

int main(int argc, char **argv)
{
  App app = {.settings.timeout = DEFAULT_TIMEOUT, .worker = NO_WORKER};
  (void)setlocale(LC_CTYPE, "");
  (void)signal(SIGPIPE, SIG_IGN); /* a reader that leaves is then an error with a message */
  int status = !read_options(&app, argc, argv) ? EXIT_USAGE
               : !has_elements(&app)           ? EXIT_FAILURE
               : !read_settings(&app)          ? EXIT_USAGE
                                               : run(&app);
  gst_clear_structure(&app.settings.inference);
  gst_clear_structure(&app.settings.publishing);
  g_strfreev(app.assignments);
  g_strfreev(app.broker_assignments);
  g_free(app.broker);
  g_free(app.model);
  g_free(app.metrics_address);
  watched_clear(&app.list);
  watched_clear(&app.count);
  return status;
}
