/* The format is that of a key file. GKeyFile is not used, since it tells no line numbers, and lets a repeated
 * group or key silently replace the first. */
#include "events/zones-file.h"

#include "base/error.h"
#include "base/file.h"

#include <math.h>

enum { VERSION = 1, MOST_QUOTED = 40, MOST_DWELL_SECONDS = 1000000000 };
/* A bit for each kind of region, and one for [zones]. */
enum {
  IN_ZONE = 1 << XPU_REGION_ZONE,
  IN_HEADER = 1 << XPU_N_REGION_KINDS,
  IN_REGIONS = IN_HEADER - 1,
};

typedef struct {
  XpuZones *zones;
  XpuRegion *region; /* NULL in [zones] */
  guint line, group_line;
  guint given; /* a bit for each key that the group has had */
  gboolean has_version;
  GString *comments; /* that have no group yet */
} Parser;

/* Fails with a message that begins with a user's @text. */
static gboolean refuse(GError **error, const char *text, const char *fault)
{
  gboolean is_long = g_utf8_strlen(text, -1) > MOST_QUOTED;
  g_autofree char *start = is_long ? g_utf8_substring(text, 0, MOST_QUOTED) : g_strdup(text);
  return xpu_fail(error, XPU_ERROR_INVALID, "\"%s%s\" %s", start, is_long ? "..." : "", fault);
}

/* Text that is pasted from a page brings no-break spaces and marks of no width. */
static gboolean is_blank(const char *at)
{
  gunichar c = g_utf8_get_char(at);
  return g_unichar_isspace(c) || c == 0x200b || c == 0x200e || c == 0xfeff;
}

static char *trim(char *text)
{
  while (*text && is_blank(text))
    text = g_utf8_next_char(text);
  for (char *end = text + strlen(text); end > text && is_blank(g_utf8_prev_char(end));)
    *(end = g_utf8_prev_char(end)) = '\0';
  return text;
}

static char *unquote(char *text)
{
  static const char *const QUOTES[][2] = {
      {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
  text = trim(text);
  for (guint i = 0; i < G_N_ELEMENTS(QUOTES); i++) {
    char *inner = g_str_has_prefix(text, QUOTES[i][0]) ? text + strlen(QUOTES[i][0]) : NULL;
    char *end = inner ? strstr(inner, QUOTES[i][1]) : NULL;
    if (end && !end[strlen(QUOTES[i][1])]) {
      *end = '\0';
      return trim(inner);
    }
  }
  return text;
}

/* Only decimal notation, so neither "inf" nor "0x1". */
static gboolean read_number(char *text, double *number)
{
  char *end;
  text = trim(text);
  *number = g_ascii_strtod(text, &end);
  return *text && !*end && !text[strspn(text, "0123456789.+-eE")] && isfinite(*number);
}

static gboolean read_version(Parser *self, char *value, GError **error)
{
  double version;
  self->has_version = read_number(value, &version) && version == VERSION;
  return self->has_version || refuse(error, value, "is not a version that this gst-xpu reads, which is 1.");
}

static gboolean read_anchor(Parser *self, char *value, GError **error)
{
  const char *name = g_ascii_strcasecmp(value, "center") == 0 ? XPU_ANCHORS[XPU_ANCHOR_CENTRE] : value;
  for (XpuAnchor anchor = 0; anchor < XPU_N_ANCHORS; anchor++)
    if (g_ascii_strcasecmp(name, XPU_ANCHORS[anchor]) == 0) {
      *(self->region ? &self->region->anchor : &self->zones->anchor) = anchor;
      return TRUE;
    }
  return refuse(error, value, "is no anchor. Use bottom or centre.");
}

static gboolean read_dwell(Parser *self, char *value, GError **error)
{
  double *dwell = &self->region->dwell;
  return (read_number(value, dwell) && *dwell >= 0 && *dwell <= MOST_DWELL_SECONDS) ||
         refuse(error, value, "is no time for dwell. Give a number of seconds, such as 10 or 2.5.");
}

/* A label with a no-break space would look right, and match nothing. */
static char *with_plain_spaces(const char *text)
{
  GString *plain = g_string_new(NULL);
  for (const char *at = text; *at; at = g_utf8_next_char(at))
    if (g_unichar_isspace(g_utf8_get_char(at)) || !is_blank(at))
      g_string_append_unichar(plain, is_blank(at) ? ' ' : g_utf8_get_char(at));
  return g_string_free(plain, FALSE);
}

static gboolean read_labels(Parser *self, char *value, GError **error)
{
  g_auto(GStrv) labels = g_strsplit_set(value, ";,", -1);
  for (char **item = labels; *item; item++) {
    const char *label = unquote(*item);
    if (*label == '[' || *label == '"')
      return refuse(error, value, "is no list of labels. Write them as in labels=person;dog.");
    if (*label)
      g_ptr_array_add(self->region->labels, with_plain_spaces(label));
  }
  return TRUE;
}

static gboolean is_same_point(XpuPoint a, XpuPoint b)
{
  return a.x == b.x && a.y == b.y;
}

static gboolean read_point(XpuRegion *region, const char *text, GError **error)
{
  g_auto(GStrv) numbers = g_strsplit(text, ",", 3);
  guint count = region->points->len;
  XpuPoint point;
  if (g_strv_length(numbers) != 2 || !read_number(numbers[0], &point.x) || !read_number(numbers[1], &point.y))
    return refuse(error, text,
                  "is no point. Write x,y with decimal points, and a semicolon between two points, as in "
                  "points=0.1,0.5;0.6,0.5.");
  if (MIN(point.x, point.y) < 0 || MAX(point.x, point.y) > 1)
    return refuse(error, text,
                  "is outside the picture. Points are fractions from 0 to 1, so divide pixels by the width "
                  "and the height.");
  if (count == XPU_MAX_REGION_POINTS)
    return xpu_fail(error, XPU_ERROR_INVALID, "there are more points than the limit of %d.",
                    XPU_MAX_REGION_POINTS);
  if (!count || !is_same_point(point, xpu_region_point(region, count - 1)))
    xpu_region_add_point(region, point);
  return TRUE;
}

static gboolean check_polygon(const XpuRegion *region, GError **error)
{
  const XpuPoint *points = (XpuPoint *)region->points->data;
  guint count = region->points->len;
  double fan = 0; /* twice the area of the triangles from the first point */
  for (guint i = 2; i < count; i++)
    fan += fabs((points[i - 1].x - points->x) * (points[i].y - points->y) -
                (points[i - 1].y - points->y) * (points[i].x - points->x));
  if (fan < 1e-12)
    return refuse(error, region->name, "has no area. Give three points or more that are not in a row.");
  for (guint i = 0; i < count; i++)
    for (guint j = i + 2; j < count - (i == 0); j++) {
      XpuPoint a = points[i], b = points[i + 1], c = points[j], d = points[(j + 1) % count];
      if (xpu_point_side(a, b, c) * xpu_point_side(a, b, d) < 0 &&
          xpu_point_side(c, d, a) * xpu_point_side(c, d, b) < 0)
        return refuse(error, region->name,
                      "crosses itself. List its points in their order round the border.");
    }
  return TRUE;
}

static gboolean read_points(Parser *self, char *value, GError **error)
{
  XpuRegion *region = self->region;
  g_auto(GStrv) points = g_strsplit(value, ";", -1);
  for (char **item = points; *item; item++) {
    const char *point = trim(*item);
    if (*point && !read_point(region, point, error))
      return FALSE;
  }
  guint count = region->points->len;
  if (region->kind == XPU_REGION_LINE)
    return count == 2 || refuse(error, region->name, "is a line, so it needs exactly two different points.");
  /* Other programs close a polygon by repeating its first point. */
  if (count > 1 && is_same_point(xpu_region_point(region, 0), xpu_region_point(region, count - 1)))
    g_array_set_size(region->points, count - 1);
  return check_polygon(region, error);
}

static const struct {
  const char *name;
  guint groups;
  gboolean (*read)(Parser *self, char *value, GError **error);
} KEYS[] = {
    {"version", IN_HEADER, read_version}, {"points", IN_REGIONS, read_points},
    {"labels", IN_REGIONS, read_labels},  {"anchor", IN_HEADER | IN_REGIONS, read_anchor},
    {"dwell", IN_ZONE, read_dwell},
};

static gboolean refuse_start(GError **error)
{
  return xpu_fail(error, XPU_ERROR_INVALID, "a zones file begins with the lines [zones] and version=1.");
}

static void keep_comments(Parser *self)
{
  g_string_append(self->region ? self->region->comments : self->zones->comments, self->comments->str);
  g_string_truncate(self->comments, 0);
}

/* Takes off a comment that follows something else on a line. */
static void cut_comment(Parser *self, char *text)
{
  for (char *at = strchr(text, '#'); at; at = strchr(at + 1, '#'))
    if (at > text && g_ascii_isspace(at[-1])) {
      g_string_append_printf(self->comments, "%s\n", at);
      *at = '\0';
      return;
    }
}

static gboolean read_key(Parser *self, char *line, GError **error)
{
  char *equals = strchr(line, '=');
  if (!self->group_line)
    return refuse_start(error);
  if (!equals)
    return refuse(error, line, "is neither a [group] nor a key=value. A comment begins with #.");
  *equals = '\0';
  cut_comment(self, equals + 1);
  keep_comments(self);
  const char *key = trim(line);
  guint group = self->region ? 1U << self->region->kind : IN_HEADER;
  g_autoptr(GString) fault = g_string_new("is no key of this group, which has");
  for (guint i = 0, n_listed = 0; i < G_N_ELEMENTS(KEYS); i++) {
    if (!(KEYS[i].groups & group))
      continue;
    g_string_append_printf(fault, "%s %s", n_listed++ ? "," : "", KEYS[i].name);
    if (g_ascii_strcasecmp(key, KEYS[i].name) != 0)
      continue;
    if (self->given & 1U << i)
      return refuse(error, key, "is given twice in this group.");
    self->given |= 1U << i;
    return KEYS[i].read(self, unquote(equals + 1), error);
  }
  return refuse(error, key, g_string_append_c(fault, '.')->str);
}

static gboolean end_group(Parser *self, GError **error)
{
  if (self->has_version && (!self->region || self->region->points->len))
    return TRUE;
  self->line = MAX(self->group_line, 1);
  return self->region ? refuse(error, self->region->name, "has no points.") : refuse_start(error);
}

static gboolean begin_region(Parser *self, XpuRegionKind kind, const char *name, GError **error)
{
  if (!*name)
    return xpu_fail(error, XPU_ERROR_INVALID, "the group has no name. Write it as in [%s door].",
                    XPU_REGION_KINDS[kind]);
  if (g_utf8_strlen(name, -1) > XPU_MAX_REGION_NAME)
    return xpu_fail(error, XPU_ERROR_INVALID, "the name is longer than the limit of %d characters.",
                    XPU_MAX_REGION_NAME);
  if (strchr(name, '\t'))
    return refuse(error, name, "has a tab in it.");
  if (xpu_zones_find(self->zones, kind, name) >= 0)
    return refuse(error, name, "is there twice. Give each its own name.");
  if (self->zones->regions->len == XPU_MAX_REGIONS)
    return xpu_fail(error, XPU_ERROR_INVALID, "there are more zones, lines and areas than the limit of %d.",
                    XPU_MAX_REGIONS);
  self->region = xpu_zones_add(self->zones, kind, name);
  return TRUE;
}

static gboolean read_group(Parser *self, char *line, GError **error)
{
  gboolean is_first = !self->group_line;
  if (!is_first && !end_group(self, error))
    return FALSE;
  self->group_line = self->line;
  self->given = 0;
  /* A name may have a bracket or a # in it, so the group ends at the first bracket that can end it. */
  char *end = strchr(line, ']');
  while (end && end[1] && end[1 + strspn(end + 1, " \t")] != '#')
    end = strchr(end + 1, ']');
  if (!end)
    return refuse(error, line, "does not end in ].");
  if (end[1])
    g_string_append_printf(self->comments, "%s\n", strchr(end, '#'));
  *end = '\0';
  char *title = trim(line + 1);
  if (is_first)
    return g_ascii_strcasecmp(title, "zones") == 0 || refuse_start(error);
  for (XpuRegionKind kind = 0; kind < XPU_N_REGION_KINDS; kind++) {
    gsize length = strlen(XPU_REGION_KINDS[kind]);
    if (g_ascii_strncasecmp(title, XPU_REGION_KINDS[kind], length) == 0 &&
        (!title[length] || is_blank(title + length)))
      return begin_region(self, kind, unquote(title + length), error);
  }
  return refuse(error, title, "is no group. After [zones] come [zone NAME], [line NAME] and [ignore NAME].");
}

static gboolean check_characters(const char *line, GError **error)
{
  for (const char *at = line; *at; at = g_utf8_next_char(at))
    if (*at != '\t' && g_unichar_iscntrl(g_utf8_get_char(at)))
      return xpu_fail(error, XPU_ERROR_INVALID, "the line has the control character U+%04X in it.",
                      g_utf8_get_char(at));
  return TRUE;
}

static gboolean read_lines(Parser *self, char *text, GError **error)
{
  for (char *rest = text; rest;) {
    char *line = trim(strsep(&rest, "\n"));
    self->line++;
    if (!check_characters(line, error))
      return FALSE;
    if (*line == '#' || *line == ';')
      g_string_append_printf(self->comments, "%s\n", line);
    else if (*line && !(*line == '[' ? read_group(self, line, error) : read_key(self, line, error)))
      return FALSE;
  }
  keep_comments(self);
  return end_group(self, error);
}

XpuZones *xpu_zones_parse(const char *text, const char *file_name, GError **error)
{
  g_autoptr(XpuZones) zones = xpu_zones_new();
  g_autoptr(GString) comments = g_string_new(NULL);
  g_autofree char *copy = g_strdup(text);
  Parser self = {.zones = zones, .comments = comments};
  if (read_lines(&self, copy, error))
    return g_steal_pointer(&zones);
  if (file_name)
    g_prefix_error(error, "%s:%u: ", file_name, self.line);
  return NULL;
}

XpuZones *xpu_zones_read(const char *path, GError **error)
{
  g_autofree char *name = g_filename_display_name(path), *text = xpu_file_read_text(path, error);
  if (text)
    return xpu_zones_parse(text, name, error);
  g_prefix_error(error, "%s: ", name);
  return NULL;
}

/* With as few digits as read back the same. */
static void append_number(GString *text, double number)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  if (g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", number), NULL) != number)
    g_ascii_dtostr(digits, sizeof digits, number);
  g_string_append(text, digits);
}

static void append_region(GString *text, const XpuRegion *region, XpuAnchor usual)
{
  g_string_append_printf(text, "\n%s[%s %s]\npoints=", region->comments->str, XPU_REGION_KINDS[region->kind],
                         region->name);
  for (guint i = 0; i < region->points->len; i++) {
    append_number(g_string_append(text, i ? ";" : ""), xpu_region_point(region, i).x);
    append_number(g_string_append_c(text, ','), xpu_region_point(region, i).y);
  }
  for (guint i = 0; i < region->labels->len; i++)
    g_string_append_printf(text, "%s%s", i ? ";" : "\nlabels=", (char *)region->labels->pdata[i]);
  if (region->dwell != 0)
    append_number(g_string_append(text, "\ndwell="), region->dwell);
  if (region->anchor != usual)
    g_string_append_printf(text, "\nanchor=%s", XPU_ANCHORS[region->anchor]);
  g_string_append_c(text, '\n');
}

char *xpu_zones_format(const XpuZones *zones)
{
  GString *text = g_string_new(zones->comments->str);
  g_string_append_printf(text, "[zones]\nversion=%d\n", VERSION);
  if (zones->anchor != XPU_ANCHOR_BOTTOM)
    g_string_append_printf(text, "anchor=%s\n", XPU_ANCHORS[zones->anchor]);
  for (guint i = 0; i < zones->regions->len; i++)
    append_region(text, xpu_zones_at(zones, i), zones->anchor);
  return g_string_free(text, FALSE);
}
