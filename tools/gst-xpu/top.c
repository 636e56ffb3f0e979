#include "tool.h"

#include "base/error.h"
#include "monitor/server.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static gboolean once;

typedef enum { TEXT, COUNT, RATE, PERCENT, MEGABYTES, MILLISECONDS, GIGA } Unit;

typedef struct {
  const char *title, *field;
  Unit unit;
} Column;

static const Column TOTALS[] = {{"frames", "frames", COUNT},
                                {"submitted", "submissions", COUNT},
                                {"failed", "failures", COUNT},
                                {"refused", "rejections", COUNT},
                                {"live MB", "live-bytes", MEGABYTES},
                                {"peak MB", "peak-bytes", MEGABYTES},
                                {"up MB", "uploaded-bytes", MEGABYTES},
                                {"down MB", "downloaded-bytes", MEGABYTES},
                                {"CPU copy MB", "cpu-copied-bytes", MEGABYTES},
                                {0}};
static const Column DEVICES[] = {{"DEVICE", "name"},
                                 {"busy %", "utilization", PERCENT},
                                 {"MB", "bytes-in-use", MEGABYTES},
                                 {"GFLOP/s", "flops-achieved", GIGA},
                                 {"compute %", "compute-efficiency", PERCENT},
                                 {"memory %", "memory-efficiency", PERCENT},
                                 {"GHz", "clock-hz", GIGA},
                                 {"W", "power-watts", RATE},
                                 {"C", "temperature-celsius", RATE},
                                 {"", "description"},
                                 {0}};
static const Column MODELS[] = {{"MODEL", "name"},
                                {"on", "device"},
                                {"a second", "operations-per-second", RATE},
                                {"batch", "batch-size", RATE},
                                {"queue ms", "queue-latency", MILLISECONDS},
                                {"input", "input-latency", MILLISECONDS},
                                {"compute", "compute-latency", MILLISECONDS},
                                {"reduce", "reduce-latency", MILLISECONDS},
                                {"output", "output-latency", MILLISECONDS},
                                {"MB", "total-bytes", MEGABYTES},
                                {0}};
static const Column STREAMS[] = {{"STREAM", "name"},
                                 {"in", "frames-in", COUNT},
                                 {"busy", "skipped-busy", COUNT},
                                 {"late", "skipped-late", COUNT},
                                 {"a second", "frames-per-second", RATE},
                                 {"p50 ms", "latency-p50", MILLISECONDS},
                                 {"p99", "latency-p99", MILLISECONDS},
                                 {"lag", "lag", MILLISECONDS},
                                 {"age", "last-frame-age", MILLISECONDS},
                                 {"memory", "memory-path"},
                                 {0}};
static const Column KERNELS[] = {{"KERNEL", "name"},   {"of", "model"},
                                 {"status", "status"}, {"ms", "duration", MILLISECONDS},
                                 {"grid", "grid"},     {0}};
static const Column SUGGESTIONS[] = {{"SUGGESTION", "subject"}, {"", "advice"}, {"", "evidence"}, {0}};

/* Names come from whoever runs the pipeline, and must not steer the terminal. */
static char *printable(const char *text)
{
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  GString *result = g_string_new(NULL);
  for (const char *c = valid; *c; c = g_utf8_next_char(c))
    g_string_append_unichar(result, g_unichar_isprint(g_utf8_get_char(c)) ? g_utf8_get_char(c) : '?');
  return g_string_free(result, FALSE);
}

static char *format_cell(JsonNode *entry, const Column *column)
{
  static const struct {
    double scale;
    int decimals;
  } UNITS[] = {[COUNT] = {1, 0},           [RATE] = {1, 1},   [PERCENT] = {100, 0}, [MEGABYTES] = {1e-6, 1},
               [MILLISECONDS] = {1e-6, 2}, [GIGA] = {1e-9, 1}};
  JsonNode *value = JSON_NODE_HOLDS_OBJECT(entry)
                        ? json_object_get_member(json_node_get_object(entry), column->field)
                        : NULL;
  if (!value || !JSON_NODE_HOLDS_VALUE(value))
    return g_strdup("-");
  return json_node_get_string(value)
             ? printable(json_node_get_string(value))
             : g_strdup_printf("%.*f", UNITS[column->unit].decimals,
                               json_node_get_double(value) * UNITS[column->unit].scale);
}

static void add_table(GPtrArray *lines, const Column *columns, JsonArray *entries, guint most_rows)
{
  guint n_rows = MIN(json_array_get_length(entries), most_rows), first = lines->len;
  for (guint row = 0; n_rows && row <= n_rows; row++)
    g_ptr_array_add(lines, g_string_new(NULL));
  for (const Column *column = columns; n_rows && column->field; column++) {
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    long width = 0;
    for (guint row = 0; row <= n_rows; row++) {
      g_ptr_array_add(cells, row ? format_cell(json_array_get_element(entries, row - 1), column)
                                 : g_strdup(column->title));
      width = MAX(width, g_utf8_strlen(cells->pdata[row], -1));
    }
    for (guint row = 0; row <= n_rows; row++) {
      int padding = (int)(width - g_utf8_strlen(cells->pdata[row], -1));
      g_string_append_printf(lines->pdata[first + row], "%*s%s%*s  ", column->unit == TEXT ? 0 : padding, "",
                             (char *)cells->pdata[row], column->unit == TEXT ? padding : 0, "");
    }
  }
  if (n_rows < json_array_get_length(entries)) {
    g_ptr_array_add(lines, g_string_new(NULL));
    g_string_printf(lines->pdata[lines->len - 1], "and %u more", json_array_get_length(entries) - n_rows);
  }
  if (n_rows)
    g_ptr_array_add(lines, g_string_new(NULL));
}

static void line_free(gpointer line)
{
  g_string_free(line, TRUE);
}

/* A @screen of no size is not a terminal, and gets everything. */
static void show(JsonNode *stats, const struct winsize *screen)
{
  static const struct {
    const char *array;
    const Column *columns;
  } TABLES[] = {{"devices", DEVICES},
                {"models", MODELS},
                {"streams", STREAMS},
                {"suggestions", SUGGESTIONS},
                {"kernels", KERNELS}};
  g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(line_free);
  g_autoptr(JsonArray) totals = json_array_new();
  json_array_add_element(totals, json_node_ref(stats));
  add_table(lines, TOTALS, totals, 1);
  for (guint i = 0; i < G_N_ELEMENTS(TABLES); i++) {
    JsonNode *array = json_object_get_member(json_node_get_object(stats), TABLES[i].array);
    if (array && JSON_NODE_HOLDS_ARRAY(array))
      add_table(lines, TABLES[i].columns, json_node_get_array(array),
                screen->ws_row ? MAX(screen->ws_row / 3, 1) : G_MAXUINT);
  }
  (void)fputs(screen->ws_row ? "\033[H\033[J" : "", stdout);
  for (guint i = 0; i < lines->len && (!screen->ws_row || i + 1 < screen->ws_row); i++) {
    const char *text = g_strchomp(((GString *)lines->pdata[i])->str);
    long length = g_utf8_strlen(text, -1);
    g_autofree char *cut = g_utf8_substring(text, 0, screen->ws_col ? MIN(length, screen->ws_col) : length);
    (void)puts(cut);
  }
  (void)fflush(stdout);
}

static gboolean run(const Options *options, GError **error)
{
  const char *address = options->address ? options->address : "127.0.0.1:9464";
  for (;; g_usleep(G_USEC_PER_SEC)) {
    g_autofree char *text = xpu_server_fetch_stats(address, error);
    if (!text)
      return FALSE;
    g_autoptr(JsonNode) stats = json_from_string(text, NULL);
    struct winsize screen = {0};
    if (!stats || !JSON_NODE_HOLDS_OBJECT(stats) ||
        !json_object_has_member(json_node_get_object(stats), "submissions"))
      return xpu_fail(error, XPU_ERROR_INVALID, "%s answers, but not with gst-xpu's statistics", address);
    if (!once)
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
    if (options->json)
      print_json(json_node_dup_object(stats));
    else
      show(stats, &screen);
    if (once || fflush(stdout) != 0)
      return TRUE;
  }
}

const Command TOP_COMMAND = {
    .name = "top",
    .summary = "Shows a running pipeline live, from its metrics-address (127.0.0.1:9464 unless given)",
    .takes_address = TRUE,
    .reports = TRUE,
    .entries = (const GOptionEntry[]){{"once", 0, 0, G_OPTION_ARG_NONE, &once, "Print once, and stop"}, {0}},
    .run = run,
};
